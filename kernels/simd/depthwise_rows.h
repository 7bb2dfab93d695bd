// Depthwise convolution of floats, a row of pixels at a time.

#pragma once

#include "runnel/kernels/simd/post_ops.h"

namespace runnel::simd {

// The most rows that a filter may have.
inline constexpr int kMaxDepthwiseRows = 16;
// One of AVX-512's vectors, since the loops have no partial ones.
inline constexpr int64_t kMinDepthwiseChannels = 16;

struct DepthwiseRow {
  // The rows of the input under the window, less the padding, and the filter's row for each.
  int rows;
  const float* inputs[kMaxDepthwiseRows];
  const float* filters[kMaxDepthwiseRows];
  int64_t channels;
  // Along the row, in pixels.
  int64_t input_width;
  int64_t output_width;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  // It overlaps nothing else.
  float* output;
  PostOps post_ops;
};

void ConvolveDepthwise(const DepthwiseRow& row);

}  // namespace runnel::simd
