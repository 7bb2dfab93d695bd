#include "runnel/cc/nn/attention.h"

#include <cmath>

#include "runnel/cc/nn/checks.h"

namespace runnel::nn {
namespace {

using internal::SizeOf;
using internal::Weights;

constexpr std::string_view kName = "MultiHeadAttention";

// Sizes that are not known may fit.
bool BroadcastsTo(const Shape& shape, const Shape& whole) {
  for (int i = 1; i <= shape.rank(); ++i) {
    if (i > whole.rank()) return false;
    const int64_t size = shape.dim(-i);
    if (size >= 0 && size != 1 && whole.dim(-i) >= 0 && size != whole.dim(-i)) return false;
  }
  return true;
}

// As bool that broadcasts to [batch, heads, steps of x, steps of memory].
Output MaskForHeads(const Scope& s, Output mask) {
  if (mask.dtype() != DType::kBool) mask = ops::Cast(s, mask, DType::kBool);
  if (mask.shape().has_rank()) return mask.shape().rank() == 3 ? ops::ExpandDims(s, mask, 1) : mask;
  // A dimension after the batch's, or else one in front, which changes nothing.
  const Output rank = ops::Rank(s, mask);
  const Output expanded = ops::ExpandDims(s, mask, ops::Cast(s, rank == 3, DType::kInt32));
  return ops::Reshape(s, mask, ops::Shape(s, expanded)[Slice{.begin = -4}]);
}

Output CheckedInput(const Scope& s, const Output& x, const AttentionOptions& options) {
  return internal::Checked(s, kName, "input", x, internal::Sequences(options.inputs));
}

Output Attention(const Scope& s, const Output& x, const Output& memory, Output mask,
                 const Mode& mode, Weights& weights, const AttentionOptions& options) {
  if (!x.ok()) return x;
  if (!memory.ok()) return memory;
  if (!mask.ok() && !mask.empty()) return mask;
  if (memory.dtype() != x.dtype()) {
    return internal::Mistake(s, kName, " needs ", x.dtype(), " as its memory, like its input, ",
                             "but got ", memory.dtype(), memory.shape());
  }
  const int64_t features = internal::InputSize(x, options.inputs);
  const int64_t heads = options.heads;
  if (heads < 1 || (options.head_size == 0 && features > 0 && features % heads != 0)) {
    return internal::Mistake(s, features, " features cannot be shared out among ", heads, " heads");
  }
  const int64_t head_size = options.head_size != 0 ? options.head_size : features / heads;
  const auto dense = [&](const std::string& name, const Output& input, int64_t inputs,
                         int64_t units) {
    return AddBias(s, weights, name,
                   Project(s, weights, name, input, inputs, units, options.initializer), units);
  };
  const auto by_head = [&](const std::string& name, const Output& input) {
    const Output all =
        dense(name, input, input.shape().dim(-1) > 0 ? input.shape().dim(-1) : features,
              heads * head_size);
    return ops::Transpose(
        s,
        ops::Reshape(s, all,
                     ops::Pack(s, {SizeOf(s, input, 0), SizeOf(s, input, 1), heads, head_size})),
        {0, 2, 1, 3});
  };
  const Output queries = by_head("query/", x) * (1 / std::sqrt(static_cast<double>(head_size)));
  const Output keys = by_head("key/", memory);
  const Output values = by_head("value/", memory);

  Output scores = ops::BatchMatMulV2(s, queries, keys, {.adj_y = true});
  const bool is_masked = !mask.empty();
  if (is_masked) {
    const Shape given = mask.shape();
    mask = MaskForHeads(s, mask);
    if (!BroadcastsTo(mask.shape(),
                      {x.shape().dim(0), heads, x.shape().dim(1), memory.shape().dim(1)})) {
      return internal::Mistake(s,
                               "the mask must broadcast to [batch, steps of x, steps of memory], "
                               "or with the heads after the batch, but is ",
                               given, " for x of ", x.shape(), " and memory of ", memory.shape());
    }
  }
  if (options.causal) {
    const Output is_past = ops::Range(s, 0, SizeOf(s, x, 1), 1)[{Slice{}, kNewAxis}] >=
                           ops::Range(s, 0, SizeOf(s, memory, 1), 1);
    mask = mask.empty() ? is_past : ops::LogicalAnd(s, mask, is_past);
  }
  // Finite, so that a row with nothing to attend to gives no NaN.
  if (!mask.empty())
    scores = ops::SelectV2(s, mask, scores, x.dtype() == DType::kHalf ? -6e4 : -1e30);
  Output shares = ops::Softmax(s, scores);
  // Such a row attends to all alike, but in a Keras layer that has dropout, to none.
  if (is_masked && options.dropout > 0) shares = ops::SelectV2(s, mask, shares, 0);
  const Output weighted_sum =
      ops::BatchMatMulV2(s, Drop(s, weights, shares, options.dropout, mode), values);
  const Output joined =
      ops::Reshape(s, ops::Transpose(s, weighted_sum, {0, 2, 1, 3}),
                   ops::Pack(s, {SizeOf(s, x, 0), SizeOf(s, x, 1), heads * head_size}));
  return dense("output/", joined, heads * head_size, features);
}

}  // namespace

MultiHeadAttention::MultiHeadAttention(const Scope& scope, const AttentionOptions& options)
    : Layer(scope, "attention",
            [options](const Scope& s, const Output& input, const Mode& mode, Weights& weights) {
              const Output x = CheckedInput(s, input, options);
              Output mask = internal::StepMask(s, kName, mode.mask, x);
              if (mask.ok())
                mask = ops::LogicalAnd(s, ops::ExpandDims(s, mask, 2), ops::ExpandDims(s, mask, 1));
              return Attention(s, x, x, mask, mode, weights, options);
            }),
      options_(options) {}

Output MultiHeadAttention::Attend(const Scope& scope, const Input& x, const Input& memory,
                                  const Output& mask, const Mode& mode, Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output queries = CheckedInput(s, s.AsOutput(x), options_);
  const Output keys =
      internal::Checked(s, kName, "memory", s.AsOutput(memory), internal::Sequences());
  const Output allowed =
      mask.empty()
          ? mask
          : internal::Checked(s, kName, "mask", mask, {.elements = internal::Elements::kNumbers});
  return Attention(s, queries, keys, allowed, mode, weights(), options_);
}

}  // namespace runnel::nn
