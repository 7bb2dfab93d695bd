// Floats are rounded as doubles, in which every value of the narrow types is a normal number.

#include "runnel/cc/onnx/ops/narrow_types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace runnel::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct FloatFormat {
  ElementType type;
  int mantissa_bits;
  double smallest_normal;
  double largest;
  // What a larger number becomes unless it saturates.
  double overflow;
  bool has_negative_zero;
};

constexpr std::array<FloatFormat, 5> kFormats = {{
    {ElementType::kFloat8E4M3FN, 3, 0x1p-6, 448, kNan, true},
    {ElementType::kFloat8E4M3FNUZ, 3, 0x1p-7, 240, kNan, false},
    {ElementType::kFloat8E5M2, 2, 0x1p-14, 57344, kInfinity, true},
    {ElementType::kFloat8E5M2FNUZ, 2, 0x1p-15, 57344, kNan, false},
    {ElementType::kFloat4E2M1, 1, 1, 6, 6, true},
}};

// The largest power of two that is at most |x|.
Output PowerBelow(const Scope& s, const Output& x) {
  constexpr int64_t kExponentBits = int64_t{0x7FF} << 52;
  const Output bits = ops::Bitcast(s, x, DType::kInt64);
  return ops::Bitcast(s, ops::BitwiseAnd(s, bits, kExponentBits), DType::kDouble);
}

Output RoundToFormat(const Scope& s, const Output& x, const FloatFormat& format, bool saturates) {
  const Output spacing =
      ops::ClipByValue(s, PowerBelow(s, x), format.smallest_normal, format.largest) *
      std::ldexp(1.0, -format.mantissa_bits);
  Output y = ops::Round(s, x / spacing) * spacing;
  const double overflow = saturates ? format.largest : format.overflow;
  y = ops::SelectV2(s, ops::Abs(s, y) > format.largest, ops::Sign(s, y) * overflow, y);
  if (format.type == ElementType::kFloat4E2M1)  // It has no NaN.
    return ops::SelectV2(s, ops::IsNan(s, y), format.largest, y);
  return format.has_negative_zero ? y : ops::SelectV2(s, y == 0, 0, y);
}

// float8e8m0 is an exponent alone.
Output RoundToPower(const Scope& s, const Output& x, const std::string& mode, bool saturates) {
  constexpr double kSmallest = 0x1p-127;
  constexpr double kLargest = 0x1p127;
  Require(mode == "up" || mode == "down" || mode == "nearest",
          "round_mode must be up, down or nearest, not '", mode, "'");
  const Output size = ops::Abs(s, x);
  Output y = PowerBelow(s, size);
  if (mode != "down") y = ops::SelectV2(s, mode == "up" ? size > y : size >= 1.5 * y, 2 * y, y);
  y = ops::SelectV2(s, size < kSmallest, saturates ? kSmallest : kNan, y);
  y = ops::SelectV2(s, size > kLargest, saturates ? kLargest : kNan, y);
  return ops::SelectV2(s, ops::IsNan(s, x), x, y);
}

Output LowBits(const Scope& s, const Output& x, const ElementTraits& to) {
  const int64_t count = int64_t{1} << to.bits;
  Output low = ops::BitwiseAnd(s, CastTo(s, x, DType::kInt64), count - 1);
  if (to.dtype == DType::kInt8) low = ops::BitwiseXor(s, low, count / 2) - count / 2;
  return ops::Cast(s, low, to.dtype);
}

}  // namespace

Output RoundToEmulated(const Scope& s, const Output& x, const OnnxNode& node, ElementType to) {
  const ElementTraits traits = *TraitsOfElement(to);
  Require(traits.is_emulated, traits.name, " is no emulated type");
  if (IsInteger(traits.dtype)) return LowBits(s, x, traits);
  const Output wide = CastTo(s, x, DType::kDouble);
  const bool saturates = node.Flag("saturate", true);
  const auto* const format = std::ranges::find(kFormats, to, &FloatFormat::type);
  return ops::Cast(s,
                   format == kFormats.end()
                       ? RoundToPower(s, wide, node.String("round_mode", "up"), saturates)
                       : RoundToFormat(s, wide, *format, saturates),
                   DType::kFloat);
}

}  // namespace runnel::onnx
