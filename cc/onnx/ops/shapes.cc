// Ops that tell a tensor's shape, or give its elements another.

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

Outputs Dimensions(const Scope& s, const OnnxNode& node) {
  const Output all = ShapeOf(s, node.input(0));
  Slice part = {.begin = node.Int("start", 0)};
  if (node.Has("end")) part.end = node.Int("end");
  return {part.begin == 0 && !part.end ? all : all[part]};
}
RUNNEL_ONNX_OP("Shape", Dimensions, {.attributes = "start end"});

RUNNEL_ONNX_OP("Size", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {ops::Size(s, node.input(0), {.out_type = DType::kInt64})};
});

// The shape of `x`, cut or filled with zeros to the length of `sizes`.
Output ShapeAsLongAs(const Scope& s, const Output& x, const Output& sizes) {
  const Output own = ShapeOf(s, x);
  const int64_t rank = x.shape().rank();
  const int64_t length = sizes.shape().dim(0);
  if (rank < 0 || length < 0 || length > kMaxRank)
    return ops::Slice(s, Join(s, {own, ops::ZerosLike(s, sizes)}), {0}, ShapeOf(s, sizes));
  if (length > rank) return Join(s, {own, Integers(length - rank)});
  return length == rank ? own : own[Slice{.end = length}];
}

// A size of 0 stands for the one that `x` has there.
Output ReshapeCopyingZeros(const Scope& s, const Output& x, const Output& sizes) {
  Output y = ops::Reshape(s, x, ops::SelectV2(s, sizes == 0, ShapeAsLongAs(s, x, sizes), sizes));
  if (!y.ok()) return y;
  // The choice hides the sizes that are known already.
  const ValueInfo& info = internal::GraphAccess::EndpointOf(sizes).info();
  Shape known = info.value_as_shape;
  for (int axis = 0; axis < known.rank(); ++axis) {
    if (known.dim(axis) == 0) known = WithDim(known, axis, x.shape().dim(axis));
  }
  const bool tells_more = std::ranges::any_of(known.dims(), [](int64_t size) { return size >= 0; });
  return tells_more ? ops::EnsureShape(s, y, known) : y;
}

Outputs Reshape(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Output sizes = VectorInput(s, node, 1);
  const std::optional<Integers> known = node.integers(1);
  if (node.Flag("allowzero") || (known && std::ranges::count(*known, 0) == 0))
    return {ops::Reshape(s, x, sizes)};
  if (!known) return {ReshapeCopyingZeros(s, x, sizes)};
  Require(std::ssize(*known) <= kMaxRank, "the shape has more than ", kMaxRank, " dimensions");
  std::vector<Input> parts(known->begin(), known->end());
  for (int axis = 0; axis < std::ssize(parts); ++axis) {
    if ((*known)[axis] == 0) parts[axis] = SizeAt(s, x, axis);
  }
  return {ops::Reshape(s, x, ops::Pack(s, parts))};
}
RUNNEL_ONNX_OP("Reshape", Reshape, {.attributes = "allowzero"});

Outputs Flatten(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Shape shape = x.shape();
  int64_t axis = node.Int("axis", 1);
  int64_t rows = kUnknownDim;
  int64_t columns = kUnknownDim;
  if (shape.has_rank()) {
    if (axis != shape.rank()) axis = AxisOf(axis, shape.rank());
    if (shape.rank() == 2 && axis == 1) return {x};
    rows = SubShape(shape, 0, static_cast<int>(axis)).num_elements();
    columns = SubShape(shape, static_cast<int>(axis), shape.rank()).num_elements();
  }
  if (rows > 0 || columns > 0) return {ops::Reshape(s, x, Integers{rows, columns})};
  const Output sizes = ShapeOf(s, x);
  return {ops::Reshape(s, x,
                       ops::Pack(s, {ops::Prod(s, sizes[Slice{.end = axis}], 0),
                                     ops::Prod(s, sizes[Slice{.begin = axis}], 0)}))};
}
RUNNEL_ONNX_OP("Flatten", Flatten, {.attributes = "axis"});

// They are an attribute before opset 13.
std::optional<Integers> KnownAxes(const OnnxNode& node) {
  return node.has_input(1) ? node.integers(1) : node.Ints("axes");
}

// The `count` axes out of `rank` that are not among `axes`. The count may be unknown.
Output OtherAxes(const Scope& s, const Output& axes, const Output& rank, int64_t count) {
  const Output others = ops::ListDiff(s, Positions(s, rank), FromStart(s, axes, rank)).out;
  return ops::EnsureShape(s, others, {count});
}

Outputs Squeeze(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  if (const std::optional<Integers> axes = KnownAxes(node)) {
    const Output y = ops::Squeeze(s, x, {.squeeze_dims = *axes});
    // Only a Reshape hands on what is known of a size.
    return {y.shape().rank() == 0 ? AsScalar(s, x) : y};
  }
  const Output axes = VectorInput(s, node, 1);
  const int64_t count = axes.shape().dim(0);
  if (count == 0) return {ops::Squeeze(s, x)};
  const int rank = x.shape().rank();
  Require(rank < 0 || count <= rank, "it has ", count, " axes for an input of rank ", rank);
  const Output sizes = ShapeOf(s, x);
  const Output kept =
      OtherAxes(s, axes, SizeAt(s, sizes, 0), rank < 0 || count < 0 ? kUnknownDim : rank - count);
  return {ops::Reshape(s, x, ops::GatherV2(s, sizes, kept, 0))};
}
RUNNEL_ONNX_OP("Squeeze", Squeeze, {.attributes = "axes"});

Output UnsqueezeAt(const Scope& s, Output x, Integers axes) {
  Require(std::ssize(axes) <= kMaxRank, "it has more than ", kMaxRank, " axes");
  const int rank = x.shape().rank();
  if (axes.size() == 1 && rank != 0) return ops::ExpandDims(s, x, axes[0]);
  const bool needs_rank = rank >= 0 || std::ranges::any_of(axes, [](int64_t a) { return a < 0; });
  axes = DistinctAxes(axes, needs_rank ? RankOf(x) + static_cast<int>(axes.size()) : kMaxRank);
  // Only a Reshape hands on what is known of a size.
  if (rank == 0) return ops::Reshape(s, x, Integers(axes.size(), 1));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) x = ops::ExpandDims(s, x, axis);
  return x;
}

Outputs Unsqueeze(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Require(node.has_input(1) || node.Has("axes"), "it has no axes");
  if (const std::optional<Integers> axes = KnownAxes(node)) return {UnsqueezeAt(s, x, *axes)};
  const Output axes = VectorInput(s, node, 1);
  const Output sizes = ShapeOf(s, x);
  const Output ones = ops::OnesLike(s, Join(s, {sizes, axes}));
  const Output kept = OtherAxes(s, axes, SizeAt(s, ones, 0), x.shape().rank());
  return {ops::Reshape(s, x, AtAxes(s, ones, kept, sizes))};
}
RUNNEL_ONNX_OP("Unsqueeze", Unsqueeze, {.attributes = "axes"});

}  // namespace
}  // namespace runnel::onnx
