// Ops that tell a tensor's shape, compute with shapes, or give the same elements another shape.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void OutType(OpBuilder& op) {
  op.Attr("T: type").Attr("out_type: {int32, int64} = DT_INT32").Trait(OpTrait::kInferred);
}

Status SetShapeOutput(ShapeContext& c, int output, const Shape& shape) {
  if (shape.is_fully_defined()) return SetIntegerOutput(c, output, {shape.rank()}, shape.dims());
  c.call().output(output).value_as_shape = shape;
  c.SetOutput(output, {shape.rank()});
  return OkStatus();
}

Status ShapesOfInputs(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(SetShapeOutput(c, i, c.shape(i)));
  return OkStatus();
}

Status SetScalarOutputIfKnown(ShapeContext& c, int64_t value) {
  return value < 0 ? c.SetOutputs({{}}) : SetIntegerOutput(c, 0, {}, std::span(&value, 1));
}

RUNNEL_OP("Shape")
    .Doc("The dimensions of the input, as a vector.")
    .Input("input: T")
    .Output("output: out_type")
    .With(OutType)
    .ShapeFn(ShapesOfInputs);

RUNNEL_OP("ShapeN")
    .Doc("The dimensions of each input, as a vector.")
    .Input("input: N * T")
    .Output("output: N * out_type")
    .Attr("N: int >= 1")
    .With(OutType)
    .ShapeFn(ShapesOfInputs);

RUNNEL_OP("Size")
    .Doc("The number of elements of the input.")
    .Input("input: T")
    .Output("output: out_type")
    .With(OutType)
    .ShapeFn([](ShapeContext& c) { return SetScalarOutputIfKnown(c, c.shape(0).num_elements()); });

RUNNEL_OP("Rank")
    .Doc("The number of dimensions of the input.")
    .Input("input: T")
    .Output("output: int32")
    .Attr("T: type")
    .Trait(OpTrait::kInferred)
    .ShapeFn([](ShapeContext& c) { return SetScalarOutputIfKnown(c, c.shape(0).rank()); });

void TwoShapes(OpBuilder& op) {
  op.Input("s0: T")
      .Input("s1: T")
      .Output("r0: T")
      .Attr("T: {int32, int64} = DT_INT32")
      .Trait(OpTrait::kInferred);
}

RUNNEL_OP("BroadcastArgs")
    .Doc("The shape to which the shapes `s0` and `s1` broadcast.")
    .With(TwoShapes)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape a, c.ShapeFromValue(0));
      RUNNEL_ASSIGN_OR_RETURN(const Shape b, c.ShapeFromValue(1));
      RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(a, b));
      RUNNEL_RETURN_IF_ERROR(ValidateShape(both));
      return SetShapeOutput(c, 0, both);
    });

Status BroadcastGradientArgsShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape a, c.ShapeFromValue(0));
  RUNNEL_ASSIGN_OR_RETURN(const Shape b, c.ShapeFromValue(1));
  RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(a, b));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(both));
  if (!a.is_fully_defined() || !b.is_fully_defined()) {
    return c.SetOutputs({{kUnknownDim}, {kUnknownDim}});
  }
  for (const int side : {0, 1}) {
    const Shape& operand = side == 0 ? a : b;
    Integers axes;
    for (int axis = 0; axis < both.rank() && a != b; ++axis) {
      const int own_axis = axis - (both.rank() - operand.rank());
      if (own_axis < 0 || operand.dim(own_axis) == 1) axes.push_back(axis);
    }
    RUNNEL_RETURN_IF_ERROR(SetIntegerOutput(c, side, {std::ssize(axes)}, axes));
  }
  return OkStatus();
}

RUNNEL_OP("BroadcastGradientArgs")
    .Doc("For operands of shapes `s0` and `s1`, the axes over which to sum each one's gradient.")
    .With(TwoShapes)
    .Output("r1: T")
    .ShapeFn(BroadcastGradientArgsShape);

Status ConcatOffsetShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape vector, CommonShape(c, 1, c.num_inputs()));
  RUNNEL_ASSIGN_OR_RETURN(const Shape dims, UnknownDims(vector.dim(0)));
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 0, dims.rank()));
  Shape others = dims;
  int64_t offset = axis < 0 ? kUnknownDim : 0;
  for (int i = 0; i < c.num_outputs(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape part, c.ShapeFromValue(i + 1));
    c.SetOutput(i, {vector.dim(0)});
    if (offset < 0) continue;
    if (!others.IsCompatibleWith(part)) {
      return InvalidArgument("the shapes ", others, " and ", part, " cannot be joined");
    }
    others = WithDim(MergeShapes(others, part), axis, kUnknownDim);
    Integers offsets(dims.rank());
    offsets[axis] = offset;
    RUNNEL_RETURN_IF_ERROR(SetIntegerOutput(c, i, {dims.rank()}, offsets));
    offset = AddSizes(offset, part.dim(axis));
  }
  return OkStatus();
}

RUNNEL_OP("ConcatOffset")
    .Doc(
        "Where each of the tensors of these shapes begins, once they are joined along "
        "`concat_dim`.")
    .Input("concat_dim: int32")
    .Input("shape: N * shape_type")
    .Output("offset: N * shape_type")
    .Attr("N: int >= 2")
    .Attr("shape_type: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kInferred)
    .ShapeFn(ConcatOffsetShape);

StatusOr<Shape> RequestedShape(ShapeContext& c) {
  // Old graphs give one size as a scalar.
  const bool is_short = c.shape(1).rank() <= 1 && c.shape(1).num_elements() <= kMaxRank;
  const std::optional<Integers> wanted = is_short ? KnownIntegers(c, 1) : std::nullopt;
  if (!wanted) return c.shape(1).rank() == 0 ? Shape::OfRank(1) : c.ShapeFromValue(1);
  if (std::ranges::count(*wanted, kUnknownDim) <= 1) return Shape(*wanted);
  return InvalidArgument("only one size of ", Shape(*wanted), " may be -1");
}

Status ReshapeShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape requested, RequestedShape(c));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(requested));
  const int64_t count = c.shape(0).num_elements();
  Integers dims(requested.dims().begin(), requested.dims().end());
  if (count < 0 || !requested.has_rank() || std::ranges::count(dims, kUnknownDim) > 1) {
    return c.SetOutputs({requested});
  }
  if (const auto open = std::ranges::find(dims, kUnknownDim); open != dims.end()) {
    *open = 1;
    const int64_t others = Shape(dims).num_elements();
    if (others == 0 && c.constant(1) == nullptr) return c.SetOutputs({requested});
    // With no elements on either side, the sizes that are not zero decide, as in TensorFlow.
    const auto nonzero = [](std::span<const int64_t> sizes) {
      int64_t product = 1;
      for (const int64_t size : sizes) product *= std::max<int64_t>(size, 1);
      return product;
    };
    *open = others > 0 ? count / others : nonzero(c.shape(0).dims()) / nonzero(dims);
  }
  if (Shape(dims).num_elements() != count) {
    return InvalidArgument("cannot reshape ", count, " elements to the shape ", requested);
  }
  c.SetOutput(0, Shape(dims));
  SetPartialValue(c, PartialValue(c, 0));
  return OkStatus();
}

RUNNEL_OP("Reshape")
    .Doc("The same elements under another shape, not copied. One size may be -1, to be inferred.")
    .Input("tensor: T")
    .Input("shape: Tshape")
    .Output("output: T")
    .Attr("T: type")
    .Attr("Tshape: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kView)
    .Trait(OpRole::kReshape)
    .ShapeFn(ReshapeShape);

RUNNEL_OP("ExpandDims")
    .Doc("The input with a new dimension of size 1 at `dim`, not copied.")
    .With(OneInputOfAnyType)
    .Input("dim: Tdim")
    .Attr("Tdim: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kView)
    .ShapeFn([](ShapeContext& c) {
      const Shape& shape = c.shape(0);
      const int rank = shape.has_rank() ? shape.rank() + 1 : -1;
      RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 1, rank));
      return c.SetOutputs({axis < 0 ? Shape::OfRank(rank) : InsertDim(shape, axis, 1)});
    });

Status SqueezeShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  const Integers& chosen = c.attrs().Get<Integers>("squeeze_dims");
  if (!input.has_rank() || (chosen.empty() && !input.is_fully_defined())) return OkStatus();
  std::vector<bool> dropped(input.rank());
  for (const int64_t given : chosen) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, input.rank()));
    if (input.dim(axis) != 1 && input.dim(axis) != kUnknownDim) {
      return InvalidArgument("cannot drop dimension ", axis, ", whose size is not 1");
    }
    dropped[axis] = true;
  }
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (chosen.empty() ? input.dim(axis) != 1 : !dropped[axis]) output.Append(input.dim(axis));
  }
  return c.SetOutputs({output});
}

RUNNEL_OP("Squeeze")
    .Doc("The input without the dimensions `squeeze_dims`, or without all of size 1. Not copied.")
    .With(OneInputOfAnyType)
    .Attr("squeeze_dims: list(int) = []")
    .Trait(OpTrait::kView)
    .ShapeFn(SqueezeShape);

RUNNEL_OP("Bitcast")
    .Doc("The same bytes as another type. If its size differs, the last dimension makes up for it.")
    .Input("input: T")
    .Output("output: type")
    .Attr("T: numbertype")
    .Attr("type: numbertype")
    .ShapeFn([](ShapeContext& c) {
      const int from = SizeOf(c.dtype(0));
      const int to = SizeOf(c.attrs().Get<DType>("type"));
      const Shape& input = c.shape(0);
      if (from >= to) return c.SetOutputs({from == to ? input : ConcatShapes(input, {from / to})});
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
      c.SetOutput(0, DropLast(input, 1));
      return RequireShape(c, 0, WithDim(input, -1, to / from));
    });

}  // namespace
}  // namespace runnel
