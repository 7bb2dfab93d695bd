#include "runnel/compiler/analysis/axis_orders.h"

#include <algorithm>
#include <numeric>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/ops/slicing.h"

namespace runnel::passes {
namespace {

const Tensor& ConstantAt(const Node& node, int input) { return node.inputs[input].info().constant; }
const Shape& ShapeAt(const Node& node, int input) { return node.inputs[input].info().shape; }

// -1 if there is none.
int AxesInput(const Node& node) {
  const std::optional<int> input = node.op().algebra.axes_input;
  return !input ? -1 : *input < 0 ? *input + static_cast<int>(node.inputs.size()) : *input;
}

int PerAxisInputs(const Node& node) {
  return node.Is(OpRole::kBroadcast) ? 1 : node.op().algebra.per_axis_inputs;
}

bool IsSliceGradient(const Node& node) { return node.Is(OpRole::kStridedSliceGradient); }

const Shape& SlicedShape(const Node& node) {
  return IsSliceGradient(node) ? node.outputs[0].shape : ShapeAt(node, 0);
}

// The bounds are constants, since the shapes depend on them.
std::vector<AxisSlice> SlicesOf(const Node& node) {
  const SliceBounds bounds = {ConstantAt(node, 1).num_elements(), &ConstantAt(node, 1),
                              &ConstantAt(node, 2), &ConstantAt(node, 3)};
  return ResolveStridedSlice(SlicedShape(node), bounds, node.def->attrs)->axes;
}

AlignedAxes OfStridedSlice(const Node& node) {
  Shape part;
  for (const AxisSlice& slice : SlicesOf(node)) part.Append(slice.size);
  if (IsSliceGradient(node)) return {{{4, part}}, {SlicedShape(node)}};
  return {{{0, SlicedShape(node)}}, {part}};
}

AlignedAxes OfElementwise(const Node& node) {
  AlignedAxes aligned = {.inputs = {}, .outputs = {node.outputs[0].shape}};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (ShapeAt(node, i).rank() > 0)
      aligned.inputs.push_back({i, WithRank(OperandShape(node, i), aligned.rank())});
  }
  return aligned;
}

std::optional<AlignedAxes> AlongAxes(const Node& node, int axes_input) {
  const bool has_batch =
      node.Is(OpRole::kGatherAlongAxis) && node.def->attrs.Get<int64_t>("batch_dims") != 0;
  if (has_batch || !ConstantAt(node, axes_input).has_value()) return std::nullopt;
  AlignedAxes aligned;
  const int first = axes_input == 0 ? 1 : 0;
  for (int i = first; i < (node.Is(OpRole::kConcat) ? axes_input : first + 1); ++i)
    aligned.inputs.push_back({i, ShapeAt(node, i)});
  for (const ValueInfo& output : node.outputs) aligned.outputs.push_back(output.shape);
  // A reduction may drop its axes, and a gather replaces its own with those of the indices.
  if (Shape kept = ShapeAt(node, first); kept.rank() != aligned.rank()) {
    const Integers axes = IntegersOf(ConstantAt(node, axes_input));
    for (const int64_t axis : axes) kept = WithDim(kept, static_cast<int>(axis), 1);
    aligned.outputs[0] = WithDim(kept, static_cast<int>(axes[0]),
                                 aligned.outputs[0].num_elements() / kept.num_elements());
  }
  return aligned;
}

Endpoint AddStridedSlice(const Builder& builder, const Node& node, Values inputs,
                         const Order& order) {
  const std::vector<AxisSlice> slices = SlicesOf(node);
  Integers begins, ends, steps;
  int64_t open_ends = 0;
  for (const int64_t axis : order) {
    const auto [begin, size, step] = slices[axis];
    if (begin + size * step < 0) open_ends |= int64_t{1} << ends.size();
    begins.push_back(begin);
    ends.push_back(begin + size * step);
    steps.push_back(step);
  }
  if (IsSliceGradient(node)) inputs[0] = builder.Vector(Permuted(SlicedShape(node), order).dims());
  inputs[1] = builder.Vector(begins);
  inputs[2] = builder.Vector(ends);
  inputs[3] = builder.Vector(steps);
  return builder.Add(node.op().name, std::move(inputs), {{"end_mask", open_ends}});
}

}  // namespace

Order PlainOrder(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order Inverse(const Order& order) {
  Order inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Integers Permuted(std::span<const int64_t> entries, const Order& order) {
  Integers permuted = order;
  for (int64_t& entry : permuted) entry = entries[entry];
  return permuted;
}

Shape Permuted(const Shape& shape, const Order& order) {
  return Shape(Permuted(shape.dims(), order));
}

Shape WithRank(const Shape& shape, int rank) {
  return ConcatShapes(Shape(Integers(rank - shape.rank(), 1)), shape);
}

Order OrderOf(const Node& transpose) {
  Order order = IntegersOf(ConstantAt(transpose, 1));
  for (int64_t& axis : order) axis = *ResolveAxis(axis, static_cast<int>(order.size()));
  return order;
}

bool IsSameLayout(const Shape& shape, const Order& a, const Order& b) {
  const auto without_ones = [&](Order order) {
    std::erase_if(order, [&](int64_t axis) { return shape.dims()[axis] == 1; });
    return order;
  };
  return without_ones(a) == without_ones(b);
}

std::optional<Order> OrderAfterReshape(const Order& order, const Shape& from, const Shape& to) {
  if (from == to) return order;
  StridedView stored = {.base = {}, .shape = from};
  stored.strides.resize(from.rank());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0; stride *= from.dims()[order[i]])
    stored.strides[order[i]] = stride;
  std::optional<StridedView> view = stored.Reshaped(to);
  if (!view) return std::nullopt;
  // An axis of size 1 stays right after the one before it.
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (to.dim(axis) == 1) view->strides[axis] = axis > 0 ? view->strides[axis - 1] : stride;
  }
  Order result = PlainOrder(to.rank());
  std::ranges::stable_sort(result, std::greater(),
                           [&](int64_t axis) { return view->strides[axis]; });
  return result;
}

std::optional<AlignedAxes> AlignedAxesOf(const Node& node) {
  if (node.inputs.empty() || !IsTriviallyCopyable(node.outputs[0].dtype)) return std::nullopt;
  if (!LoopOf(node).empty()) return OfElementwise(node);
  if (AxesInput(node) >= 0) return AlongAxes(node, AxesInput(node));
  const Shape& input = ShapeAt(node, 0);
  if (node.Is(OpRole::kReshape)) return AlignedAxes{{{0, input}}, {input}};
  if (node.Is(OpRole::kQuantizeDynamically)) {
    const Shape one = WithRank({}, input.rank());
    return AlignedAxes{{{0, input}}, {input, one, one}};
  }
  if (node.Is(OpRole::kStridedSlice) || IsSliceGradient(node)) return OfStridedSlice(node);
  if (PerAxisInputs(node) == 0) return std::nullopt;
  for (int i = 1; i <= PerAxisInputs(node); ++i) {
    if (!ConstantAt(node, i).has_value()) return std::nullopt;
  }
  const Shape& output = node.outputs[0].shape;
  return AlignedAxes{{{0, WithRank(input, output.rank())}}, {output}};
}

Values AddInOrder(Graph& graph, const Node& node, Values inputs, const Order& order) {
  const Builder builder(graph, node);
  if (!LoopOf(node).empty()) return {AddElementwise(graph, node, std::move(inputs))};
  if (node.Is(OpRole::kReshape)) return {inputs[0]};
  if (node.Is(OpRole::kStridedSlice) || IsSliceGradient(node))
    return {AddStridedSlice(builder, node, std::move(inputs), order)};
  const auto replace = [&](int input, const Integers& numbers) {
    const Tensor& old = ConstantAt(node, input);
    inputs[input] = builder.Constant(*IntegerTensor(old.dtype(), old.shape(), numbers));
  };
  if (const int input = AxesInput(node); input >= 0) {
    const Order positions = Inverse(order);
    Integers axes = IntegersOf(ConstantAt(node, input));
    for (int64_t& axis : axes) axis = positions[*ResolveAxis(axis, static_cast<int>(order.size()))];
    replace(input, axes);
  }
  for (int input = 1; input <= PerAxisInputs(node); ++input) {
    const Integers rows = IntegersOf(ConstantAt(node, input));
    const int64_t width = std::ssize(rows) / std::ssize(order);
    Integers permuted;
    for (const int64_t axis : order)
      permuted.insert(permuted.end(), rows.begin() + axis * width,
                      rows.begin() + (axis + 1) * width);
    replace(input, permuted);
  }
  return OutputsOf(*builder.AddLike(std::move(inputs)));
}

Endpoint AddElementwise(Graph& graph, const Node& node, Values operands) {
  const Builder builder(graph, node);
  // These two broadcast by rules of their own. Their loops are named for ops that do not.
  if (node.Is(OpRole::kBiasAdd) || node.Is(OpRole::kSelectRows))
    return builder.Add(LoopOf(node), std::move(operands));
  return Endpoint{builder.AddLike(std::move(operands))};
}

}  // namespace runnel::passes
