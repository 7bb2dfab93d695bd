#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;

Output ShapeOf(const Scope& s, const Output& value) {
  return ops::Shape(s, value, {.out_type = DType::kInt64});
}

// It is still there only if the run does not feed it.
RUNNEL_LOWERING("PlaceholderWithDefault", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Identity(s, op.input(0))};
});

RUNNEL_LOWERING("Fill", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::BroadcastTo(s, op.input(1), op.input(0))};
});

RUNNEL_LOWERING("ZerosLike", [](const Scope& s, const Operation& op) -> Outputs {
  const Output x = op.input(0);
  return {ops::BroadcastTo(s, Tensor::Zeros(x.dtype(), {}), ShapeOf(s, x))};
});

RUNNEL_LOWERING("OnesLike", [](const Scope& s, const Operation& op) -> Outputs {
  const Output x = op.input(0);
  const Output one = ops::Cast(s, 1, x.dtype());
  return {ops::BroadcastTo(s, one, ShapeOf(s, x))};
});

}  // namespace
}  // namespace runnel
