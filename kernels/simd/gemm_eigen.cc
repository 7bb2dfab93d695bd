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

// Integers get Eigen's plain loops: its blocked product takes seconds to compile for each type.
template <typename T>
void GemmEigen(const Product<T>& product) {
  Strided<T, Eigen::RowMajor> c(product.c, product.m, product.n, product.c_row_stride);
  if (!product.accumulate) c.setZero();
  if (c.size() == 0 || product.k == 0) return;
  VisitAsEigen(product.a, product.m, product.k, [&](const auto& a) {
    VisitAsEigen(product.b, product.k, product.n, [&](const auto& b) {
      if constexpr (std::is_integral_v<T>) {
        c.noalias() += a.lazyProduct(b);
      } else {
        c.noalias() += a * b;
      }
    });
  });
}

}  // namespace

void Gemm(const Product<double>& product, void* /*scratch*/) { GemmEigen(product); }
void Gemm(const Product<int32_t>& product, void* /*scratch*/) { GemmEigen(product); }
void Gemm(const Product<int64_t>& product, void* /*scratch*/) { GemmEigen(product); }

}  // namespace runnel::simd
