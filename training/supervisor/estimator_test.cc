#include <algorithm>
#include <future>

#include "runnel/core/io/events/event_reader.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;

// Whether the first number is above the second.
ModelSpec Classifier(const Scope& s, const std::vector<Output>& batch, Mode mode) {
  const nn::Layer network =
      nn::Sequential({nn::Dropout(s, {.rate = 0.05}), nn::Dense(s, {.units = 2})});
  const Output logits = network(s, batch[0], {.training = mode == Mode::kTrain});
  ModelSpec spec = {.predictions = {{"class", ops::ArgMax(s, logits, 1)}}};
  if (mode == Mode::kPredict) return spec;
  spec.loss = nn::SparseCrossEntropy(s, logits, batch[1]);
  spec.metrics = {{"accuracy", nn::Accuracy(s, logits, batch[1])}};
  if (mode == Mode::kTrain)
    spec.train = Adam({.learning_rate = 0.1})
                     .Minimize(s, spec.loss, {.global_step = GetOrCreateGlobalStep(s)});
  return spec;
}

data::Dataset Points() {
  const Scope s = Scope::NewEagerScope();
  const Output points = s.AsOutput(test::RandomTensor(DType::kFloat, {100, 2}, 1));
  return data::FromTensors({*points.tensor(), *ops::ArgMax(s, points, 1).tensor()});
}

data::Dataset ToTrain() { return Points().Shuffle(100, 3).Repeat().Batch(16).Prefetch(2); }
data::Dataset ToTest() { return Points().Batch(64); }

TEST(Estimator, TrainsEvaluatesPredictsAndExports) {
  const std::string folder = test::NewFolder();
  const Estimator estimator(Classifier, {.model_dir = folder});
  EXPECT_ERROR(kNotFound, "no checkpoint", estimator.Evaluate(ToTest));
  EXPECT_EQ(*estimator.Train(ToTrain, {.max_steps = 100}), 100);

  const Evaluation evaluation = *estimator.Evaluate(ToTest);
  EXPECT_EQ(evaluation.step, 100);
  EXPECT_GT(evaluation.metrics.at("accuracy"), 0.93);
  EXPECT_NEAR(estimator.Evaluate([] { return Points().Batch(100); })->metrics.at("loss"),
              evaluation.metrics.at("loss"), 1e-6);
  EXPECT_EQ(ReadEvents(*EventFilesIn(folder + "/eval"))->scalars.at("accuracy").size(), 1U);

  const Tensor points = test::TensorOf({{1.0F, 0.0F}, {0.0F, 1.0F}});
  int batches = 0;
  EXPECT_OK(estimator.Predict([&] { return data::FromTensors({points}).Batch(1); },
                              [&](const Estimator::Predictions& predictions) {
                                EXPECT_TRUE(Holds(predictions.at("class"), {batches++}));
                                return OkStatus();
                              }));
  EXPECT_EQ(batches, 2);

  ASSERT_OK(estimator.Export({{"points", DType::kFloat, {-1, 2}}}, folder + "/export"));
  EXPECT_TRUE(
      Holds(SavedModel::Load(folder + "/export")->Run({{"points", points}})->at("class"), {0, 1}));
}

TEST(Estimator, TrainingInPartsGivesTheSameWeights) {
  const std::string whole = test::NewFolder();
  const std::string parts = test::NewFolder();
  ASSERT_OK(Estimator(Classifier, {.model_dir = whole}).Train(ToTrain, {.max_steps = 30}));
  for (const int64_t last : {0, 7, 8, 30, 30})
    ASSERT_OK(Estimator(Classifier, {.model_dir = parts}).Train(ToTrain, {.max_steps = last}));
  const std::string file = "/model.ckpt-30.data-00000-of-00001";
  EXPECT_TRUE(test::ReadBytes(whole + file) == test::ReadBytes(parts + file));
}

TEST(Estimator, AnotherEvaluatesWhileItTrains) {
  const Estimator estimator(
      Classifier, {.model_dir = test::NewFolder(), .max_to_keep = 1, .save_every = {.steps = 10}});
  std::vector<int64_t> steps;
  const auto report = [&](const Evaluation& evaluation) {
    steps.push_back(evaluation.step);
    return evaluation.step < 300;
  };
  auto evaluator = std::async(std::launch::async, [&] {
    return estimator.EvaluateEachCheckpoint(
        ToTest, report,
        {.look_every = Duration::Seconds(0.001), .max_wait = Duration::Seconds(30)});
  });
  EXPECT_OK(estimator.Train(ToTrain, {.max_steps = 300}));
  ASSERT_OK(evaluator.get());
  EXPECT_EQ(std::ranges::adjacent_find(steps, std::greater_equal()), steps.end());
  EXPECT_ERROR(kDeadlineExceeded, "no new checkpoint",
               estimator.EvaluateEachCheckpoint(ToTest, [](const Evaluation&) { return true; },
                                                {.max_wait = Duration::Seconds(0)}));
}

TEST(Estimator, ExplainsMistakes) {
  const EstimatorOptions options = {.model_dir = test::NewFolder()};
  const auto changed = [&](void (*change)(const Scope&, ModelSpec&)) {
    return Estimator(
        [change](const Scope& s, const std::vector<Output>& batch, Mode mode) {
          ModelSpec spec = Classifier(s, batch, mode);
          change(s, spec);
          return spec;
        },
        options);
  };
  EXPECT_ERROR(kInvalidArgument, "gave no loss",
               changed([](const Scope&, ModelSpec& spec) { spec.loss = {}; }).Train(ToTrain));
  EXPECT_ERROR(
      kInvalidArgument, "must add to the global step",
      changed([](const Scope& s, ModelSpec& spec) { spec.train = ops::NoOp(s); }).Train(ToTrain));
  EXPECT_ERROR(kInvalidArgument, "input is empty",
               Estimator(Classifier, options).Train([] { return ToTest().Take(0); }));
  EXPECT_ERROR(kInvalidArgument, "model_dir", Estimator(Classifier, {}).Train(ToTrain));
}

}  // namespace
}  // namespace runnel::training
