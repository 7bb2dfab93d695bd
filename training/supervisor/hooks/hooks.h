// The usual hooks. Each serves one job at a time.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/training/checkpoint/saver.h"
#include "runnel/training/data/dataset.h"
#include "runnel/training/optimizers/monitors.h"
#include "runnel/training/supervisor/hooks/progress_bar.h"
#include "runnel/training/supervisor/managed_session.h"

namespace runnel::training {

// Whenever the step passes a multiple of `steps`, unless that is 0, and whenever `time` has gone by
// since the last time.
struct Every {
  int64_t steps = 0;
  Duration time = kForever;
};

// Feeds each step the dataset's next item, one component to each placeholder, and stops the job at
// its end. The chief counts what it has consumed in the variable "input_position", and so resumes
// with the next item, as do all ranks of a World. Any other starts from the first.
std::shared_ptr<Hook> FeedHook(const data::Dataset& dataset,
                               const std::vector<Output>& placeholders);

std::shared_ptr<Hook> StopAtStepHook(int64_t last_step);

// Fails the job with FAILED_PRECONDITION when the loss is NaN or infinite. That step is not saved.
std::shared_ptr<Hook> NanGuardHook(const Output& loss);

struct EarlyStoppingOptions {
  // The figure to watch, such as the loss on a validation set. It goes to TensorBoard under `tag`.
  std::function<StatusOr<double>(const Session&)> measure = {};
  std::string tag = "validation";
  bool higher_is_better = false;
  int64_t every_steps = 100;
  // It stops after this many measurements in a row that beat the best by no more than the margin.
  int64_t patience = 5;
  double margin = 0;
  // If set, the session ends with these weights as they were at the best measurement. So does the
  // last checkpoint, if this hook stopped the job.
  std::optional<ModelWeights> keep_best = {};
  // If set, it gets each measurement too.
  std::optional<ReduceOnPlateau> plateau = {};
};

// Its state is saved, so a resumed job stops at the same step.
std::shared_ptr<Hook> EarlyStoppingHook(const EarlyStoppingOptions& options);

struct PlateauHookOptions {
  // As in EarlyStoppingOptions.
  std::function<StatusOr<double>(const Session&)> measure = {};
  std::string tag = "validation";
  int64_t every_steps = 100;
};

// Gives `plateau` its figures, in a job that does not stop early.
std::shared_ptr<Hook> ReduceOnPlateauHook(const ReduceOnPlateau& plateau,
                                          const PlateauHookOptions& options);

// Gives `print` lines such as "step 100: loss = 0.25". By default they go to standard output.
std::shared_ptr<Hook> LoggingHook(const std::map<std::string, Output>& values, Every every,
                                  const std::function<void(const std::string&)>& print = {});

std::shared_ptr<Hook> ProgressBarHook(const Output& loss, const ProgressBarOptions& options);

// A Supervisor has the next three of its own, for its logdir.

// Fetches the values with step 1 and every multiple of `every_steps`, and writes them in the
// background.
std::shared_ptr<Hook> SummaryHook(const std::vector<Summary>& summaries, int64_t every_steps);

// Writes "global_step/sec".
std::shared_ptr<Hook> StepRateHook(Every every);

// Saves PREFIX-STEP in the background. It also saves step 0, and the end unless the job failed.
// Without a global step, it saves PREFIX. Give it after the hooks whose variables it should save.
std::shared_ptr<Hook> CheckpointHook(const std::string& prefix, Every every,
                                     const SaverOptions& options = {});

}  // namespace runnel::training
