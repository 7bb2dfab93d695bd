// How Winograd's method cuts images into tiles, for a convolution and for its filter's gradient.

#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/simd/winograd.h"
#include "runnel/ops/window.h"

namespace runnel::fused {

// What the transforms of a block of tiles may take of the second-level cache: 256 KiB.
inline constexpr int64_t kWinogradBlockFloats = 1 << 16;

// An odd number of cache lines, so that the positions do not fall into one set of the cache.
inline int64_t PositionStride(int64_t floats) {
  constexpr int64_t kLineFloats = kAlignment / sizeof(float);
  return (CeilDiv(floats, kLineFloats) | 1) * kLineFloats;
}

// The tiles of a convolution's result, counted through the batch.
class WinogradTiling {
 public:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  WinogradTiling(const Window& window, const simd::WinogradLoops& loops)
      : window_(window),
        loops_(loops),
        down_(CeilDiv(window.height.output, loops.tile)),
        across_(CeilDiv(window.width.output, loops.tile)),
        zeros_(std::max(window.in_channels, window.out_channels)) {
    RUNNEL_DCHECK(window.height.size == 3 && window.width.size == 3 && window.groups == 1);
    RUNNEL_DCHECK(window.height.stride == 1 && window.width.stride == 1);
    RUNNEL_DCHECK(std::min(window.in_channels, window.out_channels) >= simd::kMinWinogradChannels);
  }

  int64_t size() const { return window_.batch * down_ * across_; }

  // Calls `body` with each tile's corner in the result, and its place in the range.
  template <typename Body>
  void ForEach(IndexRange tiles, const Body& body) const {
    Corner corner = {tiles.begin / across_ / down_, tiles.begin / across_ % down_ * loops_.tile,
                     tiles.begin % across_ * loops_.tile};
    for (int64_t i = 0; i < tiles.size(); ++i) {
      body(corner, i);
      corner.x += loops_.tile;
      if (corner.x < window_.width.output) continue;
      corner = corner.y + loops_.tile < window_.height.output
                   ? Corner{corner.image, corner.y + loops_.tile, 0}
                   : Corner{corner.image + 1, 0, 0};
    }
  }

  // These two write a matrix [tiles, channels] for each position, `stride` apart.
  void TransformInputs(const float* images, IndexRange tiles, float* transformed,
                       int64_t stride) const {
    ForEach(tiles, [&](const Corner& corner, int64_t i) {
      const Corner first = {corner.image, corner.y - window_.height.pad_before,
                            corner.x - window_.width.pad_before};
      Transform(loops_.input, loops_.tile + 2, images,
                {window_.height.input, window_.width.input, window_.in_channels}, first,
                transformed + i * window_.in_channels, stride);
    });
  }

  void TransformGradients(const float* images, IndexRange tiles, float* transformed,
                          int64_t stride) const {
    ForEach(tiles, [&](const Corner& corner, int64_t i) {
      Transform(loops_.result_gradient, loops_.tile, images,
                {window_.height.output, window_.width.output, window_.out_channels}, corner,
                transformed + i * window_.out_channels, stride);
    });
  }

 private:
  void Transform(simd::WinogradLoops::Forward transform, int64_t side, const float* images,
                 std::array<int64_t, 3> sizes, const Corner& first, float* to,
                 int64_t stride) const {
    const auto [height, width, channels] = sizes;
    // The largest tile reads 6 x 6 pixels. Those outside the image are read from `zeros_`.
    std::array<const float*, 36> pixels;
    const float** pixel = pixels.data();
    for (int64_t y = first.y; y < first.y + side; ++y) {
      const uint64_t inside = y >= 0 && y < height ? width : 0;
      int64_t offset = ((first.image * height + y) * width + first.x) * channels;
      for (int64_t x = first.x; x < first.x + side; ++x, offset += channels)
        *pixel++ = static_cast<uint64_t>(x) < inside ? images + offset : zeros_.data();
    }
    transform(pixels.data(), channels, to, stride);
  }

  const Window& window_;
  const simd::WinogradLoops& loops_;
  int64_t down_;
  int64_t across_;
  std::vector<float> zeros_;
};

}  // namespace runnel::fused
