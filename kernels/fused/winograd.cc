// 3 x 3 convolutions by Winograd's method. A block of tiles is transformed, each position of the
// transform is one matrix product over the channels, and the products are transformed back.

#include "runnel/kernels/fused/winograd.h"

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/winograd_repair.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLineFloats = kAlignment / kFloatBytes;
// What the transforms of a block may take of the second-level cache.
constexpr int64_t kBlockFloats = 1 << 16;

// An odd number of cache lines, so that the positions do not fall into one set of the cache.
int64_t PositionStride(int64_t floats) { return (CeilDiv(floats, kLineFloats) | 1) * kLineFloats; }

// The tiles of a convolution's result, counted through the batch.
class Tiling {
 public:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Tiling(const Window& window, const simd::WinogradLoops& loops)
      : window_(window),
        loops_(loops),
        down_(CeilDiv(window.height.output, loops.tile)),
        across_(CeilDiv(window.width.output, loops.tile)),
        zeros_(std::max(window.in_channels, window.out_channels)) {}

  int64_t size() const { return window_.batch * down_ * across_; }

  // Calls `body` with each tile's corner in the result, and its place in the range.
  template <typename Body>
  void ForEach(IndexRange tiles, const Body& body) const {
    Corner corner = {tiles.begin / across_ / down_, tiles.begin / across_ % down_ * loops_.tile,
                     tiles.begin % across_ * loops_.tile};
    for (int64_t i = 0; i < tiles.size(); ++i) {
      body(corner, i);
      corner.x += loops_.tile;
      if (corner.x < window_.width.output) continue;
      corner = corner.y + loops_.tile < window_.height.output
                   ? Corner{corner.image, corner.y + loops_.tile, 0}
                   : Corner{corner.image + 1, 0, 0};
    }
  }

  void TransformInputs(const float* images, IndexRange tiles, float* transformed,
                       int64_t stride) const {
    ForEach(tiles, [&](const Corner& corner, int64_t i) {
      const Corner first = {corner.image, corner.y - window_.height.pad_before,
                            corner.x - window_.width.pad_before};
      Transform(loops_.input, loops_.tile + 2, images,
                {window_.height.input, window_.width.input, window_.in_channels}, first,
                transformed + i * window_.in_channels, stride);
    });
  }

  void TransformGradients(const float* images, IndexRange tiles, float* transformed,
                          int64_t stride) const {
    ForEach(tiles, [&](const Corner& corner, int64_t i) {
      Transform(loops_.result_gradient, loops_.tile, images,
                {window_.height.output, window_.width.output, window_.out_channels}, corner,
                transformed + i * window_.out_channels, stride);
    });
  }

 private:
  void Transform(simd::WinogradLoops::Forward transform, int64_t side, const float* images,
                 std::array<int64_t, 3> sizes, const Corner& first, float* to,
                 int64_t stride) const {
    const auto [height, width, channels] = sizes;
    std::array<const float*, 36> pixels;
    const float** pixel = pixels.data();
    for (int64_t y = first.y; y < first.y + side; ++y) {
      const uint64_t inside = y >= 0 && y < height ? width : 0;
      int64_t offset = ((first.image * height + y) * width + first.x) * channels;
      for (int64_t x = first.x; x < first.x + side; ++x, offset += channels)
        *pixel++ = static_cast<uint64_t>(x) < inside ? images + offset : zeros_.data();
    }
    transform(pixels.data(), channels, to, stride);
  }

  const Window& window_;
  const simd::WinogradLoops& loops_;
  int64_t down_;
  int64_t across_;
  std::vector<float> zeros_;
};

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
    // Each block reads the whole filter, so the farther away that is, the more tiles must share it.
    constexpr int64_t kCachedFilterFloats = 1 << 20;
    const int64_t fewest = loops_.positions * panels_size_ > kCachedFilterFloats ? 96 : 24;
    const int64_t size = std::max(
        kBlockFloats / loops_.positions / (window_.in_channels + window_.out_channels), fewest);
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
    tiling_.ForEach(tiles, [&](const Tiling::Corner& corner, int64_t i) {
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
  Tiling tiling_;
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

// Each task sums over its own tiles, and the sums are added in order.
class FilterGradient {
 public:
  FilterGradient(PrepareContext& ctx, const FilterGradientParams& params)
      : window_(params.window),
        loops_(*params.winograd),
        tiling_(window_, loops_),
        in_(window_.in_channels),
        out_(window_.out_channels),
        tasks_(ctx.TasksFor(tiling_.size(), loops_.positions * in_ * out_ / 4)),
        block_(std::max<int64_t>(kBlockFloats / loops_.positions / (in_ + out_),
                                 in_ * out_ > 4096 ? 96 : 48)),
        input_stride_(PositionStride(block_ * in_)),
        gradient_stride_(PositionStride(block_ * out_)),
        sum_stride_(PositionStride(in_ * out_)),
        task_floats_(loops_.positions * (sum_stride_ + input_stride_ + gradient_stride_) +
                     simd::GemmScratchBytes(in_, out_, block_, in_, false) / kFloatBytes),
        repair_(params, tasks_) {
    ctx.RequestScratch(
        std::max(tasks_ * task_floats_ * kFloatBytes, repair_.scratch_bytes(sum_stride_)));
  }

  Status operator()(KernelContext& ctx) const {
    auto* const sums = static_cast<float*>(ctx.scratch());
    ctx.RunTasks(tasks_, [&](int task) {
      Sum(ctx, SplitEvenly(tiling_.size(), tasks_, task), sums + task * task_floats_);
    });
    ctx.ParallelFor(in_, loops_.positions * out_ * (tasks_ + 2), [&](int64_t begin, int64_t end) {
      for (int64_t position = 0; position < loops_.positions; ++position) {
        float* const own = sums + position * sum_stride_ + begin * out_;
        simd::GetFusedRows<float>().add_rows(
            {own + task_floats_, task_floats_, tasks_ - 1, (end - begin) * out_}, own);
      }
      loops_.filter_gradient(sums + begin * out_, sum_stride_, (end - begin) * out_,
                             ctx.output<float>(0).data() + begin * out_, in_ * out_);
    });
    repair_.Run(ctx, sum_stride_);
    return OkStatus();
  }

 private:
  void Sum(const KernelContext& ctx, IndexRange own, float* sums) const {
    float* const inputs = sums + loops_.positions * sum_stride_;
    float* const gradients = inputs + loops_.positions * input_stride_;
    const simd::GemmTiles& gemm = simd::GetGemmTiles();
    for (int64_t first = own.begin; first < own.end; first += block_) {
      const IndexRange tiles = {first, std::min(first + block_, own.end)};
      tiling_.TransformInputs(ctx.input<float>(0).data(), tiles, inputs, input_stride_);
      tiling_.TransformGradients(ctx.input<float>(1).data(), tiles, gradients, gradient_stride_);
      for (int64_t position = 0; position < loops_.positions; ++position) {
        simd::Gemm(gemm,
                   {.m = in_,
                    .n = out_,
                    .k = tiles.size(),
                    .a = simd::LeftOperand::Of({inputs + position * input_stride_, 1, in_}),
                    .b = {gradients + position * gradient_stride_, out_, 1},
                    .c = sums + position * sum_stride_,
                    .c_row_stride = out_,
                    .accumulate = first > own.begin},
                   gradients + loops_.positions * gradient_stride_);
      }
    }
  }

  const Window& window_;
  const simd::WinogradLoops& loops_;
  Tiling tiling_;
  int64_t in_;
  int64_t out_;
  int tasks_;
  int64_t block_;
  int64_t input_stride_;
  int64_t gradient_stride_;
  int64_t sum_stride_;
  int64_t task_floats_;
  FilterGradientRepair repair_;
};

RUNNEL_KERNEL("_FilterGradient", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return FilterGradient(ctx, *ParamsOf<FilterGradientParams>(ctx.call().node));
});

Status TransformFilter(KernelContext& ctx) {
  constexpr int64_t kTaps = WinogradFilterParams::kTaps;
  constexpr int64_t kDepths = 16;
  const WinogradFilterParams& params = *ParamsOf<WinogradFilterParams>(ctx.call().node);
  const int64_t k = params.in_channels;
  const int64_t n = params.out_channels;
  const int64_t width = params.tiles->panel_columns;
  const int64_t parts = CeilDiv(k, kDepths);
  const float* const filter = ctx.input<float>(0).data();
  float* const result = ctx.output<float>(0).data();
  const int64_t positions = params.winograd->positions;
  const int64_t panels_size = simd::PanelsSize(*params.tiles, k, n);
  const auto transform_piece = [&](int64_t p, int64_t column) {
    const int64_t depth = std::min(kDepths, k - p);
    float* const piece = result + column * k + p * width;
    std::array<const float*, kTaps> taps;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const auto [offset, row_stride, column_stride] = params.MatrixOf(tap);
      const simd::MatrixView<float> matrix = {filter + offset, row_stride, column_stride};
      float* const packed = piece + (positions + tap) * panels_size;
      if (n - column < width) std::fill_n(packed, depth * width, 0.0F);
      params.tiles->pack(matrix.From(p, column), depth, std::min(width, n - column), packed);
      taps[tap] = packed;
    }
    params.winograd->filter(taps.data(), depth * width, piece, panels_size);
  };
  ctx.ParallelFor(CeilDiv(n, width) * parts, kDepths * width * positions * 4,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t index = begin; index < end; ++index)
                      transform_piece(index % parts * kDepths, index / parts * width);
                  });
  return OkStatus();
}
RUNNEL_KERNEL("_TransformFilter", TransformFilter);

}  // namespace

Kernel PrepareWinograd(PrepareContext& ctx, const ConvolutionParams& params) {
  return Convolution(ctx, params);
}

}  // namespace runnel::fused
