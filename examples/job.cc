#include "examples/job.h"

#include <cstdio>
#include <set>

#include "runnel/training/images/images.h"

namespace examples {
namespace {

namespace training = runnel::training;
using runnel::Scope;
using runnel::Session;
using runnel::Status;

void PrintHeavyKernels(const std::vector<runnel::StepProfile>& steps) {
  std::set<std::string> providers;
  for (const runnel::StepProfile& step : steps) {
    if (step.flops > 0) providers.insert(step.kernel.provider);
  }
  for (const std::string& provider : providers) {
    std::printf("convolutions and matmuls run on: %s\n", provider.c_str());
  }
}

// What TensorBoard shows every 100 steps, besides the loss and the speed.
std::vector<training::Summary> Pictures(const Scope& s, const Classifier& model) {
  std::vector<training::Summary> summaries = {runnel::images::ImageSummary("images", model.images)};
  for (const runnel::Variable& weights : runnel::TrainableVariables(s))
    summaries.push_back(training::HistogramSummary(weights.name(), weights.value()));
  return summaries;
}

Status Train(training::ManagedSession& session, const Classifier& model) {
  if (session.ShouldStop()) return runnel::OkStatus();
  std::vector<runnel::StepProfile> steps;
  RUNNEL_RETURN_IF_ERROR(session.Run({.targets = {model.train}, .profile = &steps}).status());
  if (session.is_chief()) PrintHeavyKernels(steps);
  return session.RunUntilStopped({.targets = {model.train}});
}

}  // namespace

// The hooks feed each step, draw the bar and ask to stop. The Supervisor restores the latest
// checkpoint or else initializes, and writes to the logdir in the background.
training::SupervisorOptions JobOptions(const Scope& s, const Classifier& model,
                                       const Clothes& clothes, const Flags& flags, bool is_chief) {
  training::Hooks hooks = {
      training::FeedHook(clothes.training_batches, {model.images, model.labels}),
      training::StopAtStepHook(flags.max_steps), training::NanGuardHook(model.loss)};
  if (is_chief) {
    hooks.push_back(training::ProgressBarHook(model.loss, {flags.max_steps, kBatchSize, "images"}));
    hooks.push_back(training::SummaryHook(Pictures(s, model), /*every_steps=*/100));
  }
  return {.is_chief = is_chief,
          .logdir = flags.logdir,
          .hooks = hooks,
          .saver = {.max_to_keep = flags.keep},
          .save_every = {.steps = flags.save_every_steps, .time = runnel::Duration::Seconds(600)},
          .summaries = {training::ScalarSummary("loss", model.loss)},
          .summary_every_steps = 10,
          .stop_on_signals = true,
          .session = {.threads = flags.threads, .compiler = {.kernels = flags.kernels}}};
}

Status TrainAndTest(const Scope& s, const Classifier& model, const Clothes& clothes,
                    const Flags& flags, const training::SupervisorOptions& options,
                    const std::string& master) {
  if (options.is_chief && !flags.logdir.empty())
    std::printf("checkpoints: %s (delete the folder to start afresh)\n", flags.logdir.c_str());
  // A mistake in the graph would surface here, with its file and line.
  training::Supervisor supervisor(s, options);
  const auto train = [&](training::ManagedSession& managed) {
    if (!managed.has_own_variables()) std::printf("joined at step %ld\n", managed.step());
    if (managed.is_chief() && supervisor.restored())
      std::printf("resumed from step %ld\n", managed.step());
    return Train(managed, model);
  };
  RUNNEL_ASSIGN_OR_RETURN(const Session session, supervisor.Manage(train, master));
  if (!options.is_chief) return runnel::OkStatus();

  if (supervisor.interrupted()) {
    std::puts("stopped by a signal; run it again to go on");
  } else if (!flags.export_dir.empty()) {
    // Only what the logits need is written. TensorFlow loads it, and so does `runnel run`.
    const runnel::Signature classify = {.inputs = {{"images", model.images}},
                                        .outputs = {{"logits", model.logits}}};
    RUNNEL_RETURN_IF_ERROR(
        ExportSavedModel(session, {{runnel::kDefaultSignature, classify}}, flags.export_dir));
    std::printf("exported to %s\n", flags.export_dir.c_str());
  }
  RUNNEL_ASSIGN_OR_RETURN(const double accuracy, Accuracy(session, model, clothes.test_batches));
  std::printf("test accuracy: %.4f\n", accuracy);
  return runnel::OkStatus();
}

int ExitCode(const Status& status) {
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}

}  // namespace examples
