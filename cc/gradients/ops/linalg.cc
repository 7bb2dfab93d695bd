// Linear algebra.

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/gradients/ops/derived.h"
#include "runnel/cc/ops/linalg_ops.h"

namespace runnel::gradients {
namespace {

Output Times(S s, Value a, Value b, const ops::BatchMatMulV2Options& flips = {}) {
  return ops::BatchMatMulV2(s, a, b, flips);
}
Output Flipped(S s, Value matrices) { return ops::Einsum(s, {matrices}, "...ij->...ji"); }

RUNNEL_GRADIENT("Diag", [](S s, Op, Dy dy) -> Outputs { return {ops::DiagPart(s, dy[0])}; });
RUNNEL_GRADIENT("DiagPart", [](S s, Op, Dy dy) -> Outputs { return {ops::Diag(s, dy[0])}; });
RUNNEL_GRADIENT("MatrixBandPart", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ops::MatrixBandPart(s, dy[0], op.input(1), op.input(2)));
});
RUNNEL_GRADIENTS({"MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", "MatrixDiagPart",
                  "MatrixDiagPartV2", "MatrixDiagPartV3", "MatrixSetDiag", "MatrixSetDiagV2",
                  "MatrixSetDiagV3"},
                 MovedElementsGradient);

RUNNEL_GRADIENT("MatrixInverse", [](S s, Op op, Dy dy) -> Outputs {
  const Output y = op.output(0);
  const Output dx = -Times(s, y, Times(s, dy[0], y, {.adj_y = true}), {.adj_x = true});
  return {op.attrs().Get<bool>("adjoint") ? Flipped(s, dx) : dx};
});

Outputs ScaledInverse(S s, Op op, Value scale) {
  return {scale[{kEllipsis, kNewAxis, kNewAxis}] *
          ops::MatrixInverse(s, op.input(0), {.adjoint = true})};
}
RUNNEL_GRADIENT("MatrixDeterminant",
                [](S s, Op op, Dy dy) { return ScaledInverse(s, op, dy[0] * op.output(0)); });
RUNNEL_GRADIENT("LogMatrixDeterminant",
                [](S s, Op op, Dy dy) { return ScaledInverse(s, op, OrZeros(s, op, dy, 1)); });

RUNNEL_GRADIENTS({"MatrixSolve", "MatrixTriangularSolve"}, [](S s, Op op, Dy dy) -> Outputs {
  const bool adjoint = op.attrs().Get<bool>("adjoint");
  Attrs attrs = op.attrs();
  attrs.Set("adjoint", !adjoint);
  const Output d_rhs = s.Call(op.type(), {op.input(0), dy[0]}, attrs).output(0);
  const Output x = op.output(0);
  Output d_matrix = -Times(s, adjoint ? x : d_rhs, adjoint ? d_rhs : x, {.adj_y = true});
  if (attrs.Find("lower") != nullptr) {
    const bool lower = attrs.Get<bool>("lower");
    d_matrix = ops::MatrixBandPart(s, d_matrix, lower ? -1 : 0, lower ? 0 : -1);
  }
  return {Unbroadcast(s, d_matrix, op.input(0)), Unbroadcast(s, d_rhs, op.input(1))};
});

// Murray, "Differentiation of the Cholesky decomposition", for an input that stays symmetric.
RUNNEL_GRADIENT("Cholesky", [](S s, Op op, Dy dy) -> Outputs {
  const Output product = Times(s, op.output(0), dy[0], {.adj_x = true});
  const Output middle =
      ops::MatrixBandPart(s, product, -1, 0) - ops::MatrixBandPart(s, product, 0, 0) / 2;
  const auto solve = [&](Value rhs) {
    return ops::MatrixTriangularSolve(s, op.output(0), rhs, {.adjoint = true});
  };
  const Output dx = solve(Flipped(s, solve(middle)));
  return {(dx + Flipped(s, dx)) / 2};
});

}  // namespace
}  // namespace runnel::gradients
