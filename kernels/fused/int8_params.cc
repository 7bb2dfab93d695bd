#include "runnel/kernels/fused/int8_params.h"

#include "absl/strings/str_cat.h"

namespace runnel::fused {
namespace {

std::string TextOf(std::string_view before, const std::optional<int>& input) {
  return input ? absl::StrCat(before, "in", *input) : "";
}

std::string TextOf(std::string_view before, const std::optional<Quantization>& quantization) {
  if (!quantization) return "";
  return absl::StrCat(before, quantization->dtype == DType::kInt8 ? "int8(in" : "uint8(in",
                      quantization->scale, TextOf(",", quantization->zero_point), ")");
}

}  // namespace

bool Int8Params::MayOverwrite(int output, int input) const {
  return output == 0 && input == epilogue.operands[simd::PostOps::kResidual] &&
         residual.has_value() == result.has_value();
}

std::string Int8Params::StepsToString() const {
  return absl::StrCat(packed_for != nullptr ? " packed" : "", TextOf(" a-", a_zero_point),
                      TextOf(" b-", b_zero_point), TextOf(" +", bias), TextOf(" *", scales[0]),
                      TextOf(" *", scales[1]), TextOf(" through ", round_trip),
                      TextOf(" residual ", residual), epilogue.ToString(), TextOf(" to ", result));
}

// Whole rows would keep threads from sharing out the columns, and so the weights.
bool Int8MatMulParams::CanRun(const FusedLoop& fused_loop) const {
  return matmul.c_row_stride == matmul.n && !fused_loop.NeedsWholeRows();
}

std::string Int8MatMulParams::ToString() const { return matmul.ToString() + StepsToString(); }

bool Int8ConvolutionParams::CanRun(const FusedLoop& fused_loop) const {
  return !fused_loop.NeedsWholeRows();
}

std::string Int8ConvolutionParams::ToString() const {
  return absl::StrCat(window.height.size, "x", window.width.size, "/", window.width.stride,
                      " from ", window.in_channels,
                      is_depthwise()      ? " depthwise"
                      : window.groups > 1 ? absl::StrCat(" in ", window.groups, " groups")
                                          : "",
                      StepsToString());
}

Contraction Int8ConvolutionParams::AsMatMul() const {
  const int64_t channels = window.in_channels / window.groups;
  const int64_t n = window.out_channels / window.groups;
  return {.m = window.batch * window.output_pixels(),
          .n = n,
          .k = window.taps() * channels,
          .a = {0, window.in_channels, 1},
          .b = {0, window.out_channels, 1},
          .c_row_stride = window.out_channels,
          .batch = {{window.groups, channels, n, n}}};
}

}  // namespace runnel::fused
