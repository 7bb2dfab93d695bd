// Loads a classifier of Fashion-MNIST, teaches it the same clothes upside down, and exports it
// again. The model may come from `fashion_mnist --export`, or from TensorFlow or Keras.

#include <cstdio>

#include "examples/clothes.h"
#include "examples/flags.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

namespace data = runnel::data;
namespace nn = runnel::nn;
namespace ops = runnel::ops;
using runnel::Function;
using runnel::Output;
using runnel::Scope;
using runnel::Status;
using runnel::StatusOr;
using runnel::Tensor;
using runnel::models::Model;
using Outputs = std::vector<Output>;

// The model's signature as a layer, which first turns the images over.
StatusOr<nn::Layer> UpsideDown(const Model& model) {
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
                     const data::Dataset& batches) {
  const nn::RunningScore accuracy(s);
  RUNNEL_RETURN_IF_ERROR(batches.ForEach([&](const data::Item& batch) {
    return accuracy.Add(s, nn::Accuracy(s, network(s, batch[0]), batch[1])).status();
  }));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor mean, accuracy.Mean(s).tensor());
  std::printf("test accuracy upside down, %s: %.4f\n", when, *mean.scalar<float>());
  return runnel::OkStatus();
}

Status Train(const Scope& s, const nn::Layer& network, const data::Dataset& batches,
             int64_t steps) {
  runnel::training::Adam adam({.learning_rate = runnel::training::LinearDecay(2e-3, steps)});
  // The optimizer finds the model's trainable variables by itself.
  const Function step([&](const Scope& in, const Outputs& batch) {
    const Output loss = nn::SparseCrossEntropy(in, network(in, batch[0]), batch[1]);
    adam.Minimize(in, loss);
    return Outputs{loss};
  });

  runnel::training::ProgressBar progress({steps, kBatchSize, "images"});
  int64_t done = 0;
  return batches.Take(steps).ForEach([&](const data::Item& batch) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor loss, step(s, {batch[0], batch[1]})[0].tensor());
    progress.Update(++done, *loss.scalar<float>());
    return runnel::OkStatus();
  });
}

Status Main(const FineTuneFlags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Model model, Model::Load(flags.model_dir));
  RUNNEL_ASSIGN_OR_RETURN(const nn::Layer network, UpsideDown(model));
  RUNNEL_ASSIGN_OR_RETURN(const Clothes clothes, Clothes::Load(flags.data_dir, /*seed=*/0));

  const Scope s = Scope::NewEagerScope({.threads = flags.threads});
  RUNNEL_RETURN_IF_ERROR(PrintAccuracy(s, "before", network, clothes.test_batches));
  RUNNEL_RETURN_IF_ERROR(Train(s, network, clothes.training_batches, flags.steps));
  RUNNEL_RETURN_IF_ERROR(PrintAccuracy(s, "after", network, clothes.test_batches));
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
