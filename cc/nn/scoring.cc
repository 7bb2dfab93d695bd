#include "runnel/cc/nn/scoring.h"

namespace runnel::nn::internal {
namespace {

Output Flat(const Scope& s, const Output& x) {
  return x.shape().rank() == 1 ? x : ops::Reshape(s, x, {-1});
}

Output UnknownRank(const Scope& s, std::string_view callee) {
  return Mistake(s, callee, " needs the ranks of its arguments to tell the examples apart; ",
                 "give them shapes, as with ops::EnsureShape");
}

// The user's weights, with as many dimensions as `losses`.
Output ExampleWeights(const Scope& s, std::string_view callee, const Output& losses,
                      const Input& given) {
  Output weights = NumbersLike(s, callee, "weights", losses, given, losses.dtype());
  if (!weights.ok() || weights.shape().rank() == 0) return weights;
  const Shape shape = losses.shape();
  if (!shape.has_rank() || !weights.shape().has_rank()) return UnknownRank(s, callee);
  const int rank = std::min(weights.shape().rank(), shape.rank());
  weights = Shaped(s, absl::StrCat("the weights of ", callee), weights, SubShape(shape, 0, rank),
                   [&] { return ops::Shape(s, losses)[Slice{.end = rank}]; });
  for (int axis = rank; axis < shape.rank(); ++axis) weights = ops::ExpandDims(s, weights, axis);
  return weights;
}

}  // namespace

Output NumbersLike(const Scope& s, std::string_view callee, std::string_view role,
                   const Output& like, const Input& numbers, DType dtype) {
  if (!like.ok()) return like;
  const Literal* literal = numbers.literal();
  const bool adapts = literal != nullptr && literal->is_flexible() &&
                      literal->dtype() != DType::kBool && literal->dtype() != DType::kString;
  const Output given =
      Checked(s, callee, role, s.AsOutput(numbers, adapts ? like.dtype() : DType::kInvalid),
              {.elements = Elements::kNumbers});
  return given.dtype() == dtype ? given : ops::Cast(s, given, dtype);
}

Output TargetsLike(const Scope& s, std::string_view callee, const Output& like,
                   const Input& targets, DType dtype) {
  return Shaped(s, absl::StrCat("the targets of ", callee),
                NumbersLike(s, callee, "targets", like, targets, dtype), like.shape(),
                [&] { return ops::Shape(s, like); });
}

Output CheckedLogits(const Scope& s, std::string_view callee, const Output& logits) {
  return Checked(s, callee, "logits", logits, {.layout = "[..., classes]", .min_rank = 1});
}

Output FlatLabels(const Scope& s, const Output& logits, const Output& labels) {
  if (!logits.ok()) return logits;
  const Shape shape = logits.shape();
  return Flat(s,
              Shaped(s, "the labels, one for each row of logits,", labels,
                     shape.rank() > 0 ? SubShape(shape, 0, shape.rank() - 1) : Shape::UnknownRank(),
                     [&] { return ops::Shape(s, logits)[Slice{.end = -1}]; }));
}

Output FlatLogits(const Scope& s, const Output& logits) {
  return logits.shape().rank() == 2
             ? logits
             : ops::Reshape(s, logits, ops::Pack(s, {-1, SizeOf(s, logits, -1)}));
}

Output Reduce(const Scope& s, std::string_view callee, const Losses& losses,
              const LossOptions& options) {
  const Output& values = losses.values;
  if (!values.ok()) return values;
  Output weights =
      IsGiven(options.weights) ? ExampleWeights(s, callee, values, options.weights) : Output();
  for (const Output& factor : {losses.class_weights, losses.counts}) {
    if (!factor.empty()) weights = weights.empty() ? factor : weights * factor;
  }
  Output weighted = weights.empty() ? values : ops::MulNoNan(s, values, weights);

  // A quotient of means, since a sum of many half-precision numbers overflows.
  const auto mean = [&](const Output& x) { return ops::Mean(s, Flat(s, x), 0); };
  if (options.reduction == Reduction::kMean || options.reduction == Reduction::kWeightedMean) {
    const Output& divisor = options.reduction == Reduction::kMean ? losses.counts : weights;
    return divisor.empty() ? mean(weighted) : ops::DivNoNan(s, mean(weighted), mean(divisor));
  }
  if (losses.has_rows && !values.shape().has_rank()) return UnknownRank(s, callee);
  if (losses.has_rows && values.shape().rank() > 1) weighted = ops::Mean(s, weighted, -1);
  return options.reduction == Reduction::kSum ? ops::Sum(s, Flat(s, weighted), 0) : weighted;
}

}  // namespace runnel::nn::internal
