// Loads a classifier of Fashion-MNIST, teaches it the same clothes upside down, and exports it
// again. The model may come from `fashion_mnist --export`, or from TensorFlow or Keras.

#include <cstdio>

#include "examples/clothes.h"
#include "examples/flags.h"
#include "examples/progress.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

namespace nn = runnel::nn;
namespace ops = runnel::ops;
using runnel::Function;
using runnel::Output;
using runnel::SavedModel;
using runnel::Scope;
using runnel::Status;
using runnel::StatusOr;
using runnel::Tensor;
using Outputs = std::vector<Output>;

constexpr int64_t kBatchSize = 128;

// The model's signature as a layer, which first turns the images over.
StatusOr<nn::Layer> UpsideDown(const SavedModel& model) {
  RUNNEL_ASSIGN_OR_RETURN(const Function classify, model.function());
  const runnel::Signature& signature = model.signatures().at(runnel::kDefaultSignature);
  if (signature.inputs.size() != 1 || signature.outputs.size() != 1) {
    return Status(runnel::StatusCode::kInvalidArgument,
                  "the model must have one input and one output");
  }
  const runnel::Shape taken = signature.inputs.begin()->second.shape();
  const std::vector<int64_t> shape(taken.dims().begin(), taken.dims().end());
  return nn::Layer([=](const Scope& s, const Output& images) {
    return classify(s, {ops::Reshape(s, ops::ReverseV2(s, images, {1}), shape)})[0];
  });
}

Status PrintAccuracy(const Scope& s, const char* when, const nn::Layer& network,
                     const Clothes& data) {
  const nn::RunningScore accuracy(s);
  for (int64_t first = 0; first < data.size(); first += kBatchSize) {
    RUNNEL_ASSIGN_OR_RETURN(const Batch batch, data.Slice(first, kBatchSize));
    RUNNEL_RETURN_IF_ERROR(
        accuracy.Add(s, nn::Accuracy(s, network(s, batch.images), batch.labels)).status());
  }
  RUNNEL_ASSIGN_OR_RETURN(const Tensor mean, accuracy.Mean(s).tensor());
  std::printf("test accuracy upside down, %s: %.4f\n", when, *mean.scalar<float>());
  return runnel::OkStatus();
}

Status Train(const Scope& s, const nn::Layer& network, const Clothes& data, int64_t steps) {
  runnel::training::Adam adam({.learning_rate = runnel::training::LinearDecay(2e-3, steps)});
  // The optimizer finds the model's trainable variables by itself.
  const Function step([&](const Scope& in, const Outputs& batch) {
    const Output loss = nn::SparseCrossEntropy(in, network(in, batch[0]), batch[1]);
    adam.Minimize(in, loss);
    return Outputs{loss};
  });

  ShuffledBatches batches(data, kBatchSize, /*seed=*/0);
  Progress progress(0, steps, kBatchSize, "images");
  for (int64_t i = 0; i < steps; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const Batch batch, batches.ForStep(i));
    RUNNEL_ASSIGN_OR_RETURN(const Tensor loss, step(s, {batch.images, batch.labels})[0].tensor());
    progress.Step(*loss.scalar<float>());
  }
  return runnel::OkStatus();
}

Status Main(const FineTuneFlags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const SavedModel model, SavedModel::Load(flags.model_dir));
  RUNNEL_ASSIGN_OR_RETURN(const nn::Layer network, UpsideDown(model));
  RUNNEL_ASSIGN_OR_RETURN(const Clothes training_set, Clothes::Load(flags.data_dir, "train"));
  RUNNEL_ASSIGN_OR_RETURN(const Clothes test_set, Clothes::Load(flags.data_dir, "t10k"));

  const Scope s = Scope::NewEagerScope({.threads = flags.threads});
  RUNNEL_RETURN_IF_ERROR(PrintAccuracy(s, "before", network, test_set));
  RUNNEL_RETURN_IF_ERROR(Train(s, network, training_set, flags.steps));
  RUNNEL_RETURN_IF_ERROR(PrintAccuracy(s, "after", network, test_set));
  if (flags.export_dir.empty()) return runnel::OkStatus();

  // The same signature as before, with the new weights.
  RUNNEL_RETURN_IF_ERROR(
      ExportSavedModel(s, {{runnel::kDefaultSignature, *model.function()}}, flags.export_dir));
  std::printf("exported to %s\n", flags.export_dir.c_str());
  return runnel::OkStatus();
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  const runnel::Status status = examples::Main(examples::ParseFineTuneFlagsOrExit(argc, argv));
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
