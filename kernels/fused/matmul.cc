// A matmul with its epilogue. The result is cut into a grid of work items, and each is one
// single-threaded Gemm over the whole depth, so no thread adds to the sums of another.

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/operands.h"
#include "runnel/kernels/fused/outer_products.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

class FusedMatMul {
 public:
  FusedMatMul(PrepareContext& ctx, const MatMulParams& params)
      : matmul_(params.matmul),
        tiles_(matmul_.packed_for != nullptr ? *matmul_.packed_for : simd::GetGemmTiles()),
        epilogue_(params.epilogue, 0),
        grid_(ctx, matmul_,
              params.epilogue.fused_loop && params.epilogue.fused_loop->NeedsWholeRows()
                  ? matmul_.n
                  : tiles_.panel_columns),
        workspace_bytes_(epilogue_.workspace_bytes() +
                         simd::GemmScratchBytes(matmul_.m, matmul_.n, matmul_.k,
                                                matmul_.a.column_stride,
                                                matmul_.packed_for != nullptr)) {
    ctx.RequestScratch(grid_.tasks() * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    WorkQueue queue = grid_.Queue();
    ctx.RunTasks(grid_.tasks(), [&](int task) {
      char* const workspace = static_cast<char*>(ctx.scratch()) + task * workspace_bytes_;
      const simd::PostOps post_ops = epilogue_.Begin(ctx, workspace);
      const float* const a = FloatsOf(ctx, 0);
      const float* const b = FloatsOf(ctx, 1);
      auto* const c = static_cast<float*>(ctx.output_data(0));
      const auto multiply = [&](const Grid::WorkItem& item) {
        const auto [index, rows, columns] = item;
        const Contraction::Offsets at = matmul_.OffsetsOf(index);
        const int64_t offset = at.c + rows.begin * matmul_.c_row_stride + columns.begin;
        simd::FloatMatMul part = {
            .m = rows.size(),
            .n = columns.size(),
            .k = matmul_.k,
            .a = simd::LeftOperand::Of(MatrixAt(a + at.a, matmul_.a).From(rows.begin, 0)),
            .c = c + offset,
            .c_row_stride = matmul_.c_row_stride};
        if (matmul_.packed_for != nullptr) {
          part.panels = b + columns.begin * matmul_.k;
          part.has_more_panels = columns.end < matmul_.n;
        } else {
          part.b = MatrixAt(b + at.b, matmul_.b).From(0, columns.begin);
        }
        epilogue_.Multiply(tiles_, part, post_ops, offset, matmul_.n, workspace);
      };
      grid_.ForEach(queue, task, [&](const Grid::WorkItem& item) {
        if (alternates_order_) {
          MultiplyInAlternatingOrder(item, multiply);
        } else {
          multiply(item);
        }
      });
    });
    return OkStatus();
  }

 private:
  // A recurrent layer reads the same weights in each step. If they are a little too large for the
  // cache, going through them in the other direction each time finds most of them still there.
  template <typename Multiply>
  void MultiplyInAlternatingOrder(const Grid::WorkItem& item, const Multiply& multiply) const {
    constexpr int64_t kPieces = 8;
    static thread_local bool goes_back = false;
    goes_back = !goes_back;
    const int64_t width = RoundUp(CeilDiv(item.columns.size(), kPieces), tiles_.panel_columns);
    for (int64_t i = 0; i < kPieces; ++i) {
      const int64_t begin = item.columns.begin + (goes_back ? kPieces - 1 - i : i) * width;
      if (begin < item.columns.end)
        multiply({item.matmul, item.rows, {begin, std::min(begin + width, item.columns.end)}});
    }
  }

  const Contraction& matmul_;
  const simd::GemmTiles& tiles_;
  EpilogueRunner epilogue_;
  Grid grid_;
  int64_t workspace_bytes_;
  // For one or two rows, against at least 256 KiB of weights for each task.
  bool alternates_order_ = matmul_.m <= 2 && matmul_.packed_for != nullptr &&
                           matmul_.k * matmul_.n >= grid_.tasks() * (int64_t{1} << 16);
};

RUNNEL_KERNEL("_FusedMatMul", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const MatMulParams& params = *ParamsOf<MatMulParams>(ctx.call().node);
  if (IsSumOfOuterProducts(params)) return PrepareOuterProducts(ctx, params.matmul);
  return FusedMatMul(ctx, params);
});

}  // namespace
}  // namespace runnel::fused
