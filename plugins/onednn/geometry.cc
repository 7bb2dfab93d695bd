#include "runnel/plugins/onednn/geometry.h"

#include <algorithm>

namespace runnel::onednn {

Layout ImageLayout(const plugin::Tensor& nhwc) {
  return FloatLayout({nhwc.dims[0], nhwc.dims[3], nhwc.dims[1], nhwc.dims[2]}, Tag::nhwc);
}

Layout FilterLayout(const plugin::Tensor& hwio, int64_t in_channels, int64_t out_channels) {
  const int64_t seen = hwio.dims[2] * hwio.dims[3] / out_channels;
  const int64_t groups = in_channels / seen;
  if (groups == 1) return FloatLayout({out_channels, seen, hwio.dims[0], hwio.dims[1]}, Tag::hwio);
  return FloatLayout({groups, out_channels / groups, seen, hwio.dims[0], hwio.dims[1]}, Tag::hwigo);
}

Dims SpatialAttr(const plugin::Context& context, const char* name) {
  const std::span<const int64_t> values = context.IntsAttr(name);
  return {values[1], values[2]};
}

Window::Window(const plugin::Context& context, const Layout& input, const Layout& output,
               Dims window_size, Dims dilations)
    : size(std::move(window_size)), strides(SpatialAttr(context, "strides")) {
  const bool is_explicit = context.StringAttr("padding") == "EXPLICIT";
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t span = (size[axis] - 1) * dilations[axis] + 1;
    const int64_t reach = (output.get_dims()[2 + axis] - 1) * strides[axis] + span;
    const int64_t padding = std::max<int64_t>(0, reach - input.get_dims()[2 + axis]);
    gaps.push_back(dilations[axis] - 1);
    pad_before.push_back(is_explicit ? context.IntsAttr("explicit_paddings")[2 + 2 * axis]
                                     : padding / 2);
    pad_after.push_back(is_explicit ? context.IntsAttr("explicit_paddings")[3 + 2 * axis]
                                    : padding - padding / 2);
  }
}

}  // namespace runnel::onednn
