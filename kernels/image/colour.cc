// Colour spaces.

#include <cmath>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
Status RgbToHsv(KernelContext& ctx) {
  const std::span<const T> rgb = ctx.input<T>(0);
  const std::span<T> hsv = ctx.output<T>(0);
  for (size_t i = 0; i < rgb.size(); i += 3) {
    const T red = rgb[i], green = rgb[i + 1], blue = rgb[i + 2];
    const T value = std::max({red, green, blue});
    const T range = value - std::min({red, green, blue});
    const T sixths = red == value     ? (green - blue) / range
                     : green == value ? 2 + (blue - red) / range
                                      : 4 + (red - green) / range;
    hsv[i] = range > 0 ? sixths / 6 + (sixths < 0 ? 1 : 0) : 0;
    hsv[i + 1] = value > 0 ? range / value : 0;
    hsv[i + 2] = value;
  }
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("RGBToHSV", RgbToHsv, FloatTypes);

template <typename T>
Status HsvToRgb(KernelContext& ctx) {
  const std::span<const T> hsv = ctx.input<T>(0);
  const std::span<T> rgb = ctx.output<T>(0);
  for (size_t i = 0; i < hsv.size(); i += 3) {
    const T sixths = 6 * hsv[i];
    const std::array<T, 3> pure = {std::abs(sixths - 3) - 1, 2 - std::abs(sixths - 2),
                                   2 - std::abs(sixths - 4)};
    for (size_t c = 0; c < 3; ++c)
      rgb[i + c] = (1 - hsv[i + 1] + hsv[i + 1] * std::clamp<T>(pure[c], 0, 1)) * hsv[i + 2];
  }
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("HSVToRGB", HsvToRgb, FloatTypes);

}  // namespace
}  // namespace runnel
