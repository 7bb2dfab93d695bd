// The first layer of a BERT, as ONNX Runtime's optimizer writes it: the sum of the embeddings of
// words, positions and segments, normalized.

#include <functional>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/attention_core.h"
#include "runnel/cc/onnx/ops/layer_norm.h"

namespace runnel::onnx {
namespace {

enum InputIndex {
  kWordIds,
  kSegmentIds,
  kWords,
  kPositions,
  kSegments,
  kScale,
  kBias,
  kMask,
};

// Gives the numbers that a part of the input at an index stands for.
using Decoder = std::function<Output(int index, const Output& part)>;

// `position_ids` may be empty.
Outputs Embed(const Scope& s, const OnnxNode& node, const Output& position_ids,
              const Decoder& decode) {
  Require(node.has_input(kSegmentIds) == node.has_input(kSegments),
          "segment_ids and segment_embedding must be given together");
  const auto rows = [&](int table, const Output& ids) {
    return decode(table, ops::GatherV2(s, InputOfRank(node, table, 2), ids, 0));
  };
  const Output& ids = InputOfRank(node, kWordIds, 2);
  Output sum = rows(kWords, ids);
  sum =
      sum + rows(kPositions, position_ids.empty() ? Positions(s, SizeAt(s, ids, 1)) : position_ids);
  if (node.has_input(kSegments)) sum = sum + rows(kSegments, InputOfRank(node, kSegmentIds, 2));
  const Output scale = decode(kScale, node.input(kScale));
  const Output y = LayerNorm(s, sum, scale, decode(kBias, node.input(kBias)),
                             {.epsilon = node.Float("epsilon", 1e-12F)})
                       .y;
  const Output lengths =
      node.has_input(kMask)
          ? ops::Sum(s, ops::Cast(s, InputOfRank(node, kMask, 2) == 1, DType::kInt32), 1)
          : ops::Fill(s, Join(s, {SizeAt(s, ids, 0)}), int32_t{0});
  return {y, lengths, sum};
}

Outputs EmbedLayerNormalization(const Scope& s, const OnnxNode& node) {
  Outputs outputs = Embed(s, node, node.has_input(8) ? InputOfRank(node, 8, 2) : Output(),
                          [&](int /*index*/, const Output& part) { return AtLeastFloat(s, part); });
  // Only the rows that are looked up are widened, not the tables.
  for (const int index : {0, 2})
    outputs[index] = CastTo(s, outputs[index], node.input(kWords).dtype());
  return outputs;
}
// The lengths are the same for either mask_index_type.
RUNNEL_ONNX_OP("com.microsoft.EmbedLayerNormalization", EmbedLayerNormalization,
               {.attributes = "epsilon mask_index_type"});

Outputs QuantizedEmbedLayerNormalization(const Scope& s, const OnnxNode& node) {
  // The five weights' scales follow the mask, and then their zero points.
  return Embed(s, node, Output(), [&](int index, const Output& part) {
    const Output zero_point = ops::Cast(s, AsScalar(s, node.input(index + 11)), DType::kFloat);
    return (ops::Cast(s, part, DType::kFloat) - zero_point) * AsScalar(s, node.input(index + 6));
  });
}
RUNNEL_ONNX_OP("com.microsoft.QEmbedLayerNormalization", QuantizedEmbedLayerNormalization,
               {.attributes = "epsilon", .untrained_inputs = {8, 9, 10, 11, 12}});

}  // namespace
}  // namespace runnel::onnx
