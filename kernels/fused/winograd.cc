// 3 x 3 convolutions by Winograd's method, whose transforms are in simd/winograd.h. A work item is
// a block of tiles and a range of the result's channels:
//
//   1. Each tile of the input is transformed, into 16 or 36 positions.
//   2. Each position is one matmul, [tiles, in] x [in, out], with the transformed filter
//      (winograd_filter.h).
//   3. Each tile's products are transformed back, and go through the epilogue.
//
// That takes 2.25 times fewer multiplications than the direct method with tiles of 2, and 4 times
// fewer with tiles of 4. A tile whose result is in doubt is computed again: see winograd_repair.h.

#include "runnel/kernels/fused/winograd.h"

#include <utility>

#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/winograd_filter.h"
#include "runnel/kernels/fused/winograd_repair.h"
#include "runnel/kernels/fused/winograd_tiling.h"
#include "runnel/kernels/fused/work_sharing.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

class Convolution {
 public:
  Convolution(PrepareContext& ctx, const ConvolutionParams& params)
      : params_(params),
        window_(params.window),
        loops_(*params.winograd),
        tiling_(window_, loops_),
        epilogue_(params.epilogue, 0),
        tasks_(ctx.TasksFor(tiling_.size() * loops_.positions,
                            window_.in_channels * window_.out_channels / 4)),
        filter_(params, tiling_.size(), tasks_),
        repair_(params, filter_.packed_for()),
        strip_(simd::GetProductLoops().tile_rows) {
    ChooseGrid();
    const int64_t largest = TilesOf(0).size();
    inputs_ = simd::ChunkedLayout(largest, window_.in_channels);
    products_ = simd::RowMajorLayout(largest, WidestRange(ranges_));
    // Where positions are multiplied in order, each one's products can take the place of the last
    // one's inputs, which are still in the first-level cache.
    if (filter_.is_whole())
      inputs_.position_stride = products_.position_stride =
          std::max(inputs_.position_stride, products_.position_stride);
    inputs_offset_ = (filter_.is_whole() ? 1 : loops_.positions) * products_.position_stride;
    workspace_bytes_ = epilogue_.workspace_bytes() + filter_.workspace_bytes() +
                       repair_.workspace_bytes() +
                       (inputs_offset_ + loops_.positions * inputs_.position_stride) * kFloatBytes;
    ctx.RequestScratch(filter_.panels_bytes() + tasks_ * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    const float* const panels = filter_.Panels(ctx, ctx.scratch());
    WorkQueue queue(tasks_, blocks_ * ranges_);
    ctx.RunTasks(tasks_, [&](int task) {
      char* free =
          static_cast<char*>(ctx.scratch()) + filter_.panels_bytes() + task * workspace_bytes_;
      const auto take = [&](int64_t bytes) {
        return reinterpret_cast<float*>(std::exchange(free, free + bytes));
      };
      Worker worker = {.panels = panels,
                       .for_epilogue = take(epilogue_.workspace_bytes()),
                       .for_filter = take(filter_.workspace_bytes()),
                       .for_repair = take(repair_.workspace_bytes()),
                       .block = take(0)};
      worker.post_ops = epilogue_.Begin(ctx, worker.for_epilogue);
      if (filter_.is_whole()) filter_.TransformWhole(panels, worker.for_filter);
      queue.ForEach(task, [&](int64_t item) {
        Run(ctx, worker, TilesOf(item / ranges_), ChannelsOf(ranges_, item % ranges_));
      });
    });
    return OkStatus();
  }

 private:
  struct Worker {
    const float* panels;
    void* for_epilogue;
    void* for_filter;
    void* for_repair;
    float* block;
    simd::PostOps post_ops = {};
  };

  // Channels are cut between panels, and a tile is checked by no fewer than these.
  int64_t channel_unit() const { return RoundUp(32, filter_.packed_for().panel_columns); }
  int64_t channel_units() const {
    return std::max<int64_t>(window_.out_channels / channel_unit(), 1);
  }
  IndexRange ChannelsOf(int64_t ranges, int64_t index) const {
    const IndexRange units = SplitEvenly(channel_units(), ranges, index);
    return {units.begin * channel_unit(),
            index + 1 == ranges ? window_.out_channels : units.end * channel_unit()};
  }
  int64_t WidestRange(int64_t ranges) const {
    return std::max(ChannelsOf(ranges, 0).size(), ChannelsOf(ranges, ranges - 1).size());
  }

  // Whole strips, but for the last. The first block is the largest.
  IndexRange TilesOf(int64_t block) const {
    const IndexRange strips = SplitEvenly(CeilDiv(tiling_.size(), strip_), blocks_, block);
    return {strips.begin * strip_, std::min(strips.end * strip_, tiling_.size())};
  }

  void ChooseGrid() {
    const int64_t tiles = tiling_.size();
    const int64_t strips = CeilDiv(tiles, strip_);
    if (filter_.is_whole()) {
      // Each block reads the filter, so enough tiles must share that.
      constexpr int64_t kFewestTiles = 24;
      const int64_t channels = std::max(window_.in_channels, window_.out_channels);
      const int64_t size =
          std::max(kWinogradBlockFloats / 2 / loops_.positions / channels, kFewestTiles);
      blocks_ = std::min(RoundUp(std::max<int64_t>(tiles / size, 1), tasks_), strips);
      return;
    }
    // An item transforms its tiles and its part of the filter. For each channel of the input, those
    // cost about as much as this many columns or rows of its matmuls.
    constexpr int64_t kTileCost = 6;
    constexpr int64_t kColumnCost = 7;
    // More would take much memory, and gain little.
    constexpr int64_t kMostTiles = 128;
    int64_t least = INT64_MAX;
    for (int64_t ranges = 1; ranges <= std::min<int64_t>(tasks_, channel_units()); ++ranges) {
      const int64_t blocks = std::min(RoundUp(CeilDiv(tiles, kMostTiles), tasks_ / ranges), strips);
      const int64_t height = std::min(CeilDiv(strips, blocks) * strip_, tiles);
      const int64_t width = WidestRange(ranges);
      const int64_t cost = CeilDiv(blocks * ranges, tasks_) *
                           (height * width + kTileCost * height + kColumnCost * width);
      if (cost >= least) continue;
      least = cost;
      blocks_ = blocks;
      ranges_ = ranges;
    }
  }

  void Run(const KernelContext& ctx, const Worker& worker, IndexRange tiles,
           IndexRange channels) const {
    const float* const images = ctx.input<float>(0).data();
    const WinogradFilter::Block block = {tiles.size(), channels,
                                         PlacedAt(worker.block + inputs_offset_, inputs_),
                                         PlacedAt(worker.block, products_)};
    tiling_.TransformInputs(images, tiles, block.inputs);
    if (filter_.is_whole()) {
      simd::Lookahead ahead(filter_.StepsFor(tiles.size()));
      tiling_.FetchResults(ctx.output<float>(0).data(), tiles, ahead);
      if (const float* residual = worker.post_ops.operands[simd::PostOps::kResidual])
        tiling_.FetchResults(residual, tiles, ahead);
      tiling_.FetchInputs(images, {tiles.end, tiles.end + tiles.size()}, ahead);
      filter_.MultiplyWhole(block, worker.for_filter, ahead);
    } else {
      filter_.MultiplyInPieces(worker.panels, block, worker.for_filter);
    }
    Store(ctx, worker, tiles, block);
    if (params_.epilogue.fused_loop) RunFusedLoop(ctx, worker, tiles, channels);
  }

  simd::ResultTiles PixelsOf(const KernelContext& ctx, const WinogradTiling::Run& run,
                             IndexRange channels) const {
    const int64_t height = window_.height.output;
    const int64_t width = window_.width.output;
    const int64_t stride = window_.out_channels;
    return {.result = ctx.output<float>(0).data(),
            .offset = ((run.image * height + run.y) * width + run.x) * stride + channels.begin,
            .rows = std::min(loops_.tile, height - run.y),
            .columns = std::min(run.count * loops_.tile, width - run.x),
            .channels = channels.size(),
            .row_stride = width * stride,
            .column_stride = stride};
  }

  // Transforms the products back. Pixels in doubt wait until there are enough to repair together.
  void Store(const KernelContext& ctx, const Worker& worker, IndexRange tiles,
             const WinogradFilter::Block& block) const {
    const simd::PostOps post_ops = worker.post_ops.From(0, block.columns.begin);
    std::array<int64_t, PixelRepair::kMostPixels> waiting;
    size_t num_waiting = 0;
    const auto repair = [&] {
      repair_.Compute(ctx, worker.panels, {waiting.data(), std::exchange(num_waiting, 0)},
                      block.columns, post_ops, worker.for_repair);
    };
    tiling_.ForEachRun(tiles, [&](const WinogradTiling::Run& run) {
      const simd::ResultTiles pixels = PixelsOf(ctx, run, block.columns);
      const uint64_t in_doubt =
          loops_.result(block.products.From(0, run.first, 0), pixels, post_ops);
      for (int64_t x = 0; in_doubt != 0 && x < pixels.columns; ++x) {
        if (((in_doubt >> (x / loops_.tile)) & 1) == 0) continue;
        for (int64_t y = 0; y < pixels.rows; ++y) {
          const int64_t pixel = (pixels.offset + y * pixels.row_stride) / pixels.column_stride + x;
          if (!repair_.SeesNaN(ctx, pixel)) waiting[num_waiting++] = pixel;
          if (num_waiting == waiting.size()) repair();
        }
      }
    });
    if (num_waiting > 0) repair();
  }

  void RunFusedLoop(const KernelContext& ctx, const Worker& worker, IndexRange tiles,
                    IndexRange channels) const {
    tiling_.ForEachRun(tiles, [&](const WinogradTiling::Run& run) {
      const simd::ResultTiles pixels = PixelsOf(ctx, run, channels);
      // Whole lines follow one another.
      const int64_t joined = pixels.columns == window_.width.output ? pixels.rows : 1;
      for (int64_t y = 0; y < pixels.rows; y += joined) {
        const int64_t offset = pixels.offset + y * pixels.row_stride;
        const int64_t first = offset / pixels.column_stride;
        epilogue_.Run({{first, first + joined * pixels.columns},
                       channels,
                       pixels.result + offset,
                       pixels.column_stride},
                      worker.for_epilogue);
      }
    });
  }

  const ConvolutionParams& params_;
  const Window& window_;
  const simd::WinogradLoops& loops_;
  WinogradTiling tiling_;
  EpilogueRunner epilogue_;
  int tasks_;
  WinogradFilter filter_;
  PixelRepair repair_;
  // The tiles that the microkernel takes at a time.
  int64_t strip_;
  // Of tiles, and of channels.
  int64_t blocks_ = 1;
  int64_t ranges_ = 1;
  // Of a block. Its products come first.
  simd::ChunkedMatrices inputs_;
  simd::RowMajorMatrices products_;
  int64_t inputs_offset_;
  int64_t workspace_bytes_;
};

}  // namespace

Kernel PrepareWinograd(PrepareContext& ctx, const ConvolutionParams& params) {
  return Convolution(ctx, params);
}

}  // namespace runnel::fused
