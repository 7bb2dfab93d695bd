// What is written once for eager programs and graphs: optimizers, schedules, clipping and saving.

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/keras.h"

namespace runnel::training {
namespace {

using test::FromKeras;
using test::Holds;
using Outputs = std::vector<Output>;

class TrainingTest : public test::BothModes {
 protected:
  // In rows, the weights are the odd rows of a larger table, and the even ones must not change.
  template <typename Kind>
  void ExpectSteps(const std::string& name, const Kind& prototype,
                   const MinimizeOptions& options = {}) {
    const Output start = s.AsOutput(FromKeras("start"));
    for (const bool in_rows : {false, true}) {
      Kind optimizer = prototype;
      const Variable w(s, "w", in_rows ? ops::GatherV2(s, start, {0, 0, 1, 1, 2, 2}, 0) : start);
      const auto weights = [&] {
        return in_rows ? ops::ResourceGather(s, w, {1, 3, 5}, DType::kFloat) : w.Read(s);
      };
      const auto step = [&] {
        const GradientTape tape(s);
        return optimizer.Minimize(s, ops::Sin(s, weights()) * ops::Sin(s, weights()), options);
      };
      const Operation first = step();
      for (int i = 0; i < 6; ++i) {
        ASSERT_OK(Run(i > 0 && s.is_eager() ? step() : first));
        EXPECT_TRUE(Holds(ValueOf(weights()), ValueOf(s.AsOutput(FromKeras(name))[i]), 1e-5))
            << name << " in step " << i << ", rows " << in_rows;
      }
      if (!in_rows) continue;
      EXPECT_TRUE(Holds(ValueOf(w[Slice{.step = 2}]), ValueOf(start))) << name;
    }
  }
};
RUNNEL_IN_BOTH_MODES(TrainingTest);

TEST_P(TrainingTest, OptimizersTakeKerassSteps) {
  ExpectSteps("sgd", Sgd({.learning_rate = ExponentialDecay(0.2, 0.5, 3)}));
  ExpectSteps("momentum", Momentum({.learning_rate = 0.1, .momentum = 0.8}));
  ExpectSteps("nesterov", Momentum({.learning_rate = 0.1, .momentum = 0.8, .nesterov = true}));
  ExpectSteps("adam", Adam({.learning_rate = 0.1, .epsilon = 1e-3}));
  ExpectSteps("adamw", AdamW({.learning_rate = CosineDecay(0.2, 4, 0.02), .weight_decay = 0.3}));
  ExpectSteps("adagrad", Adagrad({.learning_rate = 0.1}));
  ExpectSteps("rmsprop", RmsProp({.learning_rate = 0.03, .momentum = 0.5}));
  ExpectSteps("ftrl", Ftrl({.learning_rate = 0.5, .l1 = 0.2, .l2 = 0.1}));
  ExpectSteps("clipped", Sgd({.learning_rate = 0.1}), {.clip_norm = 0.5});
}

TEST_P(TrainingTest, Schedules) {
  const auto rates = [&](const Schedule& schedule) {
    Outputs all;
    for (const int step : {0, 1, 2, 4, 100})
      all.push_back(schedule(s, s.AsOutput(step, DType::kDouble)));
    return ValueOf(ops::Pack(s, all));
  };
  EXPECT_TRUE(Holds(rates(LinearDecay(5, 4, 1)), {5, 4, 3, 1, 1}));
  EXPECT_TRUE(Holds(rates(PiecewiseConstant({1, 4}, {3, 2, 1})), {3, 2, 2, 1, 1}));
  EXPECT_TRUE(Holds(rates(WarmUp(2, LinearDecay(8, 4))), {4, 8, 8, 4, 0}));
  EXPECT_ERROR(kInvalidArgument, "positive number of steps", rates(CosineDecay(1, 0)));
}

TEST_P(TrainingTest, Clipping) {
  const std::vector<GradientAndVariable> gradients = {
      {s.AsOutput({3.0, -4.0}), {}}, {{}, {}}, {s.AsOutput(0.0), {}}};
  EXPECT_TRUE(Holds(ValueOf(ClipByValue(s, gradients, 3.5)[0].gradient), {3, -3.5}));
  EXPECT_TRUE(Holds(ValueOf(ClipByNorm(s, gradients, 2.5)[0].gradient), {1.5, -2}));
  EXPECT_TRUE(Holds(ValueOf(ClipByNorm(s, gradients, 2.5)[2].gradient), 0));
  EXPECT_TRUE(Holds(ValueOf(ClipByGlobalNorm(s, gradients, 9)[0].gradient), {3, -4}));
  EXPECT_TRUE(ClipByGlobalNorm(s, gradients, 9)[1].gradient.empty());

  const std::vector<GradientAndVariable> two = {{s.AsOutput(3.0), {}}, {s.AsOutput(-4.0), {}}};
  EXPECT_TRUE(Holds(ValueOf(ClipByGlobalNorm(s, two, 2.5)[1].gradient), -2));
  EXPECT_TRUE(Holds(ValueOf(ClipByNorm(s, two, 2.5)[1].gradient), -2.5));
}

TEST(EagerTraining, AFailedGradientChangesNothing) {
  const Scope s = Scope::NewEagerScope();
  const Variable a(s, "a", 1.0), b(s, "b", 1.0);
  const Output one = s.AsOutput(1.0);
  EXPECT_ERROR(kInvalidArgument, "cannot reshape",
               Adam().Apply(s, {{one, a}, {ops::Reshape(s, one, {2}), b}}));
  EXPECT_ERROR(kInvalidArgument, "the gradient for 'b'",
               Adam().Apply(s, {{one, a}, {s.AsOutput({1.0, 2.0}), b}}));
  EXPECT_ERROR(kFailedPrecondition, "GradientTape", Adam().Minimize(s, a * a));
  EXPECT_TRUE(Holds(a.value(), 1));
}

TEST(EagerTraining, AStepOnAnEmbeddingCopiesNoTable) {
  const Scope s = Scope::NewEagerScope();
  const nn::Embedding embedding(s, {.vocabulary = 1000, .units = 4});
  Adam adam;
  const auto step = [&](const Scope& in, const Outputs&) {
    const GradientTape tape(in);
    adam.Minimize(in, ops::L2Loss(in, embedding(in, {3, 5, 3})));
    return Outputs();
  };
  const auto buffers = [&] {
    std::vector<const void*> all;
    for (const Variable& variable : GlobalVariables(s)) {
      if (variable.shape().rank() == 2) all.push_back(variable.value().tensor()->data());
    }
    return all;
  };
  step(s, {});
  const std::vector<const void*> warm = buffers();
  step(s, {});
  EXPECT_EQ(buffers(), warm);
  Function{step}(s);
  EXPECT_EQ(buffers(), warm);
  EXPECT_EQ(warm.size(), 3U);
  EXPECT_OK(s);
}

struct Job {
  Output Train(int steps) {
    Output loss;
    for (int i = 0; i < steps; ++i) {
      const GradientTape tape(s);
      loss = ops::L2Loss(s, model(s, {{1.0, 2.0}, {3.0, 5.0}}, {.training = true}));
      adam.Minimize(s, loss);
    }
    return loss;
  }

  int64_t units = 8;
  Scope s = Scope::NewEagerScope();
  nn::Sequential model = {nn::Dense(s, {.units = units}), nn::BatchNorm(s), nn::Dropout(s, {}),
                          nn::Dense(s, {.units = 1})};
  Adam adam = Adam({.learning_rate = LinearDecay(0.1, 10)});
  Saver saver = Saver(s);
};

TEST(EagerTraining, ResumesExactlyThoughNothingExistsAtTheRestore) {
  const std::string prefix = test::NewFolder() + "/model";
  Job first;
  first.Train(3);
  ASSERT_OK(first.saver.Save(prefix));
  const Output expected = first.Train(3);

  // This one saves again what it has not used yet.
  const Job idle;
  ASSERT_OK(idle.saver.Restore(prefix));
  ASSERT_OK(idle.saver.Save(prefix, 1));
  Job resumed;
  ASSERT_OK(resumed.saver.Restore(prefix + "-1"));
  EXPECT_TRUE(Holds(resumed.Train(3), expected.tensor()));

  ASSERT_OK(first.saver.Restore(prefix));
  EXPECT_TRUE(Holds(first.Train(3), expected.tensor()));

  Job other = {.units = 9};
  ASSERT_OK(other.saver.Restore(prefix));
  EXPECT_ERROR(kInvalidArgument, "float[2,8] in the checkpoint", other.Train(1));
}

}  // namespace
}  // namespace runnel::training
