#include "runnel/plugins/onednn/geometry.h"

#include <algorithm>

namespace runnel::onednn {
namespace {

// How far the windows reach beyond the input, on both sides together.
int64_t PaddingOf(const RunnelWindowAxis& axis) {
  const int64_t reach = (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
  return std::max<int64_t>(0, reach - axis.input);
}

}  // namespace

Size SpatialAttr(const plugin::Context& context, const char* name) {
  const std::span<const int64_t> values = context.IntsAttr(name);
  return {values[1], values[2]};
}

RunnelConvolution GeometryOf(const plugin::Context& context, const plugin::Tensor& input,
                             const plugin::Tensor& output, Size taps, Size dilations) {
  const auto axis_of = [&](size_t i) {
    RunnelWindowAxis axis = {input.dims[1 + i], output.dims[1 + i],
                             taps[i],           SpatialAttr(context, "strides")[i],
                             dilations[i],      0};
    axis.pad_before = context.StringAttr("padding") == "EXPLICIT"
                          ? context.IntsAttr("explicit_paddings")[2 + 2 * i]
                          : PaddingOf(axis) / 2;
    return axis;
  };
  return {.struct_size = sizeof(RunnelConvolution),
          .batch = input.dims[0],
          .height = axis_of(0),
          .width = axis_of(1),
          .in_channels = input.dims[3],
          .out_channels = output.dims[3],
          .groups = 1,
          .a = {},
          .b = {}};
}

Layout InputLayout(const RunnelConvolution& geometry) {
  return FloatLayout(
      {geometry.batch, geometry.in_channels, geometry.height.input, geometry.width.input},
      Tag::nhwc);
}

Layout OutputLayout(const RunnelConvolution& geometry) {
  return FloatLayout(
      {geometry.batch, geometry.out_channels, geometry.height.output, geometry.width.output},
      Tag::nhwc);
}

Layout FilterLayout(const RunnelConvolution& geometry) {
  Dims dims = {geometry.out_channels / geometry.groups, geometry.in_channels / geometry.groups,
               geometry.height.taps, geometry.width.taps};
  if (geometry.groups == 1) return FloatLayout(dims, Tag::hwio);
  dims.insert(dims.begin(), geometry.groups);
  return FloatLayout(dims, Tag::hwigo);
}

Window::Window(const RunnelConvolution& geometry) {
  for (const RunnelWindowAxis& axis : {geometry.height, geometry.width}) {
    size.push_back(axis.taps);
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    pad_before.push_back(axis.pad_before);
    pad_after.push_back(std::max<int64_t>(0, PaddingOf(axis) - axis.pad_before));
  }
}

}  // namespace runnel::onednn
