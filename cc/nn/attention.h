// The attention layer of a transformer.

#pragma once

#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/nn/layer.h"

namespace runnel::nn {

struct AttentionOptions {
  int64_t inputs = 0;
  int64_t heads = 1;
  // By default, the input's size divided by the heads.
  int64_t head_size = 0;
  // Whether a position attends only to itself and to those before it.
  bool causal = false;
  // Of the attention weights, in training.
  double dropout = 0;
  Initializer initializer = GlorotUniform();
};

// Vaswani et al., "Attention Is All You Need", over [batch, steps, features]. A call attends from
// the input to itself, except from and to the steps that the Mode masks, and gives as many
// features.
class MultiHeadAttention : public Layer {
 public:
  MultiHeadAttention(const Scope& scope, const AttentionOptions& options);

  // Attends from `x` to `memory`. If `mask` is set, it is false or zero where a position may not
  // attend. As in Keras, it broadcasts to [batch, steps of x, steps of memory], or with four
  // dimensions to [batch, heads, steps of x, steps of memory]. So padding is [batch, 1, steps].
  // A position that may attend to nothing attends to all alike, or to none if `dropout` is set.
  // The Mode's own mask is not used, since it does not say which of the two it is for.
  Output Attend(const Scope& scope, const Input& x, const Input& memory, const Output& mask = {},
                const Mode& mode = {}, Location location = Location::current()) const;

 private:
  AttentionOptions options_;
};

}  // namespace runnel::nn
