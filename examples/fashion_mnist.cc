// Trains a convolutional network to tell ten kinds of clothes apart.
//
// Read it from the top: the network, the graph around it, and the loop that runs that graph. Kill
// the program whenever you like. Started again, it goes on from its last checkpoint, and ends with
// the same weights as if nothing had happened.

#include <cstdio>
#include <set>

#include "examples/clothes.h"
#include "examples/flags.h"
#include "examples/progress.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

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

constexpr int64_t kBatchSize = 128;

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

Status Train(const Session& session, training::Supervisor& supervisor, const Model& model,
             const Clothes& data, const Flags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t first_step, supervisor.GlobalStep(session));
  if (supervisor.restored()) std::printf("resumed from step %ld\n", first_step);

  ShuffledBatches batches(data, kBatchSize, flags.seed);
  Progress progress(first_step, flags.max_steps, kBatchSize, "images");
  for (int64_t step = first_step; step < flags.max_steps; ++step) {
    RUNNEL_ASSIGN_OR_RETURN(const Batch batch, batches.ForStep(step));
    std::vector<runnel::KernelUse> kernels;
    RUNNEL_ASSIGN_OR_RETURN(
        const std::vector<Tensor> fetched,
        session.Run({.feeds = {{model.images, batch.images}, {model.labels, batch.labels}},
                     .fetches = {model.loss},
                     .targets = {model.train},
                     .kernels_used = step == first_step ? &kernels : nullptr}));
    PrintHeavyKernels(kernels);
    RUNNEL_ASSIGN_OR_RETURN(const float loss, fetched[0].scalar<float>());
    RUNNEL_RETURN_IF_ERROR(supervisor.AfterStep(session));  // Saves a checkpoint when one is due.
    progress.Step(loss);
  }
  return supervisor.Stop(session);
}

// Only what a fetch needs is run, so this computes no loss and changes no variable.
StatusOr<double> Accuracy(const Session& session, const Model& model, const Clothes& data) {
  double correct = 0;
  for (int64_t first = 0; first < data.size(); first += kBatchSize) {
    RUNNEL_ASSIGN_OR_RETURN(const Batch batch, data.Slice(first, kBatchSize));
    RUNNEL_ASSIGN_OR_RETURN(
        const Tensor count,
        session.Fetch(model.correct, {{model.images, batch.images}, {model.labels, batch.labels}}));
    correct += *count.scalar<double>();
  }
  return correct / static_cast<double>(data.size());
}

Status Main(const Flags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Clothes training_set, Clothes::Load(flags.data_dir, "train"));
  RUNNEL_ASSIGN_OR_RETURN(const Clothes test_set, Clothes::Load(flags.data_dir, "t10k"));

  const Scope s = Scope::NewRootScope({.seed = flags.seed});
  const Model model = BuildModel(s);

  // The Supervisor restores the latest checkpoint or, if there is none, initializes the variables.
  // A mistake in the graph would surface here, with its file and line.
  training::Supervisor supervisor(
      s, {.logdir = flags.logdir,
          .saver = training::Saver(s, {.max_to_keep = flags.keep}),
          .save_every_steps = flags.save_every_steps,
          .session = {.threads = flags.threads, .use_plugins = flags.use_plugins}});
  RUNNEL_ASSIGN_OR_RETURN(const Session session, supervisor.PrepareOrWaitForSession());
  if (!flags.logdir.empty()) {
    std::printf("checkpoints: %s (delete the folder to start afresh)\n", flags.logdir.c_str());
  }

  RUNNEL_RETURN_IF_ERROR(Train(session, supervisor, model, training_set, flags));
  if (!flags.export_dir.empty()) {
    // Only what the logits need is written. TensorFlow loads it, and so does `runnel run`.
    const runnel::Signature classify = {.inputs = {{"images", model.images}},
                                        .outputs = {{"logits", model.logits}}};
    RUNNEL_RETURN_IF_ERROR(
        ExportSavedModel(session, {{runnel::kDefaultSignature, classify}}, flags.export_dir));
    std::printf("exported to %s\n", flags.export_dir.c_str());
  }
  RUNNEL_ASSIGN_OR_RETURN(const double accuracy, Accuracy(session, model, test_set));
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
