// The standard's Attention.

#include <limits>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/attention_core.h"

namespace runnel::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum InputIndex { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kLengths };

// From opset 24, the keys beyond the end of a mask are masked.
Output PaddedMask(const Scope& s, const Output& mask, const Output& keys) {
  const int64_t rank = RankOf(mask);
  if (rank == 0) return mask;
  const Output missing = SizeAt(s, keys, 2) - SizeAt(s, mask, -1);
  const Output paddings = ops::Reshape(s, Join(s, {Integers(2 * rank - 1), missing}), {-1, 2});
  return ops::PadV2(s, mask, paddings,
                    ScalarLike(s, mask.dtype() == DType::kBool ? 0 : -kInfinity, mask));
}

AttentionOptions OptionsOf(const Scope& s, const OnnxNode& node, const Output& queries,
                           const Output& keys) {
  AttentionOptions options = {.softcap = node.Float("softcap", 0), .caps_last = true};
  if (node.Has("scale")) options.scale = node.Float("scale");
  const auto allow_only = [&](const Output& mask) {
    options.allowed = options.allowed.empty() ? mask : ops::LogicalAnd(s, options.allowed, mask);
  };
  if (node.has_input(kMask)) {
    const bool is_bool = node.input(kMask).dtype() == DType::kBool;
    const Output mask = is_bool ? node.input(kMask) : CastTo(s, node.input(kMask), queries.dtype());
    (is_bool ? options.allowed : options.bias) =
        node.opset() < 24 ? mask : PaddedMask(s, mask, keys);
  }
  if (node.Flag("is_causal")) {
    allow_only(CausalMask(
        s, queries, keys,
        node.has_input(kPastKeys) ? SizeAt(s, node.input(kPastKeys), 2) : s.AsOutput(int64_t{0})));
  }
  if (node.has_input(kLengths)) {
    allow_only(Positions(s, SizeAt(s, keys, 2)) <
               ops::Reshape(s, InputOfRank(node, kLengths, 1), {-1, 1, 1, 1}));
  }
  return options;
}

Output ScoresAtStage(const Scope& s, int64_t stage, const AttentionResults& results,
                     const AttentionOptions& options) {
  Require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3, not ", stage);
  if (stage == 0) return results.products;
  if (stage == 3) return results.weights;
  if (stage == 2 && options.softcap > 0) return results.logits;
  const Output& products = results.products;
  Output biased =
      options.bias.empty() ? products : products + CastTo(s, options.bias, products.dtype());
  if (options.allowed.empty()) return biased;
  return ops::SelectV2(s, options.allowed, biased, ScalarLike(s, -kInfinity, biased));
}

Outputs Attention(const Scope& s, const OnnxNode& node) {
  const int rank = RankOf(node.input(kQueries));
  Require(rank == 3 || rank == 4, "the queries must have 3 or 4 axes, not ", rank);
  Require(node.has_input(kPastKeys) == node.has_input(kPastValues),
          "past_key and past_value must be given together");
  const auto by_head = [&](int index, std::string_view heads) {
    const Output& x = InputOfRank(node, index, rank);
    return rank == 4 ? x : SplitHeads(s, x, HeadsAttribute(node, heads));
  };
  const auto after_past = [&](int past, int index) {
    const Output x = by_head(index, "kv_num_heads");
    return node.has_input(past) ? ops::ConcatV2(s, {node.input(past), x}, 2) : x;
  };
  const DType dtype = node.input(kQueries).dtype();
  Output queries = by_head(kQueries, "q_num_heads");
  if (node.Int("softmax_precision", 0) == static_cast<int64_t>(ElementType::kDouble))
    queries = CastTo(s, queries, DType::kDouble);
  const Output keys = after_past(kPastKeys, kKeys);
  const Output values = after_past(kPastValues, kValues);
  const AttentionOptions options = OptionsOf(s, node, queries, keys);
  const AttentionResults results = Attend(s, queries, keys, values, options);
  Outputs outputs = {CastTo(s, rank == 4 ? results.y : JoinHeads(s, results.y), dtype), keys,
                     values};
  if (node.wants_output(3)) {
    const int64_t stage = node.Int("qk_matmul_output_mode", 0);
    outputs.push_back(CastTo(s, ScoresAtStage(s, stage, results, options), dtype));
  }
  return outputs;
}
RUNNEL_ONNX_OP("Attention", Attention,
               {.attributes = "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale "
                              "softcap softmax_precision",
                .untrained_inputs = {kMask},
                .note = "The softcap comes after the mask, as in ONNX 1.21."});

}  // namespace
}  // namespace runnel::onnx
