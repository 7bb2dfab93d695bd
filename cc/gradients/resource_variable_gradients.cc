#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;
using OutputSpan = std::span<const Output>;

Outputs ReadGrad(const Scope& /*s*/, const Operation& /*op*/, OutputSpan dy) { return {dy[0]}; }
RUNNEL_GRADIENT("ReadVariableOp", ReadGrad);
RUNNEL_GRADIENT("_UnsafeReadVariable", ReadGrad);

// Dense: it has a row for each of the variable's.
Outputs GatherGrad(const Scope& s, const Operation& op, OutputSpan dy) {
  if (op.attrs().Get<int64_t>("batch_dims") != 0) {
    return {
        s.Fail({StatusCode::kUnimplemented, "op ResourceGather has no gradient with batch_dims"})
            .output(0),
        {}};
  }
  const Output shape = ops::Shape(s, ops::ReadVariableOp(s, op.input(0), dy[0].dtype()));
  const Output rows = ops::GatherV2(s, shape, 0, /*axis=*/0);
  return {ops::UnsortedSegmentSum(s, dy[0], op.input(1), rows), {}};
}
RUNNEL_GRADIENT("ResourceGather", GatherGrad);

}  // namespace
}  // namespace runnel
