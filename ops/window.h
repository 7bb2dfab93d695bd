// The geometry of a window that slides over images or volumes, for convolution and pooling. Shape
// functions and kernels both get it from here. Shapes have their channels last.

#pragma once

#include <array>

#include "runnel/core/framework/attrs.h"

namespace runnel {

struct WindowAxis {
  int64_t input = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  // Unknown, as is the padding, if `input` or `size` is.
  int64_t output = 1;

  // The input position that a tap of the window at an output position reads; it may be padding.
  int64_t InputAt(int64_t position, int64_t tap) const {
    return position * stride - pad_before + tap * dilation;
  }
  bool IsInside(int64_t input_position) const {
    return input_position >= 0 && input_position < input;
  }
};

struct Window {
  // 2 or 3. An image has a depth of 1.
  int spatial_rank = 2;
  int64_t batch = 0;
  WindowAxis depth = {};
  WindowAxis height = {};
  WindowAxis width = {};
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  // Each group of output channels sees only its own group of input channels.
  int64_t groups = 1;

  int64_t taps() const { return depth.size * height.size * width.size; }
  int64_t input_pixels() const { return depth.input * height.input * width.input; }
  int64_t output_pixels() const { return depth.output * height.output * width.output; }
  Shape output_shape() const;
};

// Whether the node's data format has the channels right after the batch.
bool HasChannelsFirst(const Attrs& attrs);

// `input` and `filter` both have rank 4, or both rank 5.
StatusOr<Window> ConvolutionWindow(const Attrs& attrs, const Shape& input, const Shape& filter);
StatusOr<Window> DepthwiseWindow(const Attrs& attrs, const Shape& input, const Shape& filter);
StatusOr<Window> PoolingWindow(const Attrs& attrs, const Shape& input);

// Where strides leave part of a volume uncovered under SAME, TensorFlow's CPU kernels for Conv3D
// and the 3-D pools centre the windows. Its gradient ops, and all in two dimensions, start at the
// edge.
Window ForForwardOp(const Attrs& attrs, Window window);
// Of ExtractImagePatches, whose output channels are the whole window.
StatusOr<Window> PatchWindow(const Attrs& attrs, const Shape& input);

}  // namespace runnel
