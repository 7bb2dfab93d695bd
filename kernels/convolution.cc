// Convolution as matrix products. Each output pixel has a patch: the inputs under the window,
// laid out like a column of the filter. With the patches as rows,
//
//   output = patches * filter      d_patches = d_output * filter'      d_filter = patches' *
//   d_output
//
// Patches are made a tile at a time, so they stay in cache and scratch stays small.

#include <algorithm>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/typed_kernel.h"
#include "runnel/ops/window.h"

namespace runnel {
namespace {

template <typename T>
class Patches {
 public:
  // What one task has to itself.
  struct Workspace {
    void* for_gemm;
    T* tile;
  };

  explicit Patches(const Window& window)
      : window_(window),
        size_(window.height.size * window.width.size * window.in_channels),
        tile_rows_(std::clamp<int64_t>(kTileElements / std::max<int64_t>(size_, 1), 48, 768)) {}

  const Window& window() const { return window_; }
  int64_t size() const { return size_; }
  int64_t pixels_per_image() const { return window_.height.output * window_.width.output; }
  int64_t pixels() const { return window_.batch * pixels_per_image(); }
  int64_t cost_per_pixel() const { return size_ * (1 + window_.out_channels / 4); }

  int64_t workspace_bytes() const {
    return simd::kGemmScratchBytes + RoundUp(tile_rows_ * size_ * int64_t{sizeof(T)}, kAlignment);
  }
  Workspace WorkspaceOf(const KernelContext& ctx, int task) const {
    char* start = static_cast<char*>(ctx.scratch()) + task * workspace_bytes();
    return {start, reinterpret_cast<T*>(start + simd::kGemmScratchBytes)};
  }

  template <typename Body>
  void ForEachTile(IndexRange pixels, const Body& body) const {
    for (int64_t begin = pixels.begin; begin < pixels.end; begin += tile_rows_) {
      body(IndexRange{begin, std::min(begin + tile_rows_, pixels.end)});
    }
  }

  void Extract(const T* images, IndexRange pixels, T* tile) const {
    ForEachRun(pixels, [&](int64_t in_tile, int64_t in_images, int64_t count) {
      if (in_images < 0) {
        std::fill_n(tile + in_tile, count, T{0});
      } else {
        std::copy_n(images + in_images, count, tile + in_tile);
      }
    });
  }

  void AddBack(const T* tile, IndexRange pixels, T* images, simd::Loop add) const {
    ForEachRun(pixels, [&](int64_t in_tile, int64_t in_images, int64_t count) {
      if (in_images >= 0)
        simd::Apply(add, images + in_images, tile + in_tile, images + in_images, count);
    });
  }

 private:
  static constexpr int64_t kTileElements = 32768;

  // Visits the stretches that are contiguous in both the tile and the images. Padding is at -1.
  template <typename Visitor>
  void ForEachRun(IndexRange pixels, const Visitor& visit) const {
    const auto& [batch, height, width, channels, out_channels] = window_;
    int64_t in_tile = 0;
    for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const int64_t out_x = pixel % width.output;
      const int64_t out_y = pixel / width.output % height.output;
      const int64_t image = pixel / pixels_per_image();
      const bool whole_rows = width.dilation == 1 && width.IsInside(width.InputAt(out_x, 0)) &&
                              width.IsInside(width.InputAt(out_x, width.size - 1));
      const int64_t taps = whole_rows ? width.size : 1;
      for (int64_t i = 0; i < height.size; ++i) {
        const int64_t y = height.InputAt(out_y, i);
        for (int64_t j = 0; j < width.size; j += taps, in_tile += taps * channels) {
          const int64_t x = width.InputAt(out_x, j);
          const bool inside = height.IsInside(y) && width.IsInside(x);
          visit(in_tile, inside ? ((image * height.input + y) * width.input + x) * channels : -1,
                taps * channels);
        }
      }
    }
  }

  Window window_;
  int64_t size_;
  int64_t tile_rows_;
};

template <typename T>
using View = simd::MatrixView<T>;

template <typename T>
StatusOr<Kernel> PrepareForward(PrepareContext& ctx) {
  const Patches<T> patches(*ConvolutionWindow(ctx.attrs(), ctx.input_shape(0), ctx.input_shape(1)));
  const int tasks = ctx.TasksFor(patches.pixels(), patches.cost_per_pixel());
  ctx.RequestScratch(tasks * patches.workspace_bytes());
  return [=](KernelContext& run) {
    const int64_t filters = patches.window().out_channels;
    if (filters == 0) return OkStatus();
    run.RunTasks(tasks, [&](int task) {
      const auto workspace = patches.WorkspaceOf(run, task);
      patches.ForEachTile(SplitEvenly(patches.pixels(), tasks, task), [&](IndexRange pixels) {
        patches.Extract(run.input<T>(0).data(), pixels, workspace.tile);
        simd::Gemm(simd::Product<T>{.m = pixels.size(),
                                    .n = filters,
                                    .k = patches.size(),
                                    .a = View<T>::RowMajor(workspace.tile, patches.size()),
                                    .b = View<T>::RowMajor(run.input<T>(1).data(), filters),
                                    .c = run.output<T>(0).data() + pixels.begin * filters,
                                    .c_row_stride = filters},
                   workspace.for_gemm);
      });
    });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("Conv2D", PrepareForward, FloatTypes);

// Patches overlap, so tasks take whole images.
template <typename T>
StatusOr<Kernel> PrepareInputGradient(PrepareContext& ctx) {
  const Patches<T> patches(
      *ConvolutionWindow(ctx.attrs(), ctx.output_shape(0), ctx.input_shape(1)));
  const int64_t batch = patches.window().batch;
  const int tasks = ctx.TasksFor(batch, patches.pixels_per_image() * patches.cost_per_pixel());
  const simd::Loop add = simd::FindLoop("AddV2", kDTypeOf<T>)->loop;
  ctx.RequestScratch(tasks * patches.workspace_bytes());
  return [=](KernelContext& run) {
    const std::span<T> result = run.output<T>(0);
    if (result.empty()) return OkStatus();
    const int64_t filters = patches.window().out_channels;
    const int64_t image_size = std::ssize(result) / batch;
    run.RunTasks(tasks, [&](int task) {
      const auto workspace = patches.WorkspaceOf(run, task);
      const IndexRange images = SplitEvenly(batch, tasks, task);
      std::ranges::fill(result.subspan(images.begin * image_size, images.size() * image_size),
                        T{0});
      const IndexRange own = {images.begin * patches.pixels_per_image(),
                              images.end * patches.pixels_per_image()};
      patches.ForEachTile(own, [&](IndexRange pixels) {
        simd::Gemm(
            simd::Product<T>{
                .m = pixels.size(),
                .n = patches.size(),
                .k = filters,
                .a = View<T>::RowMajor(run.input<T>(2).data(), filters).From(pixels.begin, 0),
                .b = View<T>::RowMajor(run.input<T>(1).data(), filters).Transposed(),
                .c = workspace.tile,
                .c_row_stride = patches.size()},
            workspace.for_gemm);
        patches.AddBack(workspace.tile, pixels, result.data(), add);
      });
    });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("Conv2DBackpropInput", PrepareInputGradient, FloatTypes);

// Each task sums over its own pixels, and the sums are added in order.
template <typename T>
StatusOr<Kernel> PrepareFilterGradient(PrepareContext& ctx) {
  const Patches<T> patches(
      *ConvolutionWindow(ctx.attrs(), ctx.input_shape(0), ctx.output_shape(0)));
  const int64_t size = ctx.output_shape(0).num_elements();
  const int tasks = ctx.TasksFor(patches.pixels(), patches.cost_per_pixel());
  const simd::Loop add = simd::FindLoop("AddV2", kDTypeOf<T>)->loop;
  ctx.RequestScratch(tasks * patches.workspace_bytes() + (tasks - 1) * size * int64_t{sizeof(T)});
  return [=](KernelContext& run) {
    if (size == 0) return OkStatus();
    const int64_t filters = patches.window().out_channels;
    T* const result = run.output<T>(0).data();
    T* const other_sums =
        reinterpret_cast<T*>(static_cast<char*>(run.scratch()) + tasks * patches.workspace_bytes());
    run.RunTasks(tasks, [&](int task) {
      const auto workspace = patches.WorkspaceOf(run, task);
      T* const sum = task == 0 ? result : other_sums + (task - 1) * size;
      std::fill_n(sum, size, T{0});
      patches.ForEachTile(SplitEvenly(patches.pixels(), tasks, task), [&](IndexRange pixels) {
        patches.Extract(run.input<T>(0).data(), pixels, workspace.tile);
        simd::Gemm(
            simd::Product<T>{
                .m = patches.size(),
                .n = filters,
                .k = pixels.size(),
                .a = View<T>::RowMajor(workspace.tile, patches.size()).Transposed(),
                .b = View<T>::RowMajor(run.input<T>(2).data(), filters).From(pixels.begin, 0),
                .c = sum,
                .c_row_stride = filters,
                .accumulate = true},
            workspace.for_gemm);
      });
    });
    for (int task = 1; task < tasks; ++task)
      simd::Apply(add, result, other_sums + (task - 1) * size, result, size);
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("Conv2DBackpropFilter", PrepareFilterGradient, FloatTypes);

}  // namespace
}  // namespace runnel
