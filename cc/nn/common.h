// What the layers' implementations share.

#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/nn/layer.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/core/base/errors.h"

namespace runnel::nn::internal {

using runnel::internal::UsingScope;

// The variables of one layer, each made when it is first asked for. Thread-safe.
class Weights {
 public:
  Weights(const Scope& scope, std::string_view kind);

  // One of the type of `like`. It is an error, in `caller`, if `like` is one, if a size is unknown,
  // or if the weight exists and is different.
  Variable Get(const Scope& caller, const std::string& name, const Output& like, const Shape& shape,
               const Initializer& initializer, bool trainable = true);

  // Two integers that are new each time that they are computed, and that a checkpoint resumes.
  Output NextSeed(const Scope& caller);

  std::vector<Variable> variables() const;

 private:
  Variable FindOrCreate(const std::string& name, const Shape& shape, DType dtype,
                        const Initializer& initializer, bool trainable);
  std::vector<int64_t> SeedOf(const std::string& name) const;

  const Scope scope_;
  mutable std::mutex mutex_;
  std::vector<std::pair<std::string, Variable>> variables_;
};

template <typename... Pieces>
Output Mistake(const Scope& s, const Pieces&... pieces) {
  return s.Fail(InvalidArgument(pieces...)).output(0);
}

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
