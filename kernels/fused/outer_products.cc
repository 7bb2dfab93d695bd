// The loops of a work item, from the outside in:
//
//   for each block of rows         a's is copied, and stays in the second-level cache
//     for each slab of b's columns copied too, and stays in the first-level cache
//       add their product to the sums
//
// If c is small, the items also divide the rows. Each part of them has its own sums, which are
// added in order at the end.

#include "runnel/kernels/fused/outer_products.h"

#include <algorithm>

#include "runnel/kernels/fused/patch_rows.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/simd/fused_rows.h"

namespace runnel::fused {
namespace {

// A slab is 16 KiB, and a block of a up to 160 KiB.
constexpr int64_t kBlockRows = 128;
constexpr int64_t kSlabColumns = 32;

class OuterProducts {
 public:
  // The operands begin that many floats into inputs 0 and 1.
  OuterProducts(PrepareContext& ctx, const PatchRows& a, int64_t a_offset, int64_t n,
                Contraction::Operand b)
      : loops_(simd::GetProductLoops()),
        a_(a),
        a_offset_(a_offset),
        b_(b),
        n_(n),
        m_(a.num_stretches() * a.stretch_size()),
        tasks_(ctx.TasksFor(a.size(), std::max<int64_t>(m_, 16) * n / 4)),
        // Stretches go together while a block holds them. Each takes whole chunks of it.
        joined_(std::clamp<int64_t>(
            PatchRows::kMostColumns / RoundUp(a.stretch_size(), simd::kChunkColumns), 1,
            a.num_stretches())),
        pieces_(CeilDiv(a.stretch_size(), PatchRows::kMostColumns)),
        groups_(CeilDiv(a.num_stretches(), joined_) * pieces_),
        block_(simd::ChunkedLayout(kBlockRows, Cut(a.stretch_size(), pieces_, 0).size())),
        slab_(simd::ChunkedLayout(kBlockRows, kSlabColumns)),
        row_stride_(RoundUp(n, simd::kChunkColumns)),
        task_floats_(joined_ * block_.position_stride + slab_.position_stride) {
    ChooseGrid();
    ctx.RequestScratch(
        (tasks_ * task_floats_ + (parts_ - (sums_in_place() ? 1 : 0)) * m_ * row_stride_) *
        int64_t{sizeof(float)});
  }

  Status operator()(KernelContext& ctx) const {
    WorkQueue queue(tasks_, parts_ * groups_ * ranges_);
    ctx.RunTasks(tasks_, [&](int task) {
      queue.ForEach(task, [&](int64_t item) {
        Sum(ctx, item / (groups_ * ranges_), item / ranges_ % groups_,
            Cut(n_, ranges_, item % ranges_),
            static_cast<float*>(ctx.scratch()) + task * task_floats_);
      });
    });
    if (parts_ == 1 && sums_in_place()) return OkStatus();
    ctx.ParallelFor(m_, parts_ * n_, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        float* const row = ctx.output<float>(0).data() + i * n_;
        if (!sums_in_place()) std::copy_n(SumsOf(ctx, 0) + i * row_stride_, n_, row);
        if (parts_ > 1)
          simd::GetFusedRows<float>().add_rows(
              {SumsOf(ctx, 1) + i * row_stride_, m_ * row_stride_, parts_ - 1, n_}, row);
      }
    });
    return OkStatus();
  }

 private:
  // Between chunks. The first is the largest.
  static IndexRange Cut(int64_t size, int64_t parts, int64_t index) {
    const IndexRange chunks = SplitEvenly(CeilDiv(size, simd::kChunkColumns), parts, index);
    return {chunks.begin * simd::kChunkColumns, std::min(chunks.end * simd::kChunkColumns, size)};
  }

  // Whether the result can hold those of the first part.
  bool sums_in_place() const { return row_stride_ == n_; }
  float* SumsOf(const KernelContext& ctx, int64_t part) const {
    if (sums_in_place() && part-- == 0) return ctx.output<float>(0).data();
    return static_cast<float*>(ctx.scratch()) + tasks_ * task_floats_ + part * m_ * row_stride_;
  }

  void ChooseGrid() {
    // A longer sum would lose precision.
    constexpr int64_t kLongestPart = 1 << 15;
    // In multiply-adds: to copy an element, and to add one of another task's sums.
    constexpr double kCopyCost = 8;
    constexpr double kSumCost = 64;
    const int64_t fewest = CeilDiv(a_.size(), kLongestPart);
    const auto height = static_cast<double>(CeilDiv(m_, groups_));
    double least = 0;
    for (int64_t parts = fewest; parts < fewest + tasks_ && parts <= a_.size(); ++parts) {
      for (int64_t ranges = 1; ranges <= std::min<int64_t>(tasks_, CeilDiv(n_, kSlabColumns));
           ++ranges) {
        const auto width = static_cast<double>(Cut(n_, ranges, 0).size());
        const double item = static_cast<double>(CeilDiv(a_.size(), parts)) *
                                (height * width + kCopyCost * (height + width)) +
                            (parts > 1 ? kSumCost * height * width : 0);
        const double cost = static_cast<double>(CeilDiv(parts * groups_ * ranges, tasks_)) * item;
        if (least > 0 && cost >= least) continue;
        least = cost;
        parts_ = parts;
        ranges_ = ranges;
      }
    }
  }

  void Sum(const KernelContext& ctx, int64_t part, int64_t group, IndexRange columns,
           float* workspace) const {
    const float* const a = ctx.input<float>(0).data() + a_offset_;
    const float* const b = ctx.input<float>(1).data() + b_.offset;
    const IndexRange own = SplitEvenly(a_.size(), parts_, part);
    const int64_t first = group / pieces_ * joined_;
    const int64_t stretches = std::min(joined_, a_.num_stretches() - first);
    const IndexRange piece = Cut(a_.stretch_size(), pieces_, group % pieces_);
    const simd::ChunkedMatrices block = PlacedAt(workspace, block_);
    // It is the same for each stretch.
    const simd::ChunkedMatrices slab = {block.At(joined_, 0, 0), 0, slab_.chunk_stride};
    const simd::RowMajorMatrices sums =
        simd::RowMajorMatrices{SumsOf(ctx, part), a_.stretch_size() * row_stride_, row_stride_}
            .From(first, piece.begin, 0);
    const int64_t slabs = CeilDiv(columns.size(), kSlabColumns);
    const auto slab_at = [&](int64_t index) {
      const int64_t begin = columns.begin + index * kSlabColumns;
      return IndexRange{begin, std::min(begin + kSlabColumns, columns.end)};
    };
    for (int64_t row = own.begin; row < own.end; row += kBlockRows) {
      const IndexRange rows = {row, std::min(row + kBlockRows, own.end)};
      const IndexRange next = {rows.end, std::min(rows.end + kBlockRows, own.end)};
      for (int64_t i = 0; i < stretches; ++i)
        a_.Copy(a, rows, first + i, piece, block.From(i, 0, 0));
      for (int64_t index = 0; index < slabs; ++index) {
        const IndexRange now = slab_at(index);
        loops_.copy(b + row * b_.row_stride + now.begin, b_.row_stride, rows.size(), now.size(),
                    slab);
        // The next slab, and a share of a's next block.
        simd::Lookahead ahead(stretches * loops_.TilesOf(piece.size(), now.size()));
        const IndexRange then = slab_at(index + 1 < slabs ? index + 1 : 0);
        const IndexRange then_rows = index + 1 < slabs ? rows : next;
        if (then_rows.size() > 0)
          ahead.Add(b + then_rows.begin * b_.row_stride + then.begin, then.size(), then_rows.size(),
                    b_.row_stride);
        const IndexRange share = SplitEvenly(next.size(), slabs, index);
        for (int64_t i = 0; i < stretches; ++i)
          a_.Fetch(a, {next.begin + share.begin, next.begin + share.end}, first + i, piece, ahead);
        loops_.multiply_transposed({stretches, piece.size(), now.size(), rows.size(), block, slab,
                                    sums.From(0, 0, now.begin), /*accumulate=*/row > own.begin},
                                   ahead);
      }
    }
  }

  const simd::ProductLoops& loops_;
  PatchRows a_;
  int64_t a_offset_;
  Contraction::Operand b_;
  int64_t n_;
  int64_t m_;
  int tasks_;
  // A group of a's columns is that many stretches, or one of that many pieces of a stretch.
  int64_t joined_;
  int64_t pieces_;
  int64_t groups_;
  simd::ChunkedMatrices block_;
  simd::ChunkedMatrices slab_;
  // Of the sums.
  int64_t row_stride_;
  int64_t task_floats_;
  // Of the rows, and of b's columns.
  int64_t parts_ = 1;
  int64_t ranges_ = 1;
};

// A matrix is one line of pixels, under a window of one.
PatchRows RowsOf(int64_t rows, int64_t columns, int64_t stride) {
  return {{.batch = 1, .width = {.input = rows, .output = rows}, .in_channels = columns}, stride};
}

}  // namespace

bool IsSumOfOuterProducts(const MatMulParams& params) {
  // With less depth the copies would not pay, and with few columns the tiles would be empty.
  constexpr int64_t kFewestRows = 128;
  const Contraction& matmul = params.matmul;
  return matmul.batch.empty() && matmul.packed_for == nullptr && params.epilogue.is_empty() &&
         matmul.a.row_stride == 1 && matmul.a.column_stride >= matmul.m &&
         matmul.b.column_stride == 1 && matmul.c_row_stride == matmul.n &&
         matmul.k >= kFewestRows && std::min(matmul.m, matmul.n) >= 8;
}

Kernel PrepareOuterProducts(PrepareContext& ctx, const Contraction& matmul) {
  return OuterProducts(ctx, RowsOf(matmul.k, matmul.m, matmul.a.column_stride), matmul.a.offset,
                       matmul.n, matmul.b);
}

Kernel PrepareOuterProducts(PrepareContext& ctx, const Window& window) {
  const int64_t in = window.in_channels;
  return OuterProducts(ctx,
                       IsPointwise(window) ? RowsOf(window.batch * window.input_pixels(), in, in)
                                           : PatchRows(window, in),
                       0, window.out_channels, {0, window.out_channels, 1});
}

}  // namespace runnel::fused
