#include "runnel/cc/onnx/ops/rotary.h"

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/attention_core.h"

namespace runnel::onnx {
namespace {

Output RotateAll(const Scope& s, const Output& x, const Output& cos, const Output& sin,
                 bool is_interleaved) {
  const auto reshaped = [&](const Output& value, const Output& tail) {
    return ops::Reshape(s, value,
                        Join(s, {SizeAt(s, x, 0), SizeAt(s, x, 1), SizeAt(s, x, 2), tail}));
  };
  const Output pairs = SizeAt(s, cos, 3);
  const Outputs parts = is_interleaved
                            ? ops::Unpack(s, reshaped(x, Join(s, {pairs, 2})), 2, {.axis = 4})
                            : ops::SplitV(s, x, Join(s, {pairs, pairs}), 3, 2);
  const Outputs turned = {parts[0] * cos - parts[1] * sin, parts[1] * cos + parts[0] * sin};
  return is_interleaved ? reshaped(ops::Pack(s, turned, {.axis = 4}), SizeAt(s, x, 3))
                        : ops::ConcatV2(s, turned, 3);
}

// Input 0 by angles of the shape [batch, steps, pairs]. It is [batch, heads, steps, size], or else
// [batch, steps, heads * size].
Output RotateInput(const Scope& s, const OnnxNode& node, const Output& cos, const Output& sin) {
  const Output& x = node.input(0);
  const int rank = RankOf(x);
  Require(rank == 3 || rank == 4, "the input must have 3 or 4 axes, not ", rank);
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  Require(rotated >= 0 && rotated % 2 == 0, "rotary_embedding_dim must be even, not ", rotated);
  Output by_head = x;
  if (rank == 3) {
    const bool is_told = rotated > 0 || node.Int("num_heads", 0) != 0;
    const Output heads = is_told ? s.AsOutput(HeadsAttribute(node, "num_heads"))
                                 : SizeAt(s, x, 2) / ops::Maximum(s, SizeAt(s, cos, 2), 1) / 2;
    by_head = ops::Reshape(s, x,
                           Join(s, {SizeAt(s, x, 0), SizeAt(s, x, 1), heads,
                                    SizeAt(s, x, 2) / ops::Maximum(s, heads, 1)}));
  }
  const auto for_all_heads = [&](const Output& angles) {
    const Output checked =
        rotated == 0 || angles.shape().dim(2) == rotated / 2
            ? angles
            : ops::EnsureShape(s, angles, {kUnknownDim, kUnknownDim, rotated / 2});
    return ops::ExpandDims(s, checked, rank == 4 ? 1 : 2);
  };
  const Output y = (rotated == 0 ? RotateAll : Rotate)(
      s, by_head, for_all_heads(cos), for_all_heads(sin), node.Flag("interleaved"));
  return rank == 4 ? y : ops::Reshape(s, y, ShapeOf(s, x));
}

Outputs RotaryEmbedding(const Scope& s, const OnnxNode& node) {
  const auto angles = [&](int index) {
    if (!node.has_input(3)) return InputOfRank(node, index, 3);
    return ops::GatherV2(s, InputOfRank(node, index, 2), InputOfRank(node, 3, 2), 0);
  };
  return {RotateInput(s, node, angles(1), angles(2))};
}
RUNNEL_ONNX_OP("RotaryEmbedding", RotaryEmbedding,
               {.attributes = "interleaved num_heads rotary_embedding_dim",
                .in_float = true,
                .untrained_inputs = {1, 2}});

Outputs ContribRotaryEmbedding(const Scope& s, const OnnxNode& node) {
  if (node.Float("scale", 1) != 1) Unsupported("a scale other than 1");
  if (node.Flag("is_packed_batching")) Unsupported("is_packed_batching");
  Output positions = node.input(1);
  // One number is the position of the first step.
  if (RankOf(positions) < 2) {
    const Output steps = SizeAt(s, node.input(0), -2);
    positions = ops::ExpandDims(s, Positions(s, steps) + AsScalar(s, positions), 0);
  }
  Require(RankOf(positions) == 2, "the positions have more than 2 axes");
  const auto angles = [&](int index) {
    return ops::GatherV2(s, InputOfRank(node, index, 2), positions, 0);
  };
  return {RotateInput(s, node, angles(2), angles(3))};
}
RUNNEL_ONNX_OP("com.microsoft.RotaryEmbedding", ContribRotaryEmbedding,
               {.attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
                .in_float = true,
                .untrained_inputs = {2, 3},
                .note = "No packed batches, and no scale other than 1."});

}  // namespace

Output Rotate(const Scope& s, const Output& x, const Output& cos, const Output& sin,
              bool is_interleaved) {
  const Outputs parts = ops::SplitV(s, x, Join(s, {SizeAt(s, cos, 3) * 2, -1}), 3, 2);
  const Output turned = RotateAll(s, parts[0], cos, sin, is_interleaved);
  return parts[1].shape().dim(3) == 0 ? turned : ops::ConcatV2(s, {turned, parts[1]}, 3);
}

}  // namespace runnel::onnx
