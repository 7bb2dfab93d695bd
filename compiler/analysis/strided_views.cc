#include "runnel/compiler/analysis/strided_views.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/ops/slicing.h"

namespace runnel::passes {
namespace {

const Tensor& ConstantAt(const Node& node, int input) { return node.inputs[input].info().constant; }

int AxisOf(int64_t axis, const StridedView& view) { return *ResolveAxis(axis, view.shape.rank()); }

StridedView Cut(StridedView view, int axis, int64_t begin, int64_t size, int64_t step = 1) {
  RUNNEL_DCHECK(begin >= 0 && begin + (size - 1) * step < view.shape.dim(axis));
  view.offset += begin * view.strides[axis];
  view.strides[axis] *= step;
  view.shape = WithDim(view.shape, axis, size);
  return view;
}

// Gives an output's elements in their order. ViewOfOutput then gives them the output's shape.
using Rule = std::optional<StridedView> (*)(const Node& node, int output, StridedView input);

std::optional<StridedView> Transposed(const Node& node, int /*output*/, StridedView input) {
  const auto strides = input.strides;
  std::ranges::transform(IntegersOf(ConstantAt(node, 1)), input.strides.begin(),
                         [&](int64_t axis) { return strides[AxisOf(axis, input)]; });
  input.shape = node.outputs[0].shape;
  return input;
}

std::optional<StridedView> Sliced(const Node& node, int /*output*/, StridedView input) {
  const Integers begins = IntegersOf(ConstantAt(node, 1));
  for (int axis = 0; axis < input.shape.rank(); ++axis)
    input = Cut(input, axis, begins[axis], node.outputs[0].shape.dim(axis));
  return input;
}

std::optional<StridedView> SlicedWithStrides(const Node& node, int /*output*/, StridedView input) {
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

std::optional<StridedView> Part(const Node& node, int output, StridedView input) {
  const int axis = AxisOf(IntegersOf(ConstantAt(node, 0))[0], input);
  const int64_t size = node.outputs[0].shape.dim(axis);
  return Cut(std::move(input), axis, output * size, size);
}

std::optional<StridedView> UnevenPart(const Node& node, int output, StridedView input) {
  // A guard, since finding where all the parts begin is quadratic.
  constexpr int kMostParts = 256;
  if (node.num_outputs() > kMostParts) return std::nullopt;
  const int axis = AxisOf(IntegersOf(ConstantAt(node, 2))[0], input);
  int64_t begin = 0;
  for (int i = 0; i < output; ++i) begin += node.outputs[i].shape.dim(axis);
  return Cut(std::move(input), axis, begin, node.outputs[output].shape.dim(axis));
}

std::optional<StridedView> Unpacked(const Node& node, int output, StridedView input) {
  const int axis = AxisOf(node.def->attrs.Get<int64_t>("axis"), input);
  return Cut(std::move(input), axis, output, 1);
}

// Of consecutive indices.
std::optional<StridedView> Gathered(const Node& node, int /*output*/, StridedView input) {
  if (node.def->attrs.Get<int64_t>("batch_dims") != 0) return std::nullopt;
  const int axis = AxisOf(IntegersOf(ConstantAt(node, 2))[0], input);
  const int64_t count = ConstantAt(node, 1).num_elements();
  if (count > input.shape.dim(axis)) return std::nullopt;
  const Integers indices = IntegersOf(ConstantAt(node, 1));
  if (indices[0] < 0 || indices[0] > input.shape.dim(axis) - count) return std::nullopt;
  for (int64_t i = 1; i < count; ++i) {
    if (indices[i] != indices[0] + i) return std::nullopt;
  }
  return Cut(std::move(input), axis, indices[0], count);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a Rule.
std::optional<StridedView> Repeated(const Node& node, int /*output*/, StridedView input) {
  const Shape& shape = node.outputs[0].shape;
  const StatusOr<Shape> both = BroadcastShapes(input.shape, shape);
  return both.ok() && *both == shape ? std::optional(input.BroadcastTo(shape)) : std::nullopt;
}

struct Rearrangement {
  OpRole role;
  int input;
  Rule rule;
};

// Null unless all the inputs that say where the elements go are constants.
const Rearrangement* RearrangementOf(const Node& node) {
  static constexpr Rearrangement kView = {
      OpRole::kNone, 0,
      [](const Node&, int, StridedView input) { return std::optional(std::move(input)); }};
  static constexpr Rearrangement kOps[] = {{OpRole::kTranspose, 0, Transposed},
                                           {OpRole::kSlice, 0, Sliced},
                                           {OpRole::kStridedSlice, 0, SlicedWithStrides},
                                           {OpRole::kSplit, 1, Part},
                                           {OpRole::kUnevenSplit, 0, UnevenPart},
                                           {OpRole::kUnstack, 0, Unpacked},
                                           {OpRole::kGatherAlongAxis, 0, Gathered},
                                           {OpRole::kBroadcast, 0, Repeated},
                                           {OpRole::kTile, 0, Repeated}};
  if (node.op().Has(OpTrait::kView)) return &kView;
  const auto* const found = std::ranges::find(kOps, node.op().role, &Rearrangement::role);
  if (found == std::end(kOps)) return nullptr;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (i != found->input && !ConstantAt(node, i).has_value()) return nullptr;
  }
  return found;
}

}  // namespace

StridedView StridedView::Dense(Endpoint value, const Shape& shape) {
  RUNNEL_DCHECK(shape.num_elements() == value.info().shape.num_elements());
  StridedView view = {.base = BehindViews(value), .shape = shape};
  view.strides.assign(view.shape.rank(), 1);
  for (int axis = view.shape.rank() - 1; axis > 0; --axis)
    view.strides[axis - 1] = view.strides[axis] * view.shape.dim(axis);
  return view;
}

StridedView StridedView::BroadcastTo(const Shape& wider) const {
  RUNNEL_DCHECK(wider.rank() >= shape.rank());
  StridedView result = {base, wider, offset, strides};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis) == 1) result.strides[axis] = 0;
  }
  result.strides.insert(result.strides.begin(), wider.rank() - shape.rank(), 0);
  return result;
}

Axes StridedView::MergedAxes() const {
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

bool StridedView::IsContiguous() const {
  const Axes axes = MergedAxes();
  return axes.empty() || (axes.size() == 1 && axes[0].stride == 1);
}

// From the innermost, each new dimension is split off a merged axis. One that would span two has no
// single stride.
std::optional<StridedView> StridedView::Reshaped(const Shape& other) const {
  RUNNEL_DCHECK(other.num_elements() == shape.num_elements());
  StridedView result = {.base = base, .shape = other, .offset = offset};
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

std::optional<StridedView> ViewOfOutput(Endpoint output, const StridedView& input) {
  RUNNEL_DCHECK(RearrangedInput(*output.node) >= 0);
  const std::optional<StridedView> view =
      RearrangementOf(*output.node)->rule(*output.node, output.index, input);
  return view ? view->Reshaped(output.info().shape) : std::nullopt;
}

StridedViews::StridedViews(const Uses& uses) : uses_(uses), positions_(uses.num_values(), -1) {
  for (const Node* node : uses.nodes()) {
    const int input = uses.IsFree(*node) ? RearrangedInput(*node) : -1;
    if (input < 0) continue;
    const StridedView source = Of(node->inputs[input]);
    for (const Endpoint output : OutputsOf(*node)) {
      std::optional<StridedView> view = ViewOfOutput(output, source);
      if (!view) continue;
      positions_[uses.IndexOf(output)] = static_cast<int>(views_.size());
      views_.push_back(std::move(*view));
    }
  }
}

StridedView StridedViews::Of(Endpoint value) const {
  const int position = positions_[uses_.IndexOf(value)];
  return position < 0 ? StridedView::Dense(value) : views_[position];
}

}  // namespace runnel::passes
