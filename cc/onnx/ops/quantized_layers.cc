// ONNX Runtime's ops on quantized tensors, other than products. Each is the op on real numbers,
// between dequantizing and quantizing.

#include "runnel/cc/onnx/ops/activations.h"
#include "runnel/cc/onnx/ops/pooling.h"
#include "runnel/cc/onnx/ops/quantization.h"
#include "runnel/cc/onnx/ops/sliding.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

Output Real(const Scope& s, const OnnxNode& node, int values) {
  return Dequantize(s, PerTensorInput(s, node, values));
}

// By the input `scale` and the next, in the type of the input `like`.
Outputs Result(const Scope& s, const OnnxNode& node, const Output& y, int scale, int like = 0) {
  return {Quantize(s, node, y, PerTensor(s, node, node.element_type(like), scale))};
}

Outputs QLinearAdd(const Scope& s, const OnnxNode& node) {
  return Result(s, node, Real(s, node, 0) + Real(s, node, 3), 6);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearAdd", QLinearAdd, {.untrained_inputs = {1, 4, 6}});

Outputs QLinearMul(const Scope& s, const OnnxNode& node) {
  return Result(s, node, Real(s, node, 0) * Real(s, node, 3), 6);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearMul", QLinearMul, {.untrained_inputs = {1, 4, 6}});

Outputs QLinearSigmoid(const Scope& s, const OnnxNode& node) {
  return Result(s, node, ops::Sigmoid(s, Real(s, node, 0)), 3);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearSigmoid", QLinearSigmoid, {.untrained_inputs = {1, 3}});

Outputs QLinearLeakyRelu(const Scope& s, const OnnxNode& node) {
  const Output y = ops::LeakyRelu(s, Real(s, node, 0), {.alpha = node.Float("alpha", 0.01F)});
  return Result(s, node, y, 3);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearLeakyRelu", QLinearLeakyRelu,
               {.attributes = "alpha", .untrained_inputs = {1, 3}});

Outputs QLinearSoftmax(const Scope& s, const OnnxNode& node) {
  const Output x = Real(s, node, 0);
  const int64_t axis = node.Int("axis", -1);
  if (node.Int("opset") >= 13 || axis == -1) return Result(s, node, SoftmaxAlong(s, x, axis), 3);
  // It used to run over all the axes from that one on.
  const Output shape = ShapeOf(s, x);
  const int first = AxisOf(axis, x);
  const Output rows = ops::Reshape(s, x,
                                   Join(s, {ops::Prod(s, shape[Slice{.end = first}], 0),
                                            ops::Prod(s, shape[Slice{.begin = first}], 0)}));
  return Result(s, node, ops::Reshape(s, ops::Softmax(s, rows), shape), 3);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearSoftmax", QLinearSoftmax,
               {.attributes = "axis opset", .untrained_inputs = {1, 3}});

Outputs QLinearWhere(const Scope& s, const OnnxNode& node) {
  return Result(s, node, ops::SelectV2(s, node.input(0), Real(s, node, 1), Real(s, node, 4)), 7, 1);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearWhere", QLinearWhere, {.untrained_inputs = {2, 5, 7}});

Outputs QLinearConcat(const Scope& s, const OnnxNode& node) {
  Outputs parts = {Real(s, node, 2)};
  for (int i = 5; i < node.num_inputs(); i += 3) parts.push_back(Real(s, node, i));
  const int axis = AxisOf(node.Int("axis"), parts[0]);
  return Result(s, node, parts.size() == 1 ? parts[0] : ops::ConcatV2(s, parts, axis), 0, 2);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearConcat", QLinearConcat,
               {.attributes = "axis", .untrained_inputs = {0}});

Outputs QLinearAveragePool(const Scope& s, const OnnxNode& node) {
  const Output x = Real(s, node, 0);
  if (!node.Flag("channels_last")) return Result(s, node, AveragePool(s, node, x), 3);
  return Result(s, node, ChannelsLast(s, AveragePool(s, node, ChannelsFirst(s, x))), 3);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearAveragePool", QLinearAveragePool,
               {.attributes = "auto_pad ceil_mode channels_last count_include_pad kernel_shape "
                              "pads strides",
                .untrained_inputs = {1, 3}});

Outputs QLinearGlobalAveragePool(const Scope& s, const OnnxNode& node) {
  const Output x = Real(s, node, 0);
  const int first = node.Flag("channels_last") ? 1 : 2;
  const Output y = ops::Mean(s, x, Iota(first, first + SpatialRank(x)), {.keep_dims = true});
  return Result(s, node, y, 3);
}
RUNNEL_ONNX_OP("com.microsoft.QLinearGlobalAveragePool", QLinearGlobalAveragePool,
               {.attributes = "channels_last", .untrained_inputs = {1, 3}});

}  // namespace
}  // namespace runnel::onnx
