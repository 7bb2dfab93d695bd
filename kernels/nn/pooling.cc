// Pooling. Each loop runs over the channels of one pixel, which are contiguous.

#include "runnel/core/base/memory.h"
#include "runnel/kernels/common.h"
#include "runnel/kernels/nn/patches.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/simd/fused_rows.h"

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

  // Gives each pixel's offset in the input, in row-major order.
  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    for (int64_t z = planes_.begin; z < planes_.end; ++z) {
      for (int64_t y = rows_.begin; y < rows_.end; ++y) {
        const int64_t row =
            ((image_ * window_.depth.input + z) * window_.height.input + y) * window_.width.input;
        for (int64_t x = columns_.begin; x < columns_.end; ++x)
          visit((row + x) * window_.in_channels);
      }
    }
  }

 private:
  static IndexRange Clip(const WindowAxis& axis, int64_t position) {
    return {std::max<int64_t>(axis.InputAt(position, 0), 0),
            std::min(axis.InputAt(position, axis.size), axis.input)};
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

int64_t CostPerPixel(const Window& window) {
  int64_t cost = window.in_channels;
  for (const WindowAxis& axis : {window.depth, window.height, window.width})
    cost *= std::min(axis.size, axis.input);
  return cost;
}

// `pool` computes one output pixel.
template <typename T, typename Pool>
Kernel Forward(const PrepareContext& ctx, Pool pool) {
  const Window window = ForForwardOp(ctx.attrs(), *PoolingWindow(ctx.attrs(), ctx.input_shape(0)));
  return [window, pool](KernelContext& run) {
    const T* input = run.input<T>(0).data();
    const std::span<T> output = run.output<T>(0);
    if (output.empty()) return OkStatus();
    run.ParallelFor(window.batch * window.output_pixels(), CostPerPixel(window),
                    [&](int64_t begin, int64_t end) {
                      ForEachOutput(
                          window, {begin, end}, [&](int64_t out, const Footprint& footprint) {
                            pool(input, footprint, output.subspan(out, window.in_channels));
                          });
                    });
    return OkStatus();
  };
}

template <typename T>
StatusOr<Kernel> PrepareMaxPool(PrepareContext& ctx) {
  return Forward<T>(ctx, [larger = simd::FindLoop("Maximum", kDTypeOf<T>)->loop](
                             const T* input, const Footprint& footprint, std::span<T> out) {
    const T* so_far = nullptr;
    footprint.ForEach([&](int64_t in) {
      simd::Apply(larger, so_far ? so_far : input + in, input + in, out.data(), std::ssize(out));
      so_far = out.data();
    });
  });
}
RUNNEL_TYPED_KERNEL("MaxPool", PrepareMaxPool, NumberTypes);
RUNNEL_TYPED_KERNEL("MaxPool3D", PrepareMaxPool, FloatTypes);

template <typename T>
StatusOr<Kernel> PrepareAvgPool(PrepareContext& ctx) {
  return Forward<T>(ctx, [add_scaled = simd::GetFusedRows<T>().add_scaled](
                             const T* input, const Footprint& footprint, std::span<T> out) {
    std::ranges::fill(out, T{0});
    const T share = T{1} / static_cast<T>(footprint.size());
    footprint.ForEach(
        [&](int64_t in) { add_scaled(share, input + in, out.data(), std::ssize(out)); });
  });
}
RUNNEL_TYPED_KERNEL("AvgPool", PrepareAvgPool, FloatTypes);
RUNNEL_TYPED_KERNEL("AvgPool3D", PrepareAvgPool, FloatTypes);

// `make_spread(run, dx, scratch)` gives what adds one output pixel's gradient to dx, with one pixel
// of scratch. Windows overlap, so tasks take whole images.
template <typename T, typename MakeSpread>
Kernel Backward(PrepareContext& ctx, MakeSpread make_spread) {
  const Window window = *PoolingWindow(ctx.attrs(), ctx.output_shape(0));
  const int tasks =
      ctx.TasksFor(window.batch, MultiplySizes(window.output_pixels(), CostPerPixel(window)));
  const int64_t scratch_size = RoundUp(window.in_channels, kAlignment);
  ctx.RequestScratch(tasks * scratch_size * int64_t{sizeof(T)});
  return [=](KernelContext& run) {
    const std::span<T> dx = run.output<T>(0);
    if (dx.empty()) return OkStatus();
    const int64_t image_size = std::ssize(dx) / window.batch;
    run.RunTasks(tasks, [&](int task) {
      const auto spread =
          make_spread(run, dx.data(), static_cast<T*>(run.scratch()) + task * scratch_size);
      const IndexRange images = SplitEvenly(window.batch, tasks, task);
      for (int64_t image = images.begin; image < images.end; ++image) {
        std::ranges::fill(dx.subspan(image * image_size, image_size), T{0});
        ForEachOutput(
            window, {image * window.output_pixels(), (image + 1) * window.output_pixels()}, spread);
      }
    });
    return OkStatus();
  };
}

template <typename T>
StatusOr<Kernel> PrepareMaxPoolGrad(PrepareContext& ctx) {
  const int64_t channels = ctx.output_shape(0).dim(-1);
  const auto route = simd::GetFusedRows<T>().route_to_largest;
  return Backward<T>(ctx, [=](const KernelContext& run, T* dx, T* pending) {
    return [=, x = run.input<T>(0).data(), y = run.input<T>(1).data(), dy = run.input<T>(2).data()](
               int64_t out, const Footprint& footprint) {
      std::copy_n(dy + out, channels, pending);
      footprint.ForEach([&](int64_t in) { route(x + in, y + out, pending, dx + in, channels); });
    };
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
                    int64_t first = -1;
                    footprint.ForEach([&](int64_t in) {
                      if (first < 0 && x[in + c] == y[out + c]) first = in + c;
                    });
                    picked[out + c] = first < 0 ? 0 : grad[first];
                  }
                });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("MaxPoolGradGrad", MaxPoolGradGrad, FloatTypes);
RUNNEL_TYPED_KERNEL("MaxPool3DGradGrad", MaxPoolGradGrad, FloatTypes);

template <typename T>
StatusOr<Kernel> PrepareAvgPoolGrad(PrepareContext& ctx) {
  const int64_t channels = ctx.output_shape(0).dim(-1);
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  return Backward<T>(ctx, [=](const KernelContext& run, T* dx, T* /*scratch*/) {
    return [=, dy = run.input<T>(1).data()](int64_t out, const Footprint& footprint) {
      const T share = T{1} / static_cast<T>(footprint.size());
      footprint.ForEach([&](int64_t in) { add_scaled(share, dy + out, dx + in, channels); });
    };
  });
}
RUNNEL_TYPED_KERNEL("AvgPoolGrad", PrepareAvgPoolGrad, FloatTypes);
RUNNEL_TYPED_KERNEL("AvgPool3DGrad", PrepareAvgPoolGrad, FloatTypes);

}  // namespace
}  // namespace runnel
