// The patches of a convolution's images, read as a matrix with a row for each output pixel, and
// with no padded copy. A patch is cut into stretches, each of which is contiguous in the images.

#pragma once

#include "runnel/kernels/simd/chunked_products.h"
#include "runnel/ops/window.h"

namespace runnel::fused {

class PatchRows {
 public:
  // Of a stretch, in one call.
  static constexpr int64_t kMostColumns = 320;

  // Pixels are that many floats apart. It is the channels, unless the window is of one pixel.
  PatchRows(const Window& window, int64_t pixel_stride);

  int64_t size() const { return window_.batch * window_.output_pixels(); }
  int64_t num_stretches() const { return window_.taps() / joined_taps_; }
  int64_t stretch_size() const { return joined_taps_ * window_.in_channels; }

  void Copy(const float* images, IndexRange rows, int64_t stretch, IndexRange columns,
            const simd::ChunkedMatrices& to) const;
  void Fetch(const float* images, IndexRange rows, int64_t stretch, IndexRange columns,
             simd::Lookahead& ahead) const;

 private:
  template <typename Body>
  void ForEachLine(const float* images, IndexRange rows, int64_t stretch, const Body& body) const;
  // Those of the pixels whose stretch has no padding.
  IndexRange InsideOf(IndexRange pixels, int64_t first_tap) const;

  Window window_;
  int64_t pixel_stride_;
  // A row of the filter, or with dilation along the width, one tap.
  int64_t joined_taps_;
  const simd::ProductLoops* loops_;
};

}  // namespace runnel::fused
