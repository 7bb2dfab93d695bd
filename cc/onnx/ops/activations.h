// The activations that larger ops contain.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::onnx {

Output Gelu(const Scope& s, const Output& x, bool approximates_with_tanh);

// The rank of `x` must be known, unless the axis is -1.
Output SoftmaxAlong(const Scope& s, const Output& x, int64_t axis, bool is_log = false);

}  // namespace runnel::onnx
