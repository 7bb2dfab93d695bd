#include "examples/classifier.h"

#include "examples/clothes.h"

namespace examples {
namespace {

namespace data = runnel::data;
namespace nn = runnel::nn;
namespace ops = runnel::ops;
namespace training = runnel::training;
using runnel::DType;
using runnel::Scope;
using runnel::Session;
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

}  // namespace

training::Adam NewAdam() {
  return training::Adam(
      {.learning_rate = training::ExponentialDecay(3e-3, /*factor=*/0.4, /*steps=*/1000)});
}

// Nothing is computed here: each call adds nodes and returns their output. Nothing is checked here
// either, since the Scope remembers the first mistake.
Classifier BuildClassifier(const Scope& s, training::Optimizer& optimizer) {
  Classifier model;
  model.images =
      ops::Placeholder(s.WithName("images"), DType::kFloat, {.shape = {-1, kSide, kSide, 1}});
  model.labels = ops::Placeholder(s.WithName("labels"), DType::kInt64, {.shape = {-1}});

  // Both calls use the same weights, but only the second drops anything.
  const nn::Layer network = Network(s);
  model.logits = network(s, model.images);
  model.correct = nn::Accuracy(s, model.logits, model.labels).total;
  model.loss =
      nn::SparseCrossEntropy(s, network(s, model.images, {.training = true}), model.labels);

  model.train =
      optimizer.Minimize(s, model.loss, {.global_step = training::GetOrCreateGlobalStep(s)});
  return model;
}

// Only what a fetch needs is run, so this computes no loss and changes no variable.
StatusOr<double> Accuracy(const Session& session, const Classifier& model,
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

}  // namespace examples
