// Max pooling, a row of pixels at a time. NaN wins.

#pragma once

#include <cstdint>

namespace runnel::simd {

// Sizes along the row are in pixels, and strides between lines and planes in elements.
struct PoolingRow {
  // The lines of the input under the windows, less the padding. There is at least one.
  int64_t planes;
  int64_t plane_stride;
  int64_t lines;
  int64_t line_stride;
  int64_t channels;
  int64_t input_width;
  int64_t output_width;
  int64_t size;
  int64_t stride;
  int64_t pad_before;
};

// `x` and `dx` are at the first of those lines, and `y` and `dy` at the row.
template <typename T>
struct PoolingLoops {
  void (*maximum)(const PoolingRow& row, const T* x, T* y);
  // Adds each gradient to that of the first largest input. A window with a NaN has none.
  // Null for integers.
  void (*maximum_gradient)(const PoolingRow& row, const T* x, const T* dy, T* dx);
};

// For float, double, int32 and int64, and the best instruction set that the CPU has.
template <typename T>
const PoolingLoops<T>& GetPoolingLoops();

}  // namespace runnel::simd
