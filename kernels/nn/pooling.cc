// Pooling. Each loop runs over the channels of one pixel, which are contiguous.

#include <cmath>

#include "runnel/kernels/nn/patches.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/simd/pooling_rows.h"
#include "runnel/kernels/support/combiner.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/totals.h"

namespace runnel {
namespace {

// The input pixels under one position of the window, less the padding. There is at least one.
class Footprint {
 public:
  Footprint(const Window& window, const OutputPixel& at)
      : window_(window),
        image_(at.image),
        planes_(Clip(window.depth, at.z)),
        rows_(Clip(window.height, at.y)),
        columns_(Clip(window.width, at.x)) {}

  int64_t size() const { return planes_.size() * rows_.size() * columns_.size(); }

  // Gives each line's offset in the input, and how many of its pixels there are.
  template <typename Visitor>
  void ForEachLine(const Visitor& visit) const {
    for (int64_t z = planes_.begin; z < planes_.end; ++z) {
      for (int64_t y = rows_.begin; y < rows_.end; ++y)
        visit(OffsetOf(z, y, columns_.begin), columns_.size());
    }
  }

  // Gives each pixel's offset in the input, in row-major order.
  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    ForEachLine([&](int64_t line, int64_t pixels) {
      for (int64_t x = 0; x < pixels; ++x) visit(line + x * window_.in_channels);
    });
  }

  // Of the whole row of output pixels, with the offset of its first line.
  std::pair<simd::PoolingRow, int64_t> Row() const {
    const WindowAxis& width = window_.width;
    const int64_t line = width.input * window_.in_channels;
    return {{planes_.size(), window_.height.input * line, rows_.size(), line, window_.in_channels,
             width.input, width.output, width.size, width.stride, width.pad_before},
            OffsetOf(planes_.begin, rows_.begin, 0)};
  }

 private:
  static IndexRange Clip(const WindowAxis& axis, int64_t position) {
    return {std::max<int64_t>(axis.InputAt(position, 0), 0),
            std::min(axis.InputAt(position, axis.size), axis.input)};
  }

  int64_t OffsetOf(int64_t z, int64_t y, int64_t x) const {
    const int64_t line = (image_ * window_.depth.input + z) * window_.height.input + y;
    return (line * window_.width.input + x) * window_.in_channels;
  }

  const Window& window_;
  int64_t image_;
  IndexRange planes_;
  IndexRange rows_;
  IndexRange columns_;
};

// Visits a range of output pixels, counted through the batch.
template <typename Visitor>
void ForEachOutput(const Window& window, IndexRange pixels, const Visitor& visit) {
  if (pixels.size() == 0) return;
  OutputPixel at(window, pixels.begin);
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel, at.Advance(window))
    visit(pixel * window.in_channels, Footprint(window, at));
}

// The same for a range of rows, each with the offsets of its first input and its first output.
template <typename Visitor>
void ForEachRow(const Window& window, IndexRange rows, const Visitor& visit) {
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    const int64_t pixel = i * window.width.output;
    const auto [row, in] = Footprint(window, {window, pixel}).Row();
    visit(row, in, pixel * window.in_channels);
  }
}

int64_t CostPerPixel(const Window& window) {
  int64_t cost = window.in_channels;
  for (const WindowAxis& axis : {window.depth, window.height, window.width})
    cost *= std::min(axis.size, axis.input);
  return cost;
}

Window ForwardWindow(const PrepareContext& ctx) {
  return ForForwardOp(ctx.attrs(), *PoolingWindow(ctx.attrs(), ctx.input_shape(0)));
}

template <typename T>
StatusOr<Kernel> PrepareMaxPool(PrepareContext& ctx) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [window = ForwardWindow(ctx),
          maximum = simd::GetPoolingLoops<T>().maximum](KernelContext& run) {
    const T* const x = run.input<T>(0).data();
    T* const y = run.output<T>(0).data();
    run.ParallelFor(window.batch * window.depth.output * window.height.output,
                    MultiplySizes(window.width.output, CostPerPixel(window)),
                    [&](int64_t begin, int64_t end) {
                      ForEachRow(window, {begin, end},
                                 [&](const simd::PoolingRow& row, int64_t in, int64_t out) {
                                   maximum(row, x + in, y + out);
                                 });
                    });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("MaxPool", PrepareMaxPool, NumberTypes);
RUNNEL_TYPED_KERNEL("MaxPool3D", PrepareMaxPool, FloatTypes);

// A NaN wins, as it does in MaxPool.
template <typename T>
Status MaxPoolWithArgmax(KernelContext& ctx) {
  const Window window = *PoolingWindow(ctx.attrs(), ctx.input(0).shape());
  const std::span<const T> x = ctx.input<T>(0);
  const std::span<T> y = ctx.output<T>(0);
  if (y.empty()) return OkStatus();
  const IndexWriter argmax(ctx, 1);
  const int64_t period =
      std::ssize(x) / (ctx.attrs().Get<bool>("include_batch_in_index") ? 1 : window.batch);
  const auto pick = [&](int64_t out, const Footprint& footprint) {
    for (int64_t c = 0; c < window.in_channels; ++c) {
      int64_t best = -1;
      footprint.ForEach([&](int64_t in) {
        if (best < 0 || !(std::isnan(x[best]) || x[in + c] <= x[best])) best = in + c;
      });
      y[out + c] = x[best];
      argmax.Set(out + c, best % period);
    }
  };
  ctx.ParallelFor(window.batch * window.output_pixels(), MultiplySizes(CostPerPixel(window), 10),
                  [&](int64_t begin, int64_t end) { ForEachOutput(window, {begin, end}, pick); });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("MaxPoolWithArgmax", MaxPoolWithArgmax, NumberTypes);

template <typename T>
StatusOr<Kernel> PrepareAvgPool(PrepareContext& ctx) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [window = ForwardWindow(ctx),
          folding = Folding("AddV2", NeutralElement("AddV2", kDTypeOf<T>, {}),
                            /*divides=*/true)](KernelContext& run) {
    const T* const x = run.input<T>(0).data();
    T* const y = run.output<T>(0).data();
    const int64_t channels = window.in_channels;
    const auto average = [&](int64_t out, const Footprint& footprint) {
      for (int64_t first = 0; first < channels; first += folding.most_columns()) {
        const int64_t count = std::min(folding.most_columns(), channels - first);
        Totals totals(folding, count);
        footprint.ForEachLine(
            [&](int64_t in, int64_t pixels) { totals.AddRows(x + in + first, pixels, channels); });
        void* const sums = totals.Finish();
        folding.Divide(sums, count, static_cast<double>(footprint.size()));
        std::copy_n(static_cast<const T*>(sums), count, y + out + first);
      }
    };
    run.ParallelFor(
        window.batch * window.output_pixels(), CostPerPixel(window),
        [&](int64_t begin, int64_t end) { ForEachOutput(window, {begin, end}, average); });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("AvgPool", PrepareAvgPool, FloatTypes);
RUNNEL_TYPED_KERNEL("AvgPool3D", PrepareAvgPool, FloatTypes);

// `spread(run, window, image, dx)` adds one image's gradients to dx. Windows overlap, so tasks take
// whole images.
template <typename T, typename Spread>
Kernel Backward(const PrepareContext& ctx, Spread spread) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [spread, window = *PoolingWindow(ctx.attrs(), ctx.output_shape(0))](KernelContext& run) {
    const std::span<T> dx = run.output<T>(0);
    const int64_t image_size = std::ssize(dx) / window.batch;
    run.ParallelFor(window.batch, MultiplySizes(window.output_pixels(), CostPerPixel(window)),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t image = begin; image < end; ++image) {
                        std::ranges::fill(dx.subspan(image * image_size, image_size), T{0});
                        if (window.output_pixels() > 0) spread(run, window, image, dx.data());
                      }
                    });
    return OkStatus();
  };
}

// The offset of a channel's first input that equals `maximum`, or -1.
template <typename T>
int64_t FindMaximum(const Footprint& footprint, const T* x, int64_t channel, T maximum) {
  int64_t first = -1;
  footprint.ForEach([&](int64_t in) {
    if (first < 0 && x[in + channel] == maximum) first = in + channel;
  });
  return first;
}

// As in TensorFlow, a window that lacks the forward op's maximum passes no gradient on.
template <typename T>
void SpreadToGivenMaxima(const KernelContext& run, const Window& window, int64_t image, T* dx) {
  const std::span<const T> x = run.input<T>(0), y = run.input<T>(1), dy = run.input<T>(2);
  const int64_t pixels = window.output_pixels();
  ForEachOutput(window, {image * pixels, (image + 1) * pixels},
                [&](int64_t out, const Footprint& footprint) {
                  for (int64_t c = 0; c < window.in_channels; ++c) {
                    const int64_t in = FindMaximum(footprint, x.data(), c, y[out + c]);
                    if (in >= 0) dx[in] += dy[out + c];
                  }
                });
}

bool ForwardOpHasOtherWindows(const PrepareContext& ctx) {
  const Window own = *PoolingWindow(ctx.attrs(), ctx.input_shape(0));
  const Window forward = ForForwardOp(ctx.attrs(), own);
  return own.depth.pad_before != forward.depth.pad_before ||
         own.height.pad_before != forward.height.pad_before ||
         own.width.pad_before != forward.width.pad_before;
}

template <typename T>
StatusOr<Kernel> PrepareMaxPoolGrad(PrepareContext& ctx) {
  if (ForwardOpHasOtherWindows(ctx)) return Backward<T>(ctx, SpreadToGivenMaxima<T>);
  const auto route = simd::GetPoolingLoops<T>().maximum_gradient;
  return Backward<T>(ctx,
                     [=](const KernelContext& run, const Window& window, int64_t image, T* dx) {
                       const T* const x = run.input<T>(0).data();
                       const T* const dy = run.input<T>(2).data();
                       const int64_t rows = window.depth.output * window.height.output;
                       ForEachRow(window, {image * rows, (image + 1) * rows},
                                  [&](const simd::PoolingRow& row, int64_t in, int64_t out) {
                                    route(row, x + in, dy + out, dx + in);
                                  });
                     });
}
RUNNEL_TYPED_KERNEL("MaxPoolGrad", PrepareMaxPoolGrad, FloatTypes);
RUNNEL_TYPED_KERNEL("MaxPool3DGrad", PrepareMaxPoolGrad, FloatTypes);

template <typename T>
Status MaxPoolGradGrad(KernelContext& ctx) {
  const Window window = *PoolingWindow(ctx.attrs(), ctx.input(0).shape());
  const std::span<const T> x = ctx.input<T>(0), y = ctx.input<T>(1), grad = ctx.input<T>(2);
  const std::span<T> picked = ctx.output<T>(0);
  if (picked.empty()) return OkStatus();
  ForEachOutput(window, {0, window.batch * window.output_pixels()},
                [&](int64_t out, const Footprint& footprint) {
                  for (int64_t c = 0; c < window.in_channels; ++c) {
                    const int64_t first = FindMaximum(footprint, x.data(), c, y[out + c]);
                    picked[out + c] = first < 0 ? 0 : grad[first];
                  }
                });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("MaxPoolGradGrad", MaxPoolGradGrad, FloatTypes);
RUNNEL_TYPED_KERNEL("MaxPool3DGradGrad", MaxPoolGradGrad, FloatTypes);

template <typename T>
StatusOr<Kernel> PrepareAvgPoolGrad(PrepareContext& ctx) {
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  return Backward<T>(ctx,
                     [=](const KernelContext& run, const Window& window, int64_t image, T* dx) {
                       const T* const dy = run.input<T>(1).data();
                       const int64_t pixels = window.output_pixels();
                       ForEachOutput(window, {image * pixels, (image + 1) * pixels},
                                     [&](int64_t out, const Footprint& footprint) {
                                       const T share = T{1} / static_cast<T>(footprint.size());
                                       footprint.ForEach([&](int64_t in) {
                                         add_scaled(share, dy + out, dx + in, window.in_channels);
                                       });
                                     });
                     });
}
RUNNEL_TYPED_KERNEL("AvgPoolGrad", PrepareAvgPoolGrad, FloatTypes);
RUNNEL_TYPED_KERNEL("AvgPool3DGrad", PrepareAvgPoolGrad, FloatTypes);

}  // namespace
}  // namespace runnel
