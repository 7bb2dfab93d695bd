// Depthwise convolution. Every loop runs over the channels of one pixel, which are contiguous. With
// a multiplier, the input's channels are first repeated to match the output's.

#include <cmath>
#include <numeric>

#include "runnel/kernels/nn/convolution.h"
#include "runnel/kernels/nn/patches.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
class Depthwise {
 public:
  Depthwise(PrepareContext& ctx, const Window& window, ConvolutionPart part)
      : window_(window),
        part_(part),
        channels_(window.out_channels),
        multiplier_(window.out_channels / window.in_channels),
        input_size_(window.batch * window.input_pixels() * window.in_channels),
        zeros_(channels_),
        rows_(simd::GetFusedRows<T>()),
        repeat_(kDTypeOf<T>, {input_size_, multiplier_}, {0, {1, 0}}) {
    const int64_t cost = window.taps() * channels_;
    // Windows overlap, so for the input's gradient tasks take whole images.
    tasks_ = part == ConvolutionPart::kInputGradient
                 ? ctx.TasksFor(window.batch, MultiplySizes(window.output_pixels(), cost))
                 : ctx.TasksFor(window.batch * window.output_pixels(), cost);
    const int64_t other_sums =
        part == ConvolutionPart::kFilterGradient ? (2 * tasks_ - 1) * filter_size() : 0;
    ctx.RequestScratch((other_sums + repeated_size()) * int64_t{sizeof(T)});
  }

  Status operator()(KernelContext& ctx) const {
    T* const repeated = static_cast<T*>(ctx.scratch());
    T* const output = ctx.output<T>(0).data();
    if (part_ == ConvolutionPart::kInputGradient) {
      ctx.RunTasks(
          tasks_, [&](int task) { InputGradient(ctx, task, multiplier_ > 1 ? repeated : output); });
      for (int64_t i = 0; i < input_size_ && multiplier_ > 1; ++i) {
        output[i] =
            std::accumulate(repeated + i * multiplier_, repeated + (i + 1) * multiplier_, T{0});
      }
      return OkStatus();
    }
    if (multiplier_ > 1) repeat_.Run(ctx, ctx.input(0).data(), repeated);
    const T* const input = multiplier_ > 1 ? repeated : ctx.input<T>(0).data();
    if (part_ == ConvolutionPart::kOutput) {
      ctx.RunTasks(tasks_, [&](int task) { Forward(ctx, task, input); });
      return OkStatus();
    }
    const auto sum_of = [&](int task) {
      return task == 0 ? output : repeated + repeated_size() + (task - 1) * filter_size();
    };
    ctx.RunTasks(tasks_, [&](int task) {
      FilterGradient(ctx, task, input, sum_of(task), sum_of(tasks_ + task));
    });
    for (int task = 1; task < tasks_; ++task)
      rows_.add_scaled(1, sum_of(task), output, filter_size());
    return OkStatus();
  }

 private:
  int64_t filter_size() const { return window_.taps() * channels_; }
  int64_t repeated_size() const { return multiplier_ > 1 ? input_size_ * multiplier_ : 0; }
  IndexRange PixelsOf(int task) const {
    return SplitEvenly(window_.batch * window_.output_pixels(), tasks_, task);
  }

  // Padding is multiplied like any zero, as in the other convolutions: times an infinity, it is
  // NaN.
  const T* PixelAt(const T* input, int64_t offset) const {
    return offset == kPadding ? zeros_.data() : input + offset;
  }

  // Calls `visit` with the offsets of an output pixel, a tap of the filter and an input pixel, or
  // kPadding.
  template <typename Visitor, typename Finish>
  void ForEachProduct(IndexRange pixels, const Visitor& visit, const Finish& finish_pixel) const {
    OutputPixel at(window_, pixels.begin);
    for (int64_t out = pixels.begin; out < pixels.end; ++out, at.Advance(window_)) {
      ForEachTap(window_, at, /*joins=*/false, [&](int64_t tap, int64_t pixel, int64_t /*count*/) {
        visit(out * channels_, tap * channels_, pixel == kPadding ? kPadding : pixel * channels_);
      });
      finish_pixel(out * channels_);
    }
  }

  void Forward(const KernelContext& ctx, int task, const T* input) const {
    const T* const filter = ctx.input<T>(1).data();
    T* const output = ctx.output<T>(0).data();
    std::vector<simd::RowPair<T>> pairs(window_.taps());
    size_t count = 0;
    ForEachProduct(
        PixelsOf(task),
        [&](int64_t, int64_t tap, int64_t in) {
          pairs[count++] = {PixelAt(input, in), filter + tap};
        },
        [&](int64_t out) {
          rows_.sum_products(std::span(pairs).first(std::exchange(count, 0)), output + out,
                             channels_);
        });
  }

  void InputGradient(const KernelContext& ctx, int task, T* result) const {
    const T* const filter = ctx.input<T>(1).data();
    const T* const gradient = ctx.input<T>(2).data();
    const IndexRange images = SplitEvenly(window_.batch, tasks_, task);
    const int64_t image_size = window_.input_pixels() * channels_;
    std::fill_n(result + images.begin * image_size, images.size() * image_size, T{0});
    ForEachProduct(
        {images.begin * window_.output_pixels(), images.end * window_.output_pixels()},
        [&](int64_t out, int64_t tap, int64_t in) {
          if (in != kPadding)
            rows_.add_product(gradient + out, filter + tap, result + in, channels_);
        },
        [](int64_t) {});
  }

  // Runs of about the root of the number of pixels are summed apart, which rounds least.
  void FilterGradient(const KernelContext& ctx, int task, const T* input, T* sum, T* run) const {
    const T* const gradient = ctx.input<T>(2).data();
    const IndexRange pixels = PixelsOf(task);
    const int64_t length = static_cast<int64_t>(std::sqrt(pixels.size())) + 16;
    std::fill_n(sum, filter_size(), T{0});
    for (int64_t first = pixels.begin; first < pixels.end; first += length) {
      std::fill_n(run, filter_size(), T{0});
      ForEachProduct(
          {first, std::min(first + length, pixels.end)},
          [&](int64_t out, int64_t tap, int64_t in) {
            rows_.add_product(gradient + out, PixelAt(input, in), run + tap, channels_);
          },
          [](int64_t) {});
      rows_.add_scaled(1, run, sum, filter_size());
    }
  }

  Window window_;
  ConvolutionPart part_;
  int64_t channels_;
  int64_t multiplier_;
  int64_t input_size_;
  std::vector<T> zeros_;
  simd::FusedRows<T> rows_;
  StridedCopy repeat_;
  int tasks_;
};

}  // namespace

StatusOr<Kernel> PrepareDepthwise(PrepareContext& ctx, const Window& window, ConvolutionPart part) {
  RUNNEL_RETURN_IF_ERROR(ValidateShape({window.batch, window.input_pixels(), window.out_channels}));
  if (ctx.output_dtype(0) == DType::kFloat) return Depthwise<float>(ctx, window, part);
  return Depthwise<double>(ctx, window, part);
}

}  // namespace runnel
