// Ops that fill a tensor or hand their inputs on, written in simpler ops.

#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

Output ShapeOf(const Scope& s, const Output& value) {
  return ops::Shape(s, value, {.out_type = DType::kInt64});
}

// It is still there only if the run does not feed it.
RUNNEL_LOWERING("PlaceholderWithDefault", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Identity(s, op.input(0))};
});

Outputs HandOn(const Scope& s, const Operation& op) {
  Outputs outputs(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i) outputs[i] = ops::Identity(s, op.input(i));
  return outputs;
}
RUNNEL_LOWERING("IdentityN", HandOn);
RUNNEL_LOWERING("_WithGradient", HandOn);

RUNNEL_LOWERING("Fill", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::BroadcastTo(s, op.input(1), op.input(0))};
});

RUNNEL_LOWERING("Empty", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::BroadcastTo(s, Tensor::Zeros(op.output(0).dtype(), {}), op.input(0))};
});

RUNNEL_LOWERING("ZerosLike", [](const Scope& s, const Operation& op) -> Outputs {
  const Output x = op.input(0);
  if (x.dtype() == DType::kVariant) return {};
  return {ops::BroadcastTo(s, Tensor::Zeros(x.dtype(), {}), ShapeOf(s, x))};
});

RUNNEL_LOWERING("OnesLike", [](const Scope& s, const Operation& op) -> Outputs {
  const Output x = op.input(0);
  return {ops::BroadcastTo(s, ops::Cast(s, 1, x.dtype()), ShapeOf(s, x))};
});

}  // namespace
}  // namespace runnel
