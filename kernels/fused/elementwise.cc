// Fused loops as steps of their own. The space is cut into parts, by rows or else by columns, and
// each task runs some of them. Each part has its own sums across rows, which are added in order at
// the end.

#include "runnel/core/base/memory.h"
#include "runnel/core/runtime/variable_resource.h"
#include "runnel/kernels/fused/fused_loop_runner.h"
#include "runnel/kernels/fused/params.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/variable_update.h"

namespace runnel::fused {
namespace {

class FusedLoopKernel {
 public:
  explicit FusedLoopKernel(PrepareContext& ctx)
      : fused_loop_(ParamsOf<FusedLoopParams>(ctx.call().node)->fused_loop), runner_(fused_loop_) {
    const int64_t size = fused_loop_.rows * fused_loop_.columns;
    parts_ = ctx.TasksFor(size, runner_.cost());
    // The number of partial sums, and so the rounding, does not depend on the threads.
    if (runner_.num_sums() > 0)
      parts_ = std::clamp<int64_t>(
          std::min(size / kElementsPerSum, kMaxPartialSums / runner_.num_sums()), 1, kMaxParts);
    // By rows, unless there are so few that the parts would be uneven.
    by_rows_ = fused_loop_.NeedsWholeRows() || fused_loop_.rows >= 4 * parts_ ||
               fused_loop_.rows % parts_ == 0;
    tasks_ = static_cast<int>(std::min<int64_t>(parts_, ctx.TasksFor(size, runner_.cost())));
    // Whole cache lines, so that no two threads write to one.
    sums_stride_ = RoundUp(runner_.num_sums(), kAlignment / sizeof(double));
    ctx.RequestScratch(tasks_ * runner_.workspace_bytes() +
                       parts_ * sums_stride_ * int64_t{sizeof(double)});
  }

  // `in_place_operand` is null unless the fused loop has one.
  void Run(const KernelContext& ctx, Tensor* in_place_operand) const {
    char* const scratch = static_cast<char*>(ctx.scratch());
    auto* const sums = reinterpret_cast<double*>(scratch + tasks_ * runner_.workspace_bytes());
    ctx.RunTasks(tasks_, [&](int task) {
      char* const workspace = scratch + task * runner_.workspace_bytes();
      runner_.Begin(ctx, workspace);
      const IndexRange parts = SplitEvenly(parts_, tasks_, task);
      for (int64_t part = parts.begin; part < parts.end; ++part) {
        FusedLoopRunner::Region region = RegionOf(part);
        region.sums = sums + part * sums_stride_;
        std::fill_n(region.sums, runner_.num_sums(), 0.0);
        if (in_place_operand != nullptr)
          region.in_place_operand = const_cast<void*>(ElementAt(
              *in_place_operand, region.rows.begin * fused_loop_.columns + region.columns.begin));
        runner_.Run(region, workspace);
      }
    });
    if (runner_.num_sums() == 0) return;
    simd::GetFusedRows<double>().add_rows(
        {sums + sums_stride_, sums_stride_, parts_ - 1, runner_.num_sums()}, sums);
    runner_.StoreSums(ctx, sums);
  }

 private:
  // With sums across rows, a part has at least this many elements, and all partial sums together
  // take at most 512 KiB, unless there is only one part.
  static constexpr int64_t kElementsPerSum = 16384;
  static constexpr int64_t kMaxParts = 128;
  static constexpr int64_t kMaxPartialSums = 1 << 16;

  FusedLoopRunner::Region RegionOf(int64_t part) const {
    // Columns are cut between cache lines of floats.
    constexpr int64_t kLine = 16;
    if (by_rows_)
      return {SplitEvenly(fused_loop_.rows, parts_, part),
              {0, fused_loop_.columns},
              nullptr,
              fused_loop_.columns};
    const IndexRange lines = SplitEvenly(CeilDiv(fused_loop_.columns, kLine), parts_, part);
    return {{0, fused_loop_.rows},
            {std::min(lines.begin * kLine, fused_loop_.columns),
             std::min(lines.end * kLine, fused_loop_.columns)},
            nullptr,
            fused_loop_.columns};
  }

  const FusedLoop& fused_loop_;
  FusedLoopRunner runner_;
  int64_t parts_;
  int64_t sums_stride_;
  int tasks_;
  bool by_rows_;
};

RUNNEL_KERNEL("_Elementwise", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return [kernel = FusedLoopKernel(ctx)](KernelContext& run) {
    kernel.Run(run, nullptr);
    return OkStatus();
  };
});

RUNNEL_KERNEL("_Update", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return [kernel = FusedLoopKernel(ctx), type = ctx.call().inputs[0]->handle](KernelContext& run) {
    return UpdateVariables(run, 1, type.dtype, [&](std::span<Tensor* const> values) {
      if (values[0]->shape() != type.shape) {
        return InvalidArgument("variable '", (*VariableResource::Of(run.input(0)))->name(),
                               "' has shape ", values[0]->shape(), ", but its update has shape ",
                               type.shape);
      }
      kernel.Run(run, values[0]);
      return OkStatus();
    });
  };
});

}  // namespace
}  // namespace runnel::fused
