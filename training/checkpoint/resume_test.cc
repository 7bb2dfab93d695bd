// A checkpoint holds all that a job needs, and a restore gives each part back to its owner.

#include <algorithm>

#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

float NumberIn(const Output& value) { return *value.tensor()->scalar<float>(); }

void Step(const Scope& s, Optimizer& optimizer, const std::function<Output()>& loss) {
  const GradientTape tape(s);
  optimizer.Minimize(s, loss());
}

class ResumeTest : public testing::Test {
 protected:
  // A model whose weights have the names of the first Dense layer of any Scope.
  SavedModel LoadDense() const {
    const Scope s = Scope::NewEagerScope();
    const nn::Dense dense(s, {.units = 1});
    const Function forward(
        [&](const Scope& in, const Outputs& x) { return Outputs{dense(in, x[0])}; },
        {.inputs = {{{"x", DType::kFloat, {1, 1}}}}, .outputs = {"y"}});
    EXPECT_OK(ExportSavedModel(s, {{kDefaultSignature, forward}}, folder + "/dense"));
    return *SavedModel::Load(folder + "/dense");
  }

  const std::string folder = test::NewFolder();
  const std::string prefix = folder + "/model";
};

TEST_F(ResumeTest, FineTuningKeepsTheLoadedModelApartFromAHeadOfTheSameName) {
  for (const bool traces : {false, true}) {
    const auto run = [&](bool resumes) {
      const Function body = *LoadDense().function();
      const Scope s = Scope::NewEagerScope();
      const nn::Dense head(s, {.units = 1});
      Adam adam({.learning_rate = 0.1});
      const Function::Body step = [&](const Scope& in, const Outputs&) {
        const GradientTape tape(in);
        const Output loss = ops::L2Loss(in, head(in, body(in, {{{2.0}}})[0]) - 42);
        adam.Minimize(in, loss);
        return Outputs{loss};
      };
      const Function traced(step);
      Output loss;
      const auto train = [&] {
        for (int i = 0; i < 3; ++i) loss = traces ? traced(s)[0] : step(s, {})[0];
      };
      if (!resumes) train();
      EXPECT_OK(resumes ? Saver(s).Restore(prefix) : Saver(s).Save(prefix).status());
      train();
      return NumberIn(loss);
    };
    const float whole = run(false);
    EXPECT_EQ(run(true), whole);
  }
}

TEST_F(ResumeTest, ATunedModelComesBackForRunAndItsTeacherStaysAsItWas) {
  const auto answer = [](const SavedModel& model) { return model.Run({{"x", {{1}}}})->at("y"); };
  Tensor tuned;
  for (const bool resumes : {false, true}) {
    const SavedModel teacher = LoadDense();
    const SavedModel student = LoadDense();
    const Scope s = Scope::NewEagerScope();
    if (resumes) {
      ASSERT_OK(Saver(s).Restore(prefix));
      EXPECT_FALSE(Holds(answer(teacher), tuned));
      EXPECT_TRUE(Holds(answer(student), tuned));
      continue;
    }
    Sgd sgd({.learning_rate = 0.1});
    Step(s, sgd, [&] { return (*student.function())(s, {{{1.0}}})[0]; });
    tuned = answer(student);
    ASSERT_OK(Saver(s).Save(prefix));
  }
  const Scope s = Scope::NewEagerScope();
  ASSERT_OK(Saver(s).Restore(prefix));
  EXPECT_TRUE(Holds(answer(LoadDense()), tuned));
}

TEST_F(ResumeTest, AGraphSavesTheLoadedModelThatItTrains) {
  Tensor tuned;
  for (const bool resumes : {false, true}) {
    const Function body = *LoadDense().function();
    const Scope s = Scope::NewRootScope();
    const Output y = body(s, {{{1.0}}})[0];
    const Operation train = Momentum().Minimize(s, y);
    const Session session = test::InitializedSession(s);
    if (!resumes) {
      ASSERT_OK(session.RunTarget(train));
    }
    ASSERT_OK(resumes ? Saver(s).Restore(session, prefix)
                      : Saver(s).Save(session, prefix).status());
    ASSERT_OK(session.RunTarget(train));
    if (!resumes) tuned = *session.Fetch(y);
    EXPECT_TRUE(Holds(session.Fetch(y), tuned));
  }
}

// The second optimizer takes the first step after the save, whether or not it took one before.
TEST_F(ResumeTest, EachOptimizerGetsItsOwnStateWhicheverStepsFirst) {
  for (const auto [shares_weights, second_began] :
       {std::pair(false, true), {false, false}, {true, true}, {true, false}}) {
    const auto run = [&](bool resumes) {
      const Scope s = Scope::NewEagerScope();
      const Variable a(s, "a", 1.0), other(s, "b", 2.0);
      const Variable& b = shares_weights ? a : other;
      Adam first({.learning_rate = LinearDecay(0.1, 10)});
      Adam second({.learning_rate = LinearDecay(0.1, 10)});
      const auto step_first = [&] { Step(s, first, [&] { return a * a; }); };
      const auto step_second = [&] { Step(s, second, [&] { return ops::Sin(s, b); }); };
      for (int i = 0; i < 5 && !resumes; ++i) step_first();
      if (!resumes && second_began) step_second();
      EXPECT_OK(resumes ? Saver(s).Restore(prefix) : Saver(s).Save(prefix).status());
      step_second();
      // What the first has yet to take must survive another save.
      EXPECT_OK(Saver(s).Restore(*Saver(s).Save(prefix + "_again")));
      step_first();
      return std::pair(NumberIn(a.value()), NumberIn(b.value()));
    };
    const auto whole = run(false);
    EXPECT_EQ(run(true), whole) << shares_weights << second_began;
  }
}

TEST_F(ResumeTest, InAChangedProgramOptimizersAreKnownByTheirVariablesOrRefused) {
  const LearningRate rate = PiecewiseConstant({1}, {1, 100});
  for (const bool shares_weights : {false, true}) {
    Sgd early({.learning_rate = rate}), late({.learning_rate = rate});
    const Scope before = Scope::NewEagerScope();
    const Variable a(before, "a", 0.0), b(before, "b", 0.0);
    Step(before, early, [&] { return a * 1; });
    Step(before, late, [&] { return (shares_weights ? a : b) * 1; });
    ASSERT_OK(Saver(before).Save(prefix));

    const Scope s = Scope::NewEagerScope();
    ASSERT_OK(Saver(s).Restore(prefix));
    const Variable again(s, "a", 0.0);
    Sgd only({.learning_rate = rate});
    const GradientTape tape(s);
    only.Minimize(s, again * 1);
    if (shares_weights) {
      EXPECT_ERROR(kFailedPrecondition, "it is not clear which is which", s);
    } else {
      EXPECT_TRUE(Holds(again.value(), -101));
    }
  }
}

TEST_F(ResumeTest, TheNamesInACheckpointDoNotDependOnWhatRanFirst) {
  for (const bool swaps : {false, true}) {
    const Scope s = Scope::NewEagerScope();
    const Variable a(s, "a", 1.0), b(s, "b", 2.0);
    Adam for_a({.beta1 = 0.5}), for_b({.beta1 = 0.25});
    if (swaps) Step(s, for_b, [&] { return b * b; });
    Step(s, for_a, [&] { return a * a; });
    if (!swaps) Step(s, for_b, [&] { return b * b; });
    const BundleReader reader = *BundleReader::Open(*Saver(s).Save(prefix));
    EXPECT_TRUE(Holds(reader.Read("beta1_power"), 0.25));
    EXPECT_TRUE(Holds(reader.Read("beta1_power_1"), 0.0625));
  }
}

TEST_F(ResumeTest, AGraphThatIsBuiltInAnotherOrderKeepsItsOptimizersApart) {
  for (const bool resumes : {false, true}) {
    const Scope s = Scope::NewRootScope();
    const Variable a(s, "a", 0.0), b(s, "b", 0.0);
    const auto train = [&](const Variable& v) {
      return Sgd({.learning_rate = PiecewiseConstant({1}, {1, 100})}).Minimize(s, v * 1);
    };
    const Operation early = train(resumes ? b : a), late = train(resumes ? a : b);
    const Session session = test::InitializedSession(s);
    if (resumes) {
      ASSERT_OK(Saver(s).Restore(session, prefix));
    }
    ASSERT_OK(session.RunTarget(early));
    if (!resumes) {
      ASSERT_OK(Saver(s).Save(session, prefix));
    }
    EXPECT_TRUE(Holds(session.Fetch(resumes ? b : a), -1));
  }
}

TEST_F(ResumeTest, FunctionsKeepTheirOwnVariablesAndTablesWhicheverRunsFirst) {
  for (const bool resumes : {false, true}) {
    const Scope s = Scope::NewEagerScope();
    const auto counter = [] {
      return Function([](const Scope& in, const Outputs& x) {
        const Variable sum(in, "sum", 0.0);
        const Output table = ops::MutableHashTableV2(in, DType::kInt32, DType::kFloat);
        sum.AssignAdd(in, x[0]);
        ops::LookupTableInsertV2(in, table, 0, ops::LookupTableFindV2(in, table, 0, 0.0F) + x[0]);
        return Outputs{sum + ops::LookupTableFindV2(in, table, 0, 0.0F)};
      });
    };
    const Function f = counter(), g = counter();
    if (resumes) {
      ASSERT_OK(Saver(s).Restore(prefix));
    } else {
      f(s, {1.0});
      g(s, {10.0});
      ASSERT_OK(Saver(s).Save(prefix));
    }
    EXPECT_TRUE(Holds(g(s, {10.0})[0], 40));
    EXPECT_TRUE(Holds(f(s, {1.0})[0], 4));
  }
}

TEST_F(ResumeTest, ASaverThatWasMadeFirstCoversTheOptimizerButWarmStartsTheNetworkAlone) {
  Tensor expected;
  for (const bool resumes : {false, true}) {
    const Scope s = Scope::NewRootScope();
    const Variable w(s, "w", 1.0);
    const Saver saver(s);
    const Operation train = Adam({.learning_rate = 0.1}).Minimize(s, w * w * w);
    const Session session = resumes ? test::NewSession(s) : test::InitializedSession(s);
    if (!resumes) {
      ASSERT_OK(session.RunTarget(train));
    }
    ASSERT_OK(resumes ? saver.Restore(session, prefix) : saver.Save(session, prefix).status());
    ASSERT_OK(session.RunTarget(train));
    if (!resumes) expected = *session.Fetch(w);
    EXPECT_TRUE(Holds(session.Fetch(w), expected));
    EXPECT_EQ(*saver.WarmStart(session, prefix), std::vector<std::string>{"w"});

    const Variable head(s, "head", 1.0);
    EXPECT_ERROR(kNotFound, "'head' is missing", saver.Restore(session, prefix));
    EXPECT_OK(saver.Restore(session, prefix, {.partial = true}));
  }
}

TEST_F(ResumeTest, AWeightThatAnEagerRestoreLeavesUnfilledIsAnError) {
  const auto predict = [](const Scope& s, const nn::Layer& layer) { return layer(s, {{1.0}}); };
  const Scope before = Scope::NewEagerScope();
  const Output saved = predict(before, nn::Dense(before, {.units = 1}));
  const nn::Dense unused(before.WithName("decoder"), {.units = 1});
  ASSERT_OK(Saver(before).Save(prefix));

  for (const bool partial : {false, true}) {
    const Scope s = Scope::NewEagerScope();
    ASSERT_OK(Saver(s).Restore(prefix, {.partial = partial}));
    const Output renamed = predict(s, nn::Dense(s.WithName("head"), {.units = 1}));
    EXPECT_TRUE(Holds(predict(s, nn::Dense(s, {.units = 1})), saved.tensor()));
    const Output added = predict(s, nn::Dense(s, {.units = 1}));
    // It had no weights yet when it was saved.
    EXPECT_TRUE(Holds(predict(s, nn::Dense(s.WithName("decoder"), {.units = 1})),
                      predict(before, unused).tensor()));
    EXPECT_EQ(s.ok(), partial);
    if (partial) continue;
    EXPECT_ERROR(kNotFound, "nothing has yet taken 'dense/bias', 'dense/kernel'", renamed);
    EXPECT_ERROR(kNotFound, "'dense_1/kernel' is missing from the checkpoint", added);
  }
}

TEST_F(ResumeTest, AJobThatHasGoneOnMayAddWeights) {
  const Scope s = Scope::NewEagerScope();
  const Variable w(s, "w", 1.0);
  ASSERT_OK(Saver(s).Restore(*Saver(s).Save(prefix)));
  Adam adam;
  Step(s, adam, [&] { return w * w; });
  EXPECT_TRUE(Holds(Variable(s, "late", 5.0).value(), 5));
}

TEST_F(ResumeTest, AfterAFailedStepNothingIsSavedUntilTheErrorIsTaken) {
  for (const bool traces : {false, true}) {
    const Scope s = Scope::NewEagerScope();
    const Variable w(s, "w", {1.0, 2.0});
    Sgd sgd;
    const Function::Body step = [&](const Scope& in, const Outputs& index) {
      const GradientTape tape(in);
      sgd.Minimize(in, ops::GatherV2(in, w * w, index[0], 0));
      return Outputs();
    };
    const Function traced(step);
    testing::internal::CaptureStderr();
    for (const int index : {0, 7, 8}) {
      if (traces) {
        traced(s, {index});
      } else {
        step(s, {s.AsOutput(index)});
      }
    }
    const std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_TRUE(printed.starts_with("warning: a training step failed")) << printed;
    EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
    EXPECT_ERROR(kInvalidArgument, "a training step failed", Saver(s).Save(prefix));
    EXPECT_ERROR(kInvalidArgument, "a training step failed",
                 ExportSavedModel(s, {{"step", traced}}, folder + "/exported"));
    EXPECT_FALSE(s.TakeStatus().ok());
    EXPECT_OK(Saver(s).Save(prefix));
  }
}

TEST_F(ResumeTest, EagerTablesAndRandomOpsGoOnWhereTheyWere) {
  Tensor expected;
  for (const bool resumes : {false, true}) {
    const Scope s = Scope::NewEagerScope({.seed = 5});
    const Function noise([](const Scope& in, const Outputs&) {
      return Outputs{ops::RandomStandardNormal(in, {}) + ops::RandomUniform(in, {}, {.seed = 3})};
    });
    if (resumes) {
      ASSERT_OK(Saver(s).Restore(prefix));
    }
    const Output table = ops::MutableHashTableV2(s, DType::kString, DType::kFloat);
    const auto draw = [&] {
      const Output sum =
          ops::LookupTableFindV2(s, table, "sum", 0.0F) + noise(s)[0] + ops::TruncatedNormal(s, {});
      ops::LookupTableInsertV2(s, table, "sum", sum);
      return sum;
    };
    if (!resumes) {
      draw();
      ASSERT_OK(Saver(s).Save(prefix));
    }
    const Output sum = draw();
    if (!resumes) expected = *sum.tensor();
    EXPECT_TRUE(Holds(sum, expected));
  }
}

TEST_F(ResumeTest, ASupervisedJobKeepsItsTablesAndDrawsAndStartsItsLocalsAfresh) {
  const auto run = [&](const std::string& logdir, int64_t last) {
    const Scope s = Scope::NewRootScope();
    const Variable sum(s, "sum", 0.0), step = GetOrCreateGlobalStep(s);
    const Variable local(s, "local", ops::RandomUniform(s, {}), {.local = true});
    const Output table = ops::MutableHashTableV2(s, DType::kInt64, DType::kFloat);
    const Output key = ops::Const(s, {int64_t{7}});
    InitAdd(s, ops::LookupTableImportV2(s, table, key, {100.0F}));
    const Output count = ops::LookupTableFindV2(s, table, key, 0.0F);
    const Output drawn = ops::While(
        s, {0, 0.0}, [](const Scope&, const Outputs& v) { return v[0] < 2; },
        [](const Scope& in, const Outputs& v) {
          return Outputs{v[0] + 1, v[1] + ops::RandomUniform(in, {})};
        })[1];
    const std::vector<NodeRef> train = {sum.AssignAdd(s, drawn * local), step.AssignAdd(s, 1),
                                        ops::LookupTableInsertV2(s, table, key, count + 1)};
    Supervisor supervisor(s, {.logdir = folder + logdir, .hooks = {StopAtStepHook(last)}});
    const Session done = *supervisor.Manage(
        [&](ManagedSession& session) { return session.RunUntilStopped({.targets = train}); });
    EXPECT_TRUE(Holds(done.Fetch(count), {100 + last}));
    return *done.Fetch(sum);
  };
  run("/halves", 3);
  EXPECT_TRUE(Holds(run("/halves", 6), run("/whole", 6)));
}

TEST_F(ResumeTest, ATableThatIsMissingIsAnErrorOnlyIfAnotherWasSavedInItsPlace) {
  const auto session_with = [](const std::string& table) {
    const Scope s = Scope::NewRootScope();
    const Variable v(s, "v", 1);
    if (!table.empty()) ops::MutableHashTableV2(s.WithName(table), DType::kInt64, DType::kFloat);
    return std::pair(Saver(s), test::InitializedSession(s));
  };
  const auto [saver, session] = session_with("new");
  for (const std::string table : {"", "old"}) {
    const auto [earlier, its_session] = session_with(table);
    ASSERT_OK(earlier.Save(its_session, prefix));
    EXPECT_EQ(saver.Restore(session, prefix).code(),
              table.empty() ? StatusCode::kOk : StatusCode::kNotFound);
  }
}

TEST_F(ResumeTest, BareHandlesAsOfAnImportedGraphAreSaved) {
  const Scope s = Scope::NewRootScope();
  const Output handle = ops::VarHandleOp(s, DType::kInt32, Shape(), {.shared_name = "bare"});
  ops::VarHandleOp(s, DType::kInt32, Shape(), {.shared_name = "never_set"});
  const Session first = test::NewSession(s), second = test::NewSession(s);
  ASSERT_OK(first.RunTarget(ops::AssignVariableOp(s, handle, 3)));
  ASSERT_OK(Saver(s).Restore(second, *Saver(s).Save(first, prefix)));
  EXPECT_TRUE(Holds(second.Fetch(ops::ReadVariableOp(s, handle, DType::kInt32)), 3));
}

TEST_F(ResumeTest, ADamagedManifestIsDataLoss) {
  const Scope s = Scope::NewEagerScope();
  for (const std::string text :
       {"{", "[]", R"({"version": 2, "unbuilt_layers": [], "owners": [{"kind": "optimizer",
            "ordinal": 0, "algorithm": "", "variables": [[9, "w"]], "entries": []}]})"}) {
    ASSERT_OK(WriteBundle(prefix, {{"_runnel/manifest", Tensor::Scalar(text)}}));
    EXPECT_ERROR(kDataLoss, "the manifest of", Saver(s).Restore(prefix));
  }
}

TEST(RandomOps, FollowTheSeedOfTheScope) {
  const auto draw = [](int64_t seed, bool eagerly) {
    const Scope s =
        eagerly ? Scope::NewEagerScope({.seed = seed}) : Scope::NewRootScope({.seed = seed});
    const Output gap = ops::RandomStandardNormal(s, {4}) - ops::RandomStandardNormal(s, {4});
    return eagerly ? *gap.tensor() : *test::NewSession(s).Fetch(gap);
  };
  for (const bool eagerly : {false, true}) {
    EXPECT_TRUE(Holds(draw(1, eagerly), draw(1, eagerly)));
    EXPECT_FALSE(Holds(draw(1, eagerly), draw(2, eagerly)));
    EXPECT_FALSE(Holds(draw(1, eagerly), {0, 0, 0, 0}));
  }
}

}  // namespace
}  // namespace runnel::training
