#include "runnel/kernels/fused/int8_depthwise.h"

#include <algorithm>

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/int8_epilogue.h"
#include "runnel/kernels/fused/int8_patches.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/simd/int8_bands.h"
#include "runnel/kernels/simd/int8_depthwise.h"

namespace runnel::fused {
namespace {

using simd::kBandColumns;

// How many inputs, padding included, that many outputs span.
int64_t SpanOf(const WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
}

class Int8Depthwise {
 public:
  Int8Depthwise(PrepareContext& ctx, std::shared_ptr<const Int8ConvolutionParams> params)
      : params_(std::move(params)), epilogue_(ctx, *params_) {
    for (int64_t y = 0; y < window_.height.size; ++y) {
      for (int64_t x = 0; x < window_.width.size; ++x)
        taps_.push_back(y * window_.height.dilation * line_bytes_ +
                        x * window_.width.dilation * pixel_bytes_);
    }
    taps_.resize(RoundUp(window_.taps(), 2));
    weights_bytes_ = std::ssize(taps_) * kBandColumns * int64_t{sizeof(int16_t)};
    workspace_bytes_ =
        epilogue_.workspace_bytes() + weights_bytes_ +
        RoundUp(SpanOf(window_.height, lines_) * line_bytes_ + kBandColumns, kAlignment);
    tasks_ =
        ctx.TasksFor(items_, lines_ * window_.width.output * pixel_bytes_ * window_.taps() / 2);
    ctx.RequestScratch(tasks_ * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    WorkQueue queue(tasks_, items_);
    ctx.RunTasks(tasks_, [&](int task) {
      char* const workspace = static_cast<char*>(ctx.scratch()) + task * workspace_bytes_;
      Int8Epilogue::Task epilogue(epilogue_, ctx, workspace);
      queue.ForEach(task, [&](int64_t item) {
        Convolve(ctx, item, workspace + epilogue_.workspace_bytes(), epilogue);
      });
    });
    return OkStatus();
  }

 private:
  // `image` begins with the band's first channel.
  void Pad(const uint8_t* image, IndexRange lines, int64_t channels, uint8_t padding,
           uint8_t* padded) const {
    const WindowAxis& width = window_.width;
    const int64_t stride = window_.in_channels;
    const int64_t pixel_bytes = pixel_bytes_;
    const int64_t before = std::min(width.pad_before * pixel_bytes, line_bytes_);
    const int64_t inside = std::min(width.input, (line_bytes_ - before) / pixel_bytes);
    const int64_t after = before + inside * pixel_bytes;
    const int64_t count = SpanOf(window_.height, lines.size());
    for (int64_t i = 0; i < count; ++i) {
      uint8_t* const to = padded + i * line_bytes_;
      const int64_t y = window_.height.InputAt(lines.begin, 0) + i;
      if (!window_.height.IsInside(y)) {
        std::memset(to, padding, line_bytes_);
        continue;
      }
      const uint8_t* const from = image + y * width.input * stride;
      std::memset(to, padding, before);
      if (bands_ == 1) {
        std::memcpy(to + before, from, inside * stride);
      } else {
        for (int64_t x = 0; x < inside; ++x)
          CopyBytes(from + x * stride, channels, to + before + x * pixel_bytes);
      }
      std::memset(to + after, padding, line_bytes_ - after);
    }
    if (epilogue_.a_flip() != 0) epilogue_.loops().flip(padded, count * line_bytes_);
  }

  void Convolve(const KernelContext& ctx, int64_t item, char* workspace,
                Int8Epilogue::Task& epilogue) const {
    const int64_t stride = window_.in_channels;
    const int64_t width = window_.width.output;
    const int64_t channel = item % bands_ * kBandColumns;
    const int64_t channels = std::min(kBandColumns, stride - channel);
    const IndexRange lines = SplitEvenly(window_.height.output, blocks_, item / bands_ % blocks_);
    const int64_t image = item / bands_ / blocks_;
    auto* const weights = reinterpret_cast<int16_t*>(workspace);
    auto* const padded = reinterpret_cast<uint8_t*>(workspace + weights_bytes_);
    const auto* const images = static_cast<const uint8_t*>(ctx.input(0).data());
    Pad(images + image * window_.input_pixels() * stride + channel, lines, channels,
        epilogue.a_zero_point() ^ epilogue_.a_flip(), padded);
    epilogue.SetColumns({channel, channel + channels});
    loops_.widen(
        {static_cast<const uint8_t*>(ctx.input(1).data()) + channel, window_.taps(), stride,
         channels, epilogue_.b_dtype() == DType::kUInt8 ? simd::kTopBit : uint8_t{0},
         epilogue.b_zero_points()},
        weights, epilogue.sums());
    epilogue.SetColumnSums(epilogue.sums());
    const int64_t first_pixel = (image * window_.height.output + lines.begin) * width;
    const int64_t step = window_.width.stride * pixel_bytes_;
    for (int64_t begin = 0; begin < lines.size() * width; begin += Int8Epilogue::kRows) {
      const int64_t end = std::min(begin + Int8Epilogue::kRows, lines.size() * width);
      for (int64_t pixel = begin; pixel < end;) {
        const int64_t x = pixel % width;
        const int64_t count = std::min(width - x, end - pixel);
        loops_.convolve({padded + pixel / width * window_.height.stride * line_bytes_ + x * step,
                         step, taps_, weights, count, channels,
                         epilogue.sums() + (pixel - begin) * kBandColumns});
        pixel += count;
      }
      epilogue.Store(end - begin, (first_pixel + begin) * stride + channel, stride);
    }
  }

  // With a stride of 1, their inputs fill about the first-level cache.
  static constexpr int64_t kItemPixels = 448;

  std::shared_ptr<const Int8ConvolutionParams> params_;
  const Window& window_ = params_->window;
  const simd::Int8DepthwiseLoops& loops_ = simd::GetInt8DepthwiseLoops();
  Int8Epilogue epilogue_;
  int64_t bands_ = CeilDiv(window_.in_channels, kBandColumns);
  // Of each image, and the most lines in one.
  int64_t blocks_ = CeilDiv(window_.height.output, CeilDiv(kItemPixels, window_.width.output));
  int64_t lines_ = CeilDiv(window_.height.output, blocks_);
  int64_t items_ = window_.batch * blocks_ * bands_;
  // In the padded copy.
  int64_t pixel_bytes_ = std::min(window_.in_channels, kBandColumns);
  int64_t line_bytes_ = SpanOf(window_.width, window_.width.output) * pixel_bytes_;
  std::vector<int64_t> taps_;
  int tasks_ = 1;
  int64_t weights_bytes_ = 0;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

bool CanPadLines(const Window& window) {
  const auto fits = [](const WindowAxis& axis) {
    const int64_t most = 4 * axis.input + 16;
    return axis.input > 0 && axis.output > 0 && axis.size > 0 && axis.stride <= most &&
           axis.dilation <= most && axis.pad_before <= most && SpanOf(axis, axis.output) <= most;
  };
  return window.batch > 0 && fits(window.height) && fits(window.width);
}

Kernel PrepareInt8Depthwise(PrepareContext& ctx,
                            std::shared_ptr<const Int8ConvolutionParams> params) {
  return Int8Depthwise(ctx, std::move(params));
}

}  // namespace runnel::fused
