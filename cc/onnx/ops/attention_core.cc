#include "runnel/cc/onnx/ops/attention_core.h"

#include <limits>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

// Both as one term, which is usually far smaller than the scores, and the same in every layer.
Output BiasAndMask(const Scope& s, const AttentionOptions& options, const Output& like) {
  for (const Output& term : {options.bias, options.allowed})
    Require(term.shape().rank() <= 4, "a mask or a bias has more than 4 axes: ", term.shape());
  Output bias = options.bias.empty() ? Output() : CastTo(s, options.bias, like.dtype());
  if (options.allowed.empty()) return bias;
  return ops::SelectV2(s, options.allowed, bias.empty() ? ScalarLike(s, 0, like) : bias,
                       ScalarLike(s, std::numeric_limits<float>::lowest(), like));
}

Output SoftmaxWithSink(const Scope& s, const Output& logits, const Output& sink) {
  const Output largest = ops::Maximum(s, ops::Max(s, logits, -1, {.keep_dims = true}), sink);
  const Output powers = ops::Exp(s, logits - largest);
  return powers / (ops::Sum(s, powers, -1, {.keep_dims = true}) + ops::Exp(s, sink - largest));
}

}  // namespace

int64_t HeadsAttribute(const OnnxNode& node, std::string_view name) {
  constexpr int64_t kMostHeads = int64_t{1} << 20;
  const int64_t heads = node.Int(name);
  Require(heads >= 1 && heads <= kMostHeads, name, " must be from 1 to ", kMostHeads, ", not ",
          heads);
  return heads;
}

const Output& InputOfRank(const OnnxNode& node, int index, int rank) {
  const Output& x = node.input(index);
  Require(!x.shape().has_rank() || x.shape().rank() == rank, "input ", index, " must have ", rank,
          " axes, but is ", x.shape());
  return x;
}

Output SplitHeads(const Scope& s, const Output& x, int64_t heads) {
  const int64_t features = x.shape().dim(2);
  Require(features == kUnknownDim || features % heads == 0, features,
          " features cannot be shared out among ", heads, " heads");
  const Output size =
      features == kUnknownDim ? SizeAt(s, x, 2) / heads : s.AsOutput(features / heads);
  return ops::Transpose(
      s, ops::Reshape(s, x, Join(s, {SizeAt(s, x, 0), SizeAt(s, x, 1), heads, size})),
      {0, 2, 1, 3});
}

Output JoinHeads(const Scope& s, const Output& x) {
  return ops::Reshape(
      s, ops::Transpose(s, x, {0, 2, 1, 3}),
      Join(s, {SizeAt(s, x, 0), SizeAt(s, x, 2), SizeAt(s, x, 1) * SizeAt(s, x, 3)}));
}

Output Positions(const Scope& s, const Output& count) { return ops::Range(s, 0, count, 1); }

Output CausalMask(const Scope& s, const Output& queries, const Output& keys, const Output& past) {
  return ops::ExpandDims(s, Positions(s, SizeAt(s, queries, 2)) + past, 1) >=
         Positions(s, SizeAt(s, keys, 2));
}

AttentionResults Attend(const Scope& s, const Output& queries, const Output& keys,
                        const Output& values, const AttentionOptions& options) {
  Require(IsFloating(queries.dtype()), "it takes floating-point numbers, not ", queries.dtype());
  const Output q = AtLeastFloat(s, queries);
  const bool may_share = q.shape().dim(1) == kUnknownDim || q.shape().dim(1) != keys.shape().dim(1);
  // The heads that share their keys become the rows of one matrix, so nothing is repeated.
  const auto by_group = [&](const Output& x) {
    if (!may_share) return x;
    const Output groups = SizeAt(s, keys, 1);
    const Output rows = SizeAt(s, q, 1) / ops::Maximum(s, groups, 1) * SizeAt(s, q, 2);
    return ops::Reshape(s, x, Join(s, {SizeAt(s, x, 0), groups, rows, SizeAt(s, x, 3)}));
  };
  const auto by_head = [&](const Output& x) {
    if (!may_share) return x;
    return ops::Reshape(
        s, x, Join(s, {SizeAt(s, x, 0), SizeAt(s, q, 1), SizeAt(s, q, 2), SizeAt(s, x, 3)}));
  };
  const auto capped = [&](const Output& x) {
    return options.softcap > 0 ? ops::Tanh(s, x / options.softcap) * options.softcap : x;
  };

  const Output scale = options.scale ? ScalarLike(s, *options.scale, q)
                                     : ops::Rsqrt(s, CastTo(s, SizeAt(s, q, 3), q.dtype()));
  const Output products = by_head(
      ops::BatchMatMulV2(s, by_group(q), CastTo(s, keys, q.dtype()), {.adj_y = true}) * scale);
  Output logits = options.caps_last ? products : capped(products);
  if (const Output bias = BiasAndMask(s, options, q); !bias.empty()) logits = logits + bias;
  if (options.caps_last) logits = capped(logits);
  const Output weights = options.sink.empty()
                             ? ops::Softmax(s, logits)
                             : SoftmaxWithSink(s, logits, CastTo(s, options.sink, q.dtype()));
  const Output y = by_head(ops::BatchMatMulV2(s, by_group(weights), CastTo(s, values, q.dtype())));
  return {CastTo(s, y, queries.dtype()), products, logits, weights};
}

}  // namespace runnel::onnx
