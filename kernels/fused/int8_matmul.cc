// Matmuls of bytes, and convolutions as matmuls of their patches. A work item is a block of rows
// times one band, over the whole depth. The items of a block are consecutive, so a thread copies
// the block once if it must, and then streams the weights past it.

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/int8.h"
#include "runnel/kernels/fused/int8_depthwise.h"
#include "runnel/kernels/fused/int8_epilogue.h"
#include "runnel/kernels/fused/int8_pack.h"
#include "runnel/kernels/fused/int8_patches.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

using simd::kBandColumns;

constexpr int64_t kMostBlockRows = 3 * Int8Epilogue::kRows;

// Into how many blocks the rows of each matmul are cut.
int64_t CountBlocks(const Contraction& matmul, int64_t items_per_block, int tasks) {
  // A block shares the second-level cache with two bands. But each block reads all the weights, so
  // it is not made too short for that.
  constexpr int64_t kBlockBytes = 128 << 10;
  constexpr int64_t kFewestRows = 24;
  constexpr int64_t kItemsPerTask = 3;
  const int64_t rows = std::clamp(kBlockBytes / std::max<int64_t>(matmul.k, 1) / 12 * 12,
                                  int64_t{72}, kMostBlockRows);
  const int64_t fewest = CeilDiv(matmul.m, rows);
  if (tasks == 1) return fewest;
  int64_t blocks = std::max(fewest, CeilDiv(kItemsPerTask * tasks, items_per_block));
  if (blocks * items_per_block % tasks != 0) blocks = RoundUp(blocks, tasks);
  return std::max(fewest, std::min(blocks, matmul.m / kFewestRows));
}

class Int8MatMul {
 public:
  // With a window, the batch is its groups.
  Int8MatMul(PrepareContext& ctx, std::shared_ptr<const Int8Params> params, Contraction matmul,
             const Window* window)
      : params_(std::move(params)),
        matmul_(std::move(matmul)),
        has_groups_(window != nullptr),
        patches_(window != nullptr && !IsPointwise(*window) ? window : nullptr),
        epilogue_(ctx, *params_) {
    const int64_t batch = matmul_.batch_size();
    if (batch == 0 || matmul_.m == 0 || matmul_.n == 0) return;
    // Few rows are bound by reading the weights. An addition is worth some ten products.
    tasks_ = ctx.TasksFor(batch * std::max<int64_t>(matmul_.m, 8) * matmul_.n, matmul_.k / 10 + 1);
    blocks_ = CountBlocks(matmul_, batch * bands_, tasks_);
    items_ = batch * blocks_ * bands_;
    tasks_ = static_cast<int>(std::min<int64_t>(tasks_, items_));
    const bool copies = patches_ != nullptr || epilogue_.a_flip() != 0 || depth_ != matmul_.k ||
                        matmul_.a.column_stride != 1;
    if (copies) copy_stride_ = RoundUp(depth_ + 1, depth_ < 256 ? 16 : kAlignment);
    copy_bytes_ = RoundUp(RowsOf(0).size() * copy_stride_, kAlignment);
    workspace_bytes_ = epilogue_.workspace_bytes() + copy_bytes_;
    if (params_->packed_for == nullptr)
      workspace_bytes_ += simd::BandBytes(tiles_, matmul_.k, std::min(matmul_.n, kBandColumns));
    ctx.RequestScratch(tasks_ * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    if (items_ == 0) return OkStatus();
    WorkQueue queue(tasks_, items_);
    ctx.RunTasks(tasks_, [&](int task) {
      char* const workspace = static_cast<char*>(ctx.scratch()) + task * workspace_bytes_;
      Int8Epilogue::Task epilogue(epilogue_, ctx, workspace);
      auto* const copy = reinterpret_cast<uint8_t*>(workspace + epilogue_.workspace_bytes());
      Block block;
      queue.ForEach(task, [&](int64_t item) {
        const int64_t index = item / bands_;
        if (index != block.index) Load(ctx, index, epilogue.a_zero_point(), copy, block);
        Multiply(ctx, block, item - index * bands_, reinterpret_cast<int8_t*>(copy + copy_bytes_),
                 epilogue);
      });
    });
    return OkStatus();
  }

 private:
  // Rows of a, as uint8.
  struct Block {
    int64_t index = -1;
    // In the batch.
    int64_t matmul = 0;
    Contraction::Offsets offsets = {};
    IndexRange rows = {};
    const uint8_t* data = nullptr;
    int64_t row_stride = 0;
    // They are only needed where b has zero points.
    bool has_sums = false;
    std::array<int32_t, kMostBlockRows> sums = {};
  };

  // The first is the longest.
  IndexRange RowsOf(int64_t block) const {
    const IndexRange strips = SplitEvenly(CeilDiv(matmul_.m, tiles_.rows), blocks_, block);
    return {strips.begin * tiles_.rows, std::min(strips.end * tiles_.rows, matmul_.m)};
  }

  void Load(const KernelContext& ctx, int64_t index, uint8_t zero_point, uint8_t* copy,
            Block& block) const {
    block.index = index;
    block.matmul = index / blocks_;
    block.offsets = matmul_.OffsetsOf(block.matmul);
    block.rows = RowsOf(index % blocks_);
    block.has_sums = false;
    const auto [offset, row_stride, step] = matmul_.a;
    const uint8_t* const a = static_cast<const uint8_t*>(ctx.input(0).data()) + block.offsets.a;
    block.data = copy_stride_ == 0 ? a + block.rows.begin * row_stride : copy;
    block.row_stride = copy_stride_ == 0 ? row_stride : copy_stride_;
    if (copy_stride_ == 0 || matmul_.k == 0) return;
    const int64_t k = matmul_.k;
    if (patches_ != nullptr) {
      CopyPatches(*patches_, a, zero_point ^ epilogue_.a_flip(), block.rows, copy, copy_stride_);
    } else {
      for (int64_t i = 0; i < block.rows.size(); ++i) {
        const uint8_t* const from = a + (block.rows.begin + i) * row_stride;
        uint8_t* const to = copy + i * copy_stride_;
        if (step == 1) CopyBytes(from, k, to);
        for (int64_t p = 0; p < k && step != 1; ++p) to[p] = from[p * step];
      }
    }
    if (epilogue_.a_flip() != 0) epilogue_.loops().flip(copy, block.rows.size() * copy_stride_);
  }

  void SumRows(uint8_t zero_point, Block& block) const {
    const auto zeros = static_cast<uint32_t>(matmul_.k * zero_point);
    for (int64_t i = 0; i < block.rows.size(); ++i)
      block.sums[i] = static_cast<int32_t>(
          epilogue_.loops().sum(block.data + i * block.row_stride, matmul_.k) - zeros);
    block.has_sums = true;
  }

  void Multiply(const KernelContext& ctx, Block& block, int64_t band_index, int8_t* scratch,
                Int8Epilogue::Task& epilogue) const {
    const int64_t column = band_index * kBandColumns;
    const simd::BandSource source =
        BandOf(matmul_.k, matmul_.n, matmul_.b, epilogue_.b_dtype(), column);
    const int64_t group = has_groups_ ? block.matmul : 0;
    const int8_t* band = scratch;
    const int8_t* ahead = nullptr;
    if (params_->packed_for != nullptr) {
      const int8_t* const matrix =
          static_cast<const int8_t*>(ctx.input(1).data()) + group * matrix_bytes_;
      band = matrix + band_index * band_bytes_;
      if (bands_ > 1) ahead = band_index + 1 < bands_ ? band + band_bytes_ : matrix;
    } else {
      const uint8_t* const b = static_cast<const uint8_t*>(ctx.input(1).data()) + block.offsets.b;
      simd::PackBand(tiles_, source, b + column * matmul_.b.column_stride, scratch);
    }
    const int64_t first = group * matmul_.n + column;
    const bool has_zero_points = epilogue.SetColumns({first, first + source.columns});
    epilogue.SetColumnSums(reinterpret_cast<const int32_t*>(band));
    if (has_zero_points && !block.has_sums) SumRows(epilogue.a_zero_point(), block);
    simd::Int8Block part = {.a = nullptr,
                            .a_row_stride = block.row_stride,
                            .rows = 0,
                            .depth = depth_,
                            .panels = band + simd::PanelsOffset(source.columns),
                            .columns = source.columns,
                            .sums = epilogue.sums(),
                            .ahead = ahead,
                            .ahead_strips = CeilDiv(block.rows.size(), tiles_.rows)};
    for (int64_t row = 0; row < block.rows.size(); row += Int8Epilogue::kRows) {
      const int64_t offset =
          block.offsets.c + (block.rows.begin + row) * matmul_.c_row_stride + column;
      part.a = block.data + row * block.row_stride;
      part.rows = std::min(Int8Epilogue::kRows, block.rows.size() - row);
      epilogue.PlanFetches(offset, matmul_.c_row_stride, part);
      tiles_.multiply(part);
      if (has_zero_points)
        epilogue_.loops().subtract_products(&block.sums[row], epilogue.b_zero_points(), part.rows,
                                            part.sums);
      epilogue.Store(part.rows, offset, matmul_.c_row_stride);
    }
  }

  std::shared_ptr<const Int8Params> params_;
  Contraction matmul_;
  bool has_groups_;
  // Null if a is a matrix as it lies.
  const Window* patches_;
  Int8Epilogue epilogue_;
  const simd::Int8Tiles& tiles_ =
      params_->packed_for != nullptr ? *params_->packed_for : simd::GetInt8Tiles();
  int64_t depth_ = tiles_.PaddedDepth(matmul_.k);
  int64_t bands_ = CeilDiv(matmul_.n, kBandColumns);
  int64_t band_bytes_ = simd::BandBytes(tiles_, matmul_.k, kBandColumns);
  int64_t matrix_bytes_ = simd::MatrixBytes(tiles_, matmul_.k, matmul_.n);
  int tasks_ = 1;
  int64_t blocks_ = 0;
  int64_t items_ = 0;
  // 0 if a is read where it lies. It exceeds the depth, so that rows do not share cache sets.
  int64_t copy_stride_ = 0;
  int64_t copy_bytes_ = 0;
  int64_t workspace_bytes_ = 0;
};

template <typename Params>
std::shared_ptr<const Params> SharedParamsOf(const PrepareContext& ctx) {
  return std::dynamic_pointer_cast<const Params>(ctx.call().node.params);
}

RUNNEL_KERNEL("_Int8MatMul", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return PrepareInt8MatMul(ctx, SharedParamsOf<Int8MatMulParams>(ctx));
});
RUNNEL_KERNEL("_Int8Convolution", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return PrepareInt8Convolution(ctx, SharedParamsOf<Int8ConvolutionParams>(ctx));
});

}  // namespace

Kernel PrepareInt8MatMul(PrepareContext& ctx, std::shared_ptr<const Int8MatMulParams> params) {
  const Contraction& matmul = params->matmul;
  return Int8MatMul(ctx, std::move(params), matmul, nullptr);
}

Kernel PrepareInt8Convolution(PrepareContext& ctx,
                              std::shared_ptr<const Int8ConvolutionParams> params) {
  const Int8ConvolutionParams& own = *params;
  if (own.is_depthwise() && CanPadLines(own.window))
    return PrepareInt8Depthwise(ctx, std::move(params));
  return Int8MatMul(ctx, std::move(params), own.AsMatMul(), &own.window);
}

}  // namespace runnel::fused
