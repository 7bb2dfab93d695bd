// Ops that read images at arbitrary points, and their gradients.

#include <algorithm>
#include <cmath>
#include <functional>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

struct Point {
  int64_t image;
  float y;
  float x;
};

// Which pixels of the images make up each pixel of a result.
struct Warp {
  static constexpr int64_t kOutside = -1;

  // The result's image or box, its row and its column.
  Point PlaceOf(int64_t pixel) const {
    const int64_t row = pixel / result.dim(2);
    return {row / result.dim(1), static_cast<float>(row % result.dim(1)),
            static_cast<float>(pixel % result.dim(2))};
  }

  // Calls `visit(offset, weight_y, weight_x, slope_y, slope_x)`. The slopes are those of the
  // weights.
  void ForEachSource(int64_t pixel,
                     FunctionRef<void(int64_t, float, float, float, float)> visit) const {
    const Point at = locate(PlaceOf(pixel));
    const auto offset = [&](double y, double x) {
      const bool inside = y >= 0 && y < static_cast<double>(images.dim(1)) && x >= 0 &&
                          x < static_cast<double>(images.dim(2));
      if (!inside) return kOutside;
      return ((at.image * images.dim(1) + static_cast<int64_t>(y)) * images.dim(2) +
              static_cast<int64_t>(x)) *
             channels();
    };
    if (!is_linear || !std::isfinite(at.y) || !std::isfinite(at.x))
      return visit(offset(std::round(at.y), std::round(at.x)), 1, 1, 0, 0);
    const float top = std::floor(at.y);
    const float left = std::floor(at.x);
    for (const float y : {top, top + 1}) {
      for (const float x : {left, left + 1}) {
        visit(offset(y, x), 1 - std::abs(at.y - y), 1 - std::abs(at.x - x), y == top ? -1 : 1,
              x == left ? -1 : 1);
      }
    }
  }

  int64_t channels() const { return images.dim(3); }
  int64_t pixels() const { return channels() == 0 ? 0 : result.num_elements() / channels(); }

  Shape images;
  Shape result;
  bool is_linear;
  std::function<Point(Point)> locate;
};

// What lies outside the images reads as `outside`.
Status Sample(const KernelContext& ctx, const Warp& warp, float outside) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor images, ConvertTensor(ctx.input(0), DType::kFloat));
  const float* const input = images.values<float>()->data();
  const int64_t channels = warp.channels();
  const Converter store = FindConverter(DType::kFloat, ctx.output(0).dtype());
  ctx.ParallelFor(warp.pixels(), 50 + 4 * channels, [&](int64_t begin, int64_t end) {
    std::vector<float> pixel(channels);
    for (int64_t i = begin; i < end; ++i) {
      std::ranges::fill(pixel, 0);
      warp.ForEachSource(i, [&](int64_t source, float wy, float wx, float, float) {
        for (int64_t c = 0; c < channels; ++c)
          pixel[c] += wy * wx * (source == Warp::kOutside ? outside : input[source + c]);
      });
      store(pixel.data(), OutputAt(ctx, 0, i * channels), channels);
    }
  });
  return OkStatus();
}

// The transpose of Sample.
Status Spread(const KernelContext& ctx, const Warp& warp) {
  const std::span<const float> grads = ctx.input<float>(0);
  std::vector<float> sums(warp.images.num_elements());
  for (int64_t i = 0; i < warp.pixels(); ++i) {
    warp.ForEachSource(i, [&](int64_t source, float wy, float wx, float, float) {
      for (int64_t c = 0; c < warp.channels() && source != Warp::kOutside; ++c)
        sums[source + c] += wy * wx * grads[i * warp.channels() + c];
    });
  }
  FindConverter(DType::kFloat, ctx.output(0).dtype())(sums.data(), ctx.output_data(0),
                                                      std::ssize(sums));
  return OkStatus();
}

// `first` is the input with the boxes.
StatusOr<Warp> Cropping(const KernelContext& ctx, int first, const Shape& images,
                        const Shape& crops) {
  RUNNEL_ASSIGN_OR_RETURN(const Indices owners,
                          ReadIndices(ctx.input(first + 1), images.dim(0), "box_ind"));
  const auto place = [=, boxes = ctx.input<float>(first)](int64_t box, int side, float position) {
    const auto last = static_cast<float>(images.dim(side + 1) - 1);
    const auto steps = static_cast<float>(crops.dim(side + 1) - 1);
    const float begin = boxes[4 * box + side];
    const float end = boxes[4 * box + side + 2];
    const float at = steps > 0 ? begin * last + position * ((end - begin) * last / steps)
                               : (begin + end) / 2 * last;
    return at >= 0 && at <= last ? at : NAN;
  };
  return Warp{images, crops, ctx.attrs().Get<std::string>("method") == "bilinear", [=](Point to) {
                return Point{owners[to.image], place(to.image, 0, to.y), place(to.image, 1, to.x)};
              }};
}

Status Crop(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Warp warp,
                          Cropping(ctx, 1, ctx.input(0).shape(), ctx.output(0).shape()));
  return Sample(ctx, warp, ctx.attrs().Get<float>("extrapolation_value"));
}
RUNNEL_KERNEL("CropAndResize", Crop);

Status CropImageGradient(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Warp warp,
                          Cropping(ctx, 1, ctx.output(0).shape(), ctx.input(0).shape()));
  return Spread(ctx, warp);
}
RUNNEL_KERNEL("CropAndResizeGradImage", CropImageGradient);

Status CropBoxesGradient(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Warp warp,
                          Cropping(ctx, 2, ctx.input(1).shape(), ctx.input(0).shape()));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor images, ConvertTensor(ctx.input(1), DType::kFloat));
  const float* const input = images.values<float>()->data();
  const std::span<const float> grads = ctx.input<float>(0);
  const std::span<float> boxes = ctx.output<float>(0);
  std::ranges::fill(boxes, 0);
  for (int64_t i = 0; i < warp.pixels(); ++i) {
    std::array<float, 2> slopes = {};
    bool is_on_the_edge = false;
    warp.ForEachSource(i, [&](int64_t source, float wy, float wx, float slope_y, float slope_x) {
      is_on_the_edge |= source == Warp::kOutside;
      for (int64_t c = 0; c < warp.channels() && source != Warp::kOutside; ++c) {
        const float product = grads[i * warp.channels() + c] * input[source + c];
        slopes[0] += slope_y * wx * product;
        slopes[1] += slope_x * wy * product;
      }
    });
    if (is_on_the_edge) continue;
    const Point to = warp.PlaceOf(i);
    for (int side = 0; side < 2; ++side) {
      const auto steps = static_cast<float>(warp.result.dim(side + 1) - 1);
      const float towards_end = steps > 0 ? (side == 0 ? to.y : to.x) / steps : 0.5F;
      const float slope = slopes[side] * static_cast<float>(warp.images.dim(side + 1) - 1);
      boxes[4 * to.image + side] += slope * (1 - towards_end);
      boxes[4 * to.image + side + 2] += slope * towards_end;
    }
  }
  return OkStatus();
}
RUNNEL_KERNEL("CropAndResizeGradBoxes", CropBoxesGradient);

// Brings a position outside [0, size - 1] back as the fill mode says.
float Fold(float position, int64_t size, std::string_view mode) {
  const auto last = static_cast<float>(size - 1);
  if (mode == "CONSTANT" || (position >= 0 && position <= last)) return position;
  if (mode == "WRAP" && size > 1) {
    // As in TensorFlow, laps are counted in lengths of size - 1, but each moves by size.
    const float laps = position < 0 ? std::trunc(position / last) - 1 : std::trunc(position / last);
    position -= laps * (last + 1);
  }
  if (mode == "REFLECT") {
    const float period = 2 * (last + 1);
    position -= period * std::floor(position / period);
    if (position >= last + 1) position = 2 * last + 1 - position;
  }
  return std::clamp(position, 0.0F, last);
}

Warp Projection(const KernelContext& ctx, std::span<const float> transforms, const Shape& images,
                const Shape& result) {
  const std::string_view mode = ctx.attrs().Get<std::string>("fill_mode");
  return {images, result, ctx.attrs().Get<std::string>("interpolation") == "BILINEAR",
          [=](Point to) {
            const auto [image, y, x] = to;
            const float* t = transforms.data() + (transforms.size() == 8 ? 0 : 8 * image);
            const float k = t[6] * x + t[7] * y + 1;
            if (k == 0) return Point{image, NAN, NAN};
            return Point{image, Fold((t[3] * x + t[4] * y + t[5]) / k, images.dim(1), mode),
                         Fold((t[0] * x + t[1] * y + t[2]) / k, images.dim(2), mode)};
          }};
}

Status Transform(KernelContext& ctx) {
  return Sample(ctx,
                Projection(ctx, ctx.input<float>(1), ctx.input(0).shape(), ctx.output(0).shape()),
                ctx.input<float>(3)[0]);
}
RUNNEL_KERNEL("ImageProjectiveTransformV3", Transform);

Status TransformGradient(KernelContext& ctx) {
  return Spread(ctx,
                Projection(ctx, ctx.input<float>(2), ctx.output(0).shape(), ctx.input(0).shape()));
}
RUNNEL_KERNEL("RunnelImageProjectiveTransformGrad", TransformGradient);

}  // namespace
}  // namespace runnel
