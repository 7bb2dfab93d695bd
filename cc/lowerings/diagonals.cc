// The first ops on matrices' diagonals, which know only the main one.

#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/linalg_ops.h"

namespace runnel {
namespace {

StatusOr<Tensor> Padding(const Operation& op) { return Tensor::Zeros(op.input(0).dtype(), {}); }

RUNNEL_LOWERING("MatrixDiag", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::MatrixDiagV3(s, op.input(0), 0, -1, -1, Padding(op))};
});
RUNNEL_LOWERING("MatrixDiagPart", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::MatrixDiagPartV3(s, op.input(0), 0, Padding(op))};
});
RUNNEL_LOWERING("MatrixSetDiag", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::MatrixSetDiagV3(s, op.input(0), op.input(1), 0)};
});

}  // namespace
}  // namespace runnel
