// Elementwise arithmetic, reductions and matrix products.

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

void NumberT(OpBuilder& op) { op.Attr("T: numbertype"); }

void Unary(OpBuilder& op) { op.Input("x: T").Output("y: T").ShapeFn(SameAsFirstInput); }

void Binary(OpBuilder& op) {
  op.Input("x: T").Input("y: T").Output("z: T").ShapeFn(BroadcastInputs);
}

void Comparison(OpBuilder& op) {
  op.Input("x: T").Input("y: T").Output("z: bool").ShapeFn(BroadcastInputs);
}

void Logical(OpBuilder& op) {
  op.Input("x: bool").Input("y: bool").Output("z: bool").ShapeFn(BroadcastInputs);
}

void GradientFromOutput(OpBuilder& op) {
  op.Input("y: T").Input("dy: T").Output("z: T").With(FloatingT).ShapeFn(SameAsAllInputs);
}

RUNNEL_OP("Neg").Doc("-x.").With(Unary).With(NumberT);
RUNNEL_OP("Square").Doc("x * x.").With(Unary).With(NumberT);
RUNNEL_OP("Sqrt").Doc("The square root of `x`.").With(Unary).With(FloatingT);
RUNNEL_OP("Exp").Doc("e to the power `x`.").With(Unary).With(FloatingT);
RUNNEL_OP("Log").Doc("The natural logarithm of `x`.").With(Unary).With(FloatingT);
RUNNEL_OP("Tanh").Doc("The hyperbolic tangent of `x`.").With(Unary).With(FloatingT);
RUNNEL_OP("Sigmoid").Doc("1 / (1 + exp(-x)).").With(Unary).With(FloatingT);

RUNNEL_OP("TanhGrad").Doc("The gradient of Tanh, given its output `y`.").With(GradientFromOutput);
RUNNEL_OP("SigmoidGrad")
    .Doc("The gradient of Sigmoid, given its output `y`.")
    .With(GradientFromOutput);

RUNNEL_OP("AddV2").Doc("x + y, broadcasting.").With(Binary).With(NumberT);
RUNNEL_OP("Sub").Doc("x - y, broadcasting.").With(Binary).With(NumberT);
RUNNEL_OP("Mul").Doc("x * y, broadcasting.").With(Binary).With(NumberT);
RUNNEL_OP("RealDiv").Doc("x / y, broadcasting.").With(Binary).With(FloatingT);
RUNNEL_OP("Maximum")
    .Doc("The larger of x and y, broadcasting. NaN wins.")
    .With(Binary)
    .With(NumberT);
RUNNEL_OP("Minimum")
    .Doc("The smaller of x and y, broadcasting. NaN wins.")
    .With(Binary)
    .With(NumberT);
RUNNEL_OP("SquaredDifference").Doc("(x - y)^2, broadcasting.").With(Binary).With(NumberT);

RUNNEL_OP("Less").Doc("x < y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("LessEqual").Doc("x <= y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("Greater").Doc("x > y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("GreaterEqual").Doc("x >= y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("Equal").Doc("x == y, broadcasting.").With(Comparison).Attr("T: type");
RUNNEL_OP("NotEqual").Doc("x != y, broadcasting.").With(Comparison).Attr("T: type");

RUNNEL_OP("LogicalAnd").Doc("x && y, broadcasting.").With(Logical);
RUNNEL_OP("LogicalOr").Doc("x || y, broadcasting.").With(Logical);
RUNNEL_OP("LogicalNot").Doc("!x.").Input("x: bool").Output("y: bool").ShapeFn(SameAsFirstInput);

RUNNEL_OP("SelectV2")
    .Doc("`t` where `condition` holds and `e` elsewhere, broadcasting.")
    .Input("condition: bool")
    .Input("t: T")
    .Input("e: T")
    .Output("output: T")
    .Attr("T: type")
    .ShapeFn(BroadcastInputs);

RUNNEL_OP("Cast")
    .Doc(
        "Converts each element. To an integer, a floating-point number is truncated and clamped, "
        "and NaN gives 0.")
    .Input("x: SrcT")
    .Output("y: DstT")
    .Attr("SrcT: type")
    .Attr("DstT: type")
    .ShapeFn(SameAsFirstInput);

RUNNEL_OP("AddN")
    .Doc("The sum of tensors of one shape.")
    .Input("inputs: N * T")
    .Output("sum: T")
    .Attr("N: int >= 1")
    .With(NumberT)
    .ShapeFn(SameAsAllInputs);

Status ReductionShape(ShapeContext& c) {
  if (c.shape(1).rank() > 1) {
    return InvalidArgument("the axes must be a scalar or a vector, but have shape ", c.shape(1));
  }
  const bool keep_dims = c.attrs().Get<bool>("keep_dims");
  const Shape& input = c.shape(0);
  const Tensor* axes = c.constant(1);
  if (axes == nullptr || !input.has_rank()) {
    return c.SetOutputs({Shape::OfRank(keep_dims ? input.rank() : -1)});
  }
  std::vector<bool> reduced(input.rank());
  for (const int64_t given : IntegersOf(*axes)) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, input.rank()));
    if (reduced[axis]) return InvalidArgument("axis ", axis, " is given twice");
    reduced[axis] = true;
  }
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis] || keep_dims) output.Append(reduced[axis] ? 1 : input.dim(axis));
  }
  return c.SetOutputs({output});
}

void Reduction(OpBuilder& op) {
  op.Input("input: T")
      .Input("reduction_indices: Tidx")
      .Output("output: T")
      .Attr("keep_dims: bool = false")
      .With(NumberT)
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .ShapeFn(ReductionShape);
}

RUNNEL_OP("Sum").Doc("The sum over some axes, which `keep_dims` leaves at size 1.").With(Reduction);
RUNNEL_OP("Mean")
    .Doc("The mean over some axes, which `keep_dims` leaves at size 1.")
    .With(Reduction);
RUNNEL_OP("Max")
    .Doc("The maximum over some axes, which `keep_dims` leaves at size 1. NaN wins.")
    .With(Reduction);

RUNNEL_OP("ArgMax")
    .Doc("The index of the first largest element along `dimension`.")
    .Input("input: T")
    .Input("dimension: Tidx")
    .Output("output: output_type")
    .With(NumberT)
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .Attr("output_type: {int32, int64} = DT_INT64")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
      const Shape& input = c.shape(0);
      RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 1, input.rank()));
      if (axis < 0) return c.SetOutputs({Shape::OfRank(input.rank() - 1)});
      if (input.dim(axis) == 0) return InvalidArgument("axis ", axis, " is empty");
      return c.SetOutputs({GatheredShape(input, {}, axis)});
    });

Status SegmentSumShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(2));
  const Tensor* given = c.constant(2);
  const int64_t segments = given ? IntegersOf(*given)[0] : kUnknownDim;
  if (given && segments < 0) return InvalidArgument("num_segments must not be ", segments);
  const Shape& data = c.shape(0);
  const Shape& ids = c.shape(1);
  if (!data.has_rank() || !ids.has_rank()) return OkStatus();
  if (ids.rank() > data.rank() || !SubShape(data, 0, ids.rank()).IsCompatibleWith(ids)) {
    return InvalidArgument("the shape of data, ", data, ", must begin with that of segment_ids, ",
                           ids);
  }
  return c.SetOutputs({ConcatShapes({segments}, SubShape(data, ids.rank(), data.rank()))});
}

RUNNEL_OP("UnsortedSegmentSum")
    .Doc("Row i is the sum of the slices of `data` whose id is i. A negative id drops its slice.")
    .Input("data: T")
    .Input("segment_ids: Tindices")
    .Input("num_segments: Tnumsegments")
    .Output("output: T")
    .With(NumberT)
    .Attr("Tindices: {int32, int64}")
    .Attr("Tnumsegments: {int32, int64} = DT_INT32")
    .ShapeFn(SegmentSumShape);

RUNNEL_OP("MatMul")
    .Doc("The product of two matrices, either of which may be transposed first.")
    .Input("a: T")
    .Input("b: T")
    .Output("product: T")
    .Attr("transpose_a: bool = false")
    .Attr("transpose_b: bool = false")
    .With(NumberT)
    .ShapeFn([](ShapeContext& c) {
      Dim rows, inner, columns;
      RUNNEL_RETURN_IF_ERROR(c.attrs().Get<bool>("transpose_a") ? c.Match(0, {&inner, &rows})
                                                                : c.Match(0, {&rows, &inner}));
      RUNNEL_RETURN_IF_ERROR(c.attrs().Get<bool>("transpose_b") ? c.Match(1, {&columns, &inner})
                                                                : c.Match(1, {&inner, &columns}));
      return c.SetOutputs({{rows, columns}});
    });

}  // namespace
}  // namespace runnel
