// A direct convolution is a matmul with a row for each output pixel, a column for each output
// channel, and a depth for each tap and input channel. The rows, which are the patches, are never
// copied out: in padded NHWC images, a patch is one contiguous stretch for each row of the filter,
// at offsets that are the same for every pixel.
//
// A depthwise convolution sums over no channels, so it has loops of its own. They compute one line,
// which is a row of an image's pixels, at a time.

#pragma once

#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/padded_images.h"

namespace runnel::fused {

// Computes parts of a direct or a depthwise convolution, with its epilogue, into any memory.
class ConvolutionStage {
 public:
  // Its inputs are those of the node from `first_input` on. The params must outlive it.
  ConvolutionStage(const ConvolutionParams& params, int first_input);

  // What a thread needs for the length of a run.
  struct Bound {
    const float* filter;
    simd::PostOps post_ops;
    void* workspace;
    // Whether a depthwise filter is finite, so that its taps on padding can be left out.
    bool skips_padding;
  };

  const Window& window() const { return window_; }
  const PaddedImages& images() const { return images_; }
  Contraction AsMatMul() const;
  int64_t panel_columns() const { return tiles_.panel_columns; }
  int64_t workspace_bytes() const;

  Bound Begin(const KernelContext& ctx, void* workspace) const;

  // Pixels and lines are counted through the batch. `result` is where the first element goes.
  // `images` are padded, and begin where the window of the pixel `origin` does.
  void Direct(const Bound& bound, const float* images, int64_t origin, IndexRange pixels,
              IndexRange channels, float* result) const;
  void Depthwise(const Bound& bound, FunctionRef<const float*(int64_t line)> input, int64_t line,
                 float* result) const;

 private:
  void MultiplyPadding(const float* filter, int64_t line, float* result) const;

  const Window& window_;
  int first_input_;
  PaddedImages images_;
  const simd::GemmTiles* packed_for_;
  const simd::GemmTiles& tiles_;
  EpilogueRunner epilogue_;
  simd::FoldLoop sum_;
  // From a patch's first element. With dilation along the width, each tap is a stretch.
  std::vector<int64_t> stretches_;
};

}  // namespace runnel::fused
