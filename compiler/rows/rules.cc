#include "runnel/compiler/rows/rules.h"

#include <algorithm>

#include "runnel/compiler/analysis/axis_orders.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/ops/slicing.h"

namespace runnel::passes {
namespace {

using Inner = std::optional<int64_t>;
using Names = std::initializer_list<std::string_view>;

// No trait tells what these do. Each maps every item along the first axis of input 0 by itself.
constexpr Names kItemwise = {"AsString",
                             "Bitcast",
                             "Bucketize",
                             "CheckNumerics",
                             "DepthToSpace",
                             "ExtractImagePatches",
                             "HSVToRGB",
                             "LRN",
                             "OneHot",
                             "ParseExample",
                             "ParseExampleV2",
                             "RGBToHSV",
                             "ResizeBicubic",
                             "ResizeBilinear",
                             "ResizeNearestNeighbor",
                             "RunnelIndexOf",
                             "RunnelTreeEnsemble",
                             "SpaceToDepth",
                             "StaticRegexReplace",
                             "StringLower",
                             "StringStrip",
                             "StringToHashBucketFast",
                             "StringToNumber"};
// Elementwise, but they can fail, so the compiler does not align their axes.
constexpr Names kDivisions = {"Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv"};
// Each replaces every element or row of input 1 with what input 0 has for it.
constexpr Names kLookups = {"Gather", "GatherNd", "GatherV2", "LookupTableFindV2",
                            "ResourceGather"};
constexpr Names kAlongLastAxis = {"LogSoftmax", "Softmax", "TopKV2"};

bool IsAmong(const Node& node, Names names) {
  return std::ranges::count(names, node.op().name) > 0;
}
const Shape& ShapeAt(const Node& node, int input) { return node.inputs[input].info().shape; }
const Tensor& ConstantAt(const Node& node, int input) { return node.inputs[input].info().constant; }

int OutputAxis(const NodePair& node) {
  return GrowingAxis(node.one.outputs[0].shape, node.many.outputs[0].shape, node.rows).value_or(0);
}

// That of the inputs with rows, if `suits` each. The others must be shared, or give sizes.
template <typename Suits>
Inner Agreed(const NodePair& node, const Suits& suits, int first_size = 0, int sizes = 0) {
  Inner inner;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const BatchUse& use = node.inputs[i];
    const bool gives_sizes = i >= first_size && i < first_size + sizes;
    if (use.kind == BatchUse::kShared || (use.kind == BatchUse::kSized && gives_sizes)) continue;
    if (use.kind != BatchUse::kRows || !suits(i, use.axis) ||
        use.inner != inner.value_or(use.inner))
      return std::nullopt;
    inner = use.inner;
  }
  return inner;
}

Inner OfView(const NodePair& node) {
  if (!Agreed(node, [](int input, int) { return input == 0; }, 1, 1)) return std::nullopt;
  const auto after = [](const Shape& shape, int axis) {
    return SubShape(shape, axis + 1, shape.rank()).num_elements();
  };
  const Shape& shape = node.many.outputs[0].shape;
  const int axis = OutputAxis(node);
  const int64_t stride = node.inputs[0].inner * after(ShapeAt(node.many, 0), node.inputs[0].axis);
  const int64_t inner = stride / after(shape, axis);
  if (stride % after(shape, axis) != 0 || shape.dim(axis) % (inner * node.rows) != 0)
    return std::nullopt;
  return inner;
}

Inner OfMatMul(const NodePair& node) {
  const std::optional<Labels> labels =
      node.many.Is(OpRole::kIntegerMatMul) ? BatchLabelsOf(node.many) : LabelsOf(node.many);
  if (!labels) return std::nullopt;
  return Agreed(node, [&](int input, int axis) {
    return input < 2 && (input == 0 ? labels->a : labels->b)[axis] == labels->c[OutputAxis(node)];
  });
}

// All of the axis in order, and the same parts of the others.
bool SlicesAlike(const NodePair& node, int axis) {
  const auto slices = [](const Node& each) {
    const SliceBounds bounds = {ConstantAt(each, 1).num_elements(), &ConstantAt(each, 1),
                                &ConstantAt(each, 2), &ConstantAt(each, 3)};
    return ResolveStridedSlice(ShapeAt(each, 0), bounds, each.def->attrs)->axes;
  };
  const std::vector<AxisSlice> one = slices(node.one);
  const std::vector<AxisSlice> many = slices(node.many);
  for (int i = 0; i < std::ssize(many); ++i) {
    if (one[i].begin != many[i].begin || one[i].step != many[i].step) return false;
  }
  return many[axis].step == 1 && many[axis].size == ShapeAt(node.many, 0).dim(axis);
}

// For the inputs from 1 on that have an entry for each axis.
bool TreatsOtherAxesAlike(const NodePair& node, int inputs, int axis, int rank) {
  for (int input = 1; input <= inputs; ++input) {
    const Integers one = IntegersOf(ConstantAt(node.one, input));
    const Integers many = IntegersOf(ConstantAt(node.many, input));
    for (int64_t i = 0; i < std::ssize(many); ++i) {
      if (one[i] != many[i] && i * rank / std::ssize(many) != axis) return false;
    }
  }
  return true;
}

bool WorksAlong(const Node& node, int axis, int rank) {
  const std::optional<int> input = node.op().algebra.axes_input;
  if (!input) return false;
  const int index = *input < 0 ? *input + static_cast<int>(node.inputs.size()) : *input;
  return std::ranges::any_of(IntegersOf(ConstantAt(node, index)),
                             [&](int64_t each) { return *ResolveAxis(each, rank) == axis; });
}

Inner OfAligned(const NodePair& node, const AlignedAxes& one, const AlignedAxes& many) {
  const std::optional<int> axis = GrowingAxis(one.outputs[0], many.outputs[0], node.rows);
  if (!axis || one.inputs.size() != many.inputs.size() || WorksAlong(node.many, *axis, many.rank()))
    return std::nullopt;
  const bool repeats = node.many.Is(OpRole::kBroadcast) || node.many.Is(OpRole::kTile);
  const bool is_strided = node.many.Is(OpRole::kStridedSlice);
  const int sizes = repeats ? 1 : is_strided ? 3 : node.many.op().algebra.per_axis_inputs;
  if (is_strided ? !SlicesAlike(node, *axis)
                 : !TreatsOtherAxesAlike(node, sizes, *axis, many.rank()))
    return std::nullopt;
  // All rows are the same, so any `inner` is true.
  if (repeats && node.inputs[0].kind == BatchUse::kShared && many.inputs[0].shape.dim(*axis) == 1)
    return one.outputs[0].dim(*axis);
  const auto is_aligned = [&](int input, int) {
    const auto found = std::ranges::find(many.inputs, input, &AlignedAxes::Input::index);
    return found != many.inputs.end() && found->shape.dim(*axis) == many.outputs[0].dim(*axis) &&
           GrowingAxis(one.inputs[found - many.inputs.begin()].shape, found->shape, node.rows) ==
               axis;
  };
  return Agreed(node, is_aligned, 1, sizes);
}

Inner OfLookup(const NodePair& node) {
  const bool has_batch = node.many.op().FindAttr("batch_dims") != nullptr &&
                         node.many.def->attrs.Get<int64_t>("batch_dims") > 0;
  return Agreed(
      node, [&](int input, int axis) { return has_batch ? input < 2 && axis == 0 : input == 1; });
}

bool Broadcasts(const Node& node) {
  return IsAmong(node, kDivisions) || node.Is(OpRole::kCast) || node.Is(OpRole::kEquality) ||
         node.Is(OpRole::kSelect) || node.Is(OpRole::kSelectRows) || node.Is(OpRole::kQuantize) ||
         node.Is(OpRole::kDequantize);
}

}  // namespace

std::optional<int> GrowingAxis(const Shape& one, const Shape& many, int64_t factor) {
  for (int axis = 0; axis < one.rank(); ++axis) {
    if (WithDim(one, axis, one.dim(axis) * factor) == many) return axis;
  }
  return std::nullopt;
}

std::optional<int64_t> InnerOfOutputs(const NodePair& node) {
  const Node& many = node.many;
  if (many.op().Has(OpTrait::kView)) return OfView(node);
  if (many.Is(OpRole::kTranspose)) return Agreed(node, [](int input, int) { return input == 0; });
  if (many.Is(OpRole::kStack) || many.Is(OpRole::kUnstack))
    return Agreed(node, [](int, int) { return true; });
  if (many.Is(OpRole::kMatMul) || many.Is(OpRole::kBatchMatMul) || many.Is(OpRole::kEinsum) ||
      many.Is(OpRole::kIntegerMatMul))
    return OfMatMul(node);
  if (many.Is(OpRole::kConvolutionInputGradient))
    return Agreed(node, [](int input, int axis) { return input == 2 && axis == 0; }, 0, 1);
  if (many.op().algebra.slides_window)
    return Agreed(node, [](int input, int axis) { return input == 0 && axis == 0; });
  if (IsAmong(many, kAlongLastAxis)) {
    return Agreed(node, [&](int input, int axis) {
      return input == 0 && axis < ShapeAt(many, 0).rank() - 1;
    });
  }
  if (IsAmong(many, kLookups) && node.inputs[1].kind == BatchUse::kRows) return OfLookup(node);
  if (!many.Is(OpRole::kStridedSliceGradient)) {
    const std::optional<AlignedAxes> small = AlignedAxesOf(node.one);
    const std::optional<AlignedAxes> large = AlignedAxesOf(many);
    if (small && large) return OfAligned(node, *small, *large);
  }
  return Agreed(node, [&](int input, int axis) {
    return axis == 0 && OutputAxis(node) == 0 &&
           (Broadcasts(many) || (input == 0 && IsAmong(many, kItemwise)));
  });
}

}  // namespace runnel::passes
