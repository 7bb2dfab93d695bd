// Resizing of any rank, as ONNX defines it. Nearest pixels are copied. Interpolation goes one axis
// at a time, and its gradient applies the transposed weights in the same way.

#include <cmath>
#include <functional>

#include "runnel/kernels/image/cubic.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

struct Tap {
  int64_t source;
  double weight;
};

// For each new position. One that has no taps lies outside the input.
using Weights = std::vector<std::vector<Tap>>;

// Positions are in float, as in ONNX Runtime, since rounding decides which pixel is nearest.
class Axis {
 public:
  Axis(const KernelContext& ctx, int axis, const Shape& from, const Shape& to)
      : attrs_(ctx.attrs()),
        coordinates_(attrs_.Get<std::string>("coordinates")),
        from_(from.dim(axis)),
        to_(to.dim(axis)),
        scale_(ctx.input<float>(2)[axis]),
        begin_(crops() ? ctx.input<float>(3)[axis] : 0),
        end_(crops() ? ctx.input<float>(3)[from.rank() + axis] : 1) {}

  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }
  bool is_unchanged() const { return from_ == to_ && scale_ == 1 && begin_ == 0 && end_ == 1; }

  // This bounds the taps of a filter that widens with the scale.
  Status Check() const {
    const auto size = static_cast<double>(to_), exact = scale_ * static_cast<double>(from_);
    if (exact >= size - 0.75 - 1e-6 * size && exact <= size + 1 + 1e-6 * size) return OkStatus();
    return InvalidArgument("the scale ", scale_, " does not take the size ", from_, " to ", to_);
  }

  Integers NearestSources() const {
    const std::string& rounding = attrs_.Get<std::string>("rounding");
    const bool to_nearer = rounding.starts_with("round"), ties_up = rounding.ends_with("ceil");
    const bool up = rounding == "ceil" || (rounding == "floor_unless_shrinking" && scale_ < 1);
    Integers sources(to_);
    std::ranges::transform(Centres(), sources.begin(), [&](double at) {
      if (to_nearer) return Clamp(ties_up ? std::floor(at + 0.5) : std::ceil(at - 0.5));
      return Clamp(up ? std::ceil(at) : std::floor(at));
    });
    return sources;
  }

  Weights AllWeights() const {
    const std::string& method = attrs_.Get<std::string>("method");
    const Integers nearest = method == "nearest" ? NearestSources() : Integers();
    const Filter filter = {method == "cubic", attrs_.Get<float>("cubic_coefficient"),
                           attrs_.Get<bool>("antialias") ? std::min<double>(scale_, 1) : 1,
                           attrs_.Get<bool>("exclude_outside")};
    const std::vector<float> centres = Centres();
    Weights weights(to_);
    for (int64_t i = 0; i < to_; ++i) {
      if (crops() && !(centres[i] >= 0 && centres[i] <= static_cast<float>(from_ - 1))) continue;
      weights[i] =
          nearest.empty() ? TapsAround(centres[i], filter) : std::vector{Tap{nearest[i], 1}};
    }
    return weights;
  }

 private:
  struct Filter {
    bool is_cubic;
    double coefficient;
    // Below 1, it is wider.
    double step;
    bool excludes_outside;
  };

  std::function<float(float)> Mapping() const {
    const auto from = static_cast<float>(from_), to = static_cast<float>(to_);
    const float scale = scale_, begin = begin_, end = end_;
    if (coordinates_ == "asymmetric") return [=](float i) { return i / scale; };
    if (coordinates_ == "tf_half_pixel_for_nn") return [=](float i) { return (i + 0.5F) / scale; };
    if (to_ == 1 && crops()) return [=](float) { return (begin + end) / 2 * (from - 1); };
    if (to_ == 1 && !coordinates_.starts_with("half_pixel")) return [](float) { return 0.0F; };
    if (crops() || coordinates_ == "align_corners")
      return
          [=](float i) { return begin * (from - 1) + i * (end - begin) * (from - 1) / (to - 1); };
    if (coordinates_ != "half_pixel_symmetric")
      return [=](float i) { return (i + 0.5F) / scale - 0.5F; };
    const float shift = from / 2 * (1 - to / (scale * from));
    return [=](float i) { return static_cast<float>(shift + (i + 0.5) / scale - 0.5); };
  }

  // Where the new pixels lie among the old.
  std::vector<float> Centres() const {
    const std::function<float(float)> mapping = Mapping();
    std::vector<float> centres(to_);
    for (int64_t i = 0; i < to_; ++i) centres[i] = mapping(static_cast<float>(i));
    return centres;
  }

  int64_t Clamp(double position) const {
    return position > 0 ? static_cast<int64_t>(std::min(position, static_cast<double>(from_ - 1)))
                        : 0;
  }

  std::vector<Tap> TapsAround(double centre, const Filter& filter) const {
    const double radius = (filter.is_cubic ? 2 : 1) / filter.step;
    std::vector<Tap> taps;
    double total = 0;
    for (auto at = static_cast<int64_t>(std::floor(centre - radius)) + 1;
         static_cast<double>(at) < centre + radius; ++at) {
      const int64_t source = Clamp(static_cast<double>(at));
      const double distance = std::abs(static_cast<double>(at) - centre) * filter.step;
      const double weight = filter.is_cubic ? Keys(distance, filter.coefficient) : 1 - distance;
      if (weight == 0 || (filter.excludes_outside && source != at)) continue;
      if (taps.empty() || taps.back().source != source) taps.push_back({source, 0});
      taps.back().weight += weight;
      total += weight;
    }
    if (taps.empty()) return {{Clamp(centre), 1}};
    for (Tap& tap : taps) tap.weight /= total;
    return taps;
  }

  const Attrs& attrs_;
  const std::string& coordinates_;
  int64_t from_;
  int64_t to_;
  float scale_;
  float begin_;
  float end_;
};

Weights Transposed(const Weights& forward, int64_t size) {
  Weights backward(size);
  for (int64_t i = 0; i < std::ssize(forward); ++i) {
    for (const Tap& tap : forward[i]) backward[tap.source].push_back({i, tap.weight});
  }
  return backward;
}

template <typename T>
void Blend(const KernelContext& ctx, const AxisSplit& split, const Weights& weights, T outside,
           const T* x, T* y) {
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  const int64_t size = std::ssize(weights), inner = split.inner;
  ctx.ParallelFor(split.outer * size, 8 + 2 * inner, [&](int64_t begin, int64_t end) {
    const T* source = x + begin / size * split.size * inner;
    for (int64_t row = begin, i = begin % size; row < end; ++row) {
      T* const out = y + row * inner;
      std::fill_n(out, inner, weights[i].empty() ? outside : 0);
      for (const Tap& tap : weights[i]) {
        if (inner == 1) {
          *out += static_cast<T>(tap.weight) * source[tap.source];
        } else {
          add_scaled(static_cast<T>(tap.weight), source + tap.source * inner, out, inner);
        }
      }
      if (++i < size) continue;
      i = 0;
      source += split.size * inner;
    }
  });
}

template <typename T>
Status Interpolate(const KernelContext& ctx, const std::vector<Axis>& axes, bool is_gradient) {
  const Shape& result = ctx.output(0).shape();
  Tensor current = ctx.input(0);
  // Axes that shrink go first, so nothing in between is larger than the input and the output.
  std::vector<int> order;
  for (int i = result.rank() - 1; i >= 0; --i) {
    if (!axes[i].is_unchanged()) order.push_back(i);
  }
  std::ranges::stable_partition(order,
                                [&](int i) { return result.dim(i) < current.shape().dim(i); });
  const T outside = is_gradient ? 0 : ctx.attrs().Get<float>("extrapolation_value");
  for (const int i : order) {
    Weights weights = axes[i].AllWeights();
    if (is_gradient) weights = Transposed(weights, result.dim(i));
    Tensor next = ctx.output(0);
    if (i != order.back()) {
      RUNNEL_ASSIGN_OR_RETURN(
          next, AllocateTensor(kDTypeOf<T>, WithDim(current.shape(), i, result.dim(i)),
                               &ctx.call().host.buffers));
    }
    Blend(ctx, {current.shape(), i}, weights, outside, static_cast<const T*>(current.data()),
          static_cast<T*>(MutableData(next)));
    current = next;
  }
  return OkStatus();
}

void CopyNearest(const KernelContext& ctx, std::span<const Axis> axes) {
  while (axes.back().is_unchanged()) axes = axes.first(axes.size() - 1);
  const StridedView dense = StridedView::Dense(ctx.input(0).shape());
  AxisOffsets offsets;
  for (size_t i = 0; i < axes.size(); ++i) {
    Integers& sources = offsets.emplace_back(axes[i].NearestSources());
    for (int64_t j = 0; j < std::ssize(sources); ++j)
      sources[j] = (axes[i].is_unchanged() ? j : sources[j]) * dense.strides[i];
  }
  CopyByOffsets(ctx, offsets);
}

template <bool IsGradient>
Status Resize(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  const Shape& from = IsGradient ? ctx.output(0).shape() : input.shape();
  const Shape& to = IsGradient ? input.shape() : ctx.output(0).shape();
  if (to.num_elements() == 0) {
    ClearOutput(ctx, 0);
    return OkStatus();
  }
  std::vector<Axis> axes;
  for (int i = 0; i < from.rank(); ++i)
    RUNNEL_RETURN_IF_ERROR(axes.emplace_back(ctx, i, from, to).Check());
  // Whatever the scales are, as in ONNX Runtime and PyTorch.
  if (axes[0].crops() ? std::ranges::all_of(axes, &Axis::is_unchanged) : from == to) {
    CopyElements(input.dtype(), input.data(), ctx.output_data(0), input.num_elements());
    return OkStatus();
  }
  if (!IsGradient && ctx.attrs().Get<std::string>("method") == "nearest" && !axes[0].crops()) {
    CopyNearest(ctx, axes);
    return OkStatus();
  }
  if (input.dtype() == DType::kFloat) return Interpolate<float>(ctx, axes, IsGradient);
  if (input.dtype() == DType::kDouble) return Interpolate<double>(ctx, axes, IsGradient);
  return NoKernelFor(input.dtype());
}
RUNNEL_KERNEL("RunnelResize", Resize<false>);
RUNNEL_KERNEL("RunnelResizeGrad", Resize<true>);

}  // namespace
}  // namespace runnel
