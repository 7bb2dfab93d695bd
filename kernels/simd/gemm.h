// Matmuls on one thread.

#pragma once

#include <cstdint>

namespace runnel::simd {

// One of the strides is 1.
template <typename T>
struct MatrixView {
  const T* data;
  int64_t row_stride;
  int64_t column_stride;

  static MatrixView RowMajor(const T* data, int64_t columns) { return {data, columns, 1}; }
  MatrixView Transposed() const { return {data, column_stride, row_stride}; }
  const T* At(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  MatrixView From(int64_t row, int64_t column) const {
    return {At(row, column), row_stride, column_stride};
  }
};

// c[m, n] = a[m, k] * b[k, n], or += if `accumulate`. c is row-major.
template <typename T>
struct MatMul {
  int64_t m;
  int64_t n;
  int64_t k;
  MatrixView<T> a;
  MatrixView<T> b;
  T* c;
  int64_t c_row_stride;
  bool accumulate = false;
};

// What Gemm needs as scratch, aligned to 64 bytes, for a matmul of any size: 128 KiB for a packed
// block of b, and 516 KiB for a copied block of a, rounded up.
inline constexpr int64_t kGemmScratchBytes = int64_t{648} << 10;
// The same for a matmul of floats of that size. `a_step` is the left operand's column stride.
int64_t GemmScratchBytes(int64_t m, int64_t n, int64_t k, int64_t a_step, bool has_panels = false);

// float has a kernel of our own, since Eigen cannot choose its instruction set at run time.
void Gemm(const MatMul<float>& matmul, void* scratch);
void Gemm(const MatMul<double>& matmul, void* scratch);
void Gemm(const MatMul<int32_t>& matmul, void* scratch);
void Gemm(const MatMul<int64_t>& matmul, void* scratch);

}  // namespace runnel::simd
