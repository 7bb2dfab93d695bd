// The transforms of Winograd's F(m x m, 3 x 3), after Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". An m x m tile of the result takes (m + 2)^2 products for each
// pair of channels, in place of 9 m^2:
//
//   result = A' [(G filter G') * (B' input B)] A
//
// Each loop runs over channels, of which there must be at least kMinWinogradChannels. Transformed
// values are at (m + 2)^2 positions, `stride` apart.

#pragma once

#include "runnel/kernels/simd/post_ops.h"

namespace runnel::simd {

// One of AVX-512's vectors, since the loops have no partial ones.
inline constexpr int64_t kMinWinogradChannels = 16;

// The part of a tile that is inside the image, `offset` elements into the result.
struct ResultTile {
  float* result;
  int64_t offset;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
};

struct WinogradLoops {
  // From a square of pixels, row by row, to the positions.
  using Forward = void (*)(const float* const* pixels, int64_t channels, float* transformed,
                           int64_t stride);

  int64_t tile;
  int64_t positions;
  Forward input;
  Forward filter;
  // False if the tile is in doubt. The transforms mix its values, so what is huge or not finite
  // spoils pixels that do not see it.
  bool (*result)(const float* transformed, int64_t stride, int64_t channels, const ResultTile& tile,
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
