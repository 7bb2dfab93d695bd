// The transforms of Winograd's F(m x m, 3 x 3), after Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". An m x m tile of the result takes (m + 2)^2 products for each
// pair of channels, in place of 9 m^2:
//
//   result = A' [(G filter G') * (B' input B)] A
//
// Each loop runs over channels, of which there must be at least kMinWinogradChannels. Transformed
// values are at (m + 2)^2 positions, each a matrix with a column for each channel.

#pragma once

#include "runnel/kernels/simd/post_ops.h"

namespace runnel::simd {

// In chunked_products.h.
struct ChunkedMatrices;
struct RowMajorMatrices;

// One of AVX-512's vectors.
inline constexpr int64_t kMinWinogradChannels = 16;
// Of the input of the largest tile.
inline constexpr int kMaxWinogradSide = 6;

// Tiles that lie side by side in an image. What is outside it counts as 0.
struct InputTiles {
  int64_t count;
  // Null for a line of padding.
  std::array<const float*, kMaxWinogradSide> lines;
  // As many as a line of one tile has.
  const float* zeros;
  // Both in pixels. The first may be negative.
  int64_t first_column;
  int64_t width;
  int64_t channels;
};

// A piece of a filter: a matrix for each tap, with whole vectors in each row.
struct FilterTaps {
  const float* data;
  int64_t tap_stride;
  int64_t row_stride;
  int64_t rows;
  int64_t columns;
};

// The pixels of up to 64 tiles that lie side by side, `offset` elements into the result.
struct ResultTiles {
  float* result;
  int64_t offset;
  int64_t rows;
  int64_t columns;
  int64_t channels;
  int64_t row_stride;
  int64_t column_stride;
};

struct WinogradLoops {
  // Each tile gives a row.
  using Forward = void (*)(const InputTiles& tiles, const ChunkedMatrices& transformed);

  int64_t tile;
  int64_t positions;
  Forward input;
  // Each gives two rows of the square of positions, which share most of their work.
  using FilterPair = void (*)(const FilterTaps& taps, const ChunkedMatrices& transformed);
  std::array<FilterPair, kMaxWinogradSide / 2> filter_pairs;
  // Returns a bit for each tile, which is set if it is in doubt. The transforms mix its values, so
  // what is huge or not finite spoils pixels that do not see it.
  uint64_t (*result)(const RowMajorMatrices& products, const ResultTiles& tiles,
                     const PostOps& post_ops);
  // The transposes of those two, for the filter's gradient. Its nine taps are `tap_stride` apart.
  Forward result_gradient;
  void (*filter_gradient)(const float* transformed, int64_t stride, int64_t channels, float* taps,
                          int64_t tap_stride);

  // For pixels that are computed again by the direct method.
  bool (*has_nan)(const float* pixel, int64_t channels);
  void (*store)(const float* sums, int64_t channels, float* result, int64_t offset,
                const PostOps& post_ops);
};

// For a tile of 2 or 4, and the best instruction set that the CPU has.
const WinogradLoops& GetWinogradLoops(int64_t tile);

}  // namespace runnel::simd
