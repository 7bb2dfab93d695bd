#include "runnel/cc/gradients/ops/common.h"

#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/ops/signal_ops.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::gradients {

Outputs OnlyFor(Op op, int input, Value gradient) {
  RUNNEL_DCHECK(input >= 0 && input < op.num_inputs());
  Outputs dx(op.num_inputs());
  dx[input] = gradient;
  return dx;
}

Outputs OrFailures(S s, Op op, const StatusOr<Outputs>& gradients) {
  if (gradients.ok()) return *gradients;
  return internal::OutputsOf(internal::FailWith(internal::ScopeState::Of(s), gradients.status()),
                             op.num_inputs());
}

Output OrZeros(S s, Op op, Dy dy, int output) {
  return dy[output].empty() ? ops::ZerosLike(s, op.output(output)) : dy[output];
}

Outputs AllOrZeros(S s, Op op, Dy dy) {
  Outputs all(dy.size());
  for (int i = 0; i < std::ssize(all); ++i) all[i] = OrZeros(s, op, dy, i);
  return all;
}

Output CallLike(S s, Op op, std::string_view type, std::initializer_list<Input> inputs) {
  Attrs attrs;
  for (const auto& [name, value] : op.attrs()) {
    if (value.kind() != AttrKind::kType) attrs.Set(name, value);
  }
  return s.Call(type, inputs, std::move(attrs)).output(0);
}

Output Unbroadcast(S s, Value gradient, Value operand) {
  if (operand.shape().is_fully_defined() && operand.shape() == gradient.shape()) return gradient;
  const Output shape = ops::Shape(s, operand);
  const Output axes = ops::BroadcastGradientArgs(s, shape, ops::Shape(s, gradient)).r0;
  return ops::Reshape(s, ops::Sum(s, gradient, axes), shape);
}

Output As(S s, Value value, DType dtype) {
  return value.dtype() == dtype ? value : ops::Cast(s, value, dtype);
}

Output Conjugate(S s, Value value) {
  return IsComplex(value.dtype()) ? ops::Conj(s, value) : value;
}

Output SizeAlong(S s, Value value, const Input& axis) {
  return ops::Shape(s, value)[ops::Reshape(s, s.AsOutput(axis), {})];
}

Output RowShape(S s, Value value) { return ops::Shape(s, value)[Slice{.begin = 1}]; }

}  // namespace runnel::gradients
