// Reading images, sequences and volumes at arbitrary points, and the gradients of that.

#include <array>
#include <cmath>
#include <numeric>

#include "runnel/kernels/image/cubic.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

constexpr int kMostAxes = 3;

template <typename T>
class Sampler {
 public:
  // Of one pixel's weight, along each axis.
  using Slopes = std::array<T, kMostAxes>;

  explicit Sampler(const KernelContext& ctx)
      : shape_(ctx.input(0).shape()),
        strides_(StridedView::Dense(shape_).strides),
        rank_(shape_.rank() - 2),
        points_(ctx.input<T>(1)),
        points_per_image_(ctx.input(1).shape().dim(1)) {
    const std::string& method = ctx.attrs().Get<std::string>("method");
    const std::string& outside = ctx.attrs().Get<std::string>("outside");
    taps_ = method == "nearest" ? 1 : method == "linear" ? 2 : 4;
    outside_ = outside == "zeros"     ? Outside::kZeros
               : outside == "border"  ? Outside::kBorder
               : outside == "reflect" ? Outside::kReflect
                                      : Outside::kSymmetric;
  }

  int64_t cost() const { return (20 + shape_.dim(-1)) << (rank_ * taps_ / 2); }

  // Calls `visit(offset, weight, slopes)` for the pixels that make up a sample.
  template <typename Visitor>
  void ForEachPixel(int64_t point, const Visitor& visit) const {
    std::array<Line, kMostAxes> lines;
    for (int i = 0; i < rank_; ++i) lines[i] = LineAt(points_[point * rank_ + i], i + 1);
    const int64_t image = point / points_per_image_ * strides_[0];
    for (const Tap& a : lines[0].used()) {
      for (const Tap& b : lines[1].used()) {
        for (const Tap& c : lines[2].used()) {
          visit(image + a.offset + b.offset + c.offset, a.weight * b.weight * c.weight,
                Slopes{a.slope * b.weight * c.weight, a.weight * b.slope * c.weight,
                       a.weight * b.weight * c.slope});
        }
      }
    }
  }

 private:
  enum class Outside { kZeros, kBorder, kReflect, kSymmetric };

  struct Tap {
    int64_t offset = 0;
    T weight = 1;
    T slope = 0;
  };

  // The taps along one axis. An axis that the images lack has one.
  struct Line {
    std::span<const Tap> used() const { return std::span(taps).first(count); }

    std::array<Tap, 4> taps = {};
    size_t count = 1;
  };

  // Negative for a pixel that reads as zero.
  int64_t SourceOf(int64_t at, int64_t size) const {
    if (at >= 0 && at < size) return at;
    if (outside_ == Outside::kZeros) return -1;
    if (outside_ == Outside::kBorder || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
    const int64_t repeats_edge = outside_ == Outside::kSymmetric;
    const int64_t period = 2 * (size - 1 + repeats_edge);
    const int64_t phase = (at % period + period) % period;
    return phase < size ? phase : period - repeats_edge - phase;
  }

  Line LineAt(T position, int axis) const {
    constexpr T kFarthest = 1e15F, kCoefficient = -0.75;
    Line line = {.count = 0};
    if (std::isnan(position)) return line;
    position = std::clamp(position, -kFarthest, kFarthest);
    const T base = taps_ == 1 ? std::rint(position) : std::floor(position);
    for (int i = -(taps_ - 1) / 2; i <= taps_ / 2; ++i) {
      const int64_t source = SourceOf(static_cast<int64_t>(base) + i, shape_.dim(axis));
      if (source < 0) continue;
      const T distance = std::abs(position - base - static_cast<T>(i)), sign = i > 0 ? -1 : 1;
      const int64_t offset = source * strides_[axis];
      line.taps[line.count++] = taps_ == 1   ? Tap{offset}
                                : taps_ == 2 ? Tap{offset, 1 - distance, -sign}
                                             : Tap{offset, Keys(distance, kCoefficient),
                                                   sign * KeysSlope(distance, kCoefficient)};
    }
    return line;
  }

  Shape shape_;
  Integers strides_;
  int rank_;
  std::span<const T> points_;
  int64_t points_per_image_;
  int taps_;
  Outside outside_;
};

template <typename T>
Status SamplePoints(KernelContext& ctx) {
  const std::span<const T> images = ctx.input<T>(0);
  const std::span<T> samples = ctx.output<T>(0);
  if (images.empty() || samples.empty()) {
    ClearOutput(ctx, 0);
    return OkStatus();
  }
  const Sampler<T> sampler(ctx);
  const int64_t channels = ctx.input(0).shape().dim(-1);
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  ctx.ParallelFor(std::ssize(samples) / channels, sampler.cost(), [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      T* const sample = samples.data() + point * channels;
      std::fill_n(sample, channels, T{0});
      sampler.ForEachPixel(point, [&](int64_t offset, T weight, const auto& /*slopes*/) {
        add_scaled(weight, images.data() + offset, sample, channels);
      });
    }
  });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("RunnelSamplePoints", SamplePoints, FloatTypes);

template <typename T>
Status SamplePointsGradient(KernelContext& ctx) {
  for (const int output : {0, 1}) ClearOutput(ctx, output);
  const std::span<const T> images = ctx.input<T>(0), grads = ctx.input<T>(2);
  if (images.empty() || grads.empty()) return OkStatus();
  const Sampler<T> sampler(ctx);
  const std::span<T> d_images = ctx.output<T>(0), d_points = ctx.output<T>(1);
  const Shape& shape = ctx.input(1).shape();
  const int64_t points = shape.dim(1), rank = shape.dim(2), channels = ctx.input(0).shape().dim(-1);
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  // Samples share pixels, so tasks take whole images.
  ctx.ParallelFor(
      shape.dim(0), MultiplySizes(points, sampler.cost()), [&](int64_t begin, int64_t end) {
        for (int64_t point = begin * points; point < end * points; ++point) {
          const T* const grad = grads.data() + point * channels;
          sampler.ForEachPixel(point, [&](int64_t offset, T weight, const auto& slopes) {
            add_scaled(weight, grad, d_images.data() + offset, channels);
            const T product =
                std::transform_reduce(grad, grad + channels, images.data() + offset, T{0});
            for (int64_t i = 0; i < rank; ++i) d_points[point * rank + i] += slopes[i] * product;
          });
        }
      });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("RunnelSamplePointsGrad", SamplePointsGradient, FloatTypes);

}  // namespace
}  // namespace runnel
