// Matmuls and convolutions of 8-bit values. Scales are combined before they meet the sums, in ONNX
// Runtime's order, so that the same sums round the same way.

#include "runnel/cc/onnx/ops/integer_sums.h"
#include "runnel/cc/onnx/ops/sliding.h"

namespace runnel::onnx {
namespace {

Output Optional(const OnnxNode& node, int index) {
  return node.has_input(index) ? node.input(index) : Output();
}

// Indices of a node's inputs.
struct Places {
  int values;
  int scale;
  int zero_point;
};

Quantized AsGiven(const Scope& s, const OnnxNode& node, Places at) {
  return {node.input(at.values),
          QuantizationOf(s, node, node.element_type(at.values), at.scale, at.zero_point)};
}

// An operand of a matmul, with parameters for the whole, or for each row (axis -2) or column (-1).
Quantized Factor(const Scope& s, const Quantized& x, const Output& other, int axis) {
  const auto fit = [&](const Output& parameter) {
    if (x.values.shape().rank() == 1 || other.shape().rank() == 1) return AsScalar(s, parameter);
    const int rank = parameter.shape().rank();
    if (rank < 2) return AlongAxis(s, parameter, x.values, axis);
    Integers shape(rank, kUnknownDim);
    shape[axis == -1 ? rank - 2 : rank - 1] = 1;
    return ops::EnsureShape(s, parameter, Shape(shape));
  };
  return {x.values, x.by.Map(fit)};
}

struct Product {
  Sums sums;
  // Empty if the operands have none.
  Output scale;
};

Product Multiply(const Scope& s, const Quantized& left, const Quantized& right) {
  const Quantized a = Factor(s, left, right.values, -2), b = Factor(s, right, left.values, -1);
  return {SumsOfMatMul(s, a, b), a.by.scale.empty() ? Output() : a.by.scale * b.by.scale};
}

// In units of the output's scale. The bias is of int32 sums, and may be empty.
Output StepsOf(const Scope& s, const Product& product, const Output& bias, const Quantization& to) {
  return product.sums.AsFloats(s, bias) * (product.scale / to.scale);
}

// The bias is of real numbers, and may be empty.
Output ToReal(const Scope& s, const Product& product, const Output& bias) {
  const Output y = product.sums.AsFloats(s) * product.scale;
  return bias.empty() ? y : y + bias;
}

Outputs MatMulInteger(const Scope& s, const OnnxNode& node) {
  const Product product =
      Multiply(s, AsGiven(s, node, {0, kNoScale, 2}), AsGiven(s, node, {1, kNoScale, 3}));
  return {product.sums.AsIntegers(s)};
}
RUNNEL_ONNX_OP("MatMulInteger", MatMulInteger,
               {.note = "With a zero point for each row or each matrix, it computes in double."});

Outputs QLinearMatMul(const Scope& s, const OnnxNode& node) {
  const Product product = Multiply(s, AsGiven(s, node, {0, 1, 2}), AsGiven(s, node, {3, 4, 5}));
  const Quantization to = PerTensor(s, node, node.element_type(7), 6);
  return {RoundSteps(s, node, StepsOf(s, product, {}, to), to)};
}
RUNNEL_ONNX_OP("QLinearMatMul", QLinearMatMul,
               {.untrained_inputs = {1, 4, 6}, .note = "The output has one scale."});

Outputs MatMulIntegerToFloat(const Scope& s, const OnnxNode& node) {
  const Product product = Multiply(s, AsGiven(s, node, {0, 2, 4}), AsGiven(s, node, {1, 3, 5}));
  return {ToReal(s, product, Optional(node, 6))};
}
RUNNEL_ONNX_OP("com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat,
               {.in_float = true, .untrained_inputs = {2, 3}});

Outputs DynamicQuantizeMatMul(const Scope& s, const OnnxNode& node) {
  const Product product =
      Multiply(s, QuantizeDynamically(s, node.input(0)), AsGiven(s, node, {1, 2, 3}));
  return {ToReal(s, product, Optional(node, 4))};
}
RUNNEL_ONNX_OP("com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul,
               {.untrained_inputs = {2}});

Outputs QGemm(const Scope& s, const OnnxNode& node) {
  const auto matrix = [&](int index, std::string_view transposes) {
    Quantized x = AsGiven(s, node, {index, index + 1, index + 2});
    Require(RankOf(x.values) == 2, "input ", index, " must be a matrix, not ", x.values.shape());
    if (node.Flag(transposes)) x.values = Permute(s, x.values, {1, 0});
    return x;
  };
  Quantized a = matrix(0, "transA");
  a.by.scale = node.Float("alpha", 1) * a.by.scale;
  const Product product = Multiply(s, a, matrix(3, "transB"));
  if (!node.has_input(7)) return {product.sums.AsFloats(s, Optional(node, 6)) * product.scale};
  const Quantization to = PerTensor(s, node, node.element_type(8), 7);
  return {RoundSteps(s, node, StepsOf(s, product, Optional(node, 6), to), to)};
}
RUNNEL_ONNX_OP("com.microsoft.QGemm", QGemm,
               {.attributes = "alpha transA transB", .untrained_inputs = {1, 4, 7}});

// The result has its channels last.
Product Convolve(const Scope& s, const OnnxNode& node, Quantized x, Quantized w) {
  x.by = x.by.Map([&](const Output& parameter) { return AsScalar(s, parameter); });
  const Output scale = x.by.scale.empty() ? Output() : x.by.scale * w.by.scale;
  w.by = w.by.Map([&](const Output& parameter) { return AlongAxis(s, parameter, w.values, 0); });
  return {SumsOfConvolution(s, node, x, w), scale};
}

Outputs ConvInteger(const Scope& s, const OnnxNode& node) {
  const Product product =
      Convolve(s, node, AsGiven(s, node, {0, kNoScale, 2}), AsGiven(s, node, {1, kNoScale, 3}));
  const auto [exact, stand_in] = product.sums;
  const Sums sums = {ChannelsFirst(s, exact),
                     stand_in.empty() ? stand_in : ChannelsFirst(s, stand_in)};
  return {sums.AsIntegers(s)};
}
RUNNEL_ONNX_OP("ConvInteger", ConvInteger,
               {.attributes = "auto_pad dilations group kernel_shape pads strides",
                .note = "Up to 3 spatial axes. With 3, it computes in double."});

Outputs QLinearConv(const Scope& s, const OnnxNode& node) {
  const Product product =
      Convolve(s, node, AsGiven(s, node, {0, 1, 2}), AsGiven(s, node, {3, 4, 5}));
  const Quantization to = PerTensor(s, node, node.element_type(7), 6);
  const Output steps = StepsOf(s, product, Optional(node, 8), to);
  return {RoundSteps(s, node, node.Flag("channels_last") ? steps : ChannelsFirst(s, steps), to)};
}
RUNNEL_ONNX_OP("QLinearConv", QLinearConv,
               {.attributes = "auto_pad dilations group kernel_shape pads strides",
                .untrained_inputs = {1, 4, 6},
                .note = "Up to 3 spatial axes. With 3, it computes in double."});
RUNNEL_ONNX_OP("com.microsoft.QLinearConv", QLinearConv,
               {.attributes = "auto_pad channels_last dilations group kernel_shape pads strides",
                .untrained_inputs = {1, 4, 6},
                .note = "Up to 3 spatial axes. With 3, it computes in double."});

}  // namespace
}  // namespace runnel::onnx
