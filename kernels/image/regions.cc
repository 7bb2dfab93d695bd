// Pooling inside boxes. A cell's weights are the products of its row's and its column's.

#include <cmath>

#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
class Regions {
 public:
  struct Tap {
    int64_t source;
    T weight;
  };
  using Taps = std::vector<Tap>;

  Regions(const KernelContext& ctx, const Indices& owners)
      : shape_(ctx.input(0).shape()),
        boxes_(ctx.input<T>(1)),
        owners_(owners),
        height_(ctx.attrs().Get<int64_t>("height")),
        width_(ctx.attrs().Get<int64_t>("width")),
        samples_(ctx.attrs().Get<int64_t>("samples")),
        averages_(ctx.attrs().Get<std::string>("method") == "mean"),
        takes_pixels_(ctx.attrs().Get<std::string>("method") == "max_pixel") {}

  bool averages() const { return averages_; }
  int64_t channels() const { return shape_.dim(3); }
  int64_t cost() const { return MultiplySizes(height_ * width_, 16 * channels()); }

  // Calls `visit(offset, taps)` for each cell of a box. The taps' sources are offsets too.
  template <typename Visitor>
  void ForEachCell(int64_t box, const Visitor& visit) const {
    std::vector<Taps> columns(width_);
    for (int64_t x = 0; x < width_; ++x) columns[x] = Along(box, 1, x, width_);
    Taps taps;
    for (int64_t y = 0; y < height_; ++y) {
      const Taps rows = Along(box, 0, y, height_);
      for (int64_t x = 0; x < width_; ++x) {
        taps.clear();
        for (const Tap& row : rows) {
          const int64_t line = (owners_[box] * shape_.dim(1) + row.source) * shape_.dim(2);
          for (const Tap& column : columns[x])
            taps.push_back({(line + column.source) * channels(), row.weight * column.weight});
        }
        visit(((box * height_ + y) * width_ + x) * channels(), taps);
      }
    }
  }

  // The first of those whose weighted pixel is the largest. There must be one.
  static const Tap& Largest(const Taps& taps, const T* channel) {
    return *std::ranges::max_element(
        taps, {}, [&](const Tap& tap) { return tap.weight * channel[tap.source]; });
  }

 private:
  Taps Along(int64_t box, int side, int64_t cell, int64_t cells) const {
    const T start = boxes_[4 * box + side],
            length = boxes_[4 * box + 2 + side] / static_cast<T>(cells);
    const int64_t size = shape_.dim(1 + side);
    const T begin = static_cast<T>(cell) * length;
    if (!std::isfinite(start + begin + length)) return {};
    if (!takes_pixels_) return Samples(start + begin, length, size);
    const auto clamped = [&](T at) { return static_cast<int64_t>(std::clamp<T>(at, 0, size)); };
    const int64_t end =
        std::min(clamped(start + std::ceil(static_cast<T>(cell + 1) * length)), size);
    Taps taps;
    for (int64_t i = clamped(start + std::floor(begin)); i < end; ++i) taps.push_back({i, 1});
    return taps;
  }

  // A sample within a pixel of the image reads its edge, and one beyond that reads zero.
  Taps Samples(T begin, T length, int64_t size) const {
    const T count = samples_ > 0 ? static_cast<T>(samples_) : std::ceil(length);
    if (count < 1) return {};
    // Where a long cell has samples at least half a pixel apart, only those near the image count.
    const bool skips = samples_ == 0 && count > 1;
    const T first = skips ? std::max<T>(std::floor((-2 - begin) * count / length), 0) : 0;
    const int64_t most = skips ? 2 * size + 8 : std::max<int64_t>(samples_, 1);
    const T share = averages_ ? 1 / count : 1;
    Taps taps;
    int64_t inside = 0;
    for (int64_t i = 0; i < most && first + static_cast<T>(i) < count; ++i) {
      const T at = begin + (first + static_cast<T>(i) + T{0.5}) * length / count;
      if (!(at >= -1 && at <= static_cast<T>(size))) continue;
      const int64_t low = std::min(static_cast<int64_t>(std::max<T>(at, 0)), size - 1);
      const T fraction = low == size - 1 ? 0 : std::max<T>(at, 0) - static_cast<T>(low);
      Add({low, (1 - fraction) * share}, taps);
      Add({std::min(low + 1, size - 1), fraction * share}, taps);
      ++inside;
    }
    if (!averages_ && static_cast<T>(inside) < count) taps.push_back({0, 0});
    return taps;
  }

  // Neighbouring samples share pixels, which a mean need read only once.
  void Add(const Tap& tap, Taps& taps) const {
    const auto recent = std::span(taps).last(averages_ ? std::min<size_t>(taps.size(), 2) : 0);
    const auto same = std::ranges::find(recent, tap.source, &Tap::source);
    if (same == recent.end()) return taps.push_back(tap);
    same->weight += tap.weight;
  }

  Shape shape_;
  std::span<const T> boxes_;
  Indices owners_;
  int64_t height_;
  int64_t width_;
  int64_t samples_;
  bool averages_;
  bool takes_pixels_;
};

StatusOr<Indices> Owners(const KernelContext& ctx) {
  return ReadIndices(ctx.input(2), ctx.input(0).shape().dim(0), "box_ind");
}

template <typename T>
Status PoolRegions(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Indices owners, Owners(ctx));
  ClearOutput(ctx, 0);
  if (ctx.input(0).num_elements() == 0 || owners.size() == 0) return OkStatus();
  const Regions<T> regions(ctx, owners);
  const T* const images = ctx.input<T>(0).data();
  T* const pooled = ctx.output<T>(0).data();
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  const int64_t channels = regions.channels();
  const auto pool = [&](int64_t cell, const Regions<T>::Taps& taps) {
    T* const out = pooled + cell;
    for (const auto& tap : taps) {
      const T* const pixel = images + tap.source;
      if (regions.averages() || &tap == taps.data()) {
        add_scaled(tap.weight, pixel, out, channels);
      } else {
        for (int64_t c = 0; c < channels; ++c) out[c] = std::max(out[c], tap.weight * pixel[c]);
      }
    }
  };
  ctx.ParallelFor(owners.size(), regions.cost(), [&](int64_t begin, int64_t end) {
    for (int64_t box = begin; box < end; ++box) regions.ForEachCell(box, pool);
  });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("RunnelPoolRegions", PoolRegions, FloatTypes);

template <typename T>
Status PoolRegionsGradient(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Indices owners, Owners(ctx));
  ClearOutput(ctx, 0);
  if (ctx.input(0).num_elements() == 0 || owners.size() == 0) return OkStatus();
  const Regions<T> regions(ctx, owners);
  const T* const images = ctx.input<T>(0).data();
  const T* const grads = ctx.input<T>(3).data();
  T* const result = ctx.output<T>(0).data();
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  const auto spread = [&](int64_t cell, const Regions<T>::Taps& taps) {
    if (regions.averages()) {
      for (const auto& tap : taps)
        add_scaled(tap.weight, grads + cell, result + tap.source, regions.channels());
      return;
    }
    for (int64_t c = 0; c < regions.channels() && !taps.empty(); ++c) {
      const auto& largest = Regions<T>::Largest(taps, images + c);
      result[largest.source + c] += largest.weight * grads[cell + c];
    }
  };
  for (int64_t box = 0; box < owners.size(); ++box) regions.ForEachCell(box, spread);
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("RunnelPoolRegionsGrad", PoolRegionsGradient, FloatTypes);

}  // namespace
}  // namespace runnel
