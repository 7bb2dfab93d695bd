// The gradient of a 3 x 3 filter by Winograd's method, with the steps transposed. Tiles of the
// input and of the result's gradient are transformed, each position is one matmul, [in, tiles] x
// [tiles, out], and the sums over all tiles are transformed back into nine taps.

#include "runnel/kernels/fused/winograd_repair.h"
#include "runnel/kernels/fused/winograd_tiling.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// Each task sums over its own tiles, and the sums are added in order.
class FilterGradient {
 public:
  FilterGradient(PrepareContext& ctx, const FilterGradientParams& params)
      : window_(params.window),
        loops_(*params.winograd),
        tiling_(window_, loops_),
        in_(window_.in_channels),
        out_(window_.out_channels),
        tasks_(ctx.TasksFor(tiling_.size(), loops_.positions * in_ * out_ / 4)),
        block_(std::max<int64_t>(kWinogradBlockFloats / loops_.positions / (in_ + out_),
                                 in_ * out_ > 4096 ? 96 : 48)),
        input_stride_(PositionStride(block_ * in_)),
        gradient_stride_(PositionStride(block_ * out_)),
        sum_stride_(PositionStride(in_ * out_)),
        task_floats_(loops_.positions * (sum_stride_ + input_stride_ + gradient_stride_) +
                     simd::GemmScratchBytes(in_, out_, block_, in_, false) / kFloatBytes),
        repair_(params, tasks_) {
    ctx.RequestScratch(
        std::max(tasks_ * task_floats_ * kFloatBytes, repair_.scratch_bytes(sum_stride_)));
  }

  Status operator()(KernelContext& ctx) const {
    auto* const sums = static_cast<float*>(ctx.scratch());
    ctx.RunTasks(tasks_, [&](int task) {
      Sum(ctx, SplitEvenly(tiling_.size(), tasks_, task), sums + task * task_floats_);
    });
    ctx.ParallelFor(in_, loops_.positions * out_ * (tasks_ + 2), [&](int64_t begin, int64_t end) {
      for (int64_t position = 0; position < loops_.positions; ++position) {
        float* const own = sums + position * sum_stride_ + begin * out_;
        simd::GetFusedRows<float>().add_rows(
            {own + task_floats_, task_floats_, tasks_ - 1, (end - begin) * out_}, own);
      }
      loops_.filter_gradient(sums + begin * out_, sum_stride_, (end - begin) * out_,
                             ctx.output<float>(0).data() + begin * out_, in_ * out_);
    });
    repair_.Run(ctx, sum_stride_);
    return OkStatus();
  }

 private:
  void Sum(const KernelContext& ctx, IndexRange own, float* sums) const {
    float* const inputs = sums + loops_.positions * sum_stride_;
    float* const gradients = inputs + loops_.positions * input_stride_;
    const simd::GemmTiles& gemm = simd::GetGemmTiles();
    for (int64_t first = own.begin; first < own.end; first += block_) {
      const IndexRange tiles = {first, std::min(first + block_, own.end)};
      tiling_.TransformInputs(ctx.input<float>(0).data(), tiles, inputs, input_stride_);
      tiling_.TransformGradients(ctx.input<float>(1).data(), tiles, gradients, gradient_stride_);
      for (int64_t position = 0; position < loops_.positions; ++position) {
        simd::Gemm(gemm,
                   {.m = in_,
                    .n = out_,
                    .k = tiles.size(),
                    .a = simd::LeftOperand::Of({inputs + position * input_stride_, 1, in_}),
                    .b = {gradients + position * gradient_stride_, out_, 1},
                    .c = sums + position * sum_stride_,
                    .c_row_stride = out_,
                    .accumulate = first > own.begin},
                   gradients + loops_.positions * gradient_stride_);
      }
    }
  }

  const Window& window_;
  const simd::WinogradLoops& loops_;
  WinogradTiling tiling_;
  int64_t in_;
  int64_t out_;
  int tasks_;
  int64_t block_;
  int64_t input_stride_;
  int64_t gradient_stride_;
  int64_t sum_stride_;
  int64_t task_floats_;
  FilterGradientRepair repair_;
};

RUNNEL_KERNEL("_FilterGradient", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return FilterGradient(ctx, *ParamsOf<FilterGradientParams>(ctx.call().node));
});

}  // namespace
}  // namespace runnel::fused
