// The QR and singular value decompositions. Eigen's SVD is slow to compile, so there is one of it:
// the thin one, in double.

#include <cmath>

#include <eigen3/Eigen/QR>
#include <eigen3/Eigen/SVD>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

using Matrix = Eigen::MatrixXd;
using Factors = std::vector<Matrix>;

// `factor` gives the first outputs for one matrix. The others must be empty.
Status FactorEach(const KernelContext& ctx, FunctionRef<Factors(const Matrix&)> factor) {
  const Tensor& input = ctx.input(0);
  const int64_t rows = input.shape().dim(-2), columns = input.shape().dim(-1);
  if (std::ranges::all_of(ctx.call().outputs, [](auto& each) { return each.num_elements() == 0; }))
    return OkStatus();
  const auto factor_range = [&](int64_t begin, int64_t end) {
    // Eigen's matrices are column-major, so these hold the transposes.
    Matrix stored(columns, rows);
    for (int64_t i = begin; i < end; ++i) {
      FindConverter(input.dtype(), DType::kDouble)(ElementAt(input, i * stored.size()),
                                                   stored.data(), stored.size());
      for (int output = 0; const Matrix& each : factor(stored.transpose())) {
        const Matrix result = each.transpose();
        FindConverter(DType::kDouble, input.dtype())(
            result.data(), OutputAt(ctx, output++, i * result.size()), result.size());
      }
    }
  };
  ctx.ParallelFor(SubShape(input.shape(), 0, input.shape().rank() - 2).num_elements(),
                  MultiplySizes(rows * columns, std::min(rows, columns)) + 200, factor_range);
  return OkStatus();
}

// With that many columns of Q, and as many rows of R.
Factors Householder(const Matrix& matrix, int64_t count) {
  Matrix q = Matrix::Identity(matrix.rows(), count);
  if (matrix.size() == 0) return {q, Matrix(count, matrix.cols())};
  const Eigen::HouseholderQR<Matrix> qr(matrix);
  q.applyOnTheLeft(qr.householderQ());
  Matrix r = qr.matrixQR().topRows(count);
  r.triangularView<Eigen::StrictlyLower>().setZero();
  return {q, r};
}

Status Qr(KernelContext& ctx) {
  const int64_t count = ctx.output(0).shape().dim(-1);
  return FactorEach(ctx, [&](const Matrix& matrix) { return Householder(matrix, count); });
}
RUNNEL_KERNEL("Qr", Qr);

// Orthonormal columns, followed by as many more as make them square.
Matrix Completed(const Matrix& columns) {
  if (columns.rows() == columns.cols()) return columns;
  Matrix square = Householder(columns, columns.rows())[0];
  square.leftCols(columns.cols()) = columns;
  return square;
}

Factors ThinSvd(const Matrix& matrix) {
  const int64_t count = std::min(matrix.rows(), matrix.cols());
  if (count > 0) {
    const Eigen::BDCSVD<Matrix, Eigen::ComputeThinU | Eigen::ComputeThinV> svd(matrix);
    if (svd.info() == Eigen::Success) return {svd.singularValues(), svd.matrixU(), svd.matrixV()};
  }
  return {Matrix::Constant(count, 1, NAN), Matrix::Constant(matrix.rows(), count, NAN),
          Matrix::Constant(matrix.cols(), count, NAN)};
}

Status Svd(KernelContext& ctx) {
  const bool has_vectors = ctx.attrs().Get<bool>("compute_uv");
  const bool is_full = ctx.attrs().Get<bool>("full_matrices");
  return FactorEach(ctx, [&](const Matrix& matrix) {
    Factors factors = ThinSvd(matrix);
    if (!has_vectors) factors.resize(1);
    for (size_t i = 1; i < factors.size() && is_full; ++i) factors[i] = Completed(factors[i]);
    return factors;
  });
}
RUNNEL_KERNEL("Svd", Svd);

}  // namespace
}  // namespace runnel
