// Attention, without storing the matrix of scores. A work item packs the keys and the values of one
// head, and then takes its queries a block of rows at a time:
//
//   block = queries x keys             with the post-ops, such as a scale
//   block = fused loop(block)          such as a mask and a softmax
//   result = block x values
//
// A block has whole rows of scores, so the softmax is the ordinary one, and nothing is rescaled
// afterwards as it is in an online softmax.

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/operands.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

class Attention {
 public:
  Attention(PrepareContext& ctx, const AttentionParams& params)
      : scores_(params.scores),
        weighted_sum_(params.weighted_sum),
        tiles_(simd::GetGemmTiles()),
        epilogue_(params.epilogue, 0),
        grid_(ctx, scores_, scores_.n),
        block_rows_(std::min(
            scores_.m,
            std::max<int64_t>(kBlockFloats / scores_.n / simd::kTileRows, 4) * simd::kTileRows)),
        keys_size_(RoundUp(simd::PanelsSize(tiles_, scores_.k, scores_.n), kLine)),
        values_size_(RoundUp(simd::PanelsSize(tiles_, weighted_sum_.k, weighted_sum_.n), kLine)),
        buffers_size_(keys_size_ + values_size_ + RoundUp(block_rows_ * scores_.n, kLine)),
        workspace_bytes_(buffers_size_ * int64_t{sizeof(float)} + epilogue_.workspace_bytes() +
                         simd::GemmScratchBytes(scores_.m, scores_.n, scores_.k,
                                                scores_.a.column_stride, /*has_panels=*/true)) {
    RUNNEL_DCHECK(weighted_sum_.k == scores_.n);
    RUNNEL_DCHECK(weighted_sum_.batch_size() == scores_.batch_size());
    ctx.RequestScratch(grid_.tasks() * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    WorkQueue queue = grid_.Queue();
    ctx.RunTasks(grid_.tasks(), [&](int task) {
      auto* const buffers =
          reinterpret_cast<float*>(static_cast<char*>(ctx.scratch()) + task * workspace_bytes_);
      const simd::PostOps post_ops = epilogue_.Begin(ctx, buffers + buffers_size_);
      grid_.ForEach(queue, task,
                    [&](const Grid::WorkItem& item) { Attend(ctx, item, post_ops, buffers); });
    });
    return OkStatus();
  }

 private:
  // A block of scores is 16 KiB, half of a first-level cache, unless four strips of them are more.
  static constexpr int64_t kBlockFloats = 4096;
  static constexpr int64_t kLine = kAlignment / sizeof(float);

  void Attend(const KernelContext& ctx, const Grid::WorkItem& item, const simd::PostOps& post_ops,
              float* buffers) const {
    float* const keys = buffers;
    float* const values = keys + keys_size_;
    float* const block = values + values_size_;
    char* const workspace = reinterpret_cast<char*>(buffers + buffers_size_);
    const Contraction::Offsets in = scores_.OffsetsOf(item.matmul);
    const Contraction::Offsets out = weighted_sum_.OffsetsOf(item.matmul);
    const int64_t n = scores_.n;
    RUNNEL_DCHECK(item.columns.size() == n);
    tiles_.pack(MatrixAt(FloatsOf(ctx, 1) + in.b, scores_.b), scores_.k, n, keys);
    tiles_.pack(MatrixAt(FloatsOf(ctx, ctx.num_inputs() - 1) + out.b, weighted_sum_.b), n,
                weighted_sum_.n, values);
    for (int64_t row = item.rows.begin; row < item.rows.end; row += block_rows_) {
      const int64_t rows = std::min(block_rows_, item.rows.end - row);
      simd::Gemm(
          tiles_,
          {.m = rows,
           .n = n,
           .k = scores_.k,
           .a = simd::LeftOperand::Of(MatrixAt(FloatsOf(ctx, 0) + in.a, scores_.a).From(row, 0)),
           .panels = keys,
           .c = block,
           .c_row_stride = n,
           .post_ops = post_ops.From(in.c + row * n, 0)},
          workspace + epilogue_.workspace_bytes());
      epilogue_.Run({{in.c / n + row, in.c / n + row + rows}, {0, n}, block, n}, workspace);
      simd::Gemm(
          tiles_,
          {.m = rows,
           .n = weighted_sum_.n,
           .k = n,
           .a = simd::LeftOperand::Of({block, n, 1}),
           .panels = values,
           .c = static_cast<float*>(ctx.output_data(0)) + out.c + row * weighted_sum_.c_row_stride,
           .c_row_stride = weighted_sum_.c_row_stride},
          nullptr);
    }
  }

  const Contraction& scores_;
  const Contraction& weighted_sum_;
  const simd::GemmTiles& tiles_;
  EpilogueRunner epilogue_;
  Grid grid_;
  int64_t block_rows_;
  int64_t keys_size_;
  int64_t values_size_;
  int64_t buffers_size_;
  int64_t workspace_bytes_;
};

RUNNEL_KERNEL("_Attention", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Attention(ctx, *ParamsOf<AttentionParams>(ctx.call().node));
});

}  // namespace
}  // namespace runnel::fused
