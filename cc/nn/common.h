// What the layers' implementations share.

#pragma once

#include <string>
#include <vector>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/nn/layer.h"
#include "runnel/cc/nn/weights.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/core/base/errors.h"

namespace runnel::nn::internal {

using runnel::internal::UsingScope;

// The last dimension of `x`, or else what the options declare.
inline int64_t InputSize(const Output& x, int64_t declared) {
  return declared > 0 ? declared : x.shape().dim(-1);
}

// An int32 scalar: a constant if it is known.
Output SizeOf(const Scope& s, const Output& x, int axis);

// `x` times the weight NAMEkernel along its last dimension, which has the size `inputs`.
Output Project(const Scope& s, Weights& weights, const std::string& name, const Output& x,
               int64_t inputs, int64_t units, const Initializer& initializer);
// Adds the weight NAMEbias.
Output AddBias(const Scope& s, Weights& weights, const std::string& name, const Output& x,
               int64_t units);

Output Drop(const Scope& s, Weights& weights, const Output& x, double rate, const Mode& mode);

inline Output Activate(const Scope& s, const Activation& activation, const Output& x) {
  return activation ? activation(s, x) : x;
}

}  // namespace runnel::nn::internal
