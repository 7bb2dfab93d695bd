// Factorizations, by Eigen. All are done in double, which halves the time to compile them.

#include <cmath>

#include <eigen3/Eigen/Cholesky>
#include <eigen3/Eigen/LU>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

using Matrix = Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Lu = Eigen::PartialPivLU<Matrix>;

Shape BatchOf(const Shape& matrices) { return SubShape(matrices, 0, matrices.rank() - 2); }

// The matrix of an input that goes with matrix `index` of the batch.
Matrix Read(const KernelContext& ctx, int input, const Shape& batch, int64_t index) {
  const Tensor& tensor = ctx.input(input);
  const StridedView view = StridedView::Broadcast(BatchOf(tensor.shape()), batch.rank());
  int64_t own = 0;
  for (int axis = batch.rank() - 1; axis >= 0; index /= batch.dim(axis--))
    own += index % batch.dim(axis) * view.strides[axis];
  RowMajor matrix(tensor.shape().dim(-2), tensor.shape().dim(-1));
  FindConverter(tensor.dtype(), DType::kDouble)(ElementAt(tensor, own * matrix.size()),
                                                matrix.data(), matrix.size());
  const bool flips = input == 0 && ctx.attrs().Find("adjoint") && ctx.attrs().Get<bool>("adjoint");
  if (flips) return matrix.transpose();
  return matrix;
}

void Write(const KernelContext& ctx, int output, int64_t index, const RowMajor& matrix) {
  FindConverter(DType::kDouble, ctx.output(output).dtype())(
      matrix.data(), OutputAt(ctx, output, index * matrix.size()), matrix.size());
}

void Write(const KernelContext& ctx, int output, int64_t index, double number) {
  Write(ctx, output, index, RowMajor::Constant(1, 1, number));
}

// `solve` gives false for a singular matrix.
Status ForEachMatrix(const KernelContext& ctx, const Shape& batch,
                     FunctionRef<bool(int64_t index, const Matrix&)> solve) {
  if (ctx.output(0).num_elements() == 0) return OkStatus();
  const int64_t order = ctx.input(0).shape().dim(-1);
  std::atomic<bool> singular = false;
  ctx.ParallelFor(batch.num_elements(), MultiplySizes(order * order, order) + 200,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      if (!solve(i, Read(ctx, 0, batch, i))) singular = true;
                    }
                  });
  return singular ? InvalidArgument("the matrix is not invertible") : OkStatus();
}

bool HasZeroOnDiagonal(const Matrix& matrix) { return (matrix.diagonal().array() == 0).any(); }

Status Cholesky(KernelContext& ctx) {
  return ForEachMatrix(ctx, BatchOf(ctx.output(0).shape()), [&](int64_t i, const Matrix& matrix) {
    const Eigen::LLT<Matrix> factors(matrix);
    Matrix lower = factors.matrixLLT();
    if (factors.info() != Eigen::Success) lower.setConstant(std::nan(""));
    lower.triangularView<Eigen::StrictlyUpper>().setZero();
    Write(ctx, 0, i, lower);
    return true;
  });
}
RUNNEL_KERNEL("Cholesky", Cholesky);

// With no second input, the right-hand side is the identity.
Status Solve(KernelContext& ctx) {
  const Shape batch = BatchOf(ctx.output(0).shape());
  return ForEachMatrix(ctx, batch, [&](int64_t i, const Matrix& matrix) {
    const Lu factors(matrix);
    const Matrix rhs = ctx.num_inputs() > 1 ? Read(ctx, 1, batch, i)
                                            : Matrix::Identity(matrix.rows(), matrix.cols());
    Write(ctx, 0, i, Matrix(factors.solve(rhs)));
    return !HasZeroOnDiagonal(factors.matrixLU());
  });
}
RUNNEL_KERNEL("MatrixInverse", Solve);
RUNNEL_KERNEL("MatrixSolve", Solve);

Status SolveTriangular(KernelContext& ctx) {
  const Shape batch = BatchOf(ctx.output(0).shape());
  const bool lower = ctx.attrs().Get<bool>("lower") != ctx.attrs().Get<bool>("adjoint");
  return ForEachMatrix(ctx, batch, [&](int64_t i, const Matrix& matrix) {
    Matrix rhs = Read(ctx, 1, batch, i);
    if (lower) {
      matrix.triangularView<Eigen::Lower>().solveInPlace(rhs);
    } else {
      matrix.triangularView<Eigen::Upper>().solveInPlace(rhs);
    }
    Write(ctx, 0, i, rhs);
    return !HasZeroOnDiagonal(matrix);
  });
}
RUNNEL_KERNEL("MatrixTriangularSolve", SolveTriangular);

// One output is the determinant; two are its sign and its logarithm.
Status Determinant(KernelContext& ctx) {
  return ForEachMatrix(ctx, ctx.output(0).shape(), [&](int64_t i, const Matrix& matrix) {
    double sign = 1;
    double logarithm = 0;
    if (matrix.size() > 0) {
      const Lu factors(matrix);
      sign = static_cast<double>(factors.permutationP().determinant());
      for (const double pivot : factors.matrixLU().diagonal()) {
        sign *= pivot > 0 ? 1 : pivot < 0 ? -1 : 0;
        logarithm += std::log(std::abs(pivot));
      }
    }
    const bool in_parts = ctx.call().outputs.size() == 2;
    Write(ctx, 0, i, in_parts ? sign : sign * std::exp(logarithm));
    if (in_parts) Write(ctx, 1, i, logarithm);
    return true;
  });
}
RUNNEL_KERNEL("MatrixDeterminant", Determinant);
RUNNEL_KERNEL("LogMatrixDeterminant", Determinant);

}  // namespace
}  // namespace runnel
