// Arithmetic, comparisons and logic, element by element.

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {
namespace {

template <auto Op>
Outputs Unary(const Scope& s, const OnnxNode& node) {
  return {Op(s, node.input(0), Location::current())};
}

RUNNEL_ONNX_OP("Abs", Unary<ops::Abs>);
RUNNEL_ONNX_OP("Acos", Unary<ops::Acos>);
RUNNEL_ONNX_OP("Acosh", Unary<ops::Acosh>);
RUNNEL_ONNX_OP("Asin", Unary<ops::Asin>);
RUNNEL_ONNX_OP("Asinh", Unary<ops::Asinh>);
RUNNEL_ONNX_OP("Atan", Unary<ops::Atan>);
RUNNEL_ONNX_OP("Atanh", Unary<ops::Atanh>);
RUNNEL_ONNX_OP("BitwiseNot", Unary<ops::Invert>);
RUNNEL_ONNX_OP("Ceil", Unary<ops::Ceil>);
RUNNEL_ONNX_OP("Cos", Unary<ops::Cos>);
RUNNEL_ONNX_OP("Cosh", Unary<ops::Cosh>);
RUNNEL_ONNX_OP("Erf", Unary<ops::Erf>);
RUNNEL_ONNX_OP("Exp", Unary<ops::Exp>);
RUNNEL_ONNX_OP("Floor", Unary<ops::Floor>);
RUNNEL_ONNX_OP("IsNaN", Unary<ops::IsNan>);
RUNNEL_ONNX_OP("Log", Unary<ops::Log>);
RUNNEL_ONNX_OP("Neg", Unary<ops::Neg>);
RUNNEL_ONNX_OP("Not", Unary<ops::LogicalNot>);
RUNNEL_ONNX_OP("Reciprocal", Unary<ops::Reciprocal>);
RUNNEL_ONNX_OP("Round", Unary<ops::Round>);
RUNNEL_ONNX_OP("Sigmoid", Unary<ops::Sigmoid>);
RUNNEL_ONNX_OP("Sign", Unary<ops::Sign>);
RUNNEL_ONNX_OP("Sin", Unary<ops::Sin>);
RUNNEL_ONNX_OP("Sinh", Unary<ops::Sinh>);
RUNNEL_ONNX_OP("Sqrt", Unary<ops::Sqrt>);
RUNNEL_ONNX_OP("Tan", Unary<ops::Tan>);
RUNNEL_ONNX_OP("Tanh", Unary<ops::Tanh>);

Outputs IsInf(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const bool positive = node.Flag("detect_positive", true);
  const bool negative = node.Flag("detect_negative", true);
  if (positive && negative) return {ops::IsInf(s, x)};
  if (!positive && !negative) return {ops::Fill(s, ShapeOf(s, x), false)};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {x == ScalarLike(s, positive ? kInfinity : -kInfinity, x)};
}
RUNNEL_ONNX_OP("IsInf", IsInf, {.attributes = "detect_negative detect_positive"});

// Before opset 7, `axis` says where the axes of the second operand begin among those of the first.
constexpr std::string_view kAlignment = "axis broadcast";

Output SecondOperand(const Scope& s, const OnnxNode& node) {
  Output y = node.input(1);
  if (!node.Flag("broadcast") || !node.Has("axis")) return y;
  const int rank = RankOf(node.input(0)) - AxisOf(node.Int("axis"), node.input(0));
  for (int i = RankOf(y); i < rank; ++i) y = ops::ExpandDims(s, y, -1);
  return y;
}

template <auto Op>
Outputs Binary(const Scope& s, const OnnxNode& node) {
  return {Op(s, node.input(0), SecondOperand(s, node), Location::current())};
}

RUNNEL_ONNX_OP("Add", Binary<ops::AddV2>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("Sub", Binary<ops::Sub>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("Mul", Binary<ops::Mul>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("And", Binary<ops::LogicalAnd>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("Or", Binary<ops::LogicalOr>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("Less", Binary<ops::Less>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("Greater", Binary<ops::Greater>, {.attributes = kAlignment});
RUNNEL_ONNX_OP("LessOrEqual", Binary<ops::LessEqual>);
RUNNEL_ONNX_OP("GreaterOrEqual", Binary<ops::GreaterEqual>);
RUNNEL_ONNX_OP("BitwiseAnd", Binary<ops::BitwiseAnd>);
RUNNEL_ONNX_OP("BitwiseOr", Binary<ops::BitwiseOr>);
RUNNEL_ONNX_OP("BitwiseXor", Binary<ops::BitwiseXor>);

Outputs Div(const Scope& s, const OnnxNode& node) {
  return {node.input(0) / SecondOperand(s, node)};
}
RUNNEL_ONNX_OP("Div", Div, {.attributes = kAlignment});

Outputs Equal(const Scope& s, const OnnxNode& node) {
  return {node.input(0) == SecondOperand(s, node)};
}
RUNNEL_ONNX_OP("Equal", Equal, {.attributes = kAlignment});

Outputs Xor(const Scope& s, const OnnxNode& node) {
  return {node.input(0) != SecondOperand(s, node)};
}
RUNNEL_ONNX_OP("Xor", Xor, {.attributes = kAlignment});

Outputs Mod(const Scope& s, const OnnxNode& node) {
  return node.Flag("fmod") ? Binary<ops::TruncateMod>(s, node) : Binary<ops::FloorMod>(s, node);
}
RUNNEL_ONNX_OP("Mod", Mod, {.attributes = "fmod"});

Outputs BitShift(const Scope& s, const OnnxNode& node) {
  const std::string direction = node.String("direction");
  Require(direction == "LEFT" || direction == "RIGHT", "its direction must be LEFT or RIGHT");
  const Output& x = node.input(0);
  const Output& places = node.input(1);
  const Output shifted =
      direction == "LEFT" ? ops::LeftShift(s, x, places) : ops::RightShift(s, x, places);
  return {ops::SelectV2(s, places < 8 * SizeOf(x.dtype()), shifted, 0)};
}
RUNNEL_ONNX_OP("BitShift", BitShift, {.attributes = "direction"});

// Empty for an exponent that has no form in vector instructions.
Output CheapPower(const Scope& s, const Output& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return ops::Square(s, x);
  if (exponent == 3) return ops::Square(s, x) * x;
  if (exponent == 4) return ops::Square(s, ops::Square(s, x));
  if (!IsFloating(x.dtype())) return {};
  if (exponent == 0.5) return ops::Sqrt(s, x);
  if (exponent == -0.5) return ops::Rsqrt(s, x);
  if (exponent == -1) return ops::Reciprocal(s, x);
  if (exponent == -2) return ops::Reciprocal(s, ops::Square(s, x));
  return {};
}

Outputs Pow(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Output y = SecondOperand(s, node);
  const Shape shape = y.shape();
  const bool keeps_shape = shape.is_fully_defined() && shape.num_elements() == 1 &&
                           shape.rank() <= std::max(x.shape().rank(), 0);
  if (const std::optional<double> exponent = keeps_shape ? node.number(1) : std::nullopt) {
    if (const Output power = CheapPower(s, x, *exponent); !power.empty()) return {power};
  }
  if (IsFloating(x.dtype())) return {ops::Pow(s, x, CastTo(s, y, x.dtype()))};
  if (IsFloating(y.dtype())) {
    const Output power = ops::Pow(s, CastTo(s, x, DType::kDouble), CastTo(s, y, DType::kDouble));
    return {CastTo(s, power, x.dtype())};
  }
  // A negative power is a fraction, which is cut to 0 unless the base is 1 or -1.
  const Output exponent = CastTo(s, y, x.dtype());
  const Output is_fraction = ops::LogicalAnd(s, exponent < 0, ops::Abs(s, x) != 1);
  return {ops::SelectV2(s, is_fraction, 0, ops::Pow(s, x, ops::Abs(s, exponent)))};
}
RUNNEL_ONNX_OP("Pow", Pow, {.attributes = kAlignment, .in_float = true, .untrained_inputs = {1}});

// The upper bound wins where the two cross.
Outputs Clip(const Scope& s, const OnnxNode& node) {
  Output y = node.input(0);
  if (node.Has("min")) y = ops::Maximum(s, y, ScalarLike(s, node.Float("min"), y));
  if (node.has_input(1)) y = ops::Maximum(s, y, AsScalar(s, node.input(1)));
  if (node.Has("max")) y = ops::Minimum(s, y, ScalarLike(s, node.Float("max"), y));
  if (node.has_input(2)) y = ops::Minimum(s, y, AsScalar(s, node.input(2)));
  return {y};
}
RUNNEL_ONNX_OP("Clip", Clip, {.attributes = "max min", .untrained_inputs = {1, 2}});

template <auto Op>
Outputs Variadic(const Scope& s, const OnnxNode& node) {
  Output y = node.input(0);
  for (int i = 1; i < node.num_inputs(); ++i) y = Op(s, y, node.input(i), Location::current());
  return {y};
}
RUNNEL_ONNX_OP("Max", Variadic<ops::Maximum>);
RUNNEL_ONNX_OP("Min", Variadic<ops::Minimum>);
RUNNEL_ONNX_OP("Sum", Variadic<ops::AddV2>, {.in_float = true});

Outputs Mean(const Scope& s, const OnnxNode& node) {
  const Output sum = Variadic<ops::AddV2>(s, node)[0];
  return {node.num_inputs() == 1 ? sum : sum / node.num_inputs()};
}
RUNNEL_ONNX_OP("Mean", Mean, {.in_float = true});

}  // namespace
}  // namespace runnel::onnx
