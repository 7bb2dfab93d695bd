#include "runnel/cc/gradients/broadcasting.h"

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {

Output Unbroadcast(const Scope& s, const Output& gradient, const Output& operand) {
  if (operand.shape().is_fully_defined() && operand.shape() == gradient.shape()) return gradient;
  const Output shape = ops::Shape(s, operand);
  const Output axes = ops::BroadcastGradientArgs(s, shape, ops::Shape(s, gradient)).r0;
  return ops::Reshape(s, ops::Sum(s, gradient, axes), shape);
}

}  // namespace runnel
