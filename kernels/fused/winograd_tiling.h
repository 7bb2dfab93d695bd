// How Winograd's method cuts images into tiles, for a convolution and for its filter's gradient.

#pragma once

#include <algorithm>
#include <vector>

#include "runnel/core/base/arithmetic.h"
#include "runnel/kernels/simd/chunked_products.h"
#include "runnel/kernels/simd/winograd.h"
#include "runnel/ops/window.h"

namespace runnel::fused {

// What the transforms of a block of tiles may take of the second-level cache: 256 KiB.
inline constexpr int64_t kWinogradBlockFloats = 1 << 16;

// The tiles of a convolution's result, counted through the batch.
class WinogradTiling {
 public:
  // Tiles that lie side by side, from that pixel of the result.
  struct Run {
    int64_t image;
    int64_t y;
    int64_t x;
    // Within the range that is gone through.
    int64_t first;
    int64_t count;
  };

  // The window must outlive it.
  WinogradTiling(const Window& window, const simd::WinogradLoops& loops);

  int64_t size() const { return window_.batch * down_ * across_; }

  template <typename Body>
  void ForEachRun(IndexRange tiles, const Body& body) const {
    // WinogradLoops::result has a bit for each.
    constexpr int64_t kLongestRun = 64;
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      const int64_t row = tile / across_;
      const int64_t column = tile % across_;
      count = std::min({across_ - column, tiles.end - tile, kLongestRun});
      body(Run{row / down_, row % down_ * loops_.tile, column * loops_.tile, tile - tiles.begin,
               count});
    }
  }

  // These two write a matrix [tiles, channels] for each position.
  void TransformInputs(const float* images, IndexRange tiles,
                       const simd::ChunkedMatrices& transformed) const;
  void TransformGradients(const float* images, IndexRange tiles,
                          const simd::ChunkedMatrices& transformed) const;

  // These two add the lines that the tiles are the first to need, of images that are laid out as
  // the input is, or as the result is.
  void FetchInputs(const float* images, IndexRange tiles, simd::Lookahead& ahead) const;
  void FetchResults(const float* images, IndexRange tiles, simd::Lookahead& ahead) const;

 private:
  // The input or the result, and where a tile begins in it, before its corner.
  struct Images {
    int64_t height;
    int64_t width;
    int64_t channels;
    int64_t above;
    int64_t left;
    int64_t side;
  };

  void Transform(simd::WinogradLoops::Forward transform, const Images& layout, const float* images,
                 IndexRange tiles, const simd::ChunkedMatrices& transformed) const;
  void Fetch(const Images& layout, const float* images, IndexRange tiles,
             simd::Lookahead& ahead) const;

  const Window& window_;
  const simd::WinogradLoops& loops_;
  int64_t down_;
  int64_t across_;
  Images input_;
  Images result_;
  std::vector<float> zeros_;
};

}  // namespace runnel::fused
