// Trains a convolutional network to tell ten kinds of clothes apart.
//
// Read it from the top: the network, the graph around it, and the loop that runs that graph. Kill
// the program whenever you like. Started again, it goes on from its last checkpoint, and ends with
// the same weights as if nothing had happened.

#include <cstdio>
#include <set>

#include "examples/clothes.h"
#include "examples/flags.h"
#include "runnel/runnel.h"
#include "runnel/training/images/images.h"

namespace examples {
namespace {

namespace data = runnel::data;
namespace nn = runnel::nn;
namespace ops = runnel::ops;
namespace training = runnel::training;
using runnel::DType;
using runnel::Output;
using runnel::Scope;
using runnel::Session;
using runnel::Status;
using runnel::StatusOr;
using runnel::Tensor;

// The layers make their weights when they first see an input, and so know its size.
nn::Layer Network(const Scope& s) {
  const nn::Initializer start = nn::LecunNormal();
  // A ReLU keeps the order of its inputs, so pooling first saves 3/4 of its work.
  return nn::Sequential({
      nn::Conv2D(s, {.filters = 32, .padding = "SAME", .initializer = start}),
      nn::MaxPool2D(),
      nn::Relu,
      nn::Conv2D(s, {.filters = 64, .padding = "SAME", .initializer = start}),
      nn::MaxPool2D(),
      nn::Relu,
      nn::Flatten,
      nn::Dense(s, {.units = 128, .activation = nn::Relu, .initializer = start}),
      nn::Dropout(s, {.rate = 0.25}),
      nn::Dense(s, {.units = kClasses, .initializer = start}),
  });
}

// The parts of the graph that the program feeds, fetches or runs.
struct Model {
  Output images;
  Output labels;

  Output logits;
  Output loss;
  Output correct;
  runnel::Operation train;
};

// Nothing is computed here: each call adds nodes and returns their output. Nothing is checked here
// either, since the Scope remembers the first mistake.
Model BuildModel(const Scope& s) {
  Model model;
  model.images =
      ops::Placeholder(s.WithName("images"), DType::kFloat, {.shape = {-1, kSide, kSide, 1}});
  model.labels = ops::Placeholder(s.WithName("labels"), DType::kInt64, {.shape = {-1}});

  // Both calls use the same weights, but only the second drops anything.
  const nn::Layer network = Network(s);
  model.logits = network(s, model.images);
  model.correct = nn::Accuracy(s, model.logits, model.labels).total;
  model.loss =
      nn::SparseCrossEntropy(s, network(s, model.images, {.training = true}), model.labels);

  training::Adam adam(
      {.learning_rate = training::ExponentialDecay(3e-3, /*factor=*/0.4, /*steps=*/1000)});
  model.train = adam.Minimize(s, model.loss, {.global_step = training::GetOrCreateGlobalStep(s)});
  return model;
}

void PrintHeavyKernels(const std::vector<runnel::KernelUse>& uses) {
  std::set<std::string> providers;
  for (const runnel::KernelUse& use : uses) {
    if (use.op.starts_with("Conv2D") || use.op == "MatMul") providers.insert(use.provider);
  }
  for (const std::string& provider : providers) {
    std::printf("convolutions and matmuls run on: %s\n", provider.c_str());
  }
}

// What TensorBoard shows every 100 steps, besides the loss and the speed.
std::vector<training::Summary> Pictures(const Scope& s, const Model& model) {
  std::vector<training::Summary> summaries = {runnel::images::ImageSummary("images", model.images)};
  for (const runnel::Variable& weights : runnel::TrainableVariables(s))
    summaries.push_back(training::HistogramSummary(weights.name(), weights.value()));
  return summaries;
}

// The hooks feed each step, draw the bar and ask to stop. The Supervisor restores the latest
// checkpoint or else initializes, and writes to the logdir in the background.
training::SupervisorOptions JobOptions(const Scope& s, const Model& model,
                                       const data::Dataset& batches, const Flags& flags) {
  return {.logdir = flags.logdir,
          .hooks = {training::FeedHook(batches, {model.images, model.labels}),
                    training::StopAtStepHook(flags.max_steps), training::NanGuardHook(model.loss),
                    training::ProgressBarHook(model.loss, {flags.max_steps, kBatchSize, "images"}),
                    training::SummaryHook(Pictures(s, model), /*every_steps=*/100)},
          .saver = {.max_to_keep = flags.keep},
          .save_every = {.steps = flags.save_every_steps, .time = runnel::Duration::Seconds(600)},
          .summaries = {training::ScalarSummary("loss", model.loss)},
          .summary_every_steps = 10,
          .stop_on_signals = true,
          .session = {.threads = flags.threads, .use_plugins = flags.use_plugins}};
}

Status Train(training::ManagedSession& session, const Model& model) {
  if (session.ShouldStop()) return runnel::OkStatus();
  std::vector<runnel::KernelUse> kernels;
  RUNNEL_RETURN_IF_ERROR(
      session.Run({.targets = {model.train}, .kernels_used = &kernels}).status());
  PrintHeavyKernels(kernels);
  return session.RunUntilStopped({.targets = {model.train}});
}

// Only what a fetch needs is run, so this computes no loss and changes no variable.
StatusOr<double> Accuracy(const Session& session, const Model& model,
                          const data::Dataset& batches) {
  double correct = 0;
  int64_t count = 0;
  RUNNEL_RETURN_IF_ERROR(batches.ForEach([&](const data::Item& batch) {
    RUNNEL_ASSIGN_OR_RETURN(
        const Tensor right,
        session.Fetch(model.correct, {{model.images, batch[0]}, {model.labels, batch[1]}}));
    correct += *right.scalar<double>();
    count += batch[1].num_elements();
    return runnel::OkStatus();
  }));
  return correct / static_cast<double>(count);
}

Status Main(const Flags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Clothes clothes, Clothes::Load(flags.data_dir, flags.seed));
  const Scope s = Scope::NewRootScope({.seed = flags.seed});
  const Model model = BuildModel(s);

  // A mistake in the graph would surface here, with its file and line.
  training::Supervisor supervisor(s, JobOptions(s, model, clothes.training_batches, flags));
  RUNNEL_ASSIGN_OR_RETURN(const Session session,
                          supervisor.Manage([&](training::ManagedSession& managed) {
                            if (!flags.logdir.empty())
                              std::printf("checkpoints: %s (delete the folder to start afresh)\n",
                                          flags.logdir.c_str());
                            if (supervisor.restored())
                              std::printf("resumed from step %ld\n", managed.step());
                            return Train(managed, model);
                          }));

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

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // So that a killed run has shown all it printed.
  const runnel::Status status = examples::Main(examples::ParseFlagsOrExit(argc, argv));
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
