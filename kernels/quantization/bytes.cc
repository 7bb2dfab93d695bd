// The ops that take bytes to bytes. They treat both 8-bit types as unsigned.

#include "runnel/kernels/simd/quantized_rows.h"
#include "runnel/kernels/support/common.h"
#include "runnel/ops/window.h"

namespace runnel {
namespace {

const uint8_t* BytesOf(const KernelContext& ctx, int input) {
  return static_cast<const uint8_t*>(ctx.input(input).data());
}

RUNNEL_KERNEL("_LookUpBytes", [](PrepareContext& /*ctx*/) -> StatusOr<Kernel> {
  return [look_up = simd::GetQuantizedRows().look_up](KernelContext& run) {
    auto* const y = static_cast<uint8_t*>(run.output_data(0));
    run.ParallelFor(run.input(0).num_elements(), /*cost=*/2, [&](int64_t begin, int64_t end) {
      look_up(BytesOf(run, 1), BytesOf(run, 0) + begin, y + begin, end - begin);
    });
    return OkStatus();
  };
});

// The positions of the input under the window, less the padding. There is at least one.
IndexRange Under(const WindowAxis& axis, int64_t position) {
  return {std::max<int64_t>(axis.InputAt(position, 0), 0),
          std::min(axis.InputAt(position, axis.size), axis.input)};
}

// For each row of the result, the lines under it are folded into one, and then that one's pixels.
class MaxPool {
 public:
  explicit MaxPool(PrepareContext& ctx)
      : window_(*PoolingWindow(ctx.attrs(), ctx.input_shape(0))),
        flip_(ctx.input_dtype(0) == DType::kInt8 ? 0x80 : 0),
        rows_(window_.batch * window_.height.output),
        line_(window_.width.input * window_.in_channels),
        most_terms_(std::max(std::min(window_.height.size, window_.height.input),
                             std::min(window_.width.size, window_.width.input))),
        tasks_(ctx.TasksFor(rows_, line_)),
        workspace_bytes_(RoundUp(most_terms_ * int64_t{sizeof(void*)} + line_, kCacheLine)) {
    ctx.RequestScratch(tasks_ * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    ctx.RunTasks(tasks_, [&](int task) {
      for (int64_t row = rows_ * task / tasks_; row < rows_ * (task + 1) / tasks_; ++row)
        PoolRow(ctx, row, static_cast<char*>(ctx.scratch()) + task * workspace_bytes_);
    });
    return OkStatus();
  }

 private:
  static constexpr int64_t kCacheLine = 64;

  void PoolRow(const KernelContext& ctx, int64_t row, void* workspace) const {
    const std::span terms(static_cast<const uint8_t**>(workspace), most_terms_);
    auto* const line = reinterpret_cast<uint8_t*>(terms.data() + most_terms_);
    const auto fold = [&](const uint8_t* from, IndexRange range, int64_t size, uint8_t* to) {
      for (int64_t i = 0; i < range.size(); ++i) terms[i] = from + (range.begin + i) * size;
      loops_.maximum(terms.first(range.size()), flip_, to, size);
    };
    const WindowAxis &height = window_.height, &width = window_.width;
    const int64_t channels = window_.in_channels;
    fold(BytesOf(ctx, 0) + row / height.output * height.input * line_,
         Under(height, row % height.output), line_, line);
    uint8_t* const y = static_cast<uint8_t*>(ctx.output_data(0)) + row * width.output * channels;
    for (int64_t x = 0; x < width.output; ++x)
      fold(line, Under(width, x), channels, y + x * channels);
  }

  const simd::QuantizedRows& loops_ = simd::GetQuantizedRows();
  Window window_;
  uint8_t flip_;
  int64_t rows_;
  int64_t line_;
  int64_t most_terms_;
  int tasks_;
  int64_t workspace_bytes_;
};

RUNNEL_KERNEL("_IntegerMaxPool", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return MaxPool(ctx);
});

}  // namespace
}  // namespace runnel
