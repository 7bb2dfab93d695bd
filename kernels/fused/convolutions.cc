// Convolutions with their epilogues: direct, depthwise or by Winograd's method, as the params say.

#include "runnel/kernels/fused/convolution_stage.h"
#include "runnel/kernels/fused/depthwise_block.h"
#include "runnel/kernels/fused/winograd.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

// One matmul, whose left operand is read straight from the images.
Kernel PrepareDirect(PrepareContext& ctx, const ConvolutionStage& stage) {
  const Grid grid(ctx, stage.AsMatMul(), stage.panel_columns());
  const int64_t padded_bytes = stage.images().scratch_bytes();
  const int64_t workspace_bytes = stage.workspace_bytes();
  ctx.RequestScratch(padded_bytes + grid.tasks() * workspace_bytes);
  return [=](KernelContext& run) {
    const float* const images = stage.images().Pad(run, run.input<float>(0).data(), run.scratch());
    float* const result = run.output<float>(0).data();
    WorkQueue queue = grid.Queue();
    run.RunTasks(grid.tasks(), [&](int task) {
      const ConvolutionStage::Bound bound = stage.Begin(
          run, static_cast<char*>(run.scratch()) + padded_bytes + task * workspace_bytes);
      grid.ForEach(queue, task, [&](const Grid::WorkItem& item) {
        stage.Direct(bound, images, 0, item.rows, item.columns,
                     result + item.rows.begin * stage.window().out_channels + item.columns.begin);
      });
    });
    return OkStatus();
  };
}

RUNNEL_KERNEL("_Convolution", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const ConvolutionParams& params = *ParamsOf<ConvolutionParams>(ctx.call().node);
  if (params.winograd != nullptr) return PrepareWinograd(ctx, params);
  if (params.window.groups > 1) return PrepareDepthwise(ctx, params);
  return PrepareDirect(ctx, {params, 0});
});

}  // namespace
}  // namespace runnel::fused
