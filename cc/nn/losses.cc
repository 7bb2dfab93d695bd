#include "runnel/cc/nn/losses.h"

#include "runnel/cc/nn/scoring.h"

namespace runnel::nn {
namespace {

using internal::Checked;
using internal::IsGiven;
using internal::Losses;
using internal::Mistake;

// `losses` gets the predictions, and the targets in their type and shape.
template <typename Function>
Output RegressionLoss(const Scope& scope, std::string_view callee, const Output& given,
                      const Input& targets, const LossOptions& options, Location location,
                      const Function& losses) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output predictions = Checked(s, callee, "predictions", given, {});
  const Output y = internal::TargetsLike(s, callee, predictions, targets, predictions.dtype());
  return Reduce(s, callee, Losses{.values = losses(s, predictions, y), .has_rows = true}, options);
}

// What the three cross-entropies share.
struct Classification {
  Classification(const Scope& scope, std::string_view name, const CrossEntropyOptions& given,
                 Location location)
      : s(scope.At(location)), operators(s), callee(name), options(given) {}

  // The targets of a loss that takes probabilities, or an error about them or the options.
  Output Targets(const Output& logits, const Input& targets) const {
    if (options.ignore_label)
      return Mistake(s, callee, " has no labels to ignore; give those examples a weight of 0");
    return internal::TargetsLike(s, callee, logits, targets, logits.dtype());
  }

  // `known` is the number of classes, or -1 if only `count` can tell.
  Output ClassWeights(const Output& logits, int64_t known,
                      const std::function<Output()>& count) const {
    return internal::Shaped(s, absl::StrCat("the class weights of ", callee),
                            internal::NumbersLike(s, callee, "class weights", logits,
                                                  options.class_weights, logits.dtype()),
                            {known}, [&] { return ops::Pack(s, {count()}); });
  }
  Output ClassWeights(const Output& logits) const {
    return ClassWeights(logits, logits.shape().dim(-1),
                        [&] { return internal::SizeOf(s, logits, -1); });
  }

  Output Finish(const Losses& losses) const {
    if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
      return Mistake(s, "label smoothing must be in [0, 1], not ", options.label_smoothing);
    return Reduce(s, callee, losses, {options.weights, options.reduction});
  }

  // A loss is linear in its target, so that of a smoothed one is a mixture of two losses.
  Output Smoothed(const Output& sharp, const Output& of_even_target) const {
    return sharp * (1 - options.label_smoothing) + of_even_target * options.label_smoothing;
  }

  const Scope s;
  const internal::UsingScope operators;
  const std::string_view callee;
  const CrossEntropyOptions& options;
};

}  // namespace

Output MeanSquaredError(const Scope& s, const Output& predictions, const Input& targets,
                        const LossOptions& options, Location location) {
  return RegressionLoss(s, "MeanSquaredError", predictions, targets, options, location,
                        [](const Scope& in, const Output& x, const Output& y) {
                          return ops::SquaredDifference(in, x, y);
                        });
}

Output MeanAbsoluteError(const Scope& s, const Output& predictions, const Input& targets,
                         const LossOptions& options, Location location) {
  return RegressionLoss(
      s, "MeanAbsoluteError", predictions, targets, options, location,
      [](const Scope& in, const Output& x, const Output& y) { return ops::Abs(in, x - y); });
}

Output HuberLoss(const Scope& s, const Output& predictions, const Input& targets, double delta,
                 const LossOptions& options, Location location) {
  return RegressionLoss(s, "HuberLoss", predictions, targets, options, location,
                        [&](const Scope& in, const Output& x, const Output& y) {
                          const Output error = ops::Abs(in, x - y);
                          const Output near = ops::Minimum(in, error, delta);
                          return near * (error - near * 0.5);
                        });
}

Output BinaryCrossEntropy(const Scope& scope, const Output& logits, const Input& targets,
                          const CrossEntropyOptions& options, Location location) {
  const Classification call(scope, "BinaryCrossEntropy", options, location);
  const Scope& s = call.s;
  const Output x = Checked(s, call.callee, "logits", logits, {});
  Output y = call.Targets(x, targets);
  if (!y.ok()) return y;
  const Output if_true = ops::Softplus(s, -x);
  const Output if_false = ops::Softplus(s, x);
  Losses losses = {.values = y * if_true + (1 - y) * if_false, .has_rows = true};
  if (options.label_smoothing != 0)
    losses.values = call.Smoothed(losses.values, (if_true + if_false) * 0.5);
  if (IsGiven(options.class_weights)) {
    const Output weights = call.ClassWeights(x, 2, [&] { return s.AsOutput(2); });
    losses.class_weights = y * weights[1] + (1 - y) * weights[0];
  }
  return call.Finish(losses);
}

Output CrossEntropy(const Scope& scope, const Output& logits, const Input& targets,
                    const CrossEntropyOptions& options, Location location) {
  const Classification call(scope, "CrossEntropy", options, location);
  const Scope& s = call.s;
  const Output x = internal::CheckedLogits(s, call.callee, logits);
  Output y = call.Targets(x, targets);
  if (!y.ok()) return y;
  const Output logs = ops::LogSoftmax(s, x);
  Losses losses = {-ops::Sum(s, ops::MulNoNan(s, logs, y), -1)};
  if (options.label_smoothing != 0)
    losses.values = call.Smoothed(losses.values, -ops::Mean(s, logs, -1));
  if (IsGiven(options.class_weights))
    losses.class_weights = ops::Sum(s, y * call.ClassWeights(x), -1);
  return call.Finish(losses);
}

Output SparseCrossEntropy(const Scope& scope, const Output& logits, const Input& labels,
                          const CrossEntropyOptions& options, Location location) {
  const Classification call(scope, "SparseCrossEntropy", options, location);
  const Scope& s = call.s;
  Output x = internal::CheckedLogits(s, call.callee, logits);
  if (!x.ok()) return x;
  Output y = internal::FlatLabels(s, x,
                                  Checked(s, call.callee, "labels", s.AsOutput(labels),
                                          {.elements = internal::Elements::kIntegers}));
  if (!y.ok()) return y;
  if (options.ignore_label || (y.dtype() != DType::kInt32 && y.dtype() != DType::kInt64))
    y = ops::Cast(s, y, DType::kInt64);

  Output rows = internal::FlatLogits(s, x);
  Losses losses;
  if (options.ignore_label) {
    const Output counts = y != *options.ignore_label;
    y = ops::SelectV2(s, counts, y, 0);
    // So that nothing in an ignored row, not even a NaN, reaches the gradient.
    rows = ops::SelectV2(s, ops::ExpandDims(s, counts, 1), rows, 0);
    losses.counts = ops::Cast(s, counts, x.dtype());
  }
  losses.values = ops::SparseSoftmaxCrossEntropyWithLogits(s, rows, y).loss;
  if (!losses.values.ok()) return losses.values;
  if (options.label_smoothing != 0)
    losses.values = call.Smoothed(losses.values, -ops::Mean(s, ops::LogSoftmax(s, rows), -1));
  if (IsGiven(options.class_weights))
    losses.class_weights = ops::GatherV2(s, call.ClassWeights(x), y, 0);

  if (IsGiven(options.weights) || options.reduction == Reduction::kNone) {
    const Output shape = ops::Shape(s, x)[Slice{.end = -1}];
    for (Output* flat : {&losses.values, &losses.class_weights, &losses.counts}) {
      if (!flat->empty()) *flat = ops::Reshape(s, *flat, shape);
    }
  }
  return call.Finish(losses);
}

}  // namespace runnel::nn
