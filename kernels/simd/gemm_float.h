// A float matmul on one thread, with all that fused kernels need of it.

#pragma once

#include <array>
#include <optional>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/function_ref.h"
#include "runnel/kernels/simd/gemm_tiles.h"

namespace runnel::simd {

// Where the rows of a matrix begin. They are counted like the pixels of a batch of images.
struct RowMap {
  // Innermost first.
  std::array<int64_t, 3> strides = {};
  int64_t inner_size = INT64_MAX;
  int64_t middle_size = 1;
  // The row of the map that is the matmul's first.
  int64_t first = 0;
};

// A matrix, or the patches of a convolution's images, read where they lie (an implicit GEMM).
struct LeftOperand {
  const float* data;
  RowMap rows;
  // Between the elements of a row.
  int64_t step = 1;
  // If given, a row is in stretches of equal length at these offsets, as a patch of an image is.
  std::span<const int64_t> stretches = {};

  static LeftOperand Of(MatrixView<float> a) {
    return {a.data, {.strides = {a.row_stride}}, a.column_stride};
  }
};

struct FloatMatMul {
  int64_t m;
  int64_t n;
  int64_t k;
  LeftOperand a;
  MatrixView<float> b = {};
  // In place of `b`: panels of the whole depth, as GemmTiles::pack writes them.
  const float* panels = nullptr;
  // Whether more follow that are about to be used.
  bool has_more_panels = false;
  float* c;
  int64_t c_row_stride;
  bool accumulate = false;
  PostOps post_ops = {};
  // Called on each part of the result as soon as it is complete. With FitsOneBlock, on whole rows.
  std::optional<FunctionRef<void(IndexRange rows, IndexRange columns)>> after = {};
};

// How many floats the panels of a right operand take.
inline int64_t PanelsSize(const GemmTiles& tiles, int64_t k, int64_t n) {
  return k * RoundUp(n, tiles.panel_columns);
}

// Whether a right operand of that size stays in cache as a whole.
bool FitsOneBlock(int64_t k, int64_t n);

// Whether the result holds no partial sums on the way, for a left operand with that step.
bool WritesOnce(int64_t k, int64_t a_step);

void Gemm(const GemmTiles& tiles, const FloatMatMul& matmul, void* scratch);

}  // namespace runnel::simd
