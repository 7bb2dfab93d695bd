#include "runnel/kernels/fused/padded_images.h"

#include <algorithm>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::fused {
namespace {

int64_t PaddedSize(const WindowAxis& axis) {
  return axis.pad_before + std::max(axis.input, axis.InputAt(axis.output - 1, axis.size - 1) + 1);
}

}  // namespace

PaddedImages::PaddedImages(const Window& window)
    : window_(window), height_(PaddedSize(window.height)), width_(PaddedSize(window.width)) {}

bool PaddedImages::IsAffordable(const Window& window) {
  return MultiplySizes(PaddedSize(window.height), PaddedSize(window.width)) <=
         16 * window.input_pixels() + 64;
}

int64_t PaddedImages::scratch_bytes() const {
  if (height_ * width_ == window_.input_pixels()) return 0;
  return RoundUp(window_.batch * image_stride() * int64_t{sizeof(float)}, kAlignment);
}

const float* PaddedImages::Pad(const KernelContext& ctx, const float* images, void* scratch) const {
  if (scratch_bytes() == 0) return images;
  auto* const padded = static_cast<float*>(scratch);
  const int64_t before = window_.width.pad_before * window_.in_channels;
  const int64_t inside = window_.width.input * window_.in_channels;
  ctx.ParallelFor(window_.batch * height_, row_stride(), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      float* to = padded + line * row_stride();
      if (const int64_t y = line % height_ - window_.height.pad_before;
          window_.height.IsInside(y)) {
        to = std::copy_n(images + (line / height_ * window_.height.input + y) * inside, inside,
                         std::fill_n(to, before, 0.0F));
      }
      std::fill(to, padded + (line + 1) * row_stride(), 0.0F);
    }
  });
  return padded;
}

}  // namespace runnel::fused
