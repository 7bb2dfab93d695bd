// Ops that read images at arbitrary points.

#include <cmath>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/common.h"

namespace runnel {
namespace {

struct Point {
  int64_t image;
  float y;
  float x;
};

// Fills each output pixel from the point that `locate` gives for its image, row and column. What
// lies outside the image reads as `outside`.
Status Sample(const KernelContext& ctx, bool is_linear, float outside,
              FunctionRef<Point(int64_t, float, float)> locate) {
  const Shape& shape = ctx.output(0).shape();
  if (shape.num_elements() == 0) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Tensor images, ConvertTensor(ctx.input(0), DType::kFloat));
  const float* const input = images.values<float>()->data();
  const int64_t height = images.shape().dim(1);
  const int64_t width = images.shape().dim(2);
  const int64_t channels = shape.dim(3);
  const Converter store = FindConverter(DType::kFloat, ctx.output(0).dtype());
  ctx.ParallelFor(
      shape.num_elements() / channels, 50 + 4 * channels, [&](int64_t begin, int64_t end) {
        std::vector<float> pixel(channels);
        for (int64_t i = begin; i < end; ++i) {
          const int64_t row = i / shape.dim(2);
          const Point at = locate(row / shape.dim(1), static_cast<float>(row % shape.dim(1)),
                                  static_cast<float>(i % shape.dim(2)));
          const auto add = [&](double y, double x, float weight) {
            const bool inside = y >= 0 && y < static_cast<double>(height) && x >= 0 &&
                                x < static_cast<double>(width);
            const float* source =
                inside ? input + ((at.image * height + static_cast<int64_t>(y)) * width +
                                  static_cast<int64_t>(x)) *
                                     channels
                       : nullptr;
            for (int64_t c = 0; c < channels; ++c)
              pixel[c] += weight * (inside ? source[c] : outside);
          };
          std::ranges::fill(pixel, 0);
          if (is_linear && std::isfinite(at.y) && std::isfinite(at.x)) {
            const float top = std::floor(at.y);
            const float left = std::floor(at.x);
            for (const float y : {top, top + 1}) {
              for (const float x : {left, left + 1})
                add(y, x, (1 - std::abs(at.y - y)) * (1 - std::abs(at.x - x)));
            }
          } else {
            add(std::round(at.y), std::round(at.x), 1);
          }
          store(pixel.data(), OutputAt(ctx, 0, i * channels), channels);
        }
      });
  return OkStatus();
}

Status CropAndResize(KernelContext& ctx) {
  const Shape& images = ctx.input(0).shape();
  RUNNEL_ASSIGN_OR_RETURN(const Indices owners,
                          ReadIndices(ctx.input(2), images.dim(0), "box_ind"));
  const std::span<const float> boxes = ctx.input<float>(1);
  const auto place = [&](int64_t box, int side, float position) {
    const auto last = static_cast<float>(images.dim(side + 1) - 1);
    const auto steps = static_cast<float>(ctx.output(0).shape().dim(side + 1) - 1);
    const float begin = boxes[4 * box + side];
    const float end = boxes[4 * box + side + 2];
    const float at = steps > 0 ? begin * last + position * ((end - begin) * last / steps)
                               : (begin + end) / 2 * last;
    return at >= 0 && at <= last ? at : NAN;
  };
  return Sample(ctx, ctx.attrs().Get<std::string>("method") == "bilinear",
                ctx.attrs().Get<float>("extrapolation_value"), [&](int64_t box, float y, float x) {
                  return Point{owners[box], place(box, 0, y), place(box, 1, x)};
                });
}
RUNNEL_KERNEL("CropAndResize", CropAndResize);

// Brings a position outside [0, size - 1] back as the fill mode says.
float Fold(float position, int64_t size, std::string_view mode) {
  const auto last = static_cast<float>(size - 1);
  if (mode == "CONSTANT" || (position >= 0 && position <= last)) return position;
  const auto wrap = [&](float period) { return position - period * std::floor(position / period); };
  if (mode == "WRAP" && size > 1) position = wrap(last);
  if (mode == "REFLECT") {
    position = wrap(2 * (last + 1));
    if (position >= last + 1) position = 2 * last + 1 - position;
  }
  return std::clamp(position, 0.0F, last);
}

Status Transform(KernelContext& ctx) {
  const Shape& images = ctx.input(0).shape();
  const std::span<const float> transforms = ctx.input<float>(1);
  const std::string& mode = ctx.attrs().Get<std::string>("fill_mode");
  return Sample(ctx, ctx.attrs().Get<std::string>("interpolation") == "BILINEAR",
                ctx.input<float>(3)[0], [&](int64_t image, float y, float x) {
                  const float* t = transforms.data() + (transforms.size() == 8 ? 0 : 8 * image);
                  const float k = t[6] * x + t[7] * y + 1;
                  if (k == 0) return Point{image, NAN, NAN};
                  return Point{image, Fold((t[3] * x + t[4] * y + t[5]) / k, images.dim(1), mode),
                               Fold((t[0] * x + t[1] * y + t[2]) / k, images.dim(2), mode)};
                });
}
RUNNEL_KERNEL("ImageProjectiveTransformV3", Transform);

}  // namespace
}  // namespace runnel
