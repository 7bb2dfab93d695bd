// The geometry of a window that slides over NHWC images, for convolution and pooling. Shape
// functions and kernels both get it from here.

#pragma once

#include "runnel/core/base/status.h"
#include "runnel/core/framework/attrs.h"

namespace runnel {

struct WindowAxis {
  int64_t input;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  // Unknown, as is the padding, if `input` or `size` is.
  int64_t output;

  // The input position that a tap of the window at an output position reads; it may be padding.
  int64_t InputAt(int64_t position, int64_t tap) const {
    return position * stride - pad_before + tap * dilation;
  }
  bool IsInside(int64_t input_position) const {
    return input_position >= 0 && input_position < input;
  }
};

struct Window {
  int64_t batch;
  WindowAxis height;
  WindowAxis width;
  int64_t in_channels;
  int64_t out_channels;

  Shape output_shape() const { return {batch, height.output, width.output, out_channels}; }
};

// `input` and `filter` have rank 4, or an unknown one.
StatusOr<Window> ConvolutionWindow(const Attrs& attrs, const Shape& input, const Shape& filter);
StatusOr<Window> PoolingWindow(const Attrs& attrs, const Shape& input);

}  // namespace runnel
