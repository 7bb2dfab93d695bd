#include "runnel/kernels/fused/params.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace runnel::fused {
namespace {

void UnpackPanels(const float* panel, int64_t width, int64_t k, int64_t n,
                  const Contraction::Operand& matrix, void* original) {
  float* const first_row = static_cast<float*>(original) + matrix.offset;
  for (int64_t first = 0; first < n; first += width, panel += k * width) {
    for (int64_t p = 0; p < k; ++p) {
      for (int64_t j = first; j < std::min(first + width, n); ++j)
        first_row[p * matrix.row_stride + j * matrix.column_stride] = panel[p * width + j - first];
    }
  }
}

}  // namespace

std::string Epilogue::ToString() const {
  std::string text;
  for (int step = 0; step < simd::PostOps::kSteps; ++step) {
    if (const std::optional<int> input = operands[step])
      absl::StrAppend(&text, step == simd::PostOps::kScale ? " *in" : " +in", *input);
  }
  if (low != -simd::PostOps::kNoLimit) absl::StrAppend(&text, " >=", low);
  if (high != simd::PostOps::kNoLimit) absl::StrAppend(&text, " <=", high);
  if (fused_loop) absl::StrAppend(&text, " then ", fused_loop->ToString());
  return text;
}

int64_t Contraction::batch_size() const {
  int64_t size = 1;
  for (const BatchAxis& axis : batch) size *= axis.size;
  return size;
}

double Contraction::flops() const {
  return 2.0 * static_cast<double>(batch_size() * m * n) * static_cast<double>(k);
}

Contraction::Offsets Contraction::OffsetsOf(int64_t index) const {
  Offsets offsets = {a.offset, b.offset, 0};
  for (const BatchAxis& axis : batch) {
    const int64_t at = index % axis.size;
    offsets = {offsets.a + at * axis.a_stride, offsets.b + at * axis.b_stride,
               offsets.c + at * axis.c_stride};
    index /= axis.size;
  }
  return offsets;
}

std::string Contraction::ToString() const {
  return absl::StrCat(batch.empty() ? "" : absl::StrCat(batch_size(), " of "), "[", m, ",", k, "]",
                      a.column_stride == 1 || k == 1 ? "" : "'", " x [", k, ",", n, "]",
                      packed_for != nullptr  ? " packed"
                      : b.column_stride == 1 ? ""
                                             : "'");
}

bool MatMulParams::CanRun(const FusedLoop& fused_loop) const {
  return matmul.c_row_stride == matmul.n &&
         (!fused_loop.NeedsWholeRows() || simd::FitsOneBlock(matmul.k, matmul.n));
}

bool MatMulParams::MayOverwrite(int output, int input) const {
  return output == 0 && input == epilogue.operands[simd::PostOps::kResidual] &&
         simd::WritesOnce(matmul.k, matmul.a.column_stride);
}

bool ConvolutionParams::MayOverwrite(int output, int input) const {
  return output == 0 && input == epilogue.operands[simd::PostOps::kResidual] &&
         window.groups == 1 && winograd == nullptr &&
         simd::WritesOnce(window.taps() * window.in_channels, 1);
}

bool ConvolutionParams::CanRun(const FusedLoop& fused_loop) const {
  return !fused_loop.NeedsWholeRows();
}

std::string ConvolutionParams::ToString() const {
  return absl::StrCat(window.height.size, "x", window.width.size, "/", window.width.stride,
                      " from ", window.in_channels, window.groups > 1 ? " depthwise" : "",
                      winograd != nullptr     ? absl::StrCat(" in tiles of ", winograd->tile)
                      : packed_for != nullptr ? " packed"
                                              : "",
                      epilogue.ToString());
}

double FlopsOf(const Window& window) {
  const int64_t depth = window.taps() * window.in_channels / window.groups;
  return 2.0 * static_cast<double>(window.output_shape().num_elements()) *
         static_cast<double>(depth);
}

bool IsPointwise(const Window& window) {
  return window.taps() == 1 && window.height.stride == 1 && window.width.stride == 1 &&
         window.output_pixels() == window.input_pixels();
}

std::string DepthwiseBlockParams::ToString() const {
  return absl::StrCat(expand != nullptr ? expand->ToString() + "; " : "", depthwise->ToString(),
                      project != nullptr ? "; " + project->ToString() : "");
}

std::string FilterGradientParams::ToString() const {
  return winograd != nullptr ? absl::StrCat("in tiles of ", winograd->tile) : "direct";
}

void PackParams::Unpack(const Tensor& packed, void* original) const {
  UnpackPanels(static_cast<const float*>(packed.data()), tiles->panel_columns, k, n, matrix,
               original);
}

std::string PackParams::ToString() const {
  return absl::StrFormat("[%d,%d] at %d by %d,%d in panels of %d", k, n, matrix.offset,
                         matrix.row_stride, matrix.column_stride, tiles->panel_columns);
}

}  // namespace runnel::fused
