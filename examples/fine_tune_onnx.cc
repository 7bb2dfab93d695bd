// Teaches a pretrained image classifier your own classes. It takes an ONNX file, and a folder with
// a subfolder of photos for each class, and writes an ONNX file that takes the same input:
//
//   fine_tune_onnx resnet.onnx photos --export flowers.onnx

#include <cstdio>
#include <fstream>
#include <ranges>

#include "examples/flags.h"
#include "runnel/runnel.h"
#include "runnel/training/images/images.h"

namespace examples {
namespace {

namespace images = runnel::images;
namespace nn = runnel::nn;
namespace ops = runnel::ops;
namespace training = runnel::training;
using runnel::Function;
using runnel::InputSpec;
using runnel::Output;
using runnel::Scope;
using runnel::Status;
using runnel::StatusOr;
using runnel::Tensor;
using runnel::data::Item;
using runnel::models::Model;
using Outputs = std::vector<Output>;

Status Mistake(const std::string& message) {
  return {runnel::StatusCode::kInvalidArgument, message};
}

// Step 1: load the model without its last layer, and with its weights as variables.
StatusOr<Model> LoadBackbone(const OnnxFlags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const auto nodes, runnel::ListOnnxNodes(flags.model));
  std::string features = flags.features;
  for (const runnel::OnnxNodeInfo& node : nodes | std::views::reverse) {
    const bool is_layer = node.op == "Gemm" || node.op == "MatMul" || node.op == "Conv";
    if (features.empty() && is_layer && !node.inputs.empty()) features = node.inputs[0];
  }
  if (features.empty())
    return Mistake("name the features with --features; `runnel inspect --nodes` lists all tensors");
  std::printf("the new head reads '%s'\n", features.c_str());
  runnel::LoadOptions options = {.outputs = {features}};
  if (flags.backbone_learning_rate > 0) options.trainable = flags.trainable;
  return Model::Load(flags.model, options);
}

// What the model takes: [batch, 3, height, width], or the same with the channels last.
struct ImageInput {
  static StatusOr<ImageInput> Of(const Model& model) {
    const auto& inputs = model.signatures().at(runnel::kDefaultSignature).inputs;
    if (inputs.size() != 1) return Mistake("the model must have one input");
    const auto& [name, input] = *inputs.begin();
    const runnel::Shape shape = input.shape();
    const bool has_channels_last = shape.dim(3) == 3;
    if (input.dtype() != runnel::DType::kFloat || shape.rank() != 4 ||
        !(has_channels_last || shape.IsCompatibleWith({-1, 3, -1, -1})))
      return Mistake("the model must take float RGB images, but takes " + input.ToString());
    if (shape.dim(0) > 1) return Mistake("export the model with an open batch size, or one of 1");
    return ImageInput{{name, input.dtype(), shape}, has_channels_last};
  }

  int64_t Size(int axis, int64_t if_open) const {
    const int64_t size = spec.shape.dim(axis + (has_channels_last ? 1 : 2));
    return size < 0 ? if_open : size;
  }

  InputSpec spec;
  bool has_channels_last;
};

// Features that are still a map or a sequence are averaged.
Output Pool(const Scope& s, const Output& features, const ImageInput& input) {
  if (features.shape().rank() == 4 && !input.has_channels_last)
    return ops::Mean(s, features, {2, 3});
  return features.shape().rank() > 2 ? nn::GlobalAveragePool(s, features) : features;
}

// From a batch of decoded photos to their logits.
nn::Layer OnPhotos(const Function& classifier, const ImageInput& input, const OnnxFlags& flags) {
  return [=](const Scope& s, const Output& photos) {
    Output batch = (photos - flags.mean) / flags.deviation;
    if (!input.has_channels_last) batch = ops::Transpose(s, batch, {0, 3, 1, 2});
    if (input.spec.shape.dim(0) != 1) return classifier(s, {batch})[0];
    // The model was exported for one image at a time.
    Outputs logits;
    for (const Output& one : ops::Split(s, 0, batch, batch.shape().dim(0)))
      logits.push_back(classifier(s, {one})[0]);
    return ops::ConcatV2(s, logits, 0);
  };
}

Status Train(const Scope& s, const nn::Layer& network, const Model& backbone, const nn::Layer& head,
             const images::ImageFolder& photos, const OnnxFlags& flags) {
  // The backbone has less to learn than the head, and more to lose.
  training::Adam for_head({training::LinearDecay(flags.learning_rate, flags.steps)});
  training::Adam for_backbone({training::LinearDecay(flags.backbone_learning_rate, flags.steps)});
  const Function step([&](const Scope& in, const Outputs& batch) {
    const Output loss = nn::SparseCrossEntropy(in, network(in, batch[0]), batch[1]);
    for_head.Minimize(in, loss, {.variables = head.variables()});
    if (!backbone.variables().empty())
      for_backbone.Minimize(in, loss, {.variables = backbone.variables()});
    return Outputs{loss};
  });

  std::ofstream log(flags.log);
  if (!flags.log.empty() && !log) return Mistake("cannot write " + flags.log);
  training::ProgressBar progress({flags.steps, flags.batch_size, "photos"});
  int64_t done = 0;
  const auto batches =
      photos.dataset.Repeat().Batch(flags.batch_size).Take(flags.steps).Prefetch(1);
  return batches.ForEach([&](const Item& batch) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor loss, step(s, {batch[0], batch[1]})[0].tensor());
    progress.Update(++done, *loss.scalar<float>());
    log << *loss.scalar<float>();
    const std::span<const std::string> paths = *batch[2].values<std::string>();
    for (const std::string& path : paths) log << '\t' << path;
    log << '\n';
    return runnel::OkStatus();
  });
}

Status PrintAccuracy(const Scope& s, const nn::Layer& network, const images::ImageFolder& photos,
                     int64_t batch_size) {
  const nn::RunningScore accuracy(s);
  const Function add([&](const Scope& in, const Outputs& batch) {
    accuracy.Add(in, nn::Accuracy(in, network(in, batch[0]), batch[1]));
    return Outputs{accuracy.Mean(in)};
  });
  Tensor mean;
  RUNNEL_RETURN_IF_ERROR(photos.dataset.Batch(batch_size).ForEach([&](const Item& batch) {
    RUNNEL_ASSIGN_OR_RETURN(mean, add(s, {batch[0], batch[1]})[0].tensor());
    return runnel::OkStatus();
  }));
  std::printf("held-out accuracy: %.4f\n", *mean.scalar<float>());
  return runnel::OkStatus();
}

Status Main(const OnnxFlags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Model backbone, LoadBackbone(flags));
  RUNNEL_ASSIGN_OR_RETURN(const Function features_of, backbone.function());
  RUNNEL_ASSIGN_OR_RETURN(const ImageInput input, ImageInput::Of(backbone));

  // Step 2: list the photos, and hold out every fifth.
  const auto open = [&](bool is_held_out) {
    return images::OpenFolder(
        flags.photos, {.height = input.Size(0, flags.size),
                       .width = input.Size(1, flags.size),
                       .seed = flags.seed,
                       .filter = [=](int64_t number) { return (number % 5 == 4) == is_held_out; },
                       .with_paths = true});
  };
  RUNNEL_ASSIGN_OR_RETURN(const images::ImageFolder training_set, open(false));
  RUNNEL_ASSIGN_OR_RETURN(const images::ImageFolder held_out, open(true));
  if (training_set.classes.size() < 2 || held_out.size == 0)
    return Mistake(flags.photos + " needs at least 2 subfolders, and 5 photos in them");
  std::printf("%s photos to train on, %s held out, %zu weights of the backbone to train\n",
              std::to_string(training_set.size).c_str(), std::to_string(held_out.size).c_str(),
              backbone.variables().size());

  // Step 3: put a new head on it. One of zeros does not disturb the backbone at first.
  const Scope s = Scope::NewEagerScope({.threads = flags.threads});
  const nn::Dense head(s.WithName("head"),
                       {.units = std::ssize(training_set.classes), .initializer = nn::Constant(0)});
  const Function classifier(
      [&](const Scope& in, const Outputs& batch) {
        return Outputs{head(in, Pool(in, features_of(in, batch)[0], input))};
      },
      {.inputs = std::vector{input.spec}, .outputs = {"logits"}});

  // Step 4: train both.
  const nn::Layer network = OnPhotos(classifier, input, flags);
  RUNNEL_RETURN_IF_ERROR(Train(s, network, backbone, head, training_set, flags));

  // Step 5: write them as one model, with the name of each logit on a line of its metadata.
  std::string classes;
  for (const std::string& name : training_set.classes) classes += name + "\n";
  RUNNEL_RETURN_IF_ERROR(
      ExportOnnx(s, classifier, flags.export_path, {.metadata = {{"classes", classes}}}));
  std::printf("exported to %s, for these classes:\n%s", flags.export_path.c_str(), classes.c_str());
  return PrintAccuracy(s, network, held_out, flags.batch_size);
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  const runnel::Status status = examples::Main(examples::ParseOnnxFlagsOrExit(argc, argv));
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
