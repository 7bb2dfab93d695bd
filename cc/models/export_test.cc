#include <algorithm>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

// y is x doubled until it passes a variable, negated if x is odd.
class ExportTest : public testing::Test {
 protected:
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kInt32, {.shape = Shape()});
  const Variable limit = Variable(s, "limit", 10);
  const Output doubled = ops::While(
      s, {x}, [&](const Scope& in, const Outputs& v) { return ops::Less(in, v[0], limit); },
      [](const Scope& in, const Outputs& v) { return Outputs{ops::Mul(in, v[0], 2)}; })[0];
  const Output y = ops::If(
      s, ops::Equal(s, ops::FloorMod(s, x, 2), 1),
      [&](const Scope& in) { return Outputs{ops::Neg(in, doubled)}; },
      [&](const Scope&) { return Outputs{doubled}; })[0];
  const Signature signature = {.inputs = {{"x", x}}, .outputs = {{"y", y}}};
  const Session session = test::InitializedSession(s);
  const std::string folder = test::NewFolder();
};

TEST_F(ExportTest, ASavedModelHasTheValuesOfNowAndReplacesAnEarlierOne) {
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, signature}}, folder));
  EXPECT_TRUE(Holds(SavedModel::Load(folder)->Run({{"x", 3}})->at("y"), -12));

  ASSERT_OK(session.RunTarget(limit.Assign(s, 100)));
  const Output raised = limit.Read(s.WithControlDependencies({limit.AssignAdd(s, 100)}));
  ASSERT_OK(ExportSavedModel(
      session, {{kDefaultSignature, signature}, {"raise", {.outputs = {{"limit", raised}}}}},
      folder));
  const SavedModel model = *SavedModel::Load(folder);
  EXPECT_TRUE(Holds(model.Run({{"x", 2}})->at("y"), 128));
  EXPECT_TRUE(Holds(model.Run({}, {.signature = "raise"})->at("limit"), 200));
  EXPECT_TRUE(Holds(model.Run({{"x", 2}})->at("y"), 256));
}

TEST_F(ExportTest, AFrozenGraphNeedsNoVariables) {
  for (const char* name : {"/graph.pb", "/graph.pbtxt"}) {
    ASSERT_OK(ExportFrozenGraph(session, signature, folder + name));
    const Scope other = Scope::NewRootScope();
    ASSERT_OK(LoadGraphDef(other, folder + name));
    EXPECT_TRUE(Holds(test::NewSession(other).Fetch("y", {{"x", 3}}), -12));
  }
}

TEST_F(ExportTest, TheInitializerRunsAtLoad) {
  const Output table = ops::HashTableV2(s, DType::kInt32, DType::kString);
  const Operation fill = ops::LookupTableImportV2(s, table, {1, 2}, {"one", "two"});
  const Signature names = {.inputs = {{"x", x}},
                           .outputs = {{"y", ops::LookupTableFindV2(s, table, x, "?")}}};
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, names}}, folder, {.initializer = fill}));
  EXPECT_TRUE(Holds(SavedModel::Load(folder)->Run({{"x", 2}})->at("y"), "two"));
}

TEST_F(ExportTest, TablesHaveTheContentsOfNow) {
  const Output changed = ops::MutableHashTableV2(s, DType::kInt32, DType::kString);
  const Operation start = ops::LookupTableImportV2(s, changed, {1, 2}, {"one", "two"});
  const Output fixed = ops::HashTableV2(s, DType::kString, DType::kInt32);
  const Operation fill = ops::LookupTableImportV2(s, fixed, {"one", "deux"}, {10, 20});
  const Signature both = {
      .inputs = {{"x", x}},
      .outputs = {
          {"y", ops::LookupTableFindV2(s, fixed, ops::LookupTableFindV2(s, changed, x, "?"), 0)}}};
  ASSERT_OK(session.Run({.targets = {start, ops::LookupTableInsertV2(s, changed, 2, "deux")}}));
  EXPECT_ERROR(kFailedPrecondition, "'HashTableV2' has not been filled",
               ExportSavedModel(session, {{kDefaultSignature, both}}, folder));

  ASSERT_OK(session.RunTarget(fill));
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, both}}, folder, {.initializer = start}));
  const SavedModel model = *SavedModel::Load(folder);
  EXPECT_TRUE(Holds(model.Run({{"x", 1}})->at("y"), 10));
  EXPECT_TRUE(Holds(model.Run({{"x", 2}})->at("y"), 20));
  EXPECT_ERROR(kInvalidArgument, "no place for the contents of table",
               ExportFrozenGraph(session, both, folder + "/frozen.pb"));
}

TEST_F(ExportTest, AMistakeWritesNothing) {
  EXPECT_ERROR(kInvalidArgument, "Placeholder",
               ExportSavedModel(session, {{"a", {.outputs = signature.outputs}}}, folder));
  EXPECT_ERROR(kFailedPrecondition, "limit",
               ExportSavedModel(test::NewSession(s), {{"a", signature}}, folder));
  const Output changed = limit.Read(s.WithControlDependencies({limit.AssignAdd(s, 1)}));
  EXPECT_ERROR(kInvalidArgument, "variable",
               ExportFrozenGraph(session, {.outputs = {{"y", changed}}}, folder + "/a.pb"));
  EXPECT_TRUE(test::FilesIn(folder).empty());
}

TEST(ExportFunctions, KeepsTheVariablesAndTablesThatTheyUse) {
  const Scope s = Scope::NewEagerScope();
  const SavedModel words = *SavedModel::Load("cc/models/testdata/vocabulary");
  const nn::Embedding embedding(s, {.vocabulary = 3, .units = 2});
  const Function embed(
      [&](const Scope& in, const Outputs& text) {
        return Outputs{embedding(in, (*words.function())(in, text)[0])};
      },
      {.inputs = {{{"text", DType::kString, {-1}}}}, .outputs = {"vectors"}});
  const std::string folder = test::NewFolder();
  ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, embed}, {"count", *words.function("count")}},
                             folder));

  const SavedModel model = *SavedModel::Load(folder);
  EXPECT_TRUE(
      Holds(model.Run({{"text", {"TWO", "zero"}}})->at("vectors"), embedding(s, {2, 0}).tensor()));
  EXPECT_TRUE(Holds(model.Run({}, {.signature = "count"})->at("calls"), 11));
  EXPECT_ERROR(kInvalidArgument, "must declare its inputs",
               ExportSavedModel(
                   s, {{"f", Function([](const Scope&, const Outputs& x) { return x; })}}, folder));
}

TEST(ExportFunctions, ALoadedModelIsFineTunedAndExportedAgain) {
  for (const char* name : {"keras_export", "layer_in_module"}) {
    const Scope s = Scope::NewEagerScope();
    const SavedModel loaded = *SavedModel::Load(std::string("cc/models/testdata/") + name);
    const Function forward = *loaded.function();
    training::Sgd sgd({.learning_rate = 0.1});
    const auto step = [&](const Scope& in, const Outputs& /*none*/) {
      const GradientTape tape(in);
      sgd.Minimize(in, nn::MeanSquaredError(in, forward(in, {{{1, 2}}})[0], {{1}}));
      return Outputs();
    };
    step(s, {});
    EXPECT_TRUE(Holds(loaded.Run({{"x", {{1, 2}}}})->at("y"), {{0.6}}, 1e-6));
    Function{step}(s);
    ASSERT_OK(s);
    const std::string folder = test::NewFolder();
    ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, forward}}, folder));
    const SavedModel again = *SavedModel::Load(folder);
    EXPECT_TRUE(Holds(again.Run({{"x", {{1, 2}}}})->at("y"), {{1.08}}, 1e-6));
    EXPECT_EQ(again.variables().size(), 2U);
  }
}

TEST(ExportFunctions, KeepsCustomGradients) {
  const Scope s = Scope::NewEagerScope();
  const Function reverse(
      [](const Scope& in, const Outputs& x) {
        return WithGradient(
            in, x, x, [=](const Scope&, const Outputs& dy) { return Outputs{-dy[0] * x[0]}; });
      },
      {.inputs = {{{"x", DType::kFloat, {}}}}});
  const std::string folder = test::NewFolder();
  ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, reverse}}, folder));
  const Function loaded = *SavedModel::Load(folder)->function();
  const Output x = s.AsOutput(3.0);
  const GradientTape tape(s);
  EXPECT_TRUE(Holds(tape.Gradients(loaded(s, {x}), {x})[0], -3));
}

TEST(ExportFunctions, ALaterGradientLeavesNoTraceInALoadedLoop) {
  const Scope s = Scope::NewEagerScope();
  const nn::GRU gru(s, {.units = 2});
  const Function nested(
      [&](const Scope& in, const Outputs& x) {
        const auto run = [&](const Scope& branch) { return Outputs{gru(branch, x[0])}; };
        return ops::If(in, ops::Size(in, x[0]) > 0, run, run);
      },
      {.inputs = {{{"x", DType::kFloat, {-1, -1, 1}}}}});
  const std::string folder = test::NewFolder();
  ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, nested}}, folder));

  const Function loaded = *SavedModel::Load(folder)->function();
  const Output x = s.AsOutput({{{1.0}, {2.0}}});
  ASSERT_OK(loaded(s, {x})[0]);
  ASSERT_OK(Function([&](const Scope& in, const Outputs& v) {
    return Gradients(in, loaded(in, v), v);
  })(s, {x})[0]);
  ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, loaded}}, folder));
  EXPECT_EQ(test::ReadBytes(folder + "/saved_model.pb").find("_Intermediate"), std::string::npos);
}

TEST(ExportFunctions, ATrainingStepThroughALoopCanBeASignature) {
  const Scope s = Scope::NewEagerScope();
  const nn::GRU gru(s, {.units = 2});
  const nn::BatchNorm norm(s);
  training::Adam adam({.learning_rate = 0.1});
  const Function train(
      [&](const Scope& in, const Outputs& x) {
        const Output y = gru(in, norm(in, x[0], {.training = true}));
        const Output loss = ops::L2Loss(
            in, WithGradient(in, {y}, {y}, [](const Scope&, const Outputs& dy) { return dy; })[0]);
        adam.Minimize(in, loss);
        return Outputs{loss};
      },
      {.inputs = {{{"x", DType::kFloat, {-1, -1, 3}}}}});
  const std::string folder = test::NewFolder();
  ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, train}}, folder));
  const SavedModel model = *SavedModel::Load(folder);
  const Tensor x = test::RandomTensor(DType::kFloat, {2, 4, 3}, 1);
  for (int i = 0; i < 3; ++i)
    EXPECT_TRUE(Holds(model.Run({{"x", x}})->at("output_0"), train(s, {x})[0].tensor(), 1e-5));
  EXPECT_EQ(std::ranges::count_if(model.variables(), &Variable::is_trainable), 5);
}

}  // namespace
}  // namespace runnel
