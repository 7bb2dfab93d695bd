// Matmuls of doubles and integers, by Eigen.

#include <type_traits>

#include <eigen3/Eigen/Core>

#include "runnel/kernels/simd/gemm.h"

namespace runnel::simd {
namespace {

template <typename T, int Order>
using Strided =
    Eigen::Map<std::conditional_t<std::is_const_v<T>,
                                  const Eigen::Matrix<std::remove_const_t<T>, -1, -1, Order>,
                                  Eigen::Matrix<T, -1, -1, Order>>,
               Eigen::Unaligned, Eigen::OuterStride<>>;

template <typename T, typename Visitor>
void VisitAsEigen(MatrixView<T> view, int64_t rows, int64_t columns, const Visitor& visitor) {
  if (view.column_stride == 1 && view.row_stride >= columns) {
    visitor(Strided<const T, Eigen::RowMajor>(view.data, rows, columns, view.row_stride));
  } else {
    visitor(Strided<const T, Eigen::ColMajor>(view.data, rows, columns, view.column_stride));
  }
}

// Integers get Eigen's plain loops: its blocked matmul takes seconds to compile for each type.
template <typename T>
void GemmEigen(const MatMul<T>& matmul) {
  Strided<T, Eigen::RowMajor> c(matmul.c, matmul.m, matmul.n, matmul.c_row_stride);
  if (!matmul.accumulate) c.setZero();
  if (c.size() == 0 || matmul.k == 0) return;
  VisitAsEigen(matmul.a, matmul.m, matmul.k, [&](const auto& a) {
    VisitAsEigen(matmul.b, matmul.k, matmul.n, [&](const auto& b) {
      if constexpr (std::is_integral_v<T>) {
        c.noalias() += a.lazyProduct(b);
      } else {
        c.noalias() += a * b;
      }
    });
  });
}

}  // namespace

void Gemm(const MatMul<double>& matmul, void* /*scratch*/) { GemmEigen(matmul); }
void Gemm(const MatMul<int32_t>& matmul, void* /*scratch*/) { GemmEigen(matmul); }
void Gemm(const MatMul<int64_t>& matmul, void* /*scratch*/) { GemmEigen(matmul); }

}  // namespace runnel::simd
