// Matmuls with their epilogues, attention, and the packing of weights.

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

const float* FloatsOf(const KernelContext& ctx, int input) {
  return static_cast<const float*>(ctx.input(input).data());
}

simd::MatrixView<float> MatrixAt(const float* data, const Contraction::Operand& operand) {
  return {data, operand.row_stride, operand.column_stride};
}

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
        alternates_order_ ? MultiplyInAlternatingOrder(item, multiply) : multiply(item);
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
  bool alternates_order_ = matmul_.m <= 2 && matmul_.packed_for != nullptr &&
                  matmul_.k * matmul_.n >= grid_.tasks() * (int64_t{1} << 16);
};

RUNNEL_KERNEL("_FusedMatMul", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return FusedMatMul(ctx, *ParamsOf<MatMulParams>(ctx.call().node));
});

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
    tiles_.pack(MatrixAt(FloatsOf(ctx, 1) + in.b, scores_.b), scores_.k, n, keys);
    tiles_.pack(MatrixAt(FloatsOf(ctx, ctx.num_inputs() - 1) + out.b, weighted_sum_.b), n, weighted_sum_.n, values);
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
      simd::Gemm(tiles_,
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

Status Pack(KernelContext& ctx) {
  const PackParams& params = *ParamsOf<PackParams>(ctx.call().node);
  const int64_t width = params.tiles->panel_columns;
  const simd::MatrixView<float> matrix =
      MatrixAt(FloatsOf(ctx, 0) + params.matrix.offset, params.matrix);
  ctx.ParallelFor(CeilDiv(params.n, width), params.k * width, [&](int64_t begin, int64_t end) {
    params.tiles->pack(matrix.From(0, begin * width), params.k,
                       std::min(end * width, params.n) - begin * width,
                       ctx.output<float>(0).data() + begin * width * params.k);
  });
  return OkStatus();
}
RUNNEL_KERNEL("_Pack", Pack);

}  // namespace
}  // namespace runnel::fused
