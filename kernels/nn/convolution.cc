// Convolution as matmuls. Each output pixel has a patch: the inputs under the window,
// laid out like a column of the filter. With the patches as rows, and for each group of channels,
//
//   output = patches * filter
//   d_patches = d_output * filter'
//   d_filter = patches' * d_output
//
// Patches are made a tile at a time, so they stay in cache and scratch stays small.

#include "runnel/kernels/nn/convolution.h"

#include "runnel/core/base/memory.h"
#include "runnel/kernels/nn/patches.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
class Convolution {
 public:
  Convolution(PrepareContext& ctx, const Window& window, ConvolutionPart part)
      : window_(window),
        part_(part),
        patch_size_(window.taps() * window.in_channels / window.groups),
        filters_(window.out_channels / window.groups),
        tile_rows_(std::min(pixels(), std::clamp<int64_t>(kTileElements / patch_size_, 48, 768))),
        add_(simd::FindLoop("AddV2", kDTypeOf<T>)->loop) {
    const int64_t cost = patch_size_ * (window.groups + window.out_channels / 4);
    // Patches overlap, so for the input's gradient tasks take whole images.
    tasks_ = part == ConvolutionPart::kInputGradient
                 ? ctx.TasksFor(window.batch, MultiplySizes(window.output_pixels(), cost))
                 : ctx.TasksFor(pixels(), cost);
    const int64_t other_sums =
        part == ConvolutionPart::kFilterGradient ? (tasks_ - 1) * filter_size() : 0;
    ctx.RequestScratch(tasks_ * workspace_bytes() + other_sums * int64_t{sizeof(T)});
  }

  Status operator()(KernelContext& ctx) const {
    ctx.RunTasks(tasks_, [&](int task) {
      if (part_ == ConvolutionPart::kOutput) Forward(ctx, task);
      if (part_ == ConvolutionPart::kInputGradient) InputGradient(ctx, task);
      if (part_ == ConvolutionPart::kFilterGradient) FilterGradient(ctx, task);
    });
    for (int task = 1; task < tasks_ && part_ == ConvolutionPart::kFilterGradient; ++task) {
      simd::Apply(add_, FilterSum(ctx, 0), FilterSum(ctx, task), FilterSum(ctx, 0), filter_size());
    }
    return OkStatus();
  }

 private:
  using View = simd::MatrixView<T>;
  static constexpr int64_t kTileElements = 32768;

  struct Tile {
    int64_t group;
    IndexRange pixels;
    T* patches;
    void* for_gemm;
  };

  int64_t pixels() const { return window_.batch * window_.output_pixels(); }
  int64_t filter_size() const { return patch_size_ * window_.out_channels; }
  int64_t workspace_bytes() const {
    return simd::kGemmScratchBytes +
           RoundUp(tile_rows_ * patch_size_ * int64_t{sizeof(T)}, kAlignment);
  }

  void ForEachTile(const KernelContext& ctx, int task, IndexRange pixels,
                   FunctionRef<void(const Tile&)> body) const {
    char* const workspace = static_cast<char*>(ctx.scratch()) + task * workspace_bytes();
    for (int64_t begin = pixels.begin; begin < pixels.end; begin += tile_rows_) {
      for (int64_t group = 0; group < window_.groups; ++group) {
        body({group,
              {begin, std::min(begin + tile_rows_, pixels.end)},
              reinterpret_cast<T*>(workspace + simd::kGemmScratchBytes),
              workspace});
      }
    }
  }

  // The tile's group of columns, of a matrix that has one for each output channel.
  View Columns(const T* matrix, int64_t first_row, const Tile& tile) const {
    return View::RowMajor(matrix, window_.out_channels).From(first_row, tile.group * filters_);
  }

  void Forward(const KernelContext& ctx, int task) const {
    ForEachTile(ctx, task, SplitEvenly(pixels(), tasks_, task), [&](const Tile& tile) {
      ExtractPatches(window_, tile.group, tile.pixels, ctx.input<T>(0).data(), tile.patches);
      simd::Gemm(
          simd::MatMul<T>{.m = tile.pixels.size(),
                          .n = filters_,
                          .k = patch_size_,
                          .a = View::RowMajor(tile.patches, patch_size_),
                          .b = Columns(ctx.input<T>(1).data(), 0, tile),
                          .c = ctx.output<T>(0).data() + tile.pixels.begin * window_.out_channels +
                               tile.group * filters_,
                          .c_row_stride = window_.out_channels},
          tile.for_gemm);
    });
  }

  void InputGradient(const KernelContext& ctx, int task) const {
    T* const result = ctx.output<T>(0).data();
    const int64_t image_size = window_.input_pixels() * window_.in_channels;
    const IndexRange images = SplitEvenly(window_.batch, tasks_, task);
    std::fill_n(result + images.begin * image_size, images.size() * image_size, T{0});
    ForEachTile(
        ctx, task, {images.begin * window_.output_pixels(), images.end * window_.output_pixels()},
        [&](const Tile& tile) {
          simd::Gemm(simd::MatMul<T>{.m = tile.pixels.size(),
                                     .n = patch_size_,
                                     .k = filters_,
                                     .a = Columns(ctx.input<T>(2).data(), tile.pixels.begin, tile),
                                     .b = Columns(ctx.input<T>(1).data(), 0, tile).Transposed(),
                                     .c = tile.patches,
                                     .c_row_stride = patch_size_},
                     tile.for_gemm);
          ForEachPatchRun(window_, tile.group, tile.pixels,
                          [&](int64_t in_patches, int64_t in_images, int64_t count) {
                            if (in_images != kPadding)
                              simd::Apply(add_, result + in_images, tile.patches + in_patches,
                                          result + in_images, count);
                          });
        });
  }

  // Each task sums over its own pixels, and the sums are added in order.
  T* FilterSum(const KernelContext& ctx, int task) const {
    if (task == 0) return ctx.output<T>(0).data();
    return reinterpret_cast<T*>(static_cast<char*>(ctx.scratch()) + tasks_ * workspace_bytes()) +
           (task - 1) * filter_size();
  }

  void FilterGradient(const KernelContext& ctx, int task) const {
    T* const sum = FilterSum(ctx, task);
    std::fill_n(sum, filter_size(), T{0});
    ForEachTile(ctx, task, SplitEvenly(pixels(), tasks_, task), [&](const Tile& tile) {
      ExtractPatches(window_, tile.group, tile.pixels, ctx.input<T>(0).data(), tile.patches);
      simd::Gemm(simd::MatMul<T>{.m = patch_size_,
                                 .n = filters_,
                                 .k = tile.pixels.size(),
                                 .a = View::RowMajor(tile.patches, patch_size_).Transposed(),
                                 .b = Columns(ctx.input<T>(2).data(), tile.pixels.begin, tile),
                                 .c = sum + tile.group * filters_,
                                 .c_row_stride = window_.out_channels,
                                 .accumulate = true},
                 tile.for_gemm);
    });
  }

  Window window_;
  ConvolutionPart part_;
  int64_t patch_size_;
  // In each group.
  int64_t filters_;
  int64_t tile_rows_;
  simd::Loop add_;
  int tasks_;
};

PrepareFunction Convolve(ConvolutionPart part,
                         decltype(ConvolutionWindow)* make_window = ConvolutionWindow) {
  return [=](PrepareContext& ctx) -> StatusOr<Kernel> {
    const Shape& input =
        part == ConvolutionPart::kInputGradient ? ctx.output_shape(0) : ctx.input_shape(0);
    const Shape& filter =
        part == ConvolutionPart::kFilterGradient ? ctx.output_shape(0) : ctx.input_shape(1);
    Window window = *make_window(ctx.attrs(), input, filter);
    if (part == ConvolutionPart::kOutput) window = ForForwardOp(ctx.attrs(), window);
    if (input.num_elements() == 0 || window.output_shape().num_elements() == 0) {
      return [](KernelContext& run) {
        ClearOutput(run, 0);
        return OkStatus();
      };
    }
    if (window.groups > 1 && window.groups == window.in_channels)
      return PrepareDepthwise(ctx, window, part);
    if (ctx.output_dtype(0) == DType::kFloat) return Convolution<float>(ctx, window, part);
    return Convolution<double>(ctx, window, part);
  };
}
RUNNEL_KERNEL("Conv2D", Convolve(ConvolutionPart::kOutput));
RUNNEL_KERNEL("Conv2DBackpropInput", Convolve(ConvolutionPart::kInputGradient));
RUNNEL_KERNEL("Conv2DBackpropFilter", Convolve(ConvolutionPart::kFilterGradient));
RUNNEL_KERNEL("Conv3D", Convolve(ConvolutionPart::kOutput));
RUNNEL_KERNEL("Conv3DBackpropInputV2", Convolve(ConvolutionPart::kInputGradient));
RUNNEL_KERNEL("Conv3DBackpropFilterV2", Convolve(ConvolutionPart::kFilterGradient));
RUNNEL_KERNEL("DepthwiseConv2dNative", Convolve(ConvolutionPart::kOutput, DepthwiseWindow));
RUNNEL_KERNEL("DepthwiseConv2dNativeBackpropInput",
              Convolve(ConvolutionPart::kInputGradient, DepthwiseWindow));
RUNNEL_KERNEL("DepthwiseConv2dNativeBackpropFilter",
              Convolve(ConvolutionPart::kFilterGradient, DepthwiseWindow));

template <typename T>
StatusOr<Kernel> PrepareImagePatches(PrepareContext& ctx) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [window = *PatchWindow(ctx.attrs(), ctx.input_shape(0))](KernelContext& run) {
    run.ParallelFor(window.batch * window.output_pixels(), window.out_channels,
                    [&](int64_t begin, int64_t end) {
                      ExtractPatches(window, 0, {begin, end}, run.input<T>(0).data(),
                                     run.output<T>(0).data() + begin * window.out_channels);
                    });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("ExtractImagePatches", PrepareImagePatches, NumberTypes);

}  // namespace
}  // namespace runnel
