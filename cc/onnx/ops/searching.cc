// Ops that find elements: those that are set, distinct, or the largest.

#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

Outputs NonZero(const Scope& s, const OnnxNode& node) {
  Output x = node.input(0);
  if (x.dtype() == DType::kString) x = x != "";
  if (x.shape().rank() == 0) x = ops::Reshape(s, x, {1});
  return {ops::Transpose(s, ops::Where(s, x), {1, 0})};
}
RUNNEL_ONNX_OP("NonZero", NonZero, {.note = "A scalar counts as a vector, as in ONNX Runtime."});

// Without an axis, these ops take the elements in order.
Output FlatWithoutAxis(const Scope& s, const OnnxNode& node) {
  return node.Has("axis") ? node.input(0) : ops::Reshape(s, node.input(0), {-1});
}

Outputs Compress(const Scope& s, const OnnxNode& node) {
  const Output kept = ops::Squeeze(s, ops::Where(s, node.input(1)), {.squeeze_dims = {1}});
  return {ops::GatherV2(s, FlatWithoutAxis(s, node), kept, node.Int("axis", 0))};
}
RUNNEL_ONNX_OP("Compress", Compress, {.attributes = "axis"});

Outputs Unique(const Scope& s, const OnnxNode& node) {
  const Output x = FlatWithoutAxis(s, node);
  const int axis = AxisOf(node.Int("axis", 0), x);
  auto [distinct, inverse, counts] =
      ops::UniqueWithCountsV2(s, x, Integers{axis}, {.out_idx = DType::kInt64});
  Output firsts =
      ops::UnsortedSegmentMin(s, Positions(s, SizeAt(s, x, axis)), inverse, SizeAt(s, counts, 0));
  if (node.Flag("sorted", true)) {
    const Output order =
        ops::ArgSortRows(s, axis == 0 ? distinct : MoveAxis(s, distinct, RankOf(x), axis, 0));
    firsts = ops::GatherV2(s, firsts, order, 0);
    inverse = ops::GatherV2(s, ops::InvertPermutation(s, order), inverse, 0);
    counts = ops::GatherV2(s, counts, order, 0);
  }
  // Unlike `distinct`, this has a gradient.
  return {ops::GatherV2(s, x, firsts, axis), firsts, inverse, counts};
}
RUNNEL_ONNX_OP("Unique", Unique, {.attributes = "axis sorted"});

// Reverses the order of numbers, and is its own inverse. No integer overflows.
Output Mirrored(const Scope& s, const Output& x) {
  return IsInteger(x.dtype()) ? ops::Invert(s, x) : -x;
}

Outputs TopK(const Scope& s, const OnnxNode& node) {
  const int64_t axis = node.Int("axis", -1);
  const auto move = [&](const Output& x, bool to_end) {
    if (axis == -1) return x;
    const int rank = RankOf(node.input(0));
    return MoveAxis(s, x, rank, to_end ? AxisOf(axis, rank) : -1, to_end ? -1 : AxisOf(axis, rank));
  };
  const Output k = node.has_input(1) ? IntegerInput(s, node, 1) : s.AsOutput(node.Int("k"));
  const bool largest = node.Flag("largest", true);
  const Output x = move(node.input(0), /*to_end=*/true);
  const auto [values, indices] =
      ops::TopKV2(s, largest ? x : Mirrored(s, x), k, {.index_type = DType::kInt64});
  return {move(largest ? values : Mirrored(s, values), /*to_end=*/false),
          move(indices, /*to_end=*/false)};
}
RUNNEL_ONNX_OP("TopK", TopK, {.attributes = "axis k largest sorted"});

}  // namespace
}  // namespace runnel::onnx
