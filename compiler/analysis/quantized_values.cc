#include "runnel/compiler/analysis/quantized_values.h"

#include <algorithm>

#include "runnel/compiler/analysis/axis_orders.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::passes {
namespace {

int64_t SizeOf(Endpoint value) { return value.info().shape.num_elements(); }

// None if it has a batch, or its axis is not known.
std::optional<int> GatheredAxis(const Node& node) {
  if (!node.Is(OpRole::kGatherAlongAxis) || node.def->attrs.Get<int64_t>("batch_dims") != 0 ||
      !node.inputs[2].info().constant.has_value())
    return std::nullopt;
  return *ResolveAxis(IntegersOf(node.inputs[2].info().constant)[0],
                      node.inputs[0].info().shape.rank());
}

// Where an axis of the input is in the output, if it is there whole.
std::optional<int> AxisAfter(const Node& node, int axis) {
  const Shape &from = node.inputs[0].info().shape, &to = node.outputs[0].shape;
  if (node.Is(OpRole::kTranspose)) return static_cast<int>(Inverse(OrderOf(node))[axis]);
  if (const std::optional<int> gathered = GatheredAxis(node); gathered && gathered != axis)
    return axis < gathered ? axis : axis + to.rank() - from.rank();
  if (!node.op().Has(OpTrait::kView)) return std::nullopt;
  const auto inner_size = [](const Shape& shape, int of) {
    return SubShape(shape, of + 1, shape.rank()).num_elements();
  };
  for (int i = 0; i < to.rank(); ++i) {
    if (to.dim(i) == from.dim(axis) && inner_size(to, i) == inner_size(from, axis)) return i;
  }
  return std::nullopt;
}

// The parameter as a scalar, or under that shape followed by that many ones.
Endpoint Broadcastable(const Builder& builder, Endpoint parameter, const Shape& shape, int ones) {
  const bool is_scalar = SizeOf(parameter) == 1;
  return builder.Reshape(parameter,
                         is_scalar ? Shape() : ConcatShapes(shape, Shape(Integers(ones, 1))));
}

Values AddForBytes(const Builder& builder, const Node& node, const QuantizedValue& input) {
  if (node.op().Has(OpTrait::kView)) return {builder.Reshape(input.bytes, node.outputs[0].shape)};
  const Attrs& attrs = node.def->attrs;
  if (PadsWithZeros(node))
    return {PadBytes(builder, input.bytes, node.inputs[1], input.zero_point)};
  if (node.Is(OpRole::kMaxPool)) {
    Attrs window;
    for (const char* name : {"ksize", "strides", "padding", "explicit_paddings"})
      window.Set(name, *attrs.Find(name));
    return {builder.Add("_IntegerMaxPool", {input.bytes}, window)};
  }
  Values inputs = node.inputs;
  inputs[MovedInput(node)] = input.bytes;
  return OutputsOf(*builder.AddNode(node.op().name, inputs, attrs));
}

}  // namespace

bool IsPerTensor(const Node& node) {
  return SizeOf(node.inputs[1]) == 1 && SizeOf(node.inputs[2]) == 1;
}

bool IsSameScalar(Endpoint a, Endpoint b) {
  if (SizeOf(a) != 1 || SizeOf(b) != 1 || a.info().dtype != b.info().dtype) return false;
  const Tensor &first = a.info().constant, &second = b.info().constant;
  if (!first.has_value() || !second.has_value()) return BehindViews(a) == BehindViews(b);
  return SameBits(Reshaped(first, {}), Reshaped(second, {}));
}

bool MayBeOrdinary(Endpoint scale) {
  const Tensor& constant = scale.info().constant;
  return !constant.has_value() || std::ranges::all_of(*constant.values<float>(), [](float value) {
    return value > 0x1p-100F && value < 0x1p100F;
  });
}

// A quantizer rounds the value that a model pads with, which hides from an importer that it is 0.
bool PadsWithZeros(const Node& node) {
  if (node.op().name != "PadV2") return node.Is(OpRole::kZeroPad);
  const Tensor& value = node.inputs[2].info().constant;
  return value.has_value() && SameBits(value, Tensor::Scalar(0.0F));
}

Endpoint PadBytes(const Builder& builder, Endpoint bytes, Endpoint margins, Endpoint zero_point) {
  return builder.Add("PadV2", {bytes, margins, builder.Reshape(zero_point, {})});
}

std::optional<QuantizedValue> QuantizedValue::Of(const Node& dequantize) {
  const Shape& shape = dequantize.outputs[0].shape;
  if (dequantize.inputs[0].info().shape != shape) return std::nullopt;
  QuantizedValue value = {dequantize.inputs[0], dequantize.inputs[1], dequantize.inputs[2]};
  for (const Endpoint parameter : {value.scale, value.zero_point}) {
    const Shape own = WithRank(parameter.info().shape, shape.rank());
    for (int i = 0; i < shape.rank(); ++i) {
      if (own.dim(i) == 1) continue;
      if (value.axis >= 0 && value.axis != i) return std::nullopt;
      value.axis = i;
    }
  }
  return value;
}

std::optional<QuantizedValue> QuantizedValue::ByColumns(Endpoint b,
                                                        const fused::Contraction& matmul) {
  if (!b.node->Is(OpRole::kDequantize) || !IsPureAndStatic(*b.node)) return std::nullopt;
  const std::optional<QuantizedValue> value = Of(*b.node);
  if (!value || value->axis < 0) return value;
  const Shape& shape = b.info().shape;
  const bool is_whole = shape.num_elements() == matmul.k * matmul.n && matmul.b.offset == 0;
  const bool is_last = matmul.b.column_stride == 1 && matmul.b.row_stride == matmul.n;
  const bool is_first = matmul.b.column_stride == matmul.k && matmul.b.row_stride == 1;
  const int64_t stride = SubShape(shape, value->axis + 1, shape.rank()).num_elements();
  const bool suits = is_whole && (is_last || is_first) && shape.dim(value->axis) == matmul.n &&
                     stride == matmul.b.column_stride;
  return suits ? value : std::nullopt;
}

bool QuantizedValue::IsQuantizedBy(Endpoint other_scale, Endpoint other_zero_point) const {
  return IsSameScalar(scale, other_scale) && IsSameScalar(zero_point, other_zero_point) &&
         MayBeOrdinary(scale);
}

Endpoint QuantizedValue::Dequantize(const Builder& builder) const {
  const auto along_axis = [&](Endpoint parameter) {
    return Broadcastable(builder, parameter, {SizeOf(parameter)},
                         bytes.info().shape.rank() - axis - 1);
  };
  return builder.Add("_Dequantize", {bytes, along_axis(scale), along_axis(zero_point)});
}

int MovedInput(const Node& node) {
  if (node.inputs.empty() || node.outputs[0].dtype != DType::kFloat) return -1;
  const bool picks = node.Is(OpRole::kGatherAlongAxis) || node.Is(OpRole::kMaxPool);
  return picks || PadsWithZeros(node) || node.Is(OpRole::kConcat) ? 0 : RearrangedInput(node);
}

std::vector<QuantizedValue> MoveBytes(const Builder& builder, const Node& node,
                                      const QuantizedValue& input) {
  const std::optional<int> axis = input.axis < 0 ? -1 : AxisAfter(node, input.axis);
  // Only a positive scale keeps the order.
  const bool is_positive = input.scale.info().constant.has_value() && MayBeOrdinary(input.scale);
  if (!axis || (node.Is(OpRole::kMaxPool) && !is_positive)) return {};
  if (PadsWithZeros(node) && !MayBeOrdinary(input.scale)) return {};
  std::vector<QuantizedValue> outputs;
  for (const Endpoint bytes : AddForBytes(builder, node, input))
    outputs.push_back({bytes, input.scale, input.zero_point, *axis});
  return outputs;
}

std::optional<Endpoint> GatherWithScales(const Builder& builder, const Node& node,
                                         const QuantizedValue& input) {
  if (GatheredAxis(node) != input.axis) return std::nullopt;
  const Endpoint indices = node.inputs[1];
  const auto gathered = [&](Endpoint parameter) {
    if (SizeOf(parameter) > 1) {
      parameter = builder.Add(node.op().name, {builder.Reshape(parameter, {SizeOf(parameter)}),
                                               indices, builder.Constant(Tensor::Scalar(0))});
    }
    return Broadcastable(builder, parameter, indices.info().shape,
                         input.bytes.info().shape.rank() - input.axis - 1);
  };
  return builder.Add("_Dequantize", {AddForBytes(builder, node, input)[0], gathered(input.scale),
                                     gathered(input.zero_point)});
}

}  // namespace runnel::passes
