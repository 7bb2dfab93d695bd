// Integers and their twin are the two results of one _WithGradient node. That node only hands them
// on, so a plan computes whichever of them is read.

#include "runnel/cc/onnx/ops/quantization.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc/gradients/custom_gradient.h"
#include "runnel/cc/onnx/ops/narrow_types.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

struct Interval {
  double low;
  double high;
};

Interval RangeOf(ElementType type) {
  const ElementTraits traits = *TraitsOfElement(type);
  const double count = std::ldexp(1.0, traits.bits);
  return traits.name.starts_with('u') ? Interval{0, count - 1}
                                      : Interval{-count / 2, count / 2 - 1};
}

// Whether the input is a small constant of integers that are all 0.
bool IsAllZeros(const OnnxNode& node, int index) {
  constexpr int64_t kMostElements = 1 << 18;
  const int64_t size = node.input(index).shape().num_elements();
  if (!IsInteger(node.input(index).dtype()) || size < 1 || size > kMostElements) return false;
  const std::optional<Integers> known = node.integers(index);
  return known && std::ranges::count(*known, 0) == size;
}

// The results, of which the first passes its gradient on to `source`.
Outputs StraightThrough(const Scope& s, const Outputs& results, const Output& source) {
  return WithGradient(s, results, {source},
                      [](const Scope& /*s*/, const Outputs& dy) { return Outputs{dy[0]}; });
}

// Empty if there is none.
Output TwinOf(const Output& x) {
  const bool has_twin = IsInteger(x.dtype()) && x.operation().type() == "_WithGradient";
  return has_twin ? x.operation().output(0) : Output();
}

// The twin of the integers that `x` was made from, as by a transpose or a pool.
Output TwinBehind(const Output& x) {
  constexpr int kMostOps = 32;
  Output value = x;
  for (int i = 0; i < kMostOps && value.operation().num_inputs() > 0; ++i) {
    value = value.operation().input(0);
    if (value.dtype() != x.dtype() && !IsFloating(value.dtype())) break;
    if (value.operation().type() == "_WithGradient") return TwinOf(value);
  }
  return {};
}

Output Shift(const Scope& s, const Output& x, const Quantization& by) {
  return by.zero_point.empty() ? x : x + CastTo(s, by.zero_point, x.dtype());
}

// `integers` are `steps` rounded.
Output PassGradientOn(const Scope& s, const Output& integers, const Output& steps,
                      const Quantization& to) {
  const auto [low, high] = RangeOf(to.type);
  const Output shifted = Shift(s, ops::Round(s, steps), to);
  return WithGradientOf(
      s, integers, ops::SelectV2(s, ops::LogicalAnd(s, shifted >= low, shifted <= high), steps, 0));
}

// NaN gives the lowest value.
Output RoundToIntegers(const Scope& s, const Output& steps, const Quantization& to) {
  const auto [low, high] = RangeOf(to.type);
  const Output shifted = Shift(s, ops::Round(s, steps), to);
  return ops::Cast(s, ops::Minimum(s, ops::SelectV2(s, shifted > low, shifted, low), high),
                   TraitsOfElement(to.type)->dtype);
}

Output ZeroPointAs(const Scope& s, const Quantization& by, DType dtype) {
  return by.zero_point.empty() ? s.AsOutput(0, dtype) : by.zero_point;
}

// The node's output 0 for `steps`, which are x / scale.
Output Round(const Scope& s, const OnnxNode& node, const Output& x, const Input& scale,
             const Output& steps, const Quantization& to) {
  const ElementTraits traits = *TraitsOfElement(to.type);
  if (traits.bits > 16 || to.type == ElementType::kFloat8E8M0)
    Unsupported(absl::StrCat("quantizing to ", traits.name));
  node.SetElementType(0, traits.is_emulated ? to.type : ElementType::kUndefined);
  if (!IsInteger(traits.dtype)) {
    const Output shifted = Shift(s, steps, to);
    return WithGradientOf(s, RoundToEmulated(s, shifted, node, to.type),
                          CastTo(s, shifted, DType::kFloat));
  }
  const Output integers =
      traits.bits == 8 && x.dtype() == DType::kFloat
          ? s.Call("_Quantize", {x, scale, ZeroPointAs(s, to, traits.dtype)}).output(0)
          : RoundToIntegers(s, steps, to);
  return PassGradientOn(s, integers, steps, to);
}

}  // namespace

Output Quantized::ZeroPoint(const Scope& s) const { return ZeroPointAs(s, by, values.dtype()); }

Quantization QuantizationOf(const Scope& s, const OnnxNode& node, ElementType type, int scale,
                            int zero_point) {
  const ElementTraits traits = *TraitsOfElement(type);
  Require(traits.is_emulated || (IsInteger(traits.dtype) && traits.bits <= 32),
          "quantized values cannot be ", traits.name);
  Quantization by = {type};
  if (scale != kNoScale) by.scale = CastTo(s, node.input(scale), DType::kFloat);
  if (node.has_input(zero_point)) {
    Require(node.element_type(zero_point) == type, "input ", zero_point,
            " is a zero point, and must be ", traits.name, " as its values are");
    if (!IsAllZeros(node, zero_point)) by.zero_point = node.input(zero_point);
  }
  return by;
}

Quantization PerTensor(const Scope& s, const OnnxNode& node, ElementType type, int scale) {
  return QuantizationOf(s, node, type, scale, scale + 1).Map([&](const Output& parameter) {
    return AsScalar(s, parameter);
  });
}

Quantized PerTensorInput(const Scope& s, const OnnxNode& node, int values) {
  return {node.input(values), PerTensor(s, node, node.element_type(values), values + 1)};
}

Output AlongAxis(const Scope& s, const Output& parameter, const Output& x, int64_t axis) {
  if (parameter.shape().num_elements() == 1) return AsScalar(s, parameter);
  Require(RankOf(parameter) == 1, "a scale or a zero point must be a scalar or a vector, not ",
          parameter.shape());
  // A vector has no axis 1, which is the default.
  if (RankOf(x) <= 1 && axis >= RankOf(x)) return AsScalar(s, parameter);
  Integers shape(RankOf(x) - AxisOf(axis, x), 1);
  shape[0] = -1;
  const int64_t count = parameter.shape().dim(0), size = x.shape().dim(AxisOf(axis, x));
  Require(count == size || count == kUnknownDim || size == kUnknownDim, "there are ", count,
          " scales or zero points for axis ", axis, " of the shape ", x.shape());
  return shape.size() == 1 ? parameter : ops::Reshape(s, parameter, shape);
}

Output AlongBlocks(const Scope& s, const Output& parameter, const Output& x, int64_t axis,
                   int64_t block_size) {
  Require(block_size > 0, "'block_size' cannot be ", block_size);
  const int along = AxisOf(axis, RankOf(x));
  const int64_t size = x.shape().dim(along);
  const Shape expected = WithDim(x.shape(), along, size <= 0 ? size : (size - 1) / block_size + 1);
  Require(parameter.shape().IsCompatibleWith(expected), "blocks of ", block_size,
          " need scales and zero points of the shape ", expected, ", not ", parameter.shape());
  return ops::GatherV2(s, parameter, ops::Range(s, 0, SizeAt(s, x, along), 1) / block_size, along);
}

Output WithGradientOf(const Scope& s, const Output& value, const Output& stand_in) {
  if (!IsInteger(value.dtype())) return StraightThrough(s, {value}, stand_in)[0];
  return StraightThrough(s, {ops::Cast(s, value, stand_in.dtype()), value}, stand_in)[1];
}

bool CarriesGradient(const Output& x) {
  return IsInteger(x.dtype()) && (!TwinOf(x).empty() || !TwinBehind(x).empty());
}

Output CastToFloating(const Scope& s, const Output& x, DType dtype) {
  Output twin = TwinOf(x);
  if (!twin.empty() && twin.dtype() == dtype) return twin;
  Output y = CastTo(s, x, dtype);
  // The twin may have lost bits that this type holds.
  if (!twin.empty()) return WithGradientOf(s, y, ops::Cast(s, twin, dtype));
  const Output behind = IsInteger(x.dtype()) ? TwinBehind(x) : Output();
  if (behind.empty()) return y;
  const Output guard = ops::PreventGradient(
      s, behind, {.message = "its quantized values pass through an op that runs on integers"});
  return WithGradient(s, {y}, {guard}, [guard](const Scope& inside, const Outputs& /*dy*/) {
    return Outputs{ops::ZerosLike(inside, guard)};
  })[0];
}

Output Centre(const Scope& s, const Quantized& x) {
  const Output values = CastToFloating(s, x.values, DType::kFloat);
  return x.by.zero_point.empty() ? values : values - CastTo(s, x.by.zero_point, DType::kFloat);
}

Output Dequantize(const Scope& s, const Quantized& x) {
  const auto in_floats = [&] { return Centre(s, x) * x.by.scale; };
  if (!IsByte(x.values.dtype())) return in_floats();
  const Output y = s.Call("_Dequantize", {x.values, x.by.scale, x.ZeroPoint(s)}).output(0);
  return CarriesGradient(x.values) ? WithGradientOf(s, y, in_floats()) : y;
}

Output RoundSteps(const Scope& s, const OnnxNode& node, const Output& steps,
                  const Quantization& to) {
  return Round(s, node, steps, 1.0F, steps, to);
}

Output Quantize(const Scope& s, const OnnxNode& node, const Output& x, const Quantization& to) {
  return Round(s, node, x, to.scale, x / to.scale, to);
}

Quantized QuantizeDynamically(const Scope& s, const Output& x) {
  Require(x.dtype() == DType::kFloat, "it quantizes float, not ", x.dtype());
  const Operation rounded = s.Call("_QuantizeDynamically", {x});
  const Quantization by = {ElementType::kUInt8, rounded.output(1), rounded.output(2)};
  return {PassGradientOn(s, rounded.output(0), x / by.scale, by), by};
}

}  // namespace runnel::onnx
