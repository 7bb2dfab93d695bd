// Rules for the ops that tell shapes, change them, or join, repeat and pad tensors.

#include <algorithm>
#include <numeric>

#include "runnel/cc/onnx/export/rules.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::onnx {
namespace {

using W = GraphWriter&;
using N = const ExportedNode&;

RUNNEL_ONNX_RULE(
    "CheckNumerics EnsureShape Identity PreventGradient ReadVariableOp Snapshot StopGradient",
    [](W, N n) -> Names { return {n.input(0)}; });

RUNNEL_ONNX_RULE("Shape ShapeN VariableShape", [](W w, N n) {
  Names shapes;
  for (const std::string& x : n.inputs()) shapes.push_back(n.FromInt64(w.Add("Shape", {x})));
  return shapes;
});
RUNNEL_ONNX_RULE("Size",
                 [](W w, N n) -> Names { return {n.FromInt64(w.Add("Size", n.inputs()))}; });
RUNNEL_ONNX_RULE("Rank", [](W w, N n) -> Names {
  return {n.FromInt64(w.Add("Size", {w.Add("Shape", n.inputs())}))};
});

// Before opset 14, a size of 0 always stands for the input's.
RUNNEL_ONNX_RULE("Reshape", [](W w, N n) -> Names {
  const bool has_zero = n.is_constant(1) && std::ranges::count(n.integers(1), 0) > 0;
  if (has_zero) w.RequireOpset(14);
  Attributes attributes;
  if (w.opset() >= 14 && (has_zero || !n.is_constant(1))) attributes.emplace("allowzero", 1);
  return {w.Add("Reshape", {n.input(0), n.AsInt64(1)}, attributes)};
});

RUNNEL_ONNX_RULE("Squeeze", [](W w, N n) -> Names {
  Integers axes = n.attrs().Get<Integers>("squeeze_dims");
  for (int64_t& axis : axes) axis = n.Axis(axis, n.shape().rank());
  return {axes.empty() ? w.Add("Squeeze", n.inputs()) : w.Squeeze(n.input(0), axes)};
});

RUNNEL_ONNX_RULE("ExpandDims", [](W w, N n) -> Names {
  return {w.Unsqueeze(n.input(0), {n.Axis(n.integers(1).at(0), n.output().shape.rank())})};
});

RUNNEL_ONNX_RULE("Transpose", [](W w, N n) -> Names {
  Integers order = n.integers(1);
  for (int64_t& axis : order) axis = n.Axis(axis, static_cast<int>(order.size()));
  return {w.Transpose(n.input(0), order)};
});

RUNNEL_ONNX_RULE("BroadcastTo",
                 [](W w, N n) -> Names { return {w.Add("Expand", {n.input(0), n.AsInt64(1)})}; });
RUNNEL_ONNX_RULE("Tile",
                 [](W w, N n) -> Names { return {w.Add("Tile", {n.input(0), n.AsInt64(1)})}; });
RUNNEL_ONNX_RULE("Range", [](W w, N n) -> Names { return {w.Add("Range", n.inputs())}; });

RUNNEL_ONNX_RULE("Pack", [](W w, N n) -> Names {
  const int64_t axis = n.Axis(n.Int("axis"), n.output().shape.rank());
  Names parts = n.inputs();
  for (std::string& part : parts) part = w.Unsqueeze(part, {axis});
  return {w.Concat(parts, axis)};
});

RUNNEL_ONNX_RULE("Concat ConcatV2", [](W w, N n) -> Names {
  const int axis_input = n.op() == "Concat" ? 0 : n.num_inputs() - 1;
  Names parts = n.inputs();
  parts.erase(parts.begin() + axis_input);
  return {w.Concat(parts, n.Axis(n.integers(axis_input).at(0), n.output().shape.rank()))};
});

// ONNX's OneHot would count a negative index from the end.
RUNNEL_ONNX_RULE("OneHot", [](W w, N n) -> Names {
  const int64_t axis = n.Axis(n.Int("axis"), n.rank() + 1);
  Integers trailing(n.rank() - axis);
  std::iota(trailing.begin(), trailing.end(), 1);
  std::string positions;
  if (n.is_constant(1) && w.opset() < 11) {
    Integers all(n.integers(1).at(0));
    std::iota(all.begin(), all.end(), 0);
    positions = w.Vector(all);
  } else {
    positions = w.Add("Range", {w.Index(0), n.AsInt64(1), w.Index(1)});
  }
  const std::string is_on =
      w.Add("Equal", {w.Unsqueeze(n.AsInt64(0), {axis}), w.Unsqueeze(positions, trailing)});
  return {w.Where(is_on, n.input(2), n.input(3), n.dtype(2))};
});

// ONNX lists all the margins before, and then all those after.
RUNNEL_ONNX_RULE("Pad PadV2 MirrorPad", [](W w, N n) -> Names {
  Attributes attributes;
  if (n.op() == "MirrorPad") {
    if (n.attrs().Get<std::string>("mode") != "REFLECT") Refuse("in the mode SYMMETRIC");
    attributes.emplace("mode", "reflect");
  }
  if (n.dtype() == DType::kBool || n.dtype() == DType::kString) w.RequireOpset(13);
  if (!IsFloating(n.dtype()) || !n.is_constant(1)) w.RequireOpset(11);
  Names inputs = n.inputs();
  if (!n.is_constant(1)) {
    inputs[1] = w.Add("Reshape", {w.Transpose(n.AsInt64(1), {1, 0}), w.Vector({-1})});
    return {w.Add("Pad", inputs, attributes)};
  }
  const Integers pairs = n.integers(1);
  Integers margins(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) margins[i / 2 + i % 2 * pairs.size() / 2] = pairs[i];
  if (w.opset() >= 11) {
    inputs[1] = w.Vector(margins);
    return {w.Add("Pad", inputs, attributes)};
  }
  attributes.emplace("pads", margins);
  if (n.num_inputs() > 2)
    attributes.emplace("value", *n.constant(2).ConvertTo(DType::kFloat)->scalar<float>());
  return {w.Add("Pad", {n.input(0)}, attributes)};
});

}  // namespace
}  // namespace runnel::onnx
