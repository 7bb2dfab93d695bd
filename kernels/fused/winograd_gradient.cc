// The gradient of a 3 x 3 filter by Winograd's method, with the steps transposed. Tiles of the
// input and of the result's gradient are transformed, each position is one matmul, [in, tiles] x
// [tiles, out], and the sums over all tiles are transformed back into nine taps.

#include "runnel/kernels/fused/winograd.h"
#include "runnel/kernels/fused/winograd_repair.h"
#include "runnel/kernels/fused/winograd_tiling.h"
#include "runnel/kernels/simd/fused_rows.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// Each task sums over its own tiles, and the sums are added in order.
class FilterGradient {
 public:
  FilterGradient(PrepareContext& ctx, const FilterGradientParams& params)
      : window_(params.window),
        loops_(*params.winograd),
        products_(simd::GetProductLoops()),
        tiling_(window_, loops_),
        in_(window_.in_channels),
        out_(window_.out_channels),
        tasks_(ctx.TasksFor(tiling_.size(), loops_.positions * in_ * out_ / 4)),
        // Each block adds to all the sums, so the more of those, the more tiles must share that.
        block_(in_ * out_ > 4096   ? 96
               : in_ * out_ > 1024 ? 48
                                   : 32),
        inputs_(simd::ChunkedLayout(block_, in_)),
        gradients_(simd::ChunkedLayout(block_, out_)),
        sums_(simd::RowMajorLayout(in_, out_)),
        task_floats_(loops_.positions * (sums_.position_stride + inputs_.position_stride +
                                         gradients_.position_stride)),
        repair_(params, tasks_) {
    ctx.RequestScratch(std::max(tasks_ * task_floats_ * kFloatBytes, repair_.scratch_bytes(sums_)));
  }

  Status operator()(KernelContext& ctx) const {
    const simd::RowMajorMatrices sums = PlacedAt(static_cast<float*>(ctx.scratch()), sums_);
    ctx.RunTasks(tasks_, [&](int task) {
      Sum(ctx, SplitEvenly(tiling_.size(), tasks_, task), sums.data + task * task_floats_);
    });
    ctx.ParallelFor(in_, loops_.positions * out_ * (tasks_ + 2), [&](int64_t begin, int64_t end) {
      // Rows that have no gaps are added as one.
      const int64_t joined = sums.row_stride == out_ ? end - begin : 1;
      for (int64_t position = 0; position < loops_.positions; ++position) {
        for (int64_t c = begin; c < end; c += joined) {
          float* const own = sums.At(position, c, 0);
          simd::GetFusedRows<float>().add_rows(
              {own + task_floats_, task_floats_, tasks_ - 1, joined * out_}, own);
        }
      }
      for (int64_t c = begin; c < end; ++c) {
        loops_.filter_gradient(sums.At(0, c, 0), sums.position_stride, out_,
                               ctx.output<float>(0).data() + c * out_, in_ * out_);
      }
    });
    repair_.Run(ctx, sums);
    return OkStatus();
  }

 private:
  void Sum(const KernelContext& ctx, IndexRange own, float* memory) const {
    const float* const images = ctx.input<float>(0).data();
    const float* const result = ctx.input<float>(1).data();
    const simd::RowMajorMatrices sums = PlacedAt(memory, sums_);
    const simd::ChunkedMatrices inputs = PlacedAt(sums.At(loops_.positions, 0, 0), inputs_);
    const simd::ChunkedMatrices gradients = PlacedAt(inputs.At(loops_.positions, 0, 0), gradients_);
    for (int64_t first = own.begin; first < own.end; first += block_) {
      const IndexRange tiles = {first, std::min(first + block_, own.end)};
      tiling_.TransformInputs(images, tiles, inputs);
      tiling_.TransformGradients(result, tiles, gradients);
      const IndexRange next = {tiles.end, std::min(tiles.end + block_, own.end)};
      simd::Lookahead ahead(loops_.positions * products_.TilesOf(in_, out_));
      tiling_.FetchInputs(images, next, ahead);
      tiling_.FetchResults(result, next, ahead);
      products_.multiply_transposed({loops_.positions, in_, out_, tiles.size(), inputs, gradients,
                                     sums, /*accumulate=*/first > own.begin},
                                    ahead);
    }
  }

  const Window& window_;
  const simd::WinogradLoops& loops_;
  const simd::ProductLoops& products_;
  WinogradTiling tiling_;
  int64_t in_;
  int64_t out_;
  int tasks_;
  int64_t block_;
  // The layouts of a task's memory.
  simd::ChunkedMatrices inputs_;
  simd::ChunkedMatrices gradients_;
  simd::RowMajorMatrices sums_;
  int64_t task_floats_;
  FilterGradientRepair repair_;
};

}  // namespace

Kernel PrepareWinograd(PrepareContext& ctx, const FilterGradientParams& params) {
  return FilterGradient(ctx, params);
}

}  // namespace runnel::fused
