// Functions to use as a layer's activation, or as a layer.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::nn {

Output Relu(const Scope& s, const Output& x);
Output Tanh(const Scope& s, const Output& x);
Output Sigmoid(const Scope& s, const Output& x);
Output Softmax(const Scope& s, const Output& x);
// The exact form, with erf.
Output Gelu(const Scope& s, const Output& x);
// x * Sigmoid(x).
Output Silu(const Scope& s, const Output& x);

// Makes one dimension of all but the first.
Output Flatten(const Scope& s, const Output& x);
// The mean over all dimensions but the first and the last.
Output GlobalAveragePool(const Scope& s, const Output& x);

}  // namespace runnel::nn
