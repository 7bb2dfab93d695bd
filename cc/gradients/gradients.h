// Reverse-mode differentiation.

#pragma once

#include <vector>

#include "runnel/cc/scope.h"

namespace runnel {

struct GradientOptions {
  // The gradient that flows into each of `ys`, with its shape. Ones if empty.
  std::vector<Output> upstream = {};
};

// Adds the ops that compute the gradient of the sum of `ys` with respect to each of `xs`, which are
// Outputs or Variables. The result is empty() for one that no floating-point path leads from. An
// op on the way that has no gradient is an error that names it.
std::vector<Output> Gradients(const Scope& scope, const std::vector<Output>& ys,
                              const InputList& xs, const GradientOptions& options = {},
                              Location location = Location::current());

}  // namespace runnel
