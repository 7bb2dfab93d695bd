#include "runnel/cc/nn/losses.h"

#include "runnel/cc/nn/scoring.h"

namespace runnel::nn {
namespace {

// `losses` gets the targets in the type and the shape of `given`.
template <typename Losses>
Output MeanLoss(const Scope& scope, const Output& given, const Input& targets, Location location,
                const Losses& losses) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  return ops::Mean(
      s, ops::Reshape(s, losses(s, internal::TargetsLike(s, given, targets, given.dtype())), {-1}),
      0);
}

}  // namespace

Output MeanSquaredError(const Scope& s, const Output& predictions, const Input& targets,
                        Location location) {
  return MeanLoss(s, predictions, targets, location, [&](const Scope& in, const Output& y) {
    return ops::SquaredDifference(in, predictions, y);
  });
}

Output MeanAbsoluteError(const Scope& s, const Output& predictions, const Input& targets,
                         Location location) {
  return MeanLoss(s, predictions, targets, location,
                  [&](const Scope& in, const Output& y) { return ops::Abs(in, predictions - y); });
}

Output HuberLoss(const Scope& s, const Output& predictions, const Input& targets, double delta,
                 Location location) {
  return MeanLoss(s, predictions, targets, location, [&](const Scope& in, const Output& y) {
    const Output error = ops::Abs(in, predictions - y);
    const Output near = ops::Minimum(in, error, delta);
    return near * (error - near * 0.5);
  });
}

Output BinaryCrossEntropy(const Scope& s, const Output& logits, const Input& targets,
                          Location location) {
  return MeanLoss(s, logits, targets, location, [&](const Scope& in, const Output& y) {
    return y * ops::Softplus(in, -logits) + (1 - y) * ops::Softplus(in, logits);
  });
}

Output CrossEntropy(const Scope& s, const Output& logits, const Input& targets, Location location) {
  return MeanLoss(s, logits, targets, location, [&](const Scope& in, const Output& y) {
    return -ops::Sum(in, ops::MulNoNan(in, ops::LogSoftmax(in, logits), y), -1);
  });
}

Output SparseCrossEntropy(const Scope& scope, const Output& logits, const Input& labels,
                          Location location) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output rows = internal::FlatLogits(s, logits);
  return ops::Mean(
      s,
      ops::SparseSoftmaxCrossEntropyWithLogits(s, rows, internal::FlatLabels(s, logits, labels))
          .loss,
      0);
}

}  // namespace runnel::nn
