#include "runnel/kernels/fused/int8_patches.h"

#include <algorithm>

namespace runnel::fused {

void CopyPatches(const Window& window, const uint8_t* images, uint8_t padding, IndexRange pixels,
                 uint8_t* rows, int64_t row_stride) {
  // They are copied, since a store of bytes could otherwise change them.
  const WindowAxis height = window.height;
  const WindowAxis width = window.width;
  const int64_t pixel_bytes = window.in_channels;
  const int64_t channels = pixel_bytes / window.groups;
  const int64_t stretch = width.size * channels;
  const bool are_taps_adjacent = width.dilation == 1 && window.groups == 1;
  for (int64_t first = pixels.begin; first < pixels.end;) {
    const int64_t line = first / width.output;
    const int64_t begin = first - line * width.output;
    const int64_t end = std::min(width.output, begin + pixels.end - first);
    const int64_t image = line / height.output;
    for (int64_t tap_y = 0; tap_y < height.size; ++tap_y) {
      const int64_t y = height.InputAt(line - image * height.output, tap_y);
      uint8_t* to = rows + (first - pixels.begin) * row_stride + tap_y * stretch;
      if (!height.IsInside(y)) {
        for (int64_t x = begin; x < end; ++x, to += row_stride) std::memset(to, padding, stretch);
        continue;
      }
      const uint8_t* const from = images + (image * height.input + y) * width.input * pixel_bytes;
      for (int64_t x = begin; x < end; ++x, to += row_stride) {
        const int64_t left = width.InputAt(x, 0);
        if (are_taps_adjacent && left >= 0 && left + width.size <= width.input) {
          CopyBytes(from + left * pixel_bytes, stretch, to);
          continue;
        }
        for (int64_t tap = 0; tap < width.size; ++tap) {
          if (const int64_t at = left + tap * width.dilation; width.IsInside(at)) {
            CopyBytes(from + at * pixel_bytes, channels, to + tap * channels);
          } else {
            std::memset(to + tap * channels, padding, channels);
          }
        }
      }
    }
    first += end - begin;
  }
}

}  // namespace runnel::fused
