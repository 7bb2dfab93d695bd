#include "runnel/text/models/layers.h"

#include <cmath>

#include "runnel/cc/nn/common.h"

namespace runnel::text {
namespace {

using nn::internal::Mistake;
using nn::internal::SizeOf;
using runnel::internal::UsingScope;

// [batch, steps, sizes...]
Output WithInnerSizes(const Scope& s, const Output& x, std::initializer_list<int64_t> sizes) {
  std::vector<Output> all = {SizeOf(s, x, 0), SizeOf(s, x, 1)};
  for (const int64_t size : sizes) all.push_back(s.AsOutput(size, DType::kInt32));
  return ops::Reshape(s, x, ops::Pack(s, all));
}

// [steps of the queries, steps of the keys]
Output CausalMask(const Scope& s, const Output& queries, const Output& keys, int64_t window) {
  const Output end = SizeOf(s, keys, 1);
  const Output own = ops::Range(s, end - SizeOf(s, queries, 1), end, 1)[{Slice{}, kNewAxis}];
  const Output other = ops::Range(s, 0, end, 1);
  return window > 0 ? ops::LogicalAnd(s, other <= own, other > own - window) : other <= own;
}

bool HasHeads(const Output& x) {
  return x.shape().rank() == 4 && x.shape().dim(2) > 0 && x.shape().dim(3) > 0;
}

}  // namespace

Output SplitHeads(const Scope& s, const Output& x, int64_t heads) {
  if (!x.ok()) return x;
  const UsingScope operators(s);
  const int64_t width = x.shape().dim(2);
  if (x.shape().rank() != 3 || heads < 1 || width < 1 || width % heads != 0)
    return Mistake(s, x.shape(), " is not [batch, steps, a multiple of ", heads, " heads]");
  return WithInnerSizes(s, x, {heads, width / heads});
}

Output Positions(const Scope& s, const Output& x) {
  const UsingScope operators(s);
  return ops::ExpandDims(s, ops::Range(s, 0, SizeOf(s, x, 1), 1), 0);
}

Output RmsNorm(const Scope& s, const Output& x, const Input& scale, double epsilon) {
  const UsingScope operators(s);
  const Output mean_square = ops::Mean(s, ops::Square(s, x), -1, {.keep_dims = true});
  return x * ops::Rsqrt(s, mean_square + epsilon) * scale;
}

Output Rotary(const Scope& s, const Output& x, const Output& positions,
              const std::vector<double>& frequencies) {
  if (!x.ok()) return x;
  if (!HasHeads(x) || x.shape().dim(3) != 2 * std::ssize(frequencies)) {
    return Mistake(s, frequencies.size(), " frequencies need [batch, steps, heads, ",
                   2 * frequencies.size(), "], not ", x.shape());
  }
  const UsingScope operators(s);
  // Float at least, since a narrower type cannot tell late positions apart.
  const Output steps = ops::Cast(s, positions, DType::kFloat);
  const Output angles = steps[{Slice{}, Slice{}, kNewAxis, kNewAxis}] * frequencies;
  const Output cosines = ops::Cast(s, ops::Cos(s, angles), x.dtype());
  const Output sines = ops::Cast(s, ops::Sin(s, angles), x.dtype());
  const std::vector<Output> half = ops::Split(s, 3, x, 2);
  const Output first = half[0] * cosines - half[1] * sines;
  const Output second = half[1] * cosines + half[0] * sines;
  return ops::ConcatV2(s, {first, second}, 3);
}

std::vector<double> RotaryFrequencies(int64_t size, double base) {
  std::vector<double> frequencies;
  for (int64_t i = 0; i < size; i += 2) frequencies.push_back(std::pow(base, -1.0 * i / size));
  return frequencies;
}

Output Attention(const Scope& s, const Output& queries, const Output& keys, const Output& values,
                 const AttentionOptions& options, const nn::Mode& mode) {
  for (const Output& each : {queries, keys, values}) {
    if (!each.ok()) return each;
  }
  const int64_t heads = queries.shape().dim(2);
  const int64_t groups = keys.shape().dim(2);
  if (!HasHeads(queries) || !HasHeads(keys) || !HasHeads(values) || heads % groups != 0 ||
      values.shape().dim(2) != groups) {
    return Mistake(s, "attention needs [batch, steps, heads, size], and a whole number of query ",
                   "heads for each of the keys and values, not ", queries.shape(), ", ",
                   keys.shape(), " and ", values.shape());
  }
  const double scale = options.scale.value_or(1 / std::sqrt(queries.shape().dim(3)));
  if (const AttentionCache& cache = options.cache; !cache.caches.empty()) {
    if (!options.causal || !options.mask.empty() || !options.bias.empty() || mode.training)
      return Mistake(s,
                     "attention with a cache is causal, has no mask or bias, and does not train");
    const Attrs attrs = {{"layer", cache.layer}, {"window", options.window}, {"scale", scale}};
    return s.Call("_CachedAttention", {queries, keys, values, cache.caches, cache.positions}, attrs)
        .output(0);
  }
  const UsingScope operators(s);
  // [batch, groups, heads in a group, steps, size]
  const auto by_group = [&](const Output& x) {
    const Shape shape = x.shape();
    return ops::Transpose(s, WithInnerSizes(s, x, {groups, shape.dim(2) / groups, shape.dim(3)}),
                          {0, 2, 3, 1, 4});
  };
  Output scores = ops::BatchMatMulV2(s, by_group(queries), by_group(keys), {.adj_y = true}) * scale;
  if (!options.bias.empty()) {
    const Output sizes = ops::Pack(
        s, {SizeOf(s, keys, 2), heads / groups, SizeOf(s, queries, 1), SizeOf(s, keys, 1)});
    scores = scores + ops::Reshape(s, options.bias, sizes);
  }
  // Finite, so that a row with nothing to attend to gives no NaN.
  const double lowest = queries.dtype() == DType::kHalf ? -6e4 : -1e30;
  if (!options.mask.empty()) {
    const Output is_token = ops::Cast(s, options.mask, DType::kBool);
    scores = ops::SelectV2(s, is_token[{Slice{}, kNewAxis, kNewAxis, kNewAxis, Slice{}}], scores,
                           lowest);
  }
  if (options.causal)
    scores = ops::SelectV2(s, CausalMask(s, queries, keys, options.window), scores, lowest);
  Output shares = ops::Softmax(s, scores);
  if (options.dropout) shares = (*options.dropout)(s, shares, mode);
  const Output sums = ops::BatchMatMulV2(s, shares, by_group(values));
  return WithInnerSizes(s, ops::Transpose(s, sums, {0, 3, 1, 2, 4}),
                        {heads * values.shape().dim(3)});
}

}  // namespace runnel::text
