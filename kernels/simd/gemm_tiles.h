// The microkernel of float matmuls, and the packing of its operands.
// In c[m, n] = a[m, k] * b[k, n], an index along k is a depth.
//
// - A panel is a few vectors' worth of b's columns. Packed, its depths lie one after the other.
// - A strip is up to kTileRows rows of a, or of c.
// - A tile is the part of c where a strip meets a panel.
//
// A tile's sums stay in registers. For each depth, the microkernel loads the panel's vectors,
// broadcasts the element of each row of the strip, and does one multiply-add for each sum. At the
// end it applies the post-ops and stores the tile.

#pragma once

#include <span>

#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/simd/post_ops.h"

namespace runnel::simd {

// The most rows whose sums fit in registers beside one depth of the panel and one element of a:
// 6 x 2 + 2 + 1 = 15 of the 16 that SSE2 and AVX2 have, and 6 x 4 + 4 + 1 = 29 of AVX-512's 32.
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
  // The first strip begins `offset` elements into the result that `c` and `post_ops` refer to.
  float* c;
  int64_t offset;
  int64_t c_row_stride;
  bool accumulate;
  PostOps post_ops;
  // Lets one or two rows keep several partial sums, which is faster but rounds differently.
  bool is_whole_matmul;
};

// The loops of one instruction set. Panels that one set has packed are of no use to another.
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
