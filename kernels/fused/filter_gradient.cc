// The gradient of a convolution's filter: by Winograd's method, or as a sum of outer products. A
// network's first layer has so few channels that copying its patches would cost more than
// multiplying them, so they are read where they lie.

#include <algorithm>

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/outer_products.h"
#include "runnel/kernels/fused/padded_images.h"
#include "runnel/kernels/fused/winograd.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// A matmul whose left operand has a row for each weight of one output channel, and a stretch for
// each output line. Each task sums over its own lines, and the sums are added in order.
class NarrowGradient {
 public:
  static bool Suits(const Window& window) {
    constexpr int64_t kMostFloats = 24;
    return std::max(window.width.size, window.width.stride) * window.in_channels <= kMostFloats &&
           window.taps() > 1 && window.width.dilation == 1 && PaddedImages::IsAffordable(window);
  }

  NarrowGradient(PrepareContext& ctx, const Window& window)
      : window_(window),
        tiles_(simd::GetGemmTiles()),
        images_(window),
        m_(window.taps() * window.in_channels),
        n_(window.out_channels),
        lines_(window.batch * window.height.output),
        tasks_(ctx.TasksFor(lines_, window.width.output * m_ * n_ / 4)),
        sums_floats_(RoundUp(m_ * n_, kAlignment / kFloatBytes)),
        task_floats_(2 * sums_floats_ + simd::kGemmScratchBytes / kFloatBytes) {
    for (int64_t y = 0; y < window.height.output; ++y)
      stretches_.push_back(y * window.height.stride * images_.row_stride());
    ctx.RequestScratch(images_.scratch_bytes() + tasks_ * task_floats_ * kFloatBytes);
  }

  Status operator()(KernelContext& ctx) const {
    const float* const images = images_.Pad(ctx, ctx.input<float>(0).data(), ctx.scratch());
    float* const sums = static_cast<float*>(ctx.scratch()) + images_.scratch_bytes() / kFloatBytes;
    ctx.RunTasks(tasks_, [&](int task) {
      Sum(images, ctx.input<float>(1).data(), SplitEvenly(lines_, tasks_, task),
          sums + task * task_floats_);
    });
    const std::span<float> result = ctx.output<float>(0);
    std::ranges::fill(result, 0.0F);
    simd::GetFusedRows<float>().add_rows({sums, task_floats_, tasks_, m_ * n_}, result.data());
    return OkStatus();
  }

 private:
  // Each image is summed by itself, which rounds less.
  void Sum(const float* images, const float* gradient, IndexRange lines, float* sums) const {
    const WindowAxis& height = window_.height;
    const WindowAxis& width = window_.width;
    float* const of_image = sums + sums_floats_;
    std::fill_n(sums, m_ * n_, 0.0F);
    for (int64_t line = lines.begin, count = 0; line < lines.end; line += count) {
      const int64_t y = line % height.output;
      count = std::min(height.output - y, lines.end - line);
      const simd::RowMap weights = {{1, height.dilation * images_.row_stride()},
                                    width.size * window_.in_channels,
                                    height.size};
      simd::Gemm(
          tiles_,
          {.m = m_,
           .n = n_,
           .k = count * width.output,
           .a = {images + line / height.output * images_.image_stride(), weights,
                 width.stride * window_.in_channels, std::span(stretches_).subspan(y, count)},
           .b = {gradient + line * width.output * n_, n_, 1},
           .c = of_image,
           .c_row_stride = n_},
          of_image + sums_floats_);
      simd::GetFusedRows<float>().add_scaled(1, of_image, sums, m_ * n_);
    }
  }

  const Window& window_;
  const simd::GemmTiles& tiles_;
  PaddedImages images_;
  int64_t m_;
  int64_t n_;
  int64_t lines_;
  int tasks_;
  int64_t sums_floats_;
  int64_t task_floats_;
  std::vector<int64_t> stretches_;
};

RUNNEL_KERNEL("_FilterGradient", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const FilterGradientParams& params = *ParamsOf<FilterGradientParams>(ctx.call().node);
  if (params.winograd != nullptr) return PrepareWinograd(ctx, params);
  if (NarrowGradient::Suits(params.window)) return NarrowGradient(ctx, params.window);
  return PrepareOuterProducts(ctx, params.window);
});

}  // namespace
}  // namespace runnel::fused
