// Trains, evaluates and exports a model that lives in a folder.
//
//   const Estimator estimator(
//       [](const Scope& s, const std::vector<Output>& batch, Mode mode) {
//         ModelSpec spec = {.predictions = {{"y", nn::Dense(s, {.units = 1})(s, batch[0])}}};
//         if (mode == Mode::kPredict) return spec;
//         spec.loss = nn::MeanSquaredError(s, spec.predictions["y"], batch[1]);
//         if (mode == Mode::kTrain)
//           spec.train = Adam().Minimize(s, spec.loss, {.global_step = GetOrCreateGlobalStep(s)});
//         return spec;
//       },
//       {.model_dir = "model"});
//   RUNNEL_RETURN_IF_ERROR(estimator.Train(batches, {.max_steps = 1000}).status());

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runnel/cc/eager/function.h"
#include "runnel/cc/nn/metrics.h"
#include "runnel/training/supervisor/supervisor.h"

namespace runnel::training {

enum class Mode { kTrain, kEvaluate, kPredict };

struct ModelSpec {
  // To predict and to export.
  std::map<std::string, Output> predictions = {};
  // To train and to evaluate: the batch's mean.
  Output loss = {};
  // To evaluate.
  std::map<std::string, nn::Score> metrics = {};

  // The rest is to train. The op must add 1 to the global step.
  Operation train = {};
  // Besides the loss.
  std::vector<Summary> summaries = {};
  Hooks hooks = {};
  // Runs after the variables are initialized, unless there is a checkpoint. It serves warm starts.
  InitFunction init_fn = {};
};

// Builds the model in a new graph, given a placeholder for each component of a batch. Its variables
// must get the same names in each mode.
using ModelFunction =
    std::function<ModelSpec(const Scope&, const std::vector<Output>& batch, Mode)>;

// Gives batches.
using InputFunction = std::function<data::Dataset()>;

struct EstimatorOptions {
  std::string model_dir = {};
  // The types and shapes of a batch's first components. Any other is taken to be as in the first
  // batch, with any number of rows.
  std::vector<InputSpec> inputs = {};
  // As in GraphOptions.
  int64_t seed = 0;
  // As in SaverOptions and SupervisorOptions.
  int max_to_keep = 5;
  Every save_every = {.time = Duration::Seconds(600)};
  int64_t summary_every_steps = 100;
  bool stop_on_signals = false;
  SessionOptions session = {};
};

struct TrainOptions {
  // The global step to stop at.
  int64_t max_steps = INT64_MAX;
  Hooks hooks = {};
};

struct Evaluation {
  std::string checkpoint;
  int64_t step;
  // The model's, and "loss".
  std::map<std::string, double> metrics;
};

struct WatchOptions {
  // The subfolder of the model's folder that gets the curves.
  std::string name = "eval";
  Duration look_every = Duration::Seconds(1);
  // After so long without a new checkpoint, it gives DEADLINE_EXCEEDED.
  Duration max_wait = kForever;
};

// It holds no weights: each call builds a graph and restores the folder's latest checkpoint. So the
// other calls may be made while one thread or process trains.
class Estimator {
 public:
  using Predictions = std::map<std::string, Tensor>;

  Estimator(ModelFunction model, EstimatorOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  // Goes on from the latest checkpoint, and from its place in the input, until `max_steps`, the end
  // of the input or a hook's stop. A loss that is not finite is an error. Returns the global step.
  StatusOr<int64_t> Train(const InputFunction& input, const TrainOptions& options = {}) const;

  // On all of the input. The figures also go to TensorBoard, in the subfolder `name`.
  StatusOr<Evaluation> Evaluate(const InputFunction& input, const std::string& name = "eval") const;

  // Evaluates the latest checkpoint whenever there is a new one, until `report` returns false.
  Status EvaluateEachCheckpoint(const InputFunction& input,
                                const std::function<bool(const Evaluation&)>& report,
                                const WatchOptions& options = {}) const;

  // Gives `consume` the predictions for each batch in turn.
  Status Predict(const InputFunction& input,
                 const std::function<Status(const Predictions&)>& consume) const;

  // Writes a SavedModel whose default signature maps `inputs` to the predictions.
  Status Export(const std::vector<InputSpec>& inputs, const std::string& folder) const;

 private:
  ModelFunction model_;
  EstimatorOptions options_;
};

}  // namespace runnel::training
