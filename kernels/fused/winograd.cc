// 3 x 3 convolutions by Winograd's method, whose transforms are in simd/winograd.h. For each block
// of tiles:
//
//   1. Each tile of the input is transformed, into 16 or 36 positions.
//   2. Each position is one matmul, [tiles, in] x [in, out], with the transformed filter.
//   3. Each tile's products are transformed back, and go through the epilogue.
//
// That takes 2.25 times fewer multiplications than the direct method with tiles of 2, and 4 times
// fewer with tiles of 4. A tile whose result is in doubt is computed again: see winograd_repair.h.

#include "runnel/kernels/fused/winograd.h"

#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/winograd_repair.h"
#include "runnel/kernels/fused/winograd_tiling.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

class Convolution {
 public:
  Convolution(PrepareContext& ctx, const ConvolutionParams& params)
      : window_(params.window),
        loops_(*params.winograd),
        tiles_(*params.packed_for),
        tiling_(window_, loops_),
        epilogue_(params.epilogue, 0),
        repair_(params),
        panels_size_(simd::PanelsSize(tiles_, window_.in_channels, window_.out_channels)),
        tasks_(ctx.TasksFor(tiling_.size() * loops_.positions, panels_size_ / 4)) {
    // Each block reads the whole filter, so the farther away that is, the more tiles must share it:
    // four strips, or sixteen for a filter of over 4 MiB.
    constexpr int64_t kCachedFilterFloats = 1 << 20;
    const int64_t fewest = loops_.positions * panels_size_ > kCachedFilterFloats ? 96 : 24;
    const int64_t size = std::max(
        kWinogradBlockFloats / loops_.positions / (window_.in_channels + window_.out_channels),
        fewest);
    // If the tiles would not give each task two thirds of that, the tasks work on one block
    // together.
    shares_block_ = tasks_ > 1 && 3 * tiling_.size() < 2 * fewest * tasks_;
    blocks_ = shares_block_ ? 1 : RoundUp(std::max<int64_t>(tiling_.size() / size, 1), tasks_);
    const int64_t largest =
        CeilDiv(CeilDiv(tiling_.size(), simd::kTileRows), blocks_) * simd::kTileRows;
    input_stride_ = PositionStride(largest * window_.in_channels);
    product_stride_ = PositionStride(largest * window_.out_channels);
    block_bytes_ = loops_.positions * (input_stride_ + product_stride_) * kFloatBytes;
    ctx.RequestScratch(tasks_ * workspace_bytes() + (shares_block_ ? 1 : tasks_) * block_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    if (shares_block_) return RunTogether(ctx);
    WorkQueue queue(tasks_, blocks_);
    ctx.RunTasks(tasks_, [&](int task) {
      float* const block = BlockOf(ctx, task);
      const simd::PostOps post_ops = epilogue_.Begin(ctx, WorkspaceOf(ctx, task));
      queue.ForEach(task, [&](int64_t index) {
        const IndexRange strips =
            SplitEvenly(CeilDiv(tiling_.size(), simd::kTileRows), blocks_, index);
        const IndexRange tiles = {std::min(strips.begin * simd::kTileRows, tiling_.size()),
                                  std::min(strips.end * simd::kTileRows, tiling_.size())};
        tiling_.TransformInputs(ctx.input<float>(0).data(), tiles, block, input_stride_);
        const float* const filter = ctx.input<float>(1).data();
        for (int64_t position = 0; position < loops_.positions; ++position)
          Multiply(filter, position, tiles.size(), block);
        Store(ctx, task, post_ops, tiles, ProductsOf(block));
      });
    });
    return OkStatus();
  }

 private:
  int64_t workspace_bytes() const {
    return epilogue_.workspace_bytes() + repair_.workspace_bytes();
  }
  char* WorkspaceOf(const KernelContext& ctx, int task) const {
    return static_cast<char*>(ctx.scratch()) + task * workspace_bytes();
  }
  float* BlockOf(const KernelContext& ctx, int task) const {
    return reinterpret_cast<float*>(WorkspaceOf(ctx, tasks_) + task * block_bytes_);
  }
  float* ProductsOf(float* block) const { return block + loops_.positions * input_stride_; }

  // With few tiles, each task takes some positions, and so reads only a part of the filter.
  Status RunTogether(const KernelContext& ctx) const {
    float* const block = BlockOf(ctx, 0);
    ctx.RunTasks(tasks_, [&](int task) {
      const IndexRange tiles = SplitEvenly(tiling_.size(), tasks_, task);
      tiling_.TransformInputs(ctx.input<float>(0).data(), tiles,
                              block + tiles.begin * window_.in_channels, input_stride_);
    });
    WorkQueue queue(tasks_, loops_.positions);
    ctx.RunTasks(tasks_, [&](int task) {
      queue.ForEach(task, [&](int64_t position) {
        Multiply(ctx.input<float>(1).data(), position, tiling_.size(), block);
      });
    });
    ctx.RunTasks(tasks_, [&](int task) {
      const IndexRange tiles = SplitEvenly(tiling_.size(), tasks_, task);
      Store(ctx, task, epilogue_.Begin(ctx, WorkspaceOf(ctx, task)), tiles,
            ProductsOf(block) + tiles.begin * window_.out_channels);
    });
    return OkStatus();
  }

  void Multiply(const float* filter, int64_t position, int64_t tiles, float* block) const {
    simd::Gemm(
        tiles_,
        {.m = tiles,
         .n = window_.out_channels,
         .k = window_.in_channels,
         .a = simd::LeftOperand::Of({block + position * input_stride_, window_.in_channels, 1}),
         .panels = filter + position * panels_size_,
         .has_more_panels = panels_size_ > 1024 && position + 1 < loops_.positions,
         .c = ProductsOf(block) + position * product_stride_,
         .c_row_stride = window_.out_channels},
        nullptr);
  }

  // Transforms the products back. Pixels in doubt wait until there are enough to repair together,
  // and the fused loop runs on a pixel only once it is final.
  void Store(const KernelContext& ctx, int task, const simd::PostOps& post_ops, IndexRange tiles,
             const float* products) const {
    float* const result = ctx.output<float>(0).data();
    const int64_t channels = window_.out_channels;
    const int64_t width = window_.width.output;
    char* const workspace = WorkspaceOf(ctx, task);
    const auto run_fused_loop = [&](int64_t pixel, int64_t count) {
      epilogue_.Run({{pixel, pixel + count}, {0, channels}, result + pixel * channels, channels},
                    workspace);
    };
    std::array<int64_t, PixelRepair::kMostPixels> waiting;
    size_t num_waiting = 0;
    const auto repair = [&] {
      const std::span<const int64_t> pixels(waiting.data(), std::exchange(num_waiting, 0));
      repair_.Compute(ctx, pixels, post_ops, workspace + epilogue_.workspace_bytes());
      for (const int64_t pixel : pixels) run_fused_loop(pixel, 1);
    };
    tiling_.ForEach(tiles, [&](const WinogradTiling::Corner& corner, int64_t i) {
      const int64_t first = (corner.image * window_.height.output + corner.y) * width + corner.x;
      const simd::ResultTile tile = {result, first * channels,
                                     std::min(loops_.tile, window_.height.output - corner.y),
                                     std::min(loops_.tile, width - corner.x), width * channels};
      const bool is_trusted =
          loops_.result(products + i * channels, product_stride_, channels, tile, post_ops);
      for (int64_t y = 0; y < tile.rows; ++y) {
        if (is_trusted) {
          run_fused_loop(first + y * width, tile.columns);
          continue;
        }
        for (int64_t x = 0; x < tile.columns; ++x) {
          const int64_t pixel = first + y * width + x;
          if (repair_.SeesNaN(ctx, pixel)) {
            run_fused_loop(pixel, 1);
          } else {
            waiting[num_waiting++] = pixel;
            if (num_waiting == waiting.size()) repair();
          }
        }
      }
    });
    if (num_waiting > 0) repair();
  }

  const Window& window_;
  const simd::WinogradLoops& loops_;
  const simd::GemmTiles& tiles_;
  WinogradTiling tiling_;
  EpilogueRunner epilogue_;
  PixelRepair repair_;
  int64_t panels_size_;
  int tasks_;
  bool shares_block_;
  int64_t blocks_;
  int64_t input_stride_;
  int64_t product_stride_;
  int64_t block_bytes_;
};

}  // namespace

Kernel PrepareWinograd(PrepareContext& ctx, const ConvolutionParams& params) {
  return Convolution(ctx, params);
}

}  // namespace runnel::fused
