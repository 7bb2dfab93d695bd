#include "runnel/cc/onnx/ops/indices.h"

#include <algorithm>

namespace runnel::onnx {

Output IntegerInput(const Scope& s, const OnnxNode& node, int index) {
  const std::optional<Tensor> known = node.constant(index);
  if (known) return s.AsOutput(*known->ConvertTo(DType::kInt64)->scalar<int64_t>());
  return AsScalar(s, CastTo(s, node.input(index), DType::kInt64));
}

Output VectorInput(const Scope& s, const OnnxNode& node, int index) {
  const std::optional<Integers> known = node.integers(index);
  const Output& given = node.input(index);
  const bool is_ready = given.dtype() == DType::kInt64 && given.shape().rank() == 1;
  return known && !is_ready ? s.AsOutput(*known) : Join(s, {given});
}

Output FromStart(const Scope& s, const Output& indices, const Output& size) {
  const Output wide = CastTo(s, indices, DType::kInt64);
  return ops::SelectV2(s, wide < 0, wide + size, wide);
}

Output IndexInput(const Scope& s, const OnnxNode& node, int index, const Output& size) {
  const std::optional<Integers> known = node.integers(index);
  if (known && std::ranges::all_of(*known, [](int64_t each) { return each >= 0; }))
    return CastTo(s, node.input(index), DType::kInt64);
  return FromStart(s, node.input(index), size);
}

Integers DistinctAxes(Integers axes, int rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = AxisOf(axis, rank);
    Require(!seen[axis], "axis ", axis, " is given twice");
    seen[axis] = true;
  }
  return axes;
}

Output AtAxes(const Scope& s, const Output& defaults, const Output& axes, const Output& values) {
  const Output places = ops::ExpandDims(s, FromStart(s, axes, SizeAt(s, defaults, 0)), 1);
  return ops::TensorScatterUpdate(s, defaults, places, values);
}

Output Positions(const Scope& s, const Output& size, int inner_axes) {
  Output numbers = ops::Range(s, int64_t{0}, size, int64_t{1});
  if (inner_axes == 0) return numbers;
  Integers shape(inner_axes + 1, 1);
  shape[0] = -1;
  return ops::Reshape(s, numbers, shape);
}

}  // namespace runnel::onnx
