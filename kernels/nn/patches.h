// The inputs under each position of a window, as the rows of a matrix.

#pragma once

#include <algorithm>

#include "runnel/core/base/arithmetic.h"
#include "runnel/ops/window.h"

namespace runnel {

// An output pixel, counted through the batch, by its coordinates.
struct OutputPixel {
  OutputPixel(const Window& window, int64_t pixel)
      : x(pixel % window.width.output),
        y(pixel / window.width.output % window.height.output),
        z(pixel / (window.width.output * window.height.output) % window.depth.output),
        image(pixel / window.output_pixels()) {}

  void Advance(const Window& window) {
    if (++x < window.width.output) return;
    x = 0;
    if (++y < window.height.output) return;
    y = 0;
    if (++z < window.depth.output) return;
    z = 0;
    ++image;
  }

  int64_t x;
  int64_t y;
  int64_t z;
  int64_t image;
};

inline constexpr int64_t kPadding = -1;

// Calls `visit(tap, input_pixel, count)` on the taps of the window in order. `input_pixel` is
// counted through the batch, or is kPadding. If `joins`, a row of adjacent pixels comes as one.
template <typename Visitor>
void ForEachTap(const Window& window, const OutputPixel& at, bool joins, const Visitor& visit) {
  const WindowAxis& width = window.width;
  const bool whole_rows = joins && width.dilation == 1 && width.IsInside(width.InputAt(at.x, 0)) &&
                          width.IsInside(width.InputAt(at.x, width.size - 1));
  const int64_t count = whole_rows ? width.size : 1;
  int64_t tap = 0;
  for (int64_t i = 0; i < window.depth.size; ++i) {
    const int64_t z = window.depth.InputAt(at.z, i);
    for (int64_t j = 0; j < window.height.size; ++j) {
      const int64_t y = window.height.InputAt(at.y, j);
      const bool has_row = window.depth.IsInside(z) && window.height.IsInside(y);
      const int64_t row =
          has_row ? ((at.image * window.depth.input + z) * window.height.input + y) * width.input
                  : 0;
      for (int64_t k = 0; k < width.size; k += count, tap += count) {
        const int64_t x = width.InputAt(at.x, k);
        visit(tap, has_row && width.IsInside(x) ? row + x : kPadding, count);
      }
    }
  }
}

// Visits the stretches that are contiguous both in the patches of one group's channels and in the
// images, as `visit(in_patches, in_images, count)`. `in_images` may be kPadding.
template <typename Visitor>
void ForEachPatchRun(const Window& window, int64_t group, IndexRange pixels, const Visitor& visit) {
  const int64_t channels = window.in_channels / window.groups;
  OutputPixel at(window, pixels.begin);
  for (int64_t row = 0; row < pixels.size(); ++row, at.Advance(window)) {
    ForEachTap(window, at, /*joins=*/window.groups == 1,
               [&](int64_t tap, int64_t pixel, int64_t count) {
                 visit((row * window.taps() + tap) * channels,
                       pixel == kPadding ? kPadding : pixel * window.in_channels + group * channels,
                       count * channels);
               });
  }
}

template <typename T>
void ExtractPatches(const Window& window, int64_t group, IndexRange pixels, const T* images,
                    T* patches) {
  ForEachPatchRun(window, group, pixels, [&](int64_t in_patches, int64_t in_images, int64_t count) {
    if (in_images == kPadding) {
      std::fill_n(patches + in_patches, count, T{0});
    } else {
      std::copy_n(images + in_images, count, patches + in_patches);
    }
  });
}

}  // namespace runnel
