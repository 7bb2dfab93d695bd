// Scaled dot-product attention, in the form that the compiler's `attention` pass fuses. Tensors are
// by head, [batch, heads, steps, size], unless it says otherwise.

#pragma once

#include <optional>

#include "runnel/cc/onnx/node.h"

namespace runnel::onnx {

// A count of heads from an attribute, which must be there.
int64_t HeadsAttribute(const OnnxNode& node, std::string_view name);
// The input, which must have this rank.
const Output& InputOfRank(const OnnxNode& node, int index, int rank);

// From [batch, steps, heads * size], and back.
Output SplitHeads(const Scope& s, const Output& x, int64_t heads);
Output JoinHeads(const Scope& s, const Output& x);

// 0, 1, ..., count - 1, as int64.
Output Positions(const Scope& s, const Output& count);
// [queries, keys]: whether a key comes no later than a query, if the first query is at `past`.
Output CausalMask(const Scope& s, const Output& queries, const Output& keys, const Output& past);

// The Outputs may be empty, and broadcast to the scores: [batch, heads, queries, keys].
struct AttentionOptions {
  // By default, 1 / sqrt(size).
  std::optional<float> scale = {};
  // Added to the scores.
  Output bias = {};
  // False where a query may not attend to a key. One that may attend to none attends to all alike.
  Output allowed = {};
  // If positive, tanh keeps the scores within this.
  float softcap = 0;
  // Whether that comes after `bias` and `allowed`.
  bool caps_last = false;
  // A score for each query that takes its share of the softmax, but has no value.
  Output sink = {};
};

struct AttentionResults {
  // In the queries' type.
  Output y;
  // The stages of the scores, in float or double. A model that uses one is not fused.
  Output products;
  Output logits;
  Output weights;
};

// Consecutive heads of the queries share a head of the keys and values, if those have fewer.
AttentionResults Attend(const Scope& s, const Output& queries, const Output& keys,
                        const Output& values, const AttentionOptions& options);

}  // namespace runnel::onnx
