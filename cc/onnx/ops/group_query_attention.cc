// ONNX Runtime's attention for decoders. Its cache of keys and values may be longer than what it
// holds, and each sequence of a batch has its own length.

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/attention_core.h"
#include "runnel/cc/onnx/ops/rotary.h"

namespace runnel::onnx {
namespace {

enum InputIndex {
  kQueries,
  kKeys,
  kValues,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kLongest,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSink,
};

// Where the new steps lie in the cache.
struct Layout {
  // Scalars: the new steps, the longest sequence with them, and the size of the new cache.
  Output steps;
  Output longest;
  Output capacity;
  // [batch, 1]: each sequence's length without and with the new steps. A prompt may be padded, so
  // that the second is less than `steps`.
  Output past;
  Output total;
};

Layout LayoutOf(const Scope& s, const OnnxNode& node) {
  const auto wide = [&](int index) { return CastTo(s, node.input(index), DType::kInt64); };
  const Output steps = SizeAt(s, node.input(kQueries), 1);
  const Output longest = AsScalar(s, wide(kLongest));
  const Output batch = SizeAt(s, node.input(kQueries), 0);
  const Output total =
      ops::Minimum(s, ops::Reshape(s, wide(kLastPositions), Join(s, {batch, 1})) + 1, longest);
  const Output capacity = node.has_input(kPastKeys)
                              ? ops::Maximum(s, longest, SizeAt(s, node.input(kPastKeys), 2))
                              : longest;
  return {steps, longest, capacity, ops::Maximum(s, total - steps, 0), total};
}

// The queries, the keys and the values, by head.
Outputs NewSteps(const Scope& s, const OnnxNode& node) {
  const int64_t heads = HeadsAttribute(node, "num_heads");
  const int64_t groups = HeadsAttribute(node, "kv_num_heads");
  Require(heads % groups == 0, "num_heads must be a multiple of kv_num_heads");
  const Output& queries = InputOfRank(node, kQueries, 3);
  if (!node.has_input(kKeys) && !node.has_input(kValues)) {
    return ops::SplitV(s, SplitHeads(s, queries, heads + 2 * groups),
                       Integers{heads, groups, groups}, 1, 3);
  }
  return {SplitHeads(s, queries, heads), SplitHeads(s, InputOfRank(node, kKeys, 3), groups),
          SplitHeads(s, InputOfRank(node, kValues, 3), groups)};
}

// [batch, steps]. Of the positions that come with a prompt, only the first counts.
Output RotaryPositions(const Scope& s, const OnnxNode& node, const Layout& layout) {
  const Output offsets = Positions(s, layout.steps);
  if (!node.has_input(kPositions)) return layout.past + offsets;
  const Output given =
      ops::Slice(s, InputOfRank(node, kPositions, 2), Integers{0, 0}, Join(s, {-1, layout.steps}));
  return ops::SelectV2(s, layout.steps == layout.longest, given[{0, 0}] + offsets, given);
}

// Each sequence's past, then its new steps, then zeros.
Output NewCache(const Scope& s, const OnnxNode& node, int past, const Output& added,
                const Layout& layout) {
  const Output zeros =
      ops::Fill(s, Join(s, {SizeAt(s, added, 0), SizeAt(s, added, 1), 1, SizeAt(s, added, 3)}),
                ScalarLike(s, 0, added));
  // With the old cache last, a length that it cannot hold is an index out of range.
  Outputs sources = {added, zeros};
  if (node.has_input(past)) sources.push_back(node.input(past));
  const Output slots = Positions(s, layout.capacity);
  const Output indices = ops::SelectV2(s, slots < layout.past, slots + (layout.steps + 1),
                                       ops::Minimum(s, slots - layout.past, layout.steps));
  return ops::GatherV2(s, ops::ConcatV2(s, sources, 2), indices, 2, {.batch_dims = 1});
}

AttentionOptions OptionsOf(const Scope& s, const OnnxNode& node, const Layout& layout) {
  AttentionOptions options = {.softcap = node.Float("softcap", 0)};
  if (node.Float("scale", 0) != 0) options.scale = node.Float("scale");
  const Output positions =
      ops::Minimum(s, layout.past + Positions(s, layout.steps), layout.total - 1);
  const Output distances =
      positions[{Slice{}, kNewAxis, Slice{}, kNewAxis}] - Positions(s, layout.longest);
  options.allowed = distances >= 0;
  if (const int64_t window = node.Int("local_window_size", -1); window >= 0) {
    Require(window > 0, "local_window_size must not be 0");
    options.allowed = ops::LogicalAnd(s, options.allowed, distances < window);
  }
  if (node.has_input(kBias)) options.bias = node.input(kBias);
  if (node.has_input(kSink)) {
    options.sink = ops::Reshape(s, InputOfRank(node, kSink, 1), {-1, 1, 1});
  } else if (node.Int("smooth_softmax", 0) == 1) {
    options.sink = s.AsOutput(0.0F);
  }
  return options;
}

Outputs GroupQueryAttention(const Scope& s, const OnnxNode& node) {
  if (node.Flag("qk_output")) Unsupported("qk_output");
  if (node.num_inputs() > kSink + 1) Unsupported("an input after head_sink");
  Require(node.has_input(kPastKeys) == node.has_input(kPastValues),
          "past_key and past_value must be given together");
  Outputs added = NewSteps(s, node);
  const Layout layout = LayoutOf(s, node);
  if (node.Flag("do_rotary")) {
    const Output positions = ops::ExpandDims(s, RotaryPositions(s, node, layout), 1);
    const Output cos = ops::GatherV2(s, InputOfRank(node, kCos, 2), positions, 0);
    const Output sin = ops::GatherV2(s, InputOfRank(node, kSin, 2), positions, 0);
    for (const int index : {kQueries, kKeys})
      added[index] = Rotate(s, added[index], cos, sin, node.Flag("rotary_interleaved"));
  }
  const Output keys = NewCache(s, node, kPastKeys, added[kKeys], layout);
  const Output values = NewCache(s, node, kPastValues, added[kValues], layout);
  const auto in_use = [&](const Output& cache) {
    const Output sizes =
        Join(s, {SizeAt(s, cache, 0), SizeAt(s, cache, 1), layout.longest, SizeAt(s, cache, 3)});
    return ops::Slice(s, cache, Integers(4), sizes);
  };
  const AttentionResults results =
      Attend(s, added[kQueries], in_use(keys), in_use(values), OptionsOf(s, node, layout));
  return {JoinHeads(s, results.y), keys, values};
}
RUNNEL_ONNX_OP("com.microsoft.GroupQueryAttention", GroupQueryAttention,
               {.attributes = "do_rotary kv_num_heads local_window_size num_heads qk_output "
                              "rotary_interleaved scale smooth_softmax softcap",
                .in_float = true,
                .untrained_inputs = {kCos, kSin},
                .note = "It does not give the scores, and it copies the cache in each run."});

}  // namespace
}  // namespace runnel::onnx
