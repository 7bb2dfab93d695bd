// The vector loops of float matmuls. The right operand is read as panels: a few vectors'
// worth of columns, one depth after the other. A few rows of the left operand meet each panel in
// turn, with their sums in registers.

#pragma once

#include <span>

#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/simd/post_ops.h"

namespace runnel::simd {

inline constexpr int64_t kTileRows = 6;

// Memory that is fetched while strips are multiplied. The distances are in bytes.
struct Prefetch {
  const void* start = nullptr;
  // For every four depths, for each panel, and for each strip.
  int64_t step = 0;
  int64_t panel_step = 0;
  int64_t strip_step = 0;
  // For how many more strips.
  int64_t strips = 0;
};

// Strips of the result, one below the other, each of up to kTileRows rows.
struct Strips {
  int64_t count;
  int64_t rows;
  int64_t columns;
  // The rows of the left operand for the first strip, and how far they move for each further one.
  const float* a[kTileRows];
  int64_t a_strip_stride;
  // A row is in stretches of `depth` elements, `a_step` apart, which begin at these offsets.
  std::span<const int64_t> stretches;
  int64_t depth;
  int64_t a_step;
  // Panels can be read in whole vectors.
  const float* b;
  int64_t b_step;
  int64_t panel_stride;
  Prefetch prefetch;
  // The first strip begins `offset` elements into the result that `c` and `finish` refer to.
  float* c;
  int64_t offset;
  int64_t c_row_stride;
  bool accumulate;
  PostOps post_ops;
  // Lets one or two rows keep several partial sums, which is faster but rounds differently.
  bool is_whole_matmul;
};

struct GemmTiles {
  int64_t lanes;
  int64_t panel_columns;
  // It moves `offset` and `prefetch` past the strips.
  void (*multiply)(Strips& strips);
  // Writes panels of depth * panel_columns, one after the other. The last vector is padded with 0.
  void (*pack)(MatrixView<float> b, int64_t depth, int64_t columns, float* panels);
  // For a left operand whose columns are contiguous. Writes strips `stride` apart, each with
  // kTileRows elements for each depth, and up to a vector past those.
  void (*interleave)(MatrixView<float> a, int64_t rows, int64_t depth, float* strips,
                     int64_t stride);
};

// For the best instruction set that the CPU has.
const GemmTiles& GetGemmTiles();

}  // namespace runnel::simd
