// Resizing. Each method says which old pixels make up a new one along one axis, with what weights,
// and one routine applies that to both axes. A gradient applies the transpose.

#include <cmath>
#include <numbers>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/image/cubic.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

struct Tap {
  int64_t source;
  float weight;
};

using Taps = std::vector<Tap>;

// How the centres of new pixels map to old ones. It is all in float, as the reference is, since
// rounding decides which pixel is nearest.
struct Axis {
  Axis(const Attrs& attrs, int64_t old_size, int64_t new_size)
      : size(old_size),
        aligned(attrs.Find("align_corners") && attrs.Get<bool>("align_corners")),
        half_pixel(attrs.Find("half_pixel_centers") && attrs.Get<bool>("half_pixel_centers")),
        scale(aligned && new_size > 1
                  ? static_cast<float>(old_size - 1) / static_cast<float>(new_size - 1)
                  : static_cast<float>(old_size) / static_cast<float>(new_size)) {}

  float Centre(int64_t i) const {
    return half_pixel ? (static_cast<float>(i) + 0.5F) * scale - 0.5F
                      : static_cast<float>(i) * scale;
  }
  int64_t Clamp(double position) const {
    return static_cast<int64_t>(std::clamp<double>(position, 0, static_cast<double>(size - 1)));
  }

  int64_t size;
  bool aligned;
  bool half_pixel;
  float scale;
};

void Normalize(Taps& taps) {
  float total = 0;
  for (const Tap& tap : taps) total += tap.weight;
  if (std::abs(total) < 1e-35F) return taps.clear();
  for (Tap& tap : taps) tap.weight /= total;
}

Taps Nearest(const Axis& axis, int64_t i) {
  const float position = (static_cast<float>(i) + (axis.half_pixel ? 0.5F : 0)) * axis.scale;
  return {{axis.Clamp(axis.aligned ? std::round(position) : std::floor(position)), 1}};
}

Taps Linear(const Axis& axis, int64_t i) {
  const float centre = axis.Centre(i);
  const float fraction = centre - std::floor(centre);
  if (fraction == 0) return {{axis.Clamp(centre), 1}};
  return {{axis.Clamp(std::floor(centre)), 1 - fraction},
          {axis.Clamp(std::ceil(centre)), fraction}};
}

Taps Cubic(const Axis& axis, int64_t i) {
  // TensorFlow looks the weights up in a table of this many steps.
  constexpr float kSteps = 1024;
  const float base = std::floor(axis.Centre(i));
  const float fraction = std::rint((axis.Centre(i) - base) * kSteps) / kSteps;
  Taps taps;
  for (const float offset : {-1.0F, 0.0F, 1.0F, 2.0F}) {
    const int64_t source = axis.Clamp(base + offset);
    if (axis.half_pixel && static_cast<float>(source) != base + offset) continue;
    taps.push_back({source, Keys(std::abs(offset - fraction), axis.half_pixel ? -0.5F : -0.75F)});
  }
  if (axis.half_pixel) Normalize(taps);
  return taps;
}

Taps Area(const Axis& axis, int64_t i) {
  const double begin = static_cast<float>(i) * axis.scale;
  const double end = static_cast<float>(i + 1) * axis.scale;
  Taps taps;
  for (auto source = static_cast<int64_t>(begin); static_cast<double>(source) < end; ++source) {
    const auto left = static_cast<double>(source);
    taps.push_back(
        {axis.Clamp(left),
         static_cast<float>((std::min(left + 1, end) - std::max(left, begin)) / axis.scale)});
  }
  return taps;
}

struct Filter {
  std::string_view name;
  float radius;
  // Of a distance up to the radius.
  float (*weight)(float x, float radius);
};

float Lanczos(float x, float radius) {
  const float angle = std::numbers::pi_v<float> * x;
  return x <= 1e-3F ? 1 : radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
}

constexpr auto kFilters = std::to_array<Filter>({
    {"lanczos1", 1, Lanczos},
    {"lanczos3", 3, Lanczos},
    {"lanczos5", 5, Lanczos},
    {"gaussian", 1.5, [](float x, float radius) { return x < radius ? std::exp(-2 * x * x) : 0; }},
    {"box", 1, [](float x, float) { return x < 0.5F    ? 1
                                           : x == 0.5F ? 0.5F
                                                       : 0; }},
    {"triangle", 1, [](float x, float) { return 1 - x; }},
    {"keyscubic", 2, [](float x, float) { return Keys(x, -0.5F); }},
    {"mitchellcubic", 2,
     [](float x, float) {
       return x < 1 ? (7.0F / 6 * x - 2) * x * x + 8.0F / 9
                    : ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9;
     }},
});

// For each new position along the height, and along the width.
using Weights = std::array<std::vector<Taps>, 2>;

Status Resample(const KernelContext& ctx, const Weights& weights) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor images, ConvertTensor(ctx.input(0), DType::kFloat));
  const Converter store = FindConverter(DType::kFloat, ctx.output(0).dtype());
  const int64_t channels = images.shape().dim(3);
  const int64_t old_row = images.shape().dim(2) * channels;
  const int64_t new_row = std::ssize(weights[1]) * channels;
  const int64_t height = std::ssize(weights[0]);
  const float* const input = images.values<float>()->data();
  const auto add_scaled = simd::GetFusedRows<float>().add_scaled;
  ctx.ParallelFor(
      images.shape().dim(0) * height, 2 * old_row + 4 * new_row, [&](int64_t begin, int64_t end) {
        std::vector<float> blend(old_row);
        std::vector<float> result(new_row);
        for (int64_t row = begin; row < end; ++row) {
          std::ranges::fill(blend, 0);
          std::ranges::fill(result, 0);
          for (const Tap& tap : weights[0][row % height]) {
            add_scaled(tap.weight,
                       input + (row / height * images.shape().dim(1) + tap.source) * old_row,
                       blend.data(), old_row);
          }
          float* pixel = result.data();
          for (const Taps& taps : weights[1]) {
            for (const Tap& tap : taps) {
              for (int64_t c = 0; c < channels; ++c)
                pixel[c] += tap.weight * blend[tap.source * channels + c];
            }
            pixel += channels;
          }
          store(result.data(), OutputAt(ctx, 0, row * new_row), new_row);
        }
      });
  return OkStatus();
}

using Method = Taps (*)(const Axis&, int64_t);

Weights WeightsOf(Method method, const Attrs& attrs, const Shape& from, const Shape& to) {
  Weights weights;
  for (const int side : {0, 1}) {
    const Axis axis(attrs, from.dim(side + 1), to.dim(side + 1));
    for (int64_t i = 0; i < to.dim(side + 1); ++i) weights[side].push_back(method(axis, i));
  }
  return weights;
}

template <Method Using>
Status Resize(KernelContext& ctx) {
  if (ctx.output(0).num_elements() == 0) return OkStatus();
  return Resample(ctx, WeightsOf(Using, ctx.attrs(), ctx.input(0).shape(), ctx.output(0).shape()));
}
RUNNEL_KERNEL("ResizeBilinear", Resize<Linear>);
RUNNEL_KERNEL("ResizeBicubic", Resize<Cubic>);
RUNNEL_KERNEL("ResizeArea", Resize<Area>);

Weights Transposed(const Weights& forward, const Shape& original) {
  Weights backward;
  for (const int side : {0, 1}) {
    backward[side].resize(original.dim(side + 1));
    for (int64_t i = 0; i < std::ssize(forward[side]); ++i) {
      for (const Tap& tap : forward[side][i]) backward[side][tap.source].push_back({i, tap.weight});
    }
  }
  return backward;
}

template <Method Using>
Status ResizeGradient(KernelContext& ctx) {
  const Shape& original = ctx.output(0).shape();
  if (original.num_elements() == 0) return OkStatus();
  return Resample(
      ctx, Transposed(WeightsOf(Using, ctx.attrs(), original, ctx.input(0).shape()), original));
}
RUNNEL_KERNEL("ResizeBicubicGrad", ResizeGradient<Cubic>);
RUNNEL_KERNEL("ResizeBilinearGrad", ResizeGradient<Linear>);
RUNNEL_KERNEL("ResizeNearestNeighborGrad", ResizeGradient<Nearest>);

Status ResizeNearest(KernelContext& ctx) {
  const Shape& from = ctx.input(0).shape();
  const Shape& to = ctx.output(0).shape();
  if (to.num_elements() == 0) return OkStatus();
  const StridedView dense = StridedView::Dense(from);
  AxisOffsets offsets(3);
  for (int side = 0; side < 3; ++side) {
    const Axis axis(ctx.attrs(), from.dim(side), to.dim(side));
    for (int64_t i = 0; i < to.dim(side); ++i)
      offsets[side].push_back((side == 0 ? i : Nearest(axis, i)[0].source) * dense.strides[side]);
  }
  CopyByOffsets(ctx, offsets);
  return OkStatus();
}
RUNNEL_KERNEL("ResizeNearestNeighbor", ResizeNearest);

StatusOr<Weights> ScalingWeights(const KernelContext& ctx, const Shape& from, const Shape& to) {
  const Filter& filter =
      *std::ranges::find(kFilters, ctx.attrs().Get<std::string>("kernel_type"), &Filter::name);
  Weights weights;
  for (const int side : {0, 1}) {
    const Axis axis({}, from.dim(side + 1), 1);
    const float step = 1 / ctx.input<float>(2)[side];
    if (!(step > 0 && std::isfinite(step))) return InvalidArgument("the scales must be positive");
    const float width = ctx.attrs().Get<bool>("antialias") ? std::max(step, 1.0F) : 1;
    for (int64_t i = 0; i < to.dim(side + 1); ++i) {
      Taps& taps = weights[side].emplace_back();
      const float centre = (static_cast<float>(i) + 0.5F) * step - step * ctx.input<float>(3)[side];
      if (!(centre >= 0 && centre <= static_cast<float>(axis.size))) continue;
      const int64_t last = axis.Clamp(std::floor(centre + filter.radius * width - 0.5F));
      for (int64_t source = axis.Clamp(std::ceil(centre - filter.radius * width - 0.5F));
           source <= last; ++source) {
        const float distance = std::abs(static_cast<float>(source) + 0.5F - centre) / width;
        if (distance <= filter.radius)
          taps.push_back({source, filter.weight(distance, filter.radius)});
      }
      Normalize(taps);
    }
  }
  return weights;
}

template <bool IsGradient>
Status ScaleAndTranslate(KernelContext& ctx) {
  const Shape& in = ctx.input(0).shape();
  const Shape& out = ctx.output(0).shape();
  if (out.num_elements() == 0) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Weights weights,
                          IsGradient ? ScalingWeights(ctx, out, in) : ScalingWeights(ctx, in, out));
  return IsGradient ? Resample(ctx, Transposed(weights, out)) : Resample(ctx, weights);
}
RUNNEL_KERNEL("ScaleAndTranslate", ScaleAndTranslate<false>);
RUNNEL_KERNEL("ScaleAndTranslateGrad", ScaleAndTranslate<true>);

}  // namespace
}  // namespace runnel
