// What the ops' gradient functions share. They must work on values of unknown shape and rank, as
// inside a loop. Their arithmetic on shapes folds away when a plan is made.

#pragma once

#include "runnel/cc/gradients/backpropagation.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel::gradients {

using Outputs = std::vector<Output>;
using S = const Scope&;
using Op = const Operation&;
using Dy = std::span<const Output>;
using Value = const Output&;
using internal::PassGradient;

// Gives several ops one function.
struct Register {
  Register(std::initializer_list<std::string_view> ops, GradientFunction function) {
    for (const std::string_view op : ops) GradientRegistration(op, function);
  }
};
#define RUNNEL_GRADIENTS(...)                                                         \
  [[maybe_unused]] static const ::runnel::gradients::Register RUNNEL_INTERNAL_UNIQUE( \
      runnel_gradients_)(__VA_ARGS__)

// An eager gradient that nothing uses would still be computed, so a costly one asks first.
inline bool IsWanted(int input) { return internal::Backpropagation::IsWanted(input); }

// That gradient for one input, and none for the others.
Outputs OnlyFor(Op op, int input, Value gradient);

// The gradients, or for each input an Output that carries the error.
Outputs OrFailures(S s, Op op, const StatusOr<Outputs>& gradients);

// The gradient of an output, or zeros if it has none.
Output OrZeros(S s, Op op, Dy dy, int output);
Outputs AllOrZeros(S s, Op op, Dy dy);

// Another op, with those of this op's attributes that are not types.
Output CallLike(S s, Op op, std::string_view type, std::initializer_list<Input> inputs);

// Sums `gradient` over the axes along which `operand` was broadcast.
Output Unbroadcast(S s, Value gradient, Value operand);

Output As(S s, Value value, DType dtype);
// The value itself unless it is complex. A derivative is conjugated before it multiplies a
// gradient.
Output Conjugate(S s, Value value);
// An int32 scalar. The axis may be negative.
Output SizeAlong(S s, Value value, const Input& axis);
// An int32 vector.
Output RowShape(S s, Value value);

}  // namespace runnel::gradients
