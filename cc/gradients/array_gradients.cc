#include "runnel/cc/gradients/broadcasting.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/ops/array_ops.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;
using OutputSpan = std::span<const Output>;

RUNNEL_GRADIENT("StopGradient", NoGradients);
RUNNEL_GRADIENT("ZerosLike", NoGradients);
RUNNEL_GRADIENT("OnesLike", NoGradients);

Outputs IdentityGrad(const Scope& /*s*/, const Operation& /*op*/, OutputSpan dy) { return {dy[0]}; }
RUNNEL_GRADIENT("Identity", IdentityGrad);
RUNNEL_GRADIENT("PlaceholderWithDefault", IdentityGrad);

Outputs ReshapeGrad(const Scope& s, const Operation& op, OutputSpan dy) {
  return {ops::Reshape(s, dy[0], ops::Shape(s, op.input(0))), {}};
}
RUNNEL_GRADIENT("Reshape", ReshapeGrad);
RUNNEL_GRADIENT("ExpandDims", ReshapeGrad);

RUNNEL_GRADIENT("BroadcastTo", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {Unbroadcast(s, dy[0], op.input(0)), {}};
});

RUNNEL_GRADIENT("Fill", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {{}, Unbroadcast(s, dy[0], op.input(1))};
});

}  // namespace
}  // namespace runnel
