// Images and windows, from TensorFlow's attributes to the ABI's terms, and from those to oneDNN's.

#pragma once

#include <array>

#include "runnel/plugins/onednn/pipeline.h"

namespace runnel::onednn {

// The height and the width.
using Size = std::array<int64_t, 2>;

// From an attribute of the form [1, height, width, 1].
Size SpatialAttr(const plugin::Context& context, const char* name);

// That of a convolution or a pool between those NHWC images, with one group and no operands. The
// host has checked the attributes against the shapes.
RunnelConvolution GeometryOf(const plugin::Context& context, const plugin::Tensor& input,
                             const plugin::Tensor& output, Size taps, Size dilations = {1, 1});

Layout InputLayout(const RunnelConvolution& geometry);
Layout OutputLayout(const RunnelConvolution& geometry);
Layout FilterLayout(const RunnelConvolution& geometry);

// Each member has the height, then the width.
struct Window {
  explicit Window(const RunnelConvolution& geometry);

  Dims size;
  Dims strides;
  // oneDNN counts the gaps between taps, so 0 is dense.
  Dims gaps;
  Dims pad_before;
  Dims pad_after;
};

}  // namespace runnel::onednn
