// Ops that fill a tensor by a rule, or choose its elements by one.

#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

Outputs ConstantOfShape(const Scope& s, const OnnxNode& node) {
  if (!node.Has("value")) return {ops::Fill(s, VectorInput(s, node, 0), 0.0F)};
  const StoredTensor& stored = node.Stored("value");
  Require(stored.shape.num_elements() == 1, "its value must have one element");
  if (TraitsOfElement(stored.type)->is_emulated) node.SetElementType(0, stored.type);
  return {ops::Fill(s, VectorInput(s, node, 0), Reshaped(*CopyTensor(*Decode(stored)), {}))};
}
RUNNEL_ONNX_OP("ConstantOfShape", ConstantOfShape, {.attributes = "value"});

// A limit on the wrong side of the start gives no numbers.
Outputs Range(const Scope& s, const OnnxNode& node) {
  const Output start = AsScalar(s, node.input(0));
  Output limit = AsScalar(s, node.input(1));
  const Output delta = AsScalar(s, node.input(2));
  const std::optional<double> first = node.number(0);
  const std::optional<double> last = node.number(1);
  const std::optional<double> step = node.number(2);
  if (!step) {
    limit =
        ops::SelectV2(s, delta > 0, ops::Maximum(s, start, limit), ops::Minimum(s, start, limit));
  } else if (!first || !last || (*last - *first) * *step <= 0) {
    limit = *step > 0 ? ops::Maximum(s, start, limit) : ops::Minimum(s, start, limit);
  }
  return {ops::Range(s, start, limit, delta)};
}
RUNNEL_ONNX_OP("Range", Range, {.untrained_inputs = {0, 1, 2}});

// For each element of the matrices in `x`, how far it is to the right of the main diagonal.
Output Diagonals(const Scope& s, const Output& x) {
  return Positions(s, SizeAt(s, x, -1)) - Positions(s, SizeAt(s, x, -2), 1);
}

Outputs EyeLike(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Require(x.shape().IsCompatibleWith(Shape::OfRank(2)), "its input must be a matrix");
  const DType dtype = node.Has("dtype") ? TraitsOfElement(node.Int("dtype"))->dtype : x.dtype();
  return {CastTo(s, Diagonals(s, x) == node.Int("k", 0), dtype)};
}
RUNNEL_ONNX_OP("EyeLike", EyeLike, {.attributes = "dtype k", .untrained_inputs = {0}});

Outputs Trilu(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Output k = node.has_input(1) ? IntegerInput(s, node, 1) : s.AsOutput(int64_t{0});
  const Output diagonals = Diagonals(s, x);
  const Output is_kept = node.Flag("upper", true) ? diagonals >= k : diagonals <= k;
  return {ops::SelectV2(s, is_kept, x, Tensor::Zeros(x.dtype(), {}))};
}
RUNNEL_ONNX_OP("Trilu", Trilu, {.attributes = "upper"});

// The standard says that an index out of range turns nothing on.
Outputs OneHot(const Scope& s, const OnnxNode& node) {
  const Output& indices = node.input(0);
  const Output depth = IntegerInput(s, node, 1);
  const int64_t axis = node.Int("axis", -1);
  const int inner_axes = axis == -1 ? 0 : RankOf(indices) - AxisOf(axis, RankOf(indices) + 1);
  const Output is_on =
      ops::ExpandDims(s, FromStart(s, indices, depth), axis) == Positions(s, depth, inner_axes);
  const Outputs values = ops::Unpack(s, node.input(2), 2);
  return {ops::SelectV2(s, is_on, values[1], values[0])};
}
RUNNEL_ONNX_OP("OneHot", OneHot, {.attributes = "axis", .untrained_inputs = {0, 1, 2}});

RUNNEL_ONNX_OP("Where", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {ops::SelectV2(s, node.input(0), node.input(1), node.input(2))};
});

}  // namespace
}  // namespace runnel::onnx
