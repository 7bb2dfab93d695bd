// Gives an op its gradient.

#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel {

// Given the gradient of each of the op's outputs, adds ops for that of each input. An empty Output
// means none, on either side, but at least one of `dy` is set. The gradient for a variable's handle
// is that for its value.
using GradientFunction = std::vector<Output> (*)(const Scope& scope, const Operation& op,
                                                 std::span<const Output> dy);

// The GradientFunction of an op whose derivative is zero, so that gradients stop at it.
std::vector<Output> NoGradients(const Scope& scope, const Operation& op,
                                std::span<const Output> dy);

// That of an op which is known to have none. As for an op with no function at all, a gradient that
// reaches it is an error that names it.
std::vector<Output> NotDifferentiable(const Scope& scope, const Operation& op,
                                      std::span<const Output> dy);

struct GradientRegistration {
  GradientRegistration(std::string_view op, GradientFunction function);
};

namespace internal {
StatusOr<GradientFunction> FindGradient(std::string_view op);
}  // namespace internal

}  // namespace runnel

// The library that holds the gradient must have alwayslink = True.
#define RUNNEL_GRADIENT(op, ...)                                                       \
  [[maybe_unused]] static const ::runnel::GradientRegistration RUNNEL_INTERNAL_UNIQUE( \
      runnel_gradient_)(op, __VA_ARGS__)
