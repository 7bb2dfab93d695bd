// What each release wrote, and what was built against it, still works.

#include <filesystem>

#include "runnel/compatibility/more_samples.h"
#include "runnel/compatibility/samples.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::compatibility {
namespace {

using test::Holds;

// Other CPUs round differently.
constexpr double kTolerance = 1e-4;

class StoredFiles : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "today") {
      ASSERT_OK(WriteSamples(folder));
    } else {
      std::filesystem::copy("compatibility/" + GetParam(), folder,
                            std::filesystem::copy_options::recursive);
    }
  }

  Tensor Answer(const std::string& name, const Shape& shape = {2, 4}) const {
    const Scope s = Scope::NewRootScope();
    const Variable answer(s, name, *Tensor::Zeros(DType::kFloat, shape));
    const Session session = test::NewSession(s);
    training::Saver(s).RestoreLatest(session, folder + "/answers").value();
    return *session.Fetch(answer);
  }

  const std::string folder = test::NewFolder();
};

TEST_P(StoredFiles, TrainingGoesOnFromTheCheckpoint) {
  const Network network;
  const std::vector<Feed> feeds = {{network.x, Batch()}};
  const Session session = test::NewSession(network.scope);
  ASSERT_OK(training::Saver(network.scope).RestoreLatest(session, folder + "/checkpoint"));
  EXPECT_TRUE(Holds(session.Fetch(network.y, feeds), Answer("y"), kTolerance));
  ASSERT_OK(session.RunTarget(network.step, feeds));
  EXPECT_TRUE(Holds(session.Fetch(network.y, feeds), Answer("y_after_a_step"), kTolerance));
}

TEST_P(StoredFiles, TheExportedModelsRun) {
  const SavedModel model = *SavedModel::Load(folder + "/saved_model");
  EXPECT_TRUE(Holds(model.Run({{"x", Batch()}})->at("y"), Answer("y"), kTolerance));

  const Scope s = Scope::NewRootScope();
  ASSERT_OK(LoadGraphDef(s, folder + "/frozen.pb"));
  EXPECT_TRUE(Holds(test::NewSession(s).Fetch("y", {{"x", Batch()}}), Answer("y"), kTolerance));
}

TEST_P(StoredFiles, TheTreesPredictAndGrowFurther) {
  const Tensor logits = Answer("logits", {100, 3});
  const trees::TreeModel model = *trees::TreeModel::Load(folder + "/trees");
  EXPECT_EQ(model.classes(), (std::vector<std::string>{"leaf", "pebble", "rock"}));
  EXPECT_TRUE(Holds(model.Predict(Rows())->logits, logits, kTolerance));

  const trees::BoostedTreesClassifier resumed(
      {.label = "kind", .rounds = 5, .depth = 3, .model_dir = folder + "/tree_checkpoint"});
  EXPECT_TRUE(Holds(resumed.Predict(Rows())->logits, logits, kTolerance));
  EXPECT_EQ(resumed.Train(Rows())->rounds(), 5);
}

TEST_P(StoredFiles, TheTreesKnowTheirTable) {
  if (GetParam() == "release_1") {
    // Its trees read 55 as 2055, and must go on doing so.
    EXPECT_EQ(trees::TreeModel::Load(folder + "/trees")->features()[0].format.first_year, 1969);
    return;
  }
  const trees::TreeModel model = *trees::TreeModel::Load(folder + "/sales");
  EXPECT_TRUE(Holds(Margins(model), Answer("margins", {14}), kTolerance));
  EXPECT_EQ(model.features()[0].format, Sales().columns[0].format);
  EXPECT_TRUE(model.features()[0].is_precise);
  EXPECT_EQ(model.features()[1].categories.size(), 300);

  trees::TreeOptions options = {
      .label = "y", .rounds = 3, .model_dir = folder + "/sales_checkpoint"};
  EXPECT_ERROR(kFailedPrecondition, "with depth 2, not 6;",
               trees::BoostedTreesRegressor(options).Train(Sales()));
  options.depth = 2;
  EXPECT_EQ(trees::BoostedTreesRegressor(options).Train(Sales())->rounds(), 3);
}

INSTANTIATE_TEST_SUITE_P(Releases, StoredFiles, testing::Values("release_1", "release_2", "today"),
                         [](const auto& each) { return each.param; });

class LaterFiles : public StoredFiles {
 protected:
  void SetUp() override {
    StoredFiles::SetUp();
    if (GetParam() == "today") {
      ASSERT_OK(WriteMoreSamples(folder));
    }
  }
};

TEST_P(LaterFiles, TheWeightsLoad) {
  const Network network;
  const Session session = test::NewSession(network.scope);
  ASSERT_OK(nn::LoadWeights(session, network.weights, folder + "/network.safetensors"));
  EXPECT_TRUE(Holds(session.Fetch(network.y, {{network.x, Batch()}}), Answer("y"), kTolerance));
}

TEST_P(LaterFiles, TheOnnxModelsRun) {
  using Request = std::map<std::string, Literal>;
  const auto run = [&](const std::string& file, const Request& request) {
    return *models::Model::Load(folder + file)->Run(request);
  };
  EXPECT_TRUE(Holds(run("/network.onnx", {{"x", Batch()}}).at("y"), Answer("y"), kTolerance));
  const Scope s = Scope::NewEagerScope();
  const Tensor wide = *WideLayer(s, s.AsOutput(Batch())).tensor();
  EXPECT_TRUE(Holds(run("/int8.onnx", {{"x", Batch()}}).at("y"), wide, 0.03));

  // Rows 1 and 62.
  const Tensor logits = *ops::GatherV2(s, Answer("logits", {100, 3}), {1, 62}, 0).tensor();
  const Request rows = {{"size", *Tensor::FromValues<float>({2}, {1, 62})},
                        {"colour", *s.AsOutput({"green", "blue"}).tensor()}};
  EXPECT_TRUE(Holds(run("/trees.onnx", rows).at("logits"), logits, kTolerance));
}

TEST_P(LaterFiles, TheLoraJobGoesOn) {
  const text::FinetuneOptions job = LoraJob(folder);
  EXPECT_OK(text::LoadAdapter(job.out));
  EXPECT_EQ(text::Finetune(job)->first_step, 1);
  const auto resumed = *nn::ReadSafetensors(job.out + "/adapter_model.safetensors");
  const auto finished = *nn::ReadSafetensors(folder + "/lora/finished/adapter_model.safetensors");
  ASSERT_EQ(finished.size(), resumed.size());
  for (const auto& [name, weight] : finished)
    EXPECT_TRUE(Holds(resumed.at(name), weight, kTolerance)) << name;
}

TEST_P(LaterFiles, TheEagerJobGoesOnWithAllItsState) {
  Job job;
  ASSERT_OK(training::Saver(job.scope).RestoreLatest(folder + "/job"));
  EXPECT_TRUE(
      Holds(job.Step(/*second_goes_first=*/true), Answer("job_after_a_step", {4}), kTolerance));
}

INSTANTIATE_TEST_SUITE_P(Releases, LaterFiles, testing::Values("release_2", "today"),
                         [](const auto& each) { return each.param; });

TEST(Plugin, OfTheFirstAbiReachesEachFunctionOfTheHost) {
  ASSERT_OK(LoadPlugin("compatibility/libplugin_1.so"));
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {}});
  const auto ramp = [&](const std::string& mode) {
    return s.Call("FirstAbiRamp", {x, 3}, {{"slope", 0.5}, {"mode", mode}}).output(0);
  };
  const Output y = ramp("up");
  EXPECT_EQ(y.shape(), Shape({3}));
  const Session session = test::NewSession(s);
  EXPECT_TRUE(Holds(session.Fetch(y, {{x, 1}}), {321.0, 321.5, 322.0}));
  EXPECT_ERROR(kInvalidArgument, "it only goes up", session.Fetch(ramp("down"), {{x, 1}}));
}

TEST(Plugin, OfTheSecondAbiClaimsPacksAndFinishes) {
  ASSERT_OK(LoadPlugin("compatibility/libplugin_2.so"));
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  // Its value is computed, so it has a buffer of its own to free, and must be unpacked to be read.
  const Variable w(s, "w", ops::Neg(s, test::RandomTensor(DType::kFloat, {100, 90}, 1)));
  const Output y = ops::Tanh(s, ops::Relu(s, ops::MatMul(s, x, w) + 0.25));
  const std::vector<Feed> feeds = {{x, test::RandomTensor(DType::kFloat, {3, 100}, 2)}};
  const Session session = test::InitializedSession(s, {.compiler = {.kernels = "second"}});
  const Session plain = test::InitializedSession(s, {.use_plugins = false});
  std::vector<KernelUse> uses;
  EXPECT_TRUE(Holds(session.Run({.feeds = feeds, .fetches = {y}, .kernels_used = &uses})->at(0),
                    *plain.Fetch(y, feeds), kTolerance));
  ASSERT_EQ(uses.size(), 1);
  EXPECT_EQ(uses[0].provider, "second");
  EXPECT_TRUE(Holds(session.Fetch(w), *plain.Fetch(w)));
}

}  // namespace
}  // namespace runnel::compatibility
