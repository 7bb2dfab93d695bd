#include "runnel/kernels/fused/patch_rows.h"

#include <algorithm>
#include <array>

#include "runnel/core/base/dcheck.h"

namespace runnel::fused {

PatchRows::PatchRows(const Window& window, int64_t pixel_stride)
    : window_(window),
      pixel_stride_(pixel_stride),
      joined_taps_(window.width.dilation == 1 ? window.width.size : 1),
      loops_(&simd::GetProductLoops()) {
  RUNNEL_DCHECK(pixel_stride == window.in_channels || window.taps() == 1);
}

// Calls `body(line, pixels, row)` for each output line. `line` is the input's, or null for padding,
// and `row` is where its pixels begin among the rows.
template <typename Body>
void PatchRows::ForEachLine(const float* images, IndexRange rows, int64_t stretch,
                            const Body& body) const {
  const WindowAxis& height = window_.height;
  const WindowAxis& width = window_.width;
  const int64_t tap = stretch * joined_taps_ / width.size;
  int64_t x = rows.begin % width.output;
  int64_t y = rows.begin / width.output % height.output;
  int64_t image = rows.begin / window_.output_pixels();
  for (int64_t row = 0, count = 0; row < rows.size(); row += count, x = 0) {
    count = std::min(width.output - x, rows.size() - row);
    const int64_t line = height.InputAt(y, tap);
    body(height.IsInside(line)
             ? images + (image * height.input + line) * width.input * pixel_stride_
             : nullptr,
         IndexRange{x, x + count}, row);
    if (++y < height.output) continue;
    y = 0;
    ++image;
  }
}

IndexRange PatchRows::InsideOf(IndexRange pixels, int64_t first_tap) const {
  const WindowAxis& width = window_.width;
  while (pixels.size() > 0 && width.InputAt(pixels.begin, first_tap) < 0) ++pixels.begin;
  while (pixels.size() > 0 && width.InputAt(pixels.end - 1, first_tap) + joined_taps_ > width.input)
    --pixels.end;
  return pixels;
}

void PatchRows::Copy(const float* images, IndexRange rows, int64_t stretch, IndexRange columns,
                     const simd::ChunkedMatrices& to) const {
  RUNNEL_DCHECK(columns.size() <= kMostColumns);
  static constexpr std::array<float, kMostColumns> kZeros = {};
  const WindowAxis& width = window_.width;
  const int64_t first_tap = stretch * joined_taps_ % width.size;
  ForEachLine(images, rows, stretch, [&](const float* line, IndexRange pixels, int64_t row) {
    const auto copy = [&](const float* from, int64_t stride, IndexRange part) {
      loops_->copy(from, stride, part.size(), columns.size(),
                   to.From(0, row + part.begin - pixels.begin, 0));
    };
    if (line == nullptr) return copy(kZeros.data(), 0, pixels);
    const auto offset_of = [&](int64_t x) {
      return width.InputAt(x, first_tap) * pixel_stride_ + columns.begin;
    };
    const auto copy_with_padding = [&](int64_t x) {
      copy(kZeros.data(), 0, {x, x + 1});
      const int64_t offset = offset_of(x);
      const int64_t end = std::min(columns.size(), width.input * pixel_stride_ - offset);
      for (int64_t j = std::max<int64_t>(-offset, 0), next = 0; j < end; j = next) {
        next = std::min(RoundUp(j + 1, simd::kChunkColumns), end);
        std::copy_n(line + offset + j, next - j, to.At(0, row + x - pixels.begin, j));
      }
    };
    const IndexRange inside = InsideOf(pixels, first_tap);
    for (int64_t x = pixels.begin; x < inside.begin; ++x) copy_with_padding(x);
    if (inside.size() > 0)
      copy(line + offset_of(inside.begin), width.stride * pixel_stride_, inside);
    for (int64_t x = inside.end; x < pixels.end; ++x) copy_with_padding(x);
  });
}

void PatchRows::Fetch(const float* images, IndexRange rows, int64_t stretch, IndexRange columns,
                      simd::Lookahead& ahead) const {
  const WindowAxis& width = window_.width;
  const int64_t first_tap = stretch * joined_taps_ % width.size;
  const int64_t stride = width.stride * pixel_stride_;
  ForEachLine(images, rows, stretch, [&](const float* line, IndexRange pixels, int64_t /*row*/) {
    const IndexRange inside = InsideOf(pixels, first_tap);
    if (line == nullptr || inside.size() == 0) return;
    const float* const first =
        line + width.InputAt(inside.begin, first_tap) * pixel_stride_ + columns.begin;
    if (stride > std::max(columns.size(), simd::kChunkColumns)) {
      ahead.Add(first, columns.size(), inside.size(), stride);
    } else {
      ahead.Add(first, (inside.size() - 1) * stride + columns.size());
    }
  });
}

}  // namespace runnel::fused
