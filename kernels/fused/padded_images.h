// Writes out the padding of a convolution's images, so that the microkernel checks no bounds.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/ops/window.h"

namespace runnel::fused {

// The images of a convolution with their padding written out, so that every patch lies alike.
class PaddedImages {
 public:
  explicit PaddedImages(const Window& window);

  // Whether that takes no more than a few times the memory of the images and the result.
  static bool IsAffordable(const Window& window);

  // In floats.
  int64_t row_stride() const { return width_ * window_.in_channels; }
  int64_t image_stride() const { return height_ * row_stride(); }
  // A multiple of 64.
  int64_t scratch_bytes() const;

  // The images themselves if there is no padding.
  const float* Pad(const KernelContext& ctx, const float* images, void* scratch) const;

 private:
  Window window_;
  int64_t height_;
  int64_t width_;
};

}  // namespace runnel::fused
