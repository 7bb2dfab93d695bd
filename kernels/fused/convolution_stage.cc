#include "runnel/kernels/fused/convolution_stage.h"

#include <cmath>

#include "runnel/core/base/dcheck.h"
#include "runnel/kernels/simd/depthwise_rows.h"
#include "runnel/kernels/simd/fused_rows.h"

namespace runnel::fused {

ConvolutionStage::ConvolutionStage(const ConvolutionParams& params, int first_input)
    : window_(params.window),
      first_input_(first_input),
      images_(window_),
      packed_for_(params.packed_for),
      tiles_(packed_for_ != nullptr ? *packed_for_ : simd::GetGemmTiles()),
      epilogue_(params.epilogue, first_input),
      sum_(simd::FindLoop("AddV2", DType::kFloat)->fold) {
  RUNNEL_DCHECK(window_.groups == 1 ||
                (window_.groups == window_.in_channels && window_.groups == window_.out_channels));
  RUNNEL_DCHECK(window_.groups == 1 || window_.height.size <= simd::kMaxDepthwiseRows);
  const int64_t pieces = window_.width.dilation == 1 ? 1 : window_.width.size;
  for (int64_t y = 0; y < window_.height.size && window_.groups == 1; ++y) {
    for (int64_t x = 0; x < pieces; ++x)
      stretches_.push_back(y * window_.height.dilation * images_.row_stride() +
                           x * window_.width.dilation * window_.in_channels);
  }
}

Contraction ConvolutionStage::AsMatMul() const {
  return {.m = window_.batch * window_.output_pixels(),
          .n = window_.out_channels,
          .k = window_.taps() * window_.in_channels / window_.groups,
          .a = {0, 0, 1},
          .packed_for = packed_for_};
}

int64_t ConvolutionStage::workspace_bytes() const {
  const Contraction matmul = AsMatMul();
  return epilogue_.workspace_bytes() +
         simd::GemmScratchBytes(matmul.m, matmul.n, matmul.k, 1,
                                packed_for_ != nullptr || window_.groups > 1);
}

ConvolutionStage::Bound ConvolutionStage::Begin(const KernelContext& ctx, void* workspace) const {
  const auto* const filter = static_cast<const float*>(ctx.input(first_input_ + 1).data());
  // The sum of the weights is finite only if each one is.
  float total = 0;
  if (window_.groups > 1) sum_(filter, window_.taps() * window_.in_channels, &total);
  return {filter, epilogue_.Begin(ctx, workspace), workspace, std::isfinite(total)};
}

void ConvolutionStage::Direct(const Bound& bound, const float* images, int64_t origin,
                              IndexRange pixels, IndexRange channels, float* result) const {
  const int64_t n = window_.out_channels;
  const int64_t k = window_.taps() * window_.in_channels;
  simd::RowMap rows = {{window_.width.stride * window_.in_channels,
                        window_.height.stride * images_.row_stride(), images_.image_stride()},
                       window_.width.output,
                       window_.height.output,
                       pixels.begin - origin};
  // Then the rows are evenly spaced through the whole batch.
  if (IsPointwise(window_)) rows.inner_size = INT64_MAX;
  epilogue_.Multiply(
      tiles_,
      {.m = pixels.size(),
       .n = channels.size(),
       .k = k,
       .a = {images, rows, 1, stretches_},
       .b = {bound.filter + channels.begin, n, 1},
       .panels = packed_for_ != nullptr ? bound.filter + channels.begin * k : nullptr,
       .has_more_panels = channels.end < n,
       .c = result,
       .c_row_stride = n},
      bound.post_ops, pixels.begin * n + channels.begin, n, bound.workspace);
}

// Adds the terms of the taps on padding, which the depthwise loops leave out. Each is 0 or NaN, so
// it makes no difference that it comes after the post-ops.
void ConvolutionStage::MultiplyPadding(const float* filter, int64_t line, float* result) const {
  const WindowAxis& height = window_.height;
  const WindowAxis& width = window_.width;
  const int64_t channels = window_.in_channels;
  for (int64_t tap = 0; tap < window_.taps(); ++tap) {
    const bool has_line = height.IsInside(height.InputAt(line % height.output, tap / width.size));
    for (int64_t x = 0; x < width.output; ++x) {
      if (!has_line || !width.IsInside(width.InputAt(x, tap % width.size)))
        simd::GetFusedRows<float>().add_scaled(0, filter + tap * channels, result + x * channels,
                                               channels);
    }
  }
}

void ConvolutionStage::Depthwise(const Bound& bound, FunctionRef<const float*(int64_t)> input,
                                 int64_t line, float* result) const {
  const WindowAxis& height = window_.height;
  const WindowAxis& width = window_.width;
  const int64_t channels = window_.in_channels;
  simd::DepthwiseRow row = {0,
                            {},
                            {},
                            channels,
                            width.input,
                            width.output,
                            width.size,
                            width.stride,
                            width.dilation,
                            width.pad_before,
                            result,
                            bound.post_ops.From(line * width.output * channels, 0)};
  for (int64_t tap = 0; tap < height.size; ++tap) {
    const int64_t y = height.InputAt(line % height.output, tap);
    if (!height.IsInside(y)) continue;
    row.inputs[row.rows] = input(line / height.output * height.input + y);
    row.filters[row.rows++] = bound.filter + tap * width.size * channels;
  }
  simd::ConvolveDepthwise(row);
  if (!bound.skips_padding) MultiplyPadding(bound.filter, line, result);
  epilogue_.Run({{line * width.output, (line + 1) * width.output}, {0, channels}, result, channels},
                bound.workspace);
}

}  // namespace runnel::fused
