// Activation functions, and softmax.

#include "runnel/cc/onnx/ops/activations.h"

#include <numbers>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {

Output Gelu(const Scope& s, const Output& x, bool approximates_with_tanh) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Output odd = approximates_with_tanh
                         ? ops::Tanh(s, x * (ops::Square(s, x) * (0.044715 * kSlope) + kSlope))
                         : ops::Erf(s, x * (1 / std::numbers::sqrt2));
  return x * 0.5 * (odd + 1);
}

Output SoftmaxAlong(const Scope& s, const Output& x, int64_t axis, bool is_log) {
  if (axis == -1) return is_log ? ops::LogSoftmax(s, x) : ops::Softmax(s, x);
  const int rank = RankOf(x);
  const int from = AxisOf(axis, rank);
  return MoveAxis(s, SoftmaxAlong(s, MoveAxis(s, x, rank, from, -1), -1, is_log), rank, -1, from);
}

namespace {

Output Times(const Output& x, float factor) { return factor == 1 ? x : x * factor; }

RUNNEL_ONNX_OP("Relu", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {ops::Relu(s, node.input(0))};
});
RUNNEL_ONNX_OP("Softplus", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {ops::Softplus(s, node.input(0))};
});

Outputs Softsign(const Scope& s, const OnnxNode& node) { return {ops::Softsign(s, node.input(0))}; }
RUNNEL_ONNX_OP("Softsign", Softsign, {.in_float = true});

Outputs LeakyRelu(const Scope& s, const OnnxNode& node) {
  return {ops::LeakyRelu(s, node.input(0), {.alpha = node.Float("alpha", 0.01F)})};
}
RUNNEL_ONNX_OP("LeakyRelu", LeakyRelu, {.attributes = "alpha"});

Outputs PRelu(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Output slope = node.input(1);
  // Before opset 7, a vector has one slope for each channel.
  if (node.opset() < 7 && RankOf(slope) == 1) {
    for (int axis = 2; axis < RankOf(x); ++axis) slope = ops::ExpandDims(s, slope, -1);
  }
  return {ops::SelectV2(s, x > 0, x, x * slope)};
}
RUNNEL_ONNX_OP("PRelu", PRelu);

Outputs ThresholdedRelu(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  return {ops::SelectV2(s, x > node.Float("alpha", 1), x, 0)};
}
RUNNEL_ONNX_OP("ThresholdedRelu", ThresholdedRelu, {.attributes = "alpha", .in_float = true});

Outputs Shrink(const Scope& s, const OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const Output x = CastTo(s, node.input(0), IsInteger(dtype) ? DType::kDouble : dtype);
  const float bias = node.Float("bias", 0);
  const float limit = node.Float("lambd", 0.5);
  const Output y = ops::SelectV2(s, x < -limit, x + bias, ops::SelectV2(s, x > limit, x - bias, 0));
  return {CastTo(s, y, dtype)};
}
RUNNEL_ONNX_OP("Shrink", Shrink, {.attributes = "bias lambd", .in_float = true});

Output ExponentialUnit(const Scope& s, const Output& x, float alpha) {
  const Output y = ops::Elu(s, x);
  return alpha == 1 ? y : ops::SelectV2(s, x > 0, x, y * alpha);
}

Outputs Elu(const Scope& s, const OnnxNode& node) {
  return {ExponentialUnit(s, node.input(0), node.Float("alpha", 1))};
}
RUNNEL_ONNX_OP("Elu", Elu, {.attributes = "alpha", .in_float = true});

Outputs Selu(const Scope& s, const OnnxNode& node) {
  return {Times(ExponentialUnit(s, node.input(0), node.Float("alpha", 1.6732632F)),
                node.Float("gamma", 1.050701F))};
}
RUNNEL_ONNX_OP("Selu", Selu, {.attributes = "alpha gamma", .in_float = true});

Outputs Celu(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const float alpha = node.Float("alpha", 1);
  if (alpha == 1) return {ops::Elu(s, x)};
  return {ops::SelectV2(s, x > 0, x, ops::Expm1(s, ops::Minimum(s, x, 0) / alpha) * alpha)};
}
RUNNEL_ONNX_OP("Celu", Celu, {.attributes = "alpha", .in_float = true});

Outputs GeluOp(const Scope& s, const OnnxNode& node) {
  const std::string form = node.String("approximate", "none");
  Require(form == "none" || form == "tanh", "'approximate' must be none or tanh");
  return {Gelu(s, node.input(0), form == "tanh")};
}
RUNNEL_ONNX_OP("Gelu", GeluOp, {.attributes = "approximate", .in_float = true});

Output Ramp(const Scope& s, const Output& x, double slope, double offset) {
  return ops::Minimum(s, ops::Relu(s, x * slope + offset), 1);
}

Outputs HardSigmoid(const Scope& s, const OnnxNode& node) {
  return {Ramp(s, node.input(0), node.Float("alpha", 0.2F), node.Float("beta", 0.5))};
}
RUNNEL_ONNX_OP("HardSigmoid", HardSigmoid, {.attributes = "alpha beta", .in_float = true});

Outputs HardSwish(const Scope& s, const OnnxNode& node) {
  return {node.input(0) * Ramp(s, node.input(0), 1.0 / 6, 0.5)};
}
RUNNEL_ONNX_OP("HardSwish", HardSwish, {.in_float = true});

Outputs Swish(const Scope& s, const OnnxNode& node) {
  return {node.input(0) * ops::Sigmoid(s, Times(node.input(0), node.Float("alpha", 1)))};
}
RUNNEL_ONNX_OP("Swish", Swish, {.attributes = "alpha", .in_float = true});

Outputs Mish(const Scope& s, const OnnxNode& node) {
  return {node.input(0) * ops::Tanh(s, ops::Softplus(s, node.input(0)))};
}
RUNNEL_ONNX_OP("Mish", Mish, {.in_float = true});

Output PlainSoftmax(const Scope& s, const Output& x, int64_t axis) {
  return SoftmaxAlong(s, x, axis);
}

Output LogSoftmax(const Scope& s, const Output& x, int64_t axis) {
  return SoftmaxAlong(s, x, axis, /*is_log=*/true);
}

Output Hardmax(const Scope& s, const Output& x, int64_t axis) {
  return ops::OneHot(s, ops::ArgMax(s, x, axis), CastTo(s, SizeAt(s, x, axis), DType::kInt32),
                     ScalarLike(s, 1, x), ScalarLike(s, 0, x),
                     {.axis = axis == -1 ? -1 : AxisOf(axis, x)});
}

// Before opset 13, the axes from `axis` on count as one.
template <auto Along>
Outputs OverAxis(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int64_t axis = node.Int("axis", node.opset() < 13 ? 1 : -1);
  if (node.opset() >= 13 || axis == -1 || AxisOf(axis, x) == x.shape().rank() - 1)
    return {Along(s, x, axis)};
  const Output shape = ShapeOf(s, x);
  const Output rows = Join(s, {ops::Prod(s, shape[Slice{.end = axis}], 0),
                               ops::Prod(s, shape[Slice{.begin = axis}], 0)});
  return {ops::Reshape(s, Along(s, ops::Reshape(s, x, rows), -1), shape)};
}
RUNNEL_ONNX_OP("Softmax", OverAxis<PlainSoftmax>, {.attributes = "axis"});
RUNNEL_ONNX_OP("LogSoftmax", OverAxis<LogSoftmax>, {.attributes = "axis"});
RUNNEL_ONNX_OP("Hardmax", OverAxis<Hardmax>, {.attributes = "axis"});

}  // namespace
}  // namespace runnel::onnx
