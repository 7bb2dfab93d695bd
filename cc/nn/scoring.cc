#include "runnel/cc/nn/scoring.h"

#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::nn::internal {
namespace {

// `sizes` gives the shape when it is computed, and `known` is what is known of it now.
Output Shaped(const Scope& s, Output targets, const Shape& known,
              const std::function<Output()>& sizes) {
  if (!targets.ok() || (known.is_fully_defined() && known == targets.shape())) return targets;
  if (!known.IsCompatibleWith(targets.shape()))
    return Mistake(s, "the targets must have the shape ", known, ", but have ", targets.shape());
  const Output wanted = sizes();
  const Output given = ops::Shape(s, targets);
  // Both lists in either order, after the length of the first, are equal only if the lists are.
  const auto start = [&](const Output& first, const Output& second) {
    return ops::ConcatV2(s, {ops::Shape(s, first), first, second}, 0);
  };
  const Operation check = ops::Assert(
      s, ops::All(s, start(wanted, given) == start(given, wanted), 0),
      {"the targets must have the shape", wanted, "but have", given}, {.summarize = kMaxRank});
  return ops::Identity(s.WithControlDependencies({check}), targets);
}

}  // namespace

Output TargetsLike(const Scope& s, const Output& like, const Input& targets, DType dtype) {
  if (!like.ok()) return like;
  const Literal* literal = targets.literal();
  const Output given = s.AsOutput(
      targets, literal != nullptr && literal->is_flexible() && literal->dtype() != DType::kBool
                   ? like.dtype()
                   : DType::kInvalid);
  return Shaped(s, given.dtype() == dtype ? given : ops::Cast(s, given, dtype), like.shape(),
                [&] { return ops::Shape(s, like); });
}

Output FlatLabels(const Scope& s, const Output& logits, const Input& labels) {
  const Shape shape = logits.shape();
  const Output rows =
      Shaped(s, s.AsOutput(labels),
             shape.rank() > 0 ? SubShape(shape, 0, shape.rank() - 1) : Shape::UnknownRank(),
             [&] { return ops::Shape(s, logits)[Slice{.end = -1}]; });
  return rows.shape().rank() == 1 ? rows : ops::Reshape(s, rows, {-1});
}

Output FlatLogits(const Scope& s, const Output& logits) {
  return logits.shape().rank() == 2
             ? logits
             : ops::Reshape(s, logits, ops::Pack(s, {-1, SizeOf(s, logits, -1)}));
}

}  // namespace runnel::nn::internal
