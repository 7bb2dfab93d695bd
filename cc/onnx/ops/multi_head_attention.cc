// ONNX Runtime's attention ops for encoders and for decoders whose heads share nothing.

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/attention_core.h"
#include "runnel/cc/onnx/ops/integer_sums.h"
#include "runnel/cc/onnx/ops/matmul.h"

namespace runnel::onnx {
namespace {

Output IfGiven(const OnnxNode& node, int index) {
  return node.has_input(index) ? node.input(index) : Output();
}

// From a vector with the end of each sequence. If it is twice as long, their starts follow.
Output WithinSequences(const Scope& s, const Output& bounds, const Output& keys) {
  const Output batch = SizeAt(s, keys, 0);
  const Output count = SizeAt(s, bounds, 0);
  const auto column = [&](const Output& begin) {
    return ops::Reshape(s, ops::Slice(s, bounds, Join(s, {begin}), Join(s, {batch})),
                        {-1, 1, 1, 1});
  };
  const Output has_starts = ops::Cast(s, count == batch * 2, DType::kInt64);
  const Output positions = Positions(s, SizeAt(s, keys, 2));
  return ops::LogicalAnd(s, positions < column(s.AsOutput(int64_t{0})),
                         positions >= column(batch * has_starts) * has_starts);
}

// Which scores a mask keeps, with the axes of the scores.
Output KeptByMask(const Scope& s, const Output& mask, const Output& queries, const Output& keys) {
  Require(IsInteger(mask.dtype()), "the mask must hold integers, not ", mask.dtype());
  const int rank = RankOf(mask);
  if (rank == 1) return WithinSequences(s, CastTo(s, mask, DType::kInt64), keys);
  if (rank == 2) return (mask > 0)[{Slice{}, kNewAxis, kNewAxis}];
  if (rank == 3) return ops::ExpandDims(s, mask > 0, 1);
  Require(rank == 4, "the mask must have from 1 to 4 axes, not ", rank);
  // It covers the longest sequence that the model takes.
  const Output steps = SizeAt(s, queries, 2);
  const Output total = SizeAt(s, keys, 2);
  return ops::Slice(s, mask, Join(s, {0, 0, total - steps, 0}), Join(s, {-1, -1, steps, total})) >
         0;
}

// The three are by head. The others may be empty.
struct Operands {
  Output queries;
  Output keys;
  Output values;
  Output past_keys;
  Output past_values;
  Output mask;
  Output bias;
};

// Gives the result, the keys and the values with their past, and the logits.
Outputs AttendByAttributes(const Scope& s, const OnnxNode& node, const Operands& given) {
  const Output& queries = given.queries;
  const bool has_past = !given.past_keys.empty();
  const Output keys = has_past ? ops::ConcatV2(s, {given.past_keys, given.keys}, 2) : given.keys;
  const Output values =
      has_past ? ops::ConcatV2(s, {given.past_values, given.values}, 2) : given.values;
  AttentionOptions options = {.bias = given.bias};
  if (node.Float("scale", 0) != 0) options.scale = node.Float("scale");
  if (!given.mask.empty()) {
    const Output penalty =
        ops::SelectV2(s, KeptByMask(s, given.mask, queries, keys), ScalarLike(s, 0, queries),
                      ScalarLike(s, node.Float("mask_filter_value", -10000), queries));
    options.bias = given.bias.empty() ? penalty : given.bias + penalty;
  }
  if (node.Flag("unidirectional")) {
    // A single query sees all keys, also where their past is not given apart.
    const Output total = SizeAt(s, keys, 2);
    options.allowed = CausalMask(
        s, queries, keys,
        ops::SelectV2(s, SizeAt(s, queries, 2) == 1, total, total - SizeAt(s, given.keys, 2)));
  }
  const AttentionResults results = Attend(s, queries, keys, values, options);
  return {JoinHeads(s, results.y), keys, values, results.logits};
}

// `projected` has the queries, the keys and the values side by side. The past and the present have
// the keys and the values along a first axis.
Outputs SelfAttention(const Scope& s, const OnnxNode& node, const Output& projected,
                      const Output& mask, const Output& past, const Output& bias) {
  if (node.Flag("do_rotary")) Unsupported("do_rotary");
  if (node.Flag("past_present_share_buffer")) Unsupported("past_present_share_buffer");
  const int64_t heads = HeadsAttribute(node, "num_heads");
  const Integers sizes = node.Ints("qkv_hidden_sizes");
  Require(sizes.empty() || sizes.size() == 3, "qkv_hidden_sizes must have 3 numbers, not ",
          sizes.size());
  const Outputs parts =
      sizes.empty() ? ops::Split(s, 2, projected, 3) : ops::SplitV(s, projected, sizes, 2, 3);
  const Outputs pasts = past.empty() ? Outputs(2) : ops::Unpack(s, past, 2);
  const Outputs results =
      AttendByAttributes(s, node,
                         {SplitHeads(s, parts[0], heads), SplitHeads(s, parts[1], heads),
                          SplitHeads(s, parts[2], heads), pasts[0], pasts[1], mask, bias});
  return {results[0], node.wants_output(1) ? ops::Pack(s, {results[1], results[2]}) : Output()};
}

Outputs Attention(const Scope& s, const OnnxNode& node) {
  if (node.has_input(6)) Unsupported("past_sequence_length");
  const Output product = MatMul(s, InputOfRank(node, 0, 3), InputOfRank(node, 1, 2));
  return SelfAttention(s, node, node.has_input(2) ? product + InputOfRank(node, 2, 1) : product,
                       IfGiven(node, 3), IfGiven(node, 4), IfGiven(node, 5));
}
RUNNEL_ONNX_OP("com.microsoft.Attention", Attention,
               {.attributes = "do_rotary mask_filter_value num_heads past_present_share_buffer "
                              "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
                .in_float = true,
                .note = "No do_rotary, and no buffer that the past and the present share."});

Outputs QuantizedAttention(const Scope& s, const OnnxNode& node) {
  // The scale and the zero point are one number, or one for each column.
  const auto factor = [&](int values, int rank, int scale, int zero_point) -> Quantized {
    const Output x = InputOfRank(node, values, rank);
    const Quantization by = QuantizationOf(s, node, node.element_type(values), scale, zero_point);
    return {x, by.Map([&](const Output& parameter) {
              return values == 0 ? AsScalar(s, parameter) : AlongAxis(s, parameter, x, -1);
            })};
  };
  const Quantized a = factor(0, 3, 3, 6), b = factor(1, 2, 4, 7);
  const Output product = SumsOfMatMul(s, a, b).AsFloats(s) * (a.by.scale * b.by.scale);
  return SelfAttention(s, node, product + InputOfRank(node, 2, 1), IfGiven(node, 5),
                       IfGiven(node, 8), Output());
}
RUNNEL_ONNX_OP("com.microsoft.QAttention", QuantizedAttention,
               {.attributes = "do_rotary mask_filter_value num_heads past_present_share_buffer "
                              "scale unidirectional",
                .in_float = true,
                .untrained_inputs = {3, 4},
                .note = "Only the projection is in int8. No do_rotary, and no buffer that the past "
                        "and the present share."});

Outputs MultiHeadAttention(const Scope& s, const OnnxNode& node) {
  if (node.has_input(8) || node.has_input(9)) Unsupported("a buffer that past and present share");
  if (!node.has_input(1) || !node.has_input(2)) Unsupported("a packed input");
  Require(node.has_input(6) == node.has_input(7), "past_key and past_value must be given together");
  const int64_t heads = HeadsAttribute(node, "num_heads");
  const Output size = SizeAt(s, InputOfRank(node, 0, 3), 2);
  const Outputs biases =
      node.has_input(3) ? ops::SplitV(s, InputOfRank(node, 3, 1), Join(s, {size, size, -1}), 0, 3)
                        : Outputs();
  // Keys and values that are by head come from a cache, and have their bias already.
  const auto by_head = [&](int index) {
    if (node.input(index).shape().rank() == 4) return node.input(index);
    const Output& x = InputOfRank(node, index, 3);
    return SplitHeads(s, biases.empty() ? x : x + biases[index], heads);
  };
  return AttendByAttributes(s, node,
                            {by_head(0), by_head(1), by_head(2), IfGiven(node, 6), IfGiven(node, 7),
                             IfGiven(node, 4), IfGiven(node, 5)});
}
RUNNEL_ONNX_OP("com.microsoft.MultiHeadAttention", MultiHeadAttention,
               {.attributes = "mask_filter_value num_heads scale unidirectional",
                .in_float = true,
                .note = "No packed inputs, and no buffer that the past and the present share."});

}  // namespace
}  // namespace runnel::onnx
