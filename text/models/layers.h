// The parts of a transformer between its weights. They work eagerly, in a Function and in a graph.

#pragma once

#include <optional>
#include <vector>

#include "runnel/cc/nn/layer.h"

namespace runnel::text {

// [batch, steps, heads * size] becomes [batch, steps, heads, size].
Output SplitHeads(const Scope& s, const Output& x, int64_t heads);

// 0, 1, 2 and so on, as [1, steps], for `x` of [batch, steps, ...].
Output Positions(const Scope& s, const Output& x);

// Divides by the root mean square of the last dimension, and multiplies by `scale`.
Output RmsNorm(const Scope& s, const Output& x, const Input& scale, double epsilon);

// Su et al., "RoFormer". `x` is [batch, steps, heads, size], and `positions` [batch or 1, steps].
// Elements i and i + size / 2 of a head turn together, by the position times `frequencies[i]`.
Output Rotary(const Scope& s, const Output& x, const Output& positions,
              const std::vector<double>& frequencies);
// The usual ones, which fall from 1 towards 1 / base.
std::vector<double> RotaryFrequencies(int64_t size, double base);

// Where attention keeps its keys and values. Each token's go to its position in its cache, which
// forgets any later ones, and the token attends to the cache up to there. A cache's tokens must
// come in order, and leave no gap. The result at padding is zero.
struct AttentionCache {
  // [batch, steps], from KeyValueCache::Handles. If unset, nothing is kept.
  Output caches = {};
  // int32 [batch, steps]
  Output positions = {};
  // Each attention of a model has a number of its own.
  int64_t layer = 0;
};

struct AttentionOptions {
  // [batch, steps of the keys]. It is zero or false at padding, to which nothing attends.
  Output mask = {};
  // Whether a query attends only to its own step and to those before it. If there are fewer queries
  // than keys, they are the last steps.
  bool causal = false;
  // If causal and not 0, to only so many steps, its own included.
  int64_t window = 0;
  // Of the scores. By default, 1 / sqrt(size).
  std::optional<double> scale = {};
  // [heads, steps of the queries, steps of the keys]. It is added to the scaled scores.
  Output bias = {};
  // It is applied to the attention weights.
  std::optional<nn::Layer> dropout = {};
  // For causal attention in float, with no mask or bias. It does not train.
  AttentionCache cache = {};
};

// Scaled dot-product attention. All three are [batch, steps, heads, size], and the result is
// [batch, steps, heads * size]. With fewer heads of keys and values, it is grouped-query attention:
// each serves a run of the queries' heads, and is not copied.
Output Attention(const Scope& s, const Output& queries, const Output& keys, const Output& values,
                 const AttentionOptions& options = {}, const nn::Mode& mode = {});

}  // namespace runnel::text
