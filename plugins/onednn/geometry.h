// TensorFlow's images and window attributes, in oneDNN's terms. The host makes every image NHWC.

#pragma once

#include <span>

#include "runnel/plugins/onednn/pipeline.h"

namespace runnel::onednn {

Layout ImageLayout(const plugin::Tensor& nhwc);
// Of a convolution between tensors with those numbers of channels. A depthwise filter is laid out
// as that of a convolution in groups of one channel.
Layout FilterLayout(const plugin::Tensor& hwio, int64_t in_channels, int64_t out_channels);

// Each member has the height, then the width.
struct Window {
  // The host has checked the attributes against the shapes. `dilations` are TensorFlow's.
  Window(const plugin::Context& context, const Layout& input, const Layout& output,
         Dims window_size, Dims dilations = {1, 1});

  Dims size;
  Dims strides;
  // oneDNN counts the gaps between taps, so 0 is dense.
  Dims gaps;
  Dims pad_before;
  Dims pad_after;
};

// The height and the width from an attribute of the form [1, height, width, 1].
Dims SpatialAttr(const plugin::Context& context, const char* name);

}  // namespace runnel::onednn
