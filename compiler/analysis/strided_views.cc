#include "runnel/compiler/analysis/strided_views.h"

#include <algorithm>

#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/ops/slicing.h"

namespace runnel::passes {
namespace {

const Tensor& ConstantAt(const Node& node, int input) { return node.inputs[input].info().constant; }

int AxisOf(int64_t axis, const Layout& layout) { return *ResolveAxis(axis, layout.shape.rank()); }

Layout Cut(Layout layout, int axis, int64_t begin, int64_t size, int64_t step = 1) {
  layout.offset += begin * layout.strides[axis];
  layout.strides[axis] *= step;
  layout.shape = WithDim(layout.shape, axis, size);
  return layout;
}

using Rule = std::optional<Layout> (*)(const Node& node, int output, Layout input);

std::optional<Layout> Transposed(const Node& node, int /*output*/, Layout input) {
  const auto strides = input.strides;
  std::ranges::transform(IntegersOf(ConstantAt(node, 1)), input.strides.begin(),
                         [&](int64_t axis) { return strides[AxisOf(axis, input)]; });
  input.shape = node.outputs[0].shape;
  return input;
}

std::optional<Layout> Sliced(const Node& node, int /*output*/, Layout input) {
  const Integers begins = IntegersOf(ConstantAt(node, 1));
  for (int axis = 0; axis < input.shape.rank(); ++axis)
    input = Cut(input, axis, begins[axis], node.outputs[0].shape.dim(axis));
  return input;
}

std::optional<Layout> SlicedWithStrides(const Node& node, int /*output*/, Layout input) {
  const Slicing slicing =
      *ResolveStridedSlice(input.shape,
                           {ConstantAt(node, 1).num_elements(), &ConstantAt(node, 1),
                            &ConstantAt(node, 2), &ConstantAt(node, 3)},
                           node.def->attrs);
  for (int axis = 0; const auto& [begin, size, step] : slicing.axes) {
    if (step < 0 && size > 1) return std::nullopt;
    input = Cut(input, axis++, begin, size, size > 1 ? step : 1);
  }
  return input;
}

std::optional<Layout> Part(const Node& node, int output, Layout input) {
  const int axis = AxisOf(IntegersOf(ConstantAt(node, 0))[0], input);
  const int64_t size = node.outputs[0].shape.dim(axis);
  return Cut(std::move(input), axis, output * size, size);
}

std::optional<Layout> UnevenPart(const Node& node, int output, Layout input) {
  constexpr int kMostParts = 256;
  if (node.num_outputs() > kMostParts) return std::nullopt;
  const int axis = AxisOf(IntegersOf(ConstantAt(node, 2))[0], input);
  int64_t begin = 0;
  for (int i = 0; i < output; ++i) begin += node.outputs[i].shape.dim(axis);
  return Cut(std::move(input), axis, begin, node.outputs[output].shape.dim(axis));
}

std::optional<Layout> Unpacked(const Node& node, int output, Layout input) {
  const int axis = AxisOf(node.def->attrs.Get<int64_t>("axis"), input);
  return Cut(std::move(input), axis, output, 1);
}

std::optional<Layout> Gathered(const Node& node, int /*output*/, Layout input) {
  if (ConstantAt(node, 1).num_elements() != 1 || node.def->attrs.Get<int64_t>("batch_dims") != 0)
    return std::nullopt;
  const int axis = AxisOf(IntegersOf(ConstantAt(node, 2))[0], input);
  const int64_t index = IntegersOf(ConstantAt(node, 1))[0];
  if (index < 0 || index >= input.shape.dim(axis)) return std::nullopt;
  return Cut(std::move(input), axis, index, 1);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a Rule.
std::optional<Layout> Repeated(const Node& node, int /*output*/, Layout input) {
  const Shape& shape = node.outputs[0].shape;
  const StatusOr<Shape> both = BroadcastShapes(input.shape, shape);
  return both.ok() && *both == shape ? std::optional(input.BroadcastTo(shape)) : std::nullopt;
}

struct Rearrangement {
  std::string_view op;
  int input;
  Rule rule;
};

const Rearrangement* RearrangementOf(const Node& node) {
  static constexpr Rearrangement kView = {
      "", 0, [](const Node&, int, Layout input) { return std::optional(std::move(input)); }};
  static constexpr Rearrangement kOps[] = {{"Transpose", 0, Transposed},
                                           {"Slice", 0, Sliced},
                                           {"StridedSlice", 0, SlicedWithStrides},
                                           {"Split", 1, Part},
                                           {"SplitV", 0, UnevenPart},
                                           {"Unpack", 0, Unpacked},
                                           {"GatherV2", 0, Gathered},
                                           {"BroadcastTo", 0, Repeated},
                                           {"Tile", 0, Repeated}};
  if (node.op().Has(OpTrait::kView)) return &kView;
  const auto* const found = std::ranges::find(kOps, node.op().name, &Rearrangement::op);
  if (found == std::end(kOps)) return nullptr;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (i != found->input && !ConstantAt(node, i).has_value()) return nullptr;
  }
  return found;
}

}  // namespace

Layout Layout::Dense(Endpoint value, const Shape& shape) {
  Layout layout = {.base = BehindViews(value), .shape = shape};
  layout.strides.assign(layout.shape.rank(), 1);
  for (int axis = layout.shape.rank() - 1; axis > 0; --axis)
    layout.strides[axis - 1] = layout.strides[axis] * layout.shape.dim(axis);
  return layout;
}

Layout Layout::BroadcastTo(const Shape& wider) const {
  Layout result = {base, wider, offset, strides};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis) == 1) result.strides[axis] = 0;
  }
  result.strides.insert(result.strides.begin(), wider.rank() - shape.rank(), 0);
  return result;
}

Axes Layout::MergedAxes() const {
  Axes axes;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape.dim(axis) == 1) continue;
    if (!axes.empty() && strides[axis] == axes.back().stride * axes.back().size) {
      axes.back().size *= shape.dim(axis);
    } else {
      axes.push_back({shape.dim(axis), strides[axis]});
    }
  }
  return axes;
}

bool Layout::IsContiguous() const {
  const Axes axes = MergedAxes();
  return axes.empty() || (axes.size() == 1 && axes[0].stride == 1);
}

std::optional<Layout> Layout::Reshaped(const Shape& other) const {
  Layout result = {.base = base, .shape = other, .offset = offset};
  result.strides.assign(other.rank(), 0);
  Axes axes = MergedAxes();
  auto* from = axes.begin();
  for (int axis = other.rank() - 1; axis >= 0; --axis) {
    const int64_t size = other.dim(axis);
    if (size == 1) continue;
    if (from->size % size != 0) return std::nullopt;
    result.strides[axis] = from->stride;
    *from = {from->size / size, from->stride * size};
    if (from->size == 1) ++from;
  }
  return result;
}

int RearrangedInput(const Node& node) {
  const Rearrangement* rearrangement = RearrangementOf(node);
  return rearrangement != nullptr ? rearrangement->input : -1;
}

std::optional<Layout> LayoutOfOutput(Endpoint output, const Layout& input) {
  const std::optional<Layout> layout =
      RearrangementOf(*output.node)->rule(*output.node, output.index, input);
  return layout ? layout->Reshaped(output.info().shape) : std::nullopt;
}

Layouts::Layouts(const Uses& uses) : uses_(uses), positions_(uses.num_values(), -1) {
  for (const Node* node : uses.nodes()) {
    const int input = uses.IsFree(*node) ? RearrangedInput(*node) : -1;
    if (input < 0) continue;
    const Layout source = Of(node->inputs[input]);
    for (const Endpoint output : OutputsOf(*node)) {
      std::optional<Layout> layout = LayoutOfOutput(output, source);
      if (!layout) continue;
      positions_[uses.IndexOf(output)] = static_cast<int>(layouts_.size());
      layouts_.push_back(std::move(*layout));
    }
  }
}

Layout Layouts::Of(Endpoint value) const {
  const int position = positions_[uses_.IndexOf(value)];
  return position < 0 ? Layout::Dense(value) : layouts_[position];
}

}  // namespace runnel::passes
