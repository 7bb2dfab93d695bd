// Trains a convolutional network to tell ten kinds of clothes apart.
//
// Read it from the top: the network, the graph around it, and the loop that runs that graph. Kill
// the program whenever you like. Started again, it goes on from its last checkpoint, and ends with
// the same weights as if nothing had happened.

#include <cmath>
#include <cstdio>
#include <set>

#include "examples/clothes.h"
#include "examples/flags.h"
#include "examples/progress.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

namespace ops = runnel::ops;
namespace training = runnel::training;
using runnel::DType;
using runnel::Output;
using runnel::Scope;
using runnel::Session;
using runnel::Status;
using runnel::StatusOr;
using runnel::Tensor;
using runnel::Variable;

constexpr int64_t kBatchSize = 128;
constexpr double kDropoutRate = 0.25;

// Adds layers to a graph. Nothing is computed here: each ops:: call adds a node and returns its
// output. Nothing is checked here either, since the Scope remembers the first mistake.
class Layers {
 public:
  explicit Layers(int64_t seed) : seed_(seed) {}

  Output ConvolveAndPool(const Scope& s, const Output& images, int64_t filters) {
    const Variable kernel = Weights(s, {3, 3, images.shape().dim(3), filters});
    const Output convolved = ops::Conv2D(s, images, kernel, /*strides=*/{1, 1, 1, 1}, "SAME");
    // A bias and a ReLU keep the order of their inputs, so pooling first saves 3/4 of their work.
    const Output pooled =
        ops::MaxPool(s, convolved, /*ksize=*/{1, 2, 2, 1}, /*strides=*/{1, 2, 2, 1}, "VALID");
    return ops::Relu(s, AddBias(s, pooled));
  }

  Output Dense(const Scope& s, const Output& features, int64_t units) {
    return AddBias(s, ops::MatMul(s, features, Weights(s, {features.shape().dim(1), units})));
  }

  // Random numbers are a function of a seed. With the step in it, they repeat after a restart.
  Output Dropout(const Scope& s, const Output& features, const Output& rate,
                 const Variable& step) const {
    const Output seed = ops::Pack(s, {~seed_, step});
    const Output draws = ops::StatelessRandomUniform(s, ops::Shape(s, features), seed);
    const Output scaled = ops::RealDiv(s, features, ops::Sub(s, 1, rate));
    return ops::SelectV2(s, ops::GreaterEqual(s, draws, rate), scaled, 0);
  }

 private:
  // Normal numbers, scaled so that a layer keeps the variance of its inputs.
  Variable Weights(const Scope& s, const std::vector<int64_t>& shape) {
    const int64_t inputs_per_unit = runnel::Shape(shape).num_elements() / shape.back();
    const Output normal = ops::StatelessRandomNormal(s, shape, /*seed=*/{seed_, layers_++});
    return {s, "weights",
            ops::Mul(s, normal, std::sqrt(1.0 / static_cast<double>(inputs_per_unit)))};
  }

  static Output AddBias(const Scope& s, const Output& values) {
    const Variable bias(s, "bias", ops::Fill(s, {values.shape().dim(-1)}, 0.0));
    return ops::BiasAdd(s, values, bias);
  }

  const int64_t seed_;
  int64_t layers_ = 0;
};

// The parts of the graph that the program feeds, fetches or runs.
struct Model {
  Output images;
  Output labels;
  Output dropout_rate;
  Output logits;
  Output loss;
  Output correct;
  runnel::Operation train;
};

Model BuildModel(const Scope& s, int64_t seed) {
  Model model;
  model.images =
      ops::Placeholder(s.WithName("images"), DType::kFloat, {.shape = {-1, kSide, kSide, 1}});
  model.labels = ops::Placeholder(s.WithName("labels"), DType::kInt64, {.shape = {-1}});
  model.dropout_rate = ops::PlaceholderWithDefault(s.WithName("dropout_rate"), 0.0, /*shape=*/{});
  const Variable step = training::GetOrCreateGlobalStep(s);

  Layers layers(seed);
  Output x = layers.ConvolveAndPool(s.NewSubScope("conv1"), model.images, 32);
  x = layers.ConvolveAndPool(s.NewSubScope("conv2"), x, 64);
  x = ops::Reshape(s, x, {-1, 7 * 7 * 64});
  x = ops::Relu(s, layers.Dense(s.NewSubScope("hidden"), x, 128));
  x = layers.Dropout(s.NewSubScope("dropout"), x, model.dropout_rate, step);
  model.logits = layers.Dense(s.NewSubScope("head"), x, kClasses);

  const Output losses =
      ops::SparseSoftmaxCrossEntropyWithLogits(s, model.logits, model.labels).loss;
  model.loss = ops::Mean(s, losses, /*reduction_indices=*/0);
  const Output is_right =
      ops::Equal(s, ops::ArgMax(s, model.logits, /*dimension=*/1), model.labels);
  model.correct = ops::Sum(s, ops::Cast(s, is_right, DType::kInt64), /*reduction_indices=*/0);

  // A schedule is ordinary arithmetic on the step: this rate falls to a third every 1,100 steps.
  const Output decay = ops::Exp(s, ops::RealDiv(s, ops::Cast(s, step, DType::kFloat), -1000));
  training::Adam adam({.learning_rate = ops::AddV2(s, ops::Mul(s, decay, 3e-3), 5e-5)});
  model.train = adam.Minimize(s, model.loss, {.global_step = step});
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
  Progress progress(first_step, flags.max_steps, kBatchSize);
  for (int64_t step = first_step; step < flags.max_steps; ++step) {
    RUNNEL_ASSIGN_OR_RETURN(const Batch batch, batches.ForStep(step));
    std::vector<runnel::KernelUse> kernels;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> fetched,
                            session.Run({.feeds = {{model.images, batch.images},
                                                   {model.labels, batch.labels},
                                                   {model.dropout_rate, kDropoutRate}},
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
  int64_t correct = 0;
  for (int64_t first = 0; first < data.size(); first += kBatchSize) {
    RUNNEL_ASSIGN_OR_RETURN(const Batch batch, data.Slice(first, kBatchSize));
    RUNNEL_ASSIGN_OR_RETURN(
        const Tensor count,
        session.Fetch(model.correct, {{model.images, batch.images}, {model.labels, batch.labels}}));
    correct += *count.scalar<int64_t>();
  }
  return static_cast<double>(correct) / static_cast<double>(data.size());
}

Status Main(const Flags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Clothes training_set, Clothes::Load(flags.data_dir, "train"));
  RUNNEL_ASSIGN_OR_RETURN(const Clothes test_set, Clothes::Load(flags.data_dir, "t10k"));

  const Scope s = Scope::NewRootScope();
  const Model model = BuildModel(s, flags.seed);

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
