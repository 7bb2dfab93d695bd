// The ops that go between real numbers and quantized ones.

#include "runnel/cc/onnx/ops/quantization.h"

namespace runnel::onnx {
namespace {

// Inputs 1 and 2, for the whole of input 0, along an axis of it, or for its blocks.
Quantization ByAttributes(const Scope& s, const OnnxNode& node, ElementType type) {
  const int64_t axis = node.Int("axis", 1), block_size = node.Int("block_size", 0);
  return QuantizationOf(s, node, type, 1, 2).Map([&](const Output& parameter) {
    return block_size == 0 || parameter.shape().rank() == 0
               ? AlongAxis(s, parameter, node.input(0), axis)
               : AlongBlocks(s, parameter, node.input(0), axis, block_size);
  });
}

DType FloatTypeIn(const OnnxNode& node, std::string_view attribute, DType fallback) {
  if (node.Int(attribute, 0) == 0) return fallback;
  const ElementTraits traits = *TraitsOfElement(node.Int(attribute));
  Require(IsFloating(traits.dtype) && !traits.is_emulated, "'", attribute, "' cannot be ",
          traits.name);
  return traits.dtype;
}

Outputs QuantizeLinear(const Scope& s, const OnnxNode& node) {
  ElementType type = node.has_input(2) ? node.element_type(2) : ElementType::kUInt8;
  if (node.Int("output_dtype", 0) != 0) type = TraitsOfElement(node.Int("output_dtype"))->type;
  const Quantization to = ByAttributes(s, node, type);
  const DType of_scale = node.input(1).dtype();
  const DType precision =
      FloatTypeIn(node, "precision", IsFloating(of_scale) ? of_scale : DType::kDouble);
  const Output x = CastTo(s, node.input(0), precision);
  if (precision == DType::kFloat) return {Quantize(s, node, x, to)};
  return {RoundSteps(s, node, AtLeastFloat(s, x / CastTo(s, to.scale, precision)), to)};
}
RUNNEL_ONNX_OP("QuantizeLinear", QuantizeLinear,
               {.attributes = "axis block_size output_dtype precision saturate",
                .untrained_inputs = {1, 2}});
RUNNEL_ONNX_OP("com.microsoft.QuantizeLinear", QuantizeLinear,
               {.attributes = "axis", .untrained_inputs = {1, 2}});

Outputs DequantizeLinear(const Scope& s, const OnnxNode& node) {
  const Output y = Dequantize(s, {node.input(0), ByAttributes(s, node, node.element_type(0))});
  Require(IsFloating(node.input(1).dtype()), "the scale cannot be ", node.input(1).dtype());
  node.SetElementType(0, ElementType::kUndefined);
  return {CastTo(s, y, FloatTypeIn(node, "output_dtype", node.input(1).dtype()))};
}
RUNNEL_ONNX_OP("DequantizeLinear", DequantizeLinear,
               {.attributes = "axis block_size output_dtype", .untrained_inputs = {1, 2}});
RUNNEL_ONNX_OP("com.microsoft.DequantizeLinear", DequantizeLinear,
               {.attributes = "axis", .untrained_inputs = {1, 2}});

Outputs DynamicQuantizeLinear(const Scope& s, const OnnxNode& node) {
  const auto [values, by] = QuantizeDynamically(s, node.input(0));
  return {values, by.scale, by.zero_point};
}
RUNNEL_ONNX_OP("DynamicQuantizeLinear", DynamicQuantizeLinear);

}  // namespace
}  // namespace runnel::onnx
