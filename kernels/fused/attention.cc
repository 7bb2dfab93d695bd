// Attention, without storing the matrix of scores. A work item packs the keys and the values of one
// head, and then takes its queries a block of rows at a time:
//
//   block = queries x keys             with the post-ops, such as a scale
//   block = fused loop(block)          such as a mask and a softmax
//   result = block x values
//
// A block has whole rows of scores, so the softmax is the ordinary one, and nothing is rescaled
// afterwards as it is in an online softmax. A mask for padding, or a causal one, leaves zeros at
// the ends of the rows, and the second matmul stops before those.

#include <bit>
#include <cmath>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/operands.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

// Of a cache line.
constexpr int64_t kLine = kAlignment / sizeof(float);

bool IsLineOfZeros(const float* line) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < kLine; ++i) bits |= std::bit_cast<uint32_t>(line[i]);
  return bits == 0;
}

// A number of columns after which all rows have only zeros.
int64_t ColumnsInUse(const simd::Rows<float>& block) {
  int64_t used = 0;
  for (int64_t row = block.rows - 1; row >= 0 && used < block.columns; --row) {
    const float* const weights = block.data + row * block.stride;
    int64_t end = block.columns;
    while (end > used && end > kLine && IsLineOfZeros(weights + end - kLine)) end -= kLine;
    used = std::max(used, end);
  }
  return used;
}

class Attention {
 public:
  Attention(PrepareContext& ctx, const AttentionParams& params)
      : scores_(params.scores),
        weighted_sum_(params.weighted_sum),
        tiles_(simd::GetGemmTiles()),
        epilogue_(params.epilogue, 0),
        grid_(ctx, scores_, scores_.n),
        block_rows_(std::min(
            scores_.m, std::max<int64_t>(kBlockFloats / scores_.n / kRowsUnit, 2) * kRowsUnit)),
        // Without operands to read past the end of, the scores of the panels' padding are computed
        // too, so that no tile ends within a vector.
        columns_(
            std::ranges::any_of(params.epilogue.operands,
                                [](const std::optional<int>& input) { return input.has_value(); })
                ? scores_.n
                : RoundUp(scores_.n, tiles_.lanes)),
        keys_size_(RoundUp(simd::PanelsSize(tiles_, scores_.k, scores_.n), kLine)),
        values_size_(RoundUp(simd::PanelsSize(tiles_, weighted_sum_.k, weighted_sum_.n), kLine)),
        buffers_size_(keys_size_ + values_size_ + RoundUp(block_rows_ * columns_, kLine)),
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
  // Whole strips, and whole groups of rows for a softmax.
  static constexpr int64_t kRowsUnit = 2 * simd::kTileRows;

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
    std::optional<bool> has_finite_values;
    for (int64_t row = item.rows.begin; row < item.rows.end; row += block_rows_) {
      const int64_t rows = std::min(block_rows_, item.rows.end - row);
      simd::Gemm(
          tiles_,
          {.m = rows,
           .n = columns_,
           .k = scores_.k,
           .a = simd::LeftOperand::Of(MatrixAt(FloatsOf(ctx, 0) + in.a, scores_.a).From(row, 0)),
           .panels = keys,
           .c = block,
           .c_row_stride = columns_,
           .post_ops = post_ops.From(in.c + row * n, 0)},
          workspace + epilogue_.workspace_bytes());
      epilogue_.Run({{in.c / n + row, in.c / n + row + rows}, {0, n}, block, columns_}, workspace);
      int64_t depth = ColumnsInUse({block, columns_, rows, n});
      if (depth < n && !has_finite_values) has_finite_values = AreFinite(values);
      // Zero times an infinity is NaN.
      if (has_finite_values == false) depth = n;
      SumValues({block, columns_, rows, depth}, values,
                static_cast<float*>(ctx.output_data(0)) + out.c + row * weighted_sum_.c_row_stride);
    }
  }

  // It may say no for values that are only huge.
  bool AreFinite(const float* values) const {
    const int64_t width = tiles_.panel_columns;
    std::array<float, 4 * kLine> sums = {};
    RUNNEL_DCHECK(width <= std::ssize(sums));
    for (int64_t column = 0; column < weighted_sum_.n; column += width)
      simd::GetFusedRows<float>().add_rows({values + column * scores_.n, width, scores_.n,
                                            std::min(width, weighted_sum_.n - column)},
                                           sums.data());
    return std::ranges::all_of(sums, [](float sum) { return std::isfinite(sum); });
  }

  // If there are fewer weights than values, the panels are further apart than Gemm expects, so it
  // gets one at a time.
  void SumValues(const simd::Rows<float>& weights, const float* values, float* result) const {
    const int64_t width = weights.columns < scores_.n ? tiles_.panel_columns : weighted_sum_.n;
    for (int64_t column = 0; column < weighted_sum_.n; column += width) {
      simd::Gemm(tiles_,
                 {.m = weights.rows,
                  .n = std::min(width, weighted_sum_.n - column),
                  .k = weights.columns,
                  .a = simd::LeftOperand::Of({weights.data, weights.stride, 1}),
                  .panels = values + column * scores_.n,
                  .c = result + column,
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
  // Of a block.
  int64_t columns_;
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
