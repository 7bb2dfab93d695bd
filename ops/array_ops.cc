// Ops that describe, reshape and move data, whatever its type.

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/inference.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

void OneInputOfAnyType(OpBuilder& op) { op.Input("input: T").Output("output: T").Attr("T: type"); }

Status SetIntegerOutput(ShapeContext& c, int output, const Shape& shape,
                        std::span<const int64_t> values) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value,
                          IntegerTensor(c.call().output(output).dtype, shape, values));
  c.SetOutputValue(output, value);
  return OkStatus();
}

Status SetScalarOutputIfKnown(ShapeContext& c, int64_t value) {
  return value < 0 ? c.SetOutputs({{}}) : SetIntegerOutput(c, 0, {}, std::span(&value, 1));
}

Status ForwardFirstInput(ShapeContext& c) {
  c.Forward(0, 0);
  return OkStatus();
}

RUNNEL_OP("Placeholder")
    .Doc("A value that each run feeds. In `shape`, -1 stands for any size.")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("shape: shape = unknown")
    .Trait(OpTrait::kFed)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.attrs().Get<Shape>("shape")}); });

RUNNEL_OP("PlaceholderWithDefault")
    .Doc("A value that a run may feed, and that is `input` otherwise.")
    .Input("input: dtype")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("shape: shape")
    .ShapeFn([](ShapeContext& c) {
      Shape shape = c.attrs().Get<Shape>("shape");
      c.SetOutput(0, shape);
      return c.Merge(0, shape);
    });

RUNNEL_OP("Identity")
    .Doc("The input, unchanged and not copied.")
    .With(OneInputOfAnyType)
    .Trait(OpTrait::kView)
    .ShapeFn(ForwardFirstInput);

RUNNEL_OP("StopGradient")
    .Doc("The input, which gradients treat as a constant.")
    .With(OneInputOfAnyType)
    .Trait(OpTrait::kView)
    .ShapeFn(ForwardFirstInput);

RUNNEL_OP("Shape")
    .Doc("The dimensions of the input, as a vector.")
    .Input("input: T")
    .Output("output: out_type")
    .Attr("T: type")
    .Attr("out_type: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kInferred)
    .ShapeFn([](ShapeContext& c) {
      const Shape& shape = c.shape(0);
      if (shape.is_fully_defined()) return SetIntegerOutput(c, 0, {shape.rank()}, shape.dims());
      c.call().output(0).value_as_shape = shape;
      return c.SetOutputs({{shape.rank()}});
    });

RUNNEL_OP("Size")
    .Doc("The number of elements of the input.")
    .Input("input: T")
    .Output("output: out_type")
    .Attr("T: type")
    .Attr("out_type: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kInferred)
    .ShapeFn([](ShapeContext& c) { return SetScalarOutputIfKnown(c, c.shape(0).num_elements()); });

RUNNEL_OP("Rank")
    .Doc("The number of dimensions of the input.")
    .Input("input: T")
    .Output("output: int32")
    .Attr("T: type")
    .Trait(OpTrait::kInferred)
    .ShapeFn([](ShapeContext& c) { return SetScalarOutputIfKnown(c, c.shape(0).rank()); });

Status ReshapeShape(ShapeContext& c) {
  Dim rank;
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&rank}));
  const Tensor* wanted = c.constant(1);
  if (wanted == nullptr || rank > kMaxRank) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape partial, c.ShapeFromValue(1));
    return c.SetOutputs({partial});
  }
  std::vector<int64_t> dims = IntegersOf(*wanted);
  const Shape requested(dims);
  RUNNEL_RETURN_IF_ERROR(ValidateShape(requested));
  if (std::ranges::count(dims, kUnknownDim) > 1) {
    return InvalidArgument("only one size of ", requested, " may be -1");
  }
  const int64_t count = c.shape(0).num_elements();
  if (count < 0) return c.SetOutputs({requested});

  if (const auto open = std::ranges::find(dims, kUnknownDim); open != dims.end()) {
    *open = 1;
    const int64_t others = Shape(dims).num_elements();
    if (others > 0) *open = count / others;
  }
  if (Shape(dims).num_elements() != count) {
    return InvalidArgument("cannot reshape ", count, " elements to the shape ", requested);
  }
  return c.SetOutputs({Shape(dims)});
}

RUNNEL_OP("Reshape")
    .Doc("The same elements under another shape, not copied. One size may be -1, to be inferred.")
    .Input("tensor: T")
    .Input("shape: Tshape")
    .Output("output: T")
    .Attr("T: type")
    .Attr("Tshape: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kView)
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

RUNNEL_OP("Fill")
    .Doc("A tensor of shape `dims` whose every element is `value`.")
    .Input("dims: index_type")
    .Input("value: T")
    .Output("output: T")
    .Attr("T: type")
    .Attr("index_type: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(1));
      return SpeltByFirstInput(c);
    });

RUNNEL_OP("ZerosLike")
    .Doc("Zeros with the type and shape of `x`.")
    .Input("x: T")
    .Output("y: T")
    .Attr("T: type")
    .ShapeFn(SameAsFirstInput);

RUNNEL_OP("OnesLike")
    .Doc("Ones with the type and shape of `x`.")
    .Input("x: T")
    .Output("y: T")
    .Attr("T: type")
    .ShapeFn(SameAsFirstInput);

RUNNEL_OP("BroadcastTo")
    .Doc("The input repeated along its missing dimensions, and those of size 1, to fill `shape`.")
    .With(OneInputOfAnyType)
    .Input("shape: Tidx")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, c.ShapeFromValue(1));
      RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(c.shape(0), shape));
      if (!both.IsCompatibleWith(shape)) {
        return InvalidArgument("cannot broadcast the shape ", c.shape(0), " to ", shape);
      }
      return c.SetOutputs({MergeShapes(both, shape)});
    });

Status BroadcastGradientArgsShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape a, c.ShapeFromValue(0));
  RUNNEL_ASSIGN_OR_RETURN(const Shape b, c.ShapeFromValue(1));
  RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(a, b));
  if (!a.is_fully_defined() || !b.is_fully_defined()) {
    return c.SetOutputs({{kUnknownDim}, {kUnknownDim}});
  }
  for (const int side : {0, 1}) {
    const Shape& operand = side == 0 ? a : b;
    std::vector<int64_t> axes;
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
    .Input("s0: T")
    .Input("s1: T")
    .Output("r0: T")
    .Output("r1: T")
    .Attr("T: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kInferred)
    .ShapeFn(BroadcastGradientArgsShape);

RUNNEL_OP("Pack")
    .Doc("Stacks tensors of one shape along a new dimension.")
    .Input("values: N * T")
    .Output("output: T")
    .Attr("N: int >= 1")
    .Attr("T: type")
    .Attr("axis: int = 0")
    .ShapeFn([](ShapeContext& c) {
      Shape shape = Shape::UnknownRank();
      for (int i = 0; i < c.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
      if (!shape.has_rank()) return OkStatus();
      RUNNEL_ASSIGN_OR_RETURN(const int axis,
                              ResolveAxis(c.attrs().Get<int64_t>("axis"), shape.rank() + 1));
      return c.SetOutputs({InsertDim(shape, axis, c.num_inputs())});
    });

Shape WithDim(const Shape& shape, int axis, int64_t size) {
  return GatheredShape(shape, {size}, axis);
}

Status ConcatShape(ShapeContext& c) {
  const int count = c.num_inputs() - 1;
  int rank = -1;
  for (int i = 0; i < count; ++i) rank = std::max(rank, c.shape(i).rank());
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, count, rank));
  Shape shape = Shape::OfRank(rank);
  if (axis < 0) return c.SetOutputs({shape});

  int64_t total = 0;
  for (int i = 0; i < count; ++i) {
    shape = WithDim(shape, axis, kUnknownDim);
    RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
    const int64_t size = shape.dim(axis);
    total = total < 0 || size < 0 ? kUnknownDim : std::min(total + size, 2 * kMaxElements);
  }
  return c.SetOutputs({WithDim(shape, axis, total)});
}

RUNNEL_OP("ConcatV2")
    .Doc("Joins tensors along `axis`. Their other dimensions must be equal.")
    .Input("values: N * T")
    .Input("axis: Tidx")
    .Output("output: T")
    .Attr("N: int >= 2")
    .Attr("T: type")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .ShapeFn(ConcatShape);

RUNNEL_OP("GatherV2")
    .Doc("The slices of `params` at `indices` along `axis`. An index out of range is an error.")
    .Input("params: Tparams")
    .Input("indices: Tindices")
    .Input("axis: Taxis")
    .Output("output: Tparams")
    .Attr("Tparams: type")
    .Attr("Tindices: {int32, int64}")
    .Attr("Taxis: {int32, int64}")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
      RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 2, c.shape(0).rank()));
      const Shape params = axis < 0 ? Shape::OfRank(c.shape(0).rank()) : c.shape(0);
      const Shape indices = axis < 0 ? Shape::OfRank(c.shape(1).rank()) : c.shape(1);
      return c.SetOutputs({GatheredShape(params, indices, std::max(axis, 0))});
    });

RUNNEL_OP("Where")
    .Doc("The coordinates of the elements that are true or not zero, one row for each, in order.")
    .Input("input: T")
    .Output("index: int64")
    .Attr("T: type = DT_BOOL")
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{kUnknownDim, c.shape(0).rank()}}); });

}  // namespace
}  // namespace runnel
