// Ops that cut a block out of a tensor, or put one into it.

#include "runnel/ops/common.h"
#include "runnel/ops/slicing.h"

namespace runnel {
namespace {

Status SliceShape(ShapeContext& c) {
  Dim rank = c.shape(0).rank();
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&rank}));
  RUNNEL_RETURN_IF_ERROR(c.Match(2, {&rank}));
  RUNNEL_ASSIGN_OR_RETURN(Shape output, UnknownDims(rank));
  const std::optional<Integers> begins = KnownIntegers(c, 1);
  const std::optional<Integers> sizes = KnownIntegers(c, 2);
  if (!sizes) return c.SetOutputs({MergeShapes(output, PartialValue(c, 2))});
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int64_t whole = c.shape(0).dim(axis);
    const int64_t begin = begins ? (*begins)[axis] : 0;
    const int64_t size = (*sizes)[axis];
    if (begin < 0 || size < -1 || (whole >= 0 && (begin > whole || size > whole - begin))) {
      return InvalidArgument("cannot take ", size, " from position ", begin, " of dimension ",
                             axis);
    }
    output = WithDim(output, axis, size >= 0 || !begins || whole < 0 ? size : whole - begin);
  }
  return c.SetOutputs({output});
}

RUNNEL_OP("Slice")
    .Doc("The block of shape `size` that starts at `begin`. A size of -1 takes the rest.")
    .With(OneInputOfAnyType)
    .Input("begin: Index")
    .Input("size: Index")
    .Attr("Index: {int32, int64}")
    .Trait(OpRole::kSlice)
    .Trait(OpAlgebra{.is_subscript = true, .per_axis_inputs = 2})
    .ShapeFn(SliceShape);

// Inputs 1 to 3, and the masks.
void Bounds(OpBuilder& op) {
  op.Input("begin: Index")
      .Input("end: Index")
      .Input("strides: Index")
      .Attr("Index: {int16, int32, int64}")
      .Attr("begin_mask: int = 0")
      .Attr("end_mask: int = 0")
      .Attr("ellipsis_mask: int = 0")
      .Attr("new_axis_mask: int = 0")
      .Attr("shrink_axis_mask: int = 0");
}

StatusOr<Slicing> SlicingOf(ShapeContext& c, const Shape& input) {
  Dim length;
  for (const int i : {1, 2, 3}) RUNNEL_RETURN_IF_ERROR(c.Match(i, {&length}));
  const SliceBounds bounds = {length, c.constant(1), c.constant(2), c.constant(3)};
  if (!input.has_rank() || !length.known()) return Slicing{{}, Shape::UnknownRank()};
  return ResolveStridedSlice(input, bounds, c.attrs());
}

Status StridedSliceShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Slicing slicing, SlicingOf(c, c.shape(0)));
  c.SetOutput(0, slicing.result);
  const Shape values = PartialValue(c, 0);
  if (!values.has_rank() || slicing.axes.size() != 1 || slicing.axes[0].begin < 0)
    return OkStatus();
  const auto [begin, size, step] = slicing.axes[0];
  Shape picked;
  for (int64_t i = 0; i < size; ++i) picked.Append(values.dims()[begin + i * step]);
  SetPartialValue(c, picked);
  return OkStatus();
}

RUNNEL_OP("StridedSlice")
    .Doc(
        "Python's input[begin:end:strides, ...]. Bit i of a mask says that item i has no begin, "
        "has no end, is `...`, is a new axis, or is a single index.")
    .With(OneInputOfAnyType)
    .With(Bounds)
    .Trait(OpRole::kStridedSlice)
    .Trait(OpAlgebra{.is_subscript = true})
    .ShapeFn(StridedSliceShape);

RUNNEL_OP("StridedSliceGrad")
    .Doc("Zeros of that shape, with `dy` where StridedSlice would read.")
    .Input("shape: Index")
    .With(Bounds)
    .Input("dy: T")
    .Output("output: T")
    .Attr("T: type")
    .Trait(OpRole::kStridedSliceGradient)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape whole, c.ShapeFromValue(0));
      RUNNEL_RETURN_IF_ERROR(ValidateShape(whole));
      RUNNEL_ASSIGN_OR_RETURN(const Slicing slicing, SlicingOf(c, whole));
      c.SetOutput(0, whole);
      return RequireShape(c, 4, slicing.result);
    });

Status RequireBroadcastsToSlice(ShapeContext& c, const Shape& whole) {
  RUNNEL_ASSIGN_OR_RETURN(const Slicing slicing, SlicingOf(c, whole));
  RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(c.shape(4), slicing.result));
  if (both.IsCompatibleWith(slicing.result)) return OkStatus();
  return InvalidArgument("cannot broadcast the shape ", c.shape(4), " to ", slicing.result);
}

RUNNEL_OP("TensorStridedSliceUpdate")
    .Doc("The input, with `value` broadcast to where StridedSlice would read.")
    .With(OneInputOfAnyType)
    .With(Bounds)
    .Input("value: T")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, c.shape(0));
      return RequireBroadcastsToSlice(c, c.shape(0));
    });

RUNNEL_OP("ResourceStridedSliceAssign")
    .Doc("Broadcasts `value` to where StridedSlice would read the variable.")
    .Input("ref: resource")
    .With(Bounds)
    .Input("value: T")
    .Attr("T: type")
    .Writes("ref")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape whole, VariableShapeOf(c, 0, c.dtype(4), "update"));
      return RequireBroadcastsToSlice(c, whole);
    });

// The input's shape with the margins added, or taken away if `sign` is -1.
Status PaddedShape(ShapeContext& c, int sign) {
  Dim rank = c.shape(0).rank(), two = 2;
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&rank, &two}));
  RUNNEL_ASSIGN_OR_RETURN(Shape output, UnknownDims(rank));
  const std::optional<Integers> margins = KnownIntegers(c, 1);
  const AttrValue* mode = c.attrs().Find("mode");
  for (int axis = 0; margins && axis < output.rank(); ++axis) {
    const int64_t before = (*margins)[2 * int64_t{axis}];
    const int64_t after = (*margins)[2 * int64_t{axis} + 1];
    if (before < 0 || after < 0) return InvalidArgument("paddings must not be negative");
    const int64_t size = c.shape(0).dim(axis);
    if (size == kUnknownDim) continue;
    const int64_t padded = size + sign * AddSizes(before, after);
    if (mode != nullptr) {
      const int64_t room = std::min(size, padded) - (*mode->As<std::string>() == "REFLECT" ? 1 : 0);
      if (std::max(before, after) > std::max<int64_t>(room, 0) || padded < 0) {
        return InvalidArgument("the padding of dimension ", axis, " is more than can be mirrored");
      }
    }
    output = WithDim(output, axis, padded);
  }
  return c.SetOutputs({output});
}

void Paddings(OpBuilder& op) {
  op.With(OneInputOfAnyType)
      .Input("paddings: Tpaddings")
      .Attr("Tpaddings: {int32, int64} = DT_INT32")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 2, c.num_inputs()));
        return PaddedShape(c, 1);
      });
}

void Mirrored(OpBuilder& op) {
  op.With(Paddings).Attr("mode: {'REFLECT', 'SYMMETRIC'}").Trait(OpAlgebra{.per_axis_inputs = 1});
}

RUNNEL_OP("Pad")
    .Doc("Adds zeros. Row i of `paddings` says how many before and after dimension i.")
    .With(Paddings)
    .Trait(OpRole::kZeroPad)
    .Trait(OpAlgebra{.preserved_input = 0, .per_axis_inputs = 1});
RUNNEL_OP("PadV2")
    .Doc("Pad, with `constant_values` for the zeros.")
    .With(Paddings)
    .Input("constant_values: T")
    .Trait(OpAlgebra{.preserved_input = 0, .per_axis_inputs = 1});
RUNNEL_OP("MirrorPad")
    .Doc("Pad, with mirror images of the input. SYMMETRIC repeats the border; REFLECT does not.")
    .With(Mirrored);
RUNNEL_OP("MirrorPadGrad")
    .Doc("The gradient of MirrorPad: the margins are folded back and added.")
    .With(Mirrored)
    .ShapeFn([](ShapeContext& c) { return PaddedShape(c, -1); });

}  // namespace
}  // namespace runnel
