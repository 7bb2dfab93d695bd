// Ops that repeat elements, or put them in another order.

#include <algorithm>

#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

Outputs Transpose(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  if (node.Has("perm")) return {Permute(s, x, node.Ints("perm"))};
  if (!x.shape().has_rank())
    return {ops::Transpose(s, x, ops::Range(s, ops::Rank(s, x) - 1, -1, -1))};
  Integers order = Iota(0, RankOf(x));
  std::ranges::reverse(order);
  return {Permute(s, x, order)};
}
RUNNEL_ONNX_OP("Transpose", Transpose, {.attributes = "perm"});

// The input and the shape broadcast against each other.
Outputs Expand(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Output sizes = VectorInput(s, node, 1);
  if (x.shape().rank() != 0) sizes = ops::BroadcastArgs(s, ShapeOf(s, x), sizes);
  const Output y = ops::BroadcastTo(s, x, sizes);
  const bool is_same = node.constant(1) && x.shape().is_fully_defined() && y.shape() == x.shape();
  return {is_same ? x : y};
}
RUNNEL_ONNX_OP("Expand", Expand);

RUNNEL_ONNX_OP("Tile", [](const Scope& s, const OnnxNode& node) -> Outputs {
  const Output& x = node.input(0);
  if (x.shape().has_rank() && node.integers(1) == Integers(RankOf(x), 1)) return {x};
  return {ops::Tile(s, x, VectorInput(s, node, 1))};
});

Outputs ReverseSequence(const Scope& s, const OnnxNode& node) {
  return {ops::ReverseSequence(s, node.input(0), node.input(1), node.Int("time_axis", 0),
                               {.batch_dim = node.Int("batch_axis", 1)})};
}
RUNNEL_ONNX_OP("ReverseSequence", ReverseSequence, {.attributes = "batch_axis time_axis"});

int64_t BlockSize(const OnnxNode& node) {
  constexpr int64_t kLargest = 1 << 20;
  const int64_t side = node.Int("blocksize");
  Require(side >= 1 && side <= kLargest, "the block size ", side, " is out of range");
  return side;
}

Output Images(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  return x.shape().rank() == 4 ? x : ops::EnsureShape(s, x, Shape::OfRank(4));
}

// These two give a constant if the size is known.
Output SizeTimes(const Scope& s, const Output& x, int axis, int64_t factor) {
  const int64_t size = x.shape().dim(axis);
  return size < 0 ? SizeAt(s, x, axis) * factor : s.AsOutput(MultiplySizes(size, factor));
}

Output SizeOver(const Scope& s, const Output& x, int axis, int64_t divisor) {
  const int64_t size = x.shape().dim(axis);
  if (size < 0) return SizeAt(s, x, axis) / divisor;
  Require(size % divisor == 0, "dimension ", axis, " must be a multiple of ", divisor);
  return s.AsOutput(size / divisor);
}

// Splits the dimensions, reorders them, and merges them.
Output Rearrange(const Scope& s, const Output& x, const InputList& split, const Integers& order,
                 const InputList& merged) {
  const Output blocks = ops::Reshape(s, x, ops::Pack(s, split));
  return ops::Reshape(s, ops::Transpose(s, blocks, order), ops::Pack(s, merged));
}

Outputs DepthToSpace(const Scope& s, const OnnxNode& node) {
  const Output x = Images(s, node);
  const int64_t side = BlockSize(node);
  const std::string mode = node.String("mode", "DCR");
  Require(mode == "DCR" || mode == "CRD", "the mode '", mode, "' is neither DCR nor CRD");
  const Output n = SizeAt(s, x, 0);
  const Output c = SizeOver(s, x, 1, side * side);
  const Output h = SizeAt(s, x, 2);
  const Output w = SizeAt(s, x, 3);
  const InputList merged = {n, c, SizeTimes(s, x, 2, side), SizeTimes(s, x, 3, side)};
  return {mode == "DCR" ? Rearrange(s, x, {n, side, side, c, h, w}, {0, 3, 4, 1, 5, 2}, merged)
                        : Rearrange(s, x, {n, c, side, side, h, w}, {0, 1, 4, 2, 5, 3}, merged)};
}
RUNNEL_ONNX_OP("DepthToSpace", DepthToSpace, {.attributes = "blocksize mode"});

Outputs SpaceToDepth(const Scope& s, const OnnxNode& node) {
  const Output x = Images(s, node);
  const int64_t side = BlockSize(node);
  const Output n = SizeAt(s, x, 0);
  const Output h = SizeOver(s, x, 2, side);
  const Output w = SizeOver(s, x, 3, side);
  return {Rearrange(s, x, {n, SizeAt(s, x, 1), h, side, w, side}, {0, 3, 5, 1, 2, 4},
                    {n, SizeTimes(s, x, 1, side * side), h, w})};
}
RUNNEL_ONNX_OP("SpaceToDepth", SpaceToDepth, {.attributes = "blocksize"});

}  // namespace
}  // namespace runnel::onnx
