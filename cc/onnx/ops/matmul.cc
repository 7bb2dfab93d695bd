// Matmuls and determinants.

#include "runnel/cc/onnx/ops/matmul.h"

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/linalg_ops.h"

namespace runnel::onnx {
namespace {

// A shape of {1} for a vector, and an empty one otherwise.
Output OneIfVector(const Scope& s, const Output& x) {
  return ops::Fill(s, Join(s, {ops::Rank(s, x) == 1}), int64_t{1});
}

Output VectorAsRow(const Scope& s, const Output& x) {
  return ops::Reshape(s, x, Join(s, {OneIfVector(s, x), ShapeOf(s, x)}));
}

// Either operand may turn out to be a vector.
Output MatMulOfAnyRanks(const Scope& s, const Output& a, const Output& b, MatrixProduct multiply) {
  const Output left = ShapeOf(s, a);
  const Output right = ShapeOf(s, b);
  const Output y =
      multiply(VectorAsRow(s, a), ops::Reshape(s, b, Join(s, {right, OneIfVector(s, b)})));
  const Output rows = left[Slice{.begin = -2, .end = -1}];
  const Output columns = right[Slice{.begin = 1}][Slice{.begin = -1}];
  return ops::Reshape(s, y, Join(s, {ShapeOf(s, y)[Slice{.end = -2}], rows, columns}));
}

}  // namespace

Output MatMulBy(const Scope& s, const Output& a, const Output& b, MatrixProduct multiply) {
  if (!a.shape().has_rank() || !b.shape().has_rank()) return MatMulOfAnyRanks(s, a, b, multiply);
  if (RankOf(b) == 1)
    return ops::Squeeze(s, MatMulBy(s, a, ops::ExpandDims(s, b, 1), multiply),
                        {.squeeze_dims = {-1}});
  if (RankOf(a) == 1)
    return ops::Squeeze(s, multiply(ops::ExpandDims(s, a, 0), b), {.squeeze_dims = {-2}});
  return multiply(a, b);
}

Output MatMul(const Scope& s, const Output& a, const Output& b) {
  return MatMulBy(s, a, b, [&](const Output& left, const Output& right) {
    return left.shape().rank() == 2 && right.shape().rank() == 2
               ? ops::MatMul(s, left, right)
               : ops::BatchMatMulV2(s, left, right);
  });
}

namespace {

Outputs MatMulOp(const Scope& s, const OnnxNode& node) {
  return {MatMul(s, node.input(0), node.input(1))};
}
RUNNEL_ONNX_OP("MatMul", MatMulOp, {.in_float = true});

Outputs Gemm(const Scope& s, const OnnxNode& node) {
  const float alpha = node.Float("alpha", 1);
  const float beta = node.Float("beta", 1);
  const DType dtype = node.input(0).dtype();
  const DType scaled_type = IsInteger(dtype) && (alpha != 1 || beta != 1) ? DType::kDouble : dtype;
  const auto scaled = [&](const Output& x, float factor) {
    const Output real = CastTo(s, x, scaled_type);
    return factor == 1 ? real : real * factor;
  };
  // `x.squeeze()` leaves a vector of a batch of one, which ONNX Runtime accepts.
  const Output& a = node.input(0);
  Output y =
      scaled(ops::MatMul(s, a.shape().has_rank() ? a : VectorAsRow(s, a), node.input(1),
                         {.transpose_a = node.Flag("transA"), .transpose_b = node.Flag("transB")}),
             alpha);
  if (node.has_input(2) && beta != 0) {
    Require(node.input(2).shape().rank() <= 2, "C must have at most two axes");
    y = y + scaled(node.input(2), beta);
  }
  return {CastTo(s, y, dtype)};
}
RUNNEL_ONNX_OP("Gemm", Gemm,
               {.attributes = "alpha beta broadcast transA transB", .in_float = true});

RUNNEL_ONNX_OP("Det", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {ops::MatrixDeterminant(s, node.input(0))};
});

}  // namespace
}  // namespace runnel::onnx
