// Reductions and scans along axes.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void OverAxes(OpBuilder& op) {
  op.Input("reduction_indices: Tidx")
      .Attr("keep_dims: bool = false")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .ShapeFn(ReductionShape);
}

template <ScalarOp Fold, OpRole Role = OpRole::kReduction>
void OfNumbers(OpBuilder& op) {
  op.Input("input: T")
      .Output("output: T")
      .With(OverAxes)
      .Attr(Fold == ScalarOp::kAdd ? "T: {numbertype, complex64, complex128}" : "T: numbertype")
      .Trait(OpTrait::kWidened)
      .Trait(Role)
      .Trait(OpAlgebra{.scalar_op = Fold, .preserved_input = 0, .axes_input = 1});
}

void OfBools(OpBuilder& op) {
  op.Input("input: bool")
      .Output("output: bool")
      .With(OverAxes)
      .Trait(OpAlgebra{.preserved_input = 0, .axes_input = 1});
}

RUNNEL_OP("Sum")
    .Doc("The sum over some axes, which `keep_dims` leaves at size 1.")
    .With(OfNumbers<ScalarOp::kAdd>);
RUNNEL_OP("Prod")
    .Doc("The product over some axes, as in Sum.")
    .With(OfNumbers<ScalarOp::kMultiply>);
RUNNEL_OP("Mean")
    .Doc("The mean over some axes, as in Sum. Integers round towards zero.")
    .With(OfNumbers<ScalarOp::kAdd, OpRole::kMean>);
RUNNEL_OP("Max")
    .Doc("The maximum over some axes, as in Sum. NaN wins.")
    .With(OfNumbers<ScalarOp::kMaximum>);
RUNNEL_OP("Min")
    .Doc("The minimum over some axes, as in Sum. NaN wins.")
    .With(OfNumbers<ScalarOp::kMinimum>);
RUNNEL_OP("EuclideanNorm")
    .Doc("The root of the sum of squares over some axes, as in Sum.")
    .Input("input: T")
    .Output("output: T")
    .With(OverAxes)
    .With(FloatingT)
    .Trait(OpAlgebra{.axes_input = 1});
RUNNEL_OP("All").Doc("Whether all are true over some axes, as in Sum.").With(OfBools);
RUNNEL_OP("Any").Doc("Whether any is true over some axes, as in Sum.").With(OfBools);

void Position(OpBuilder& op) {
  op.Input("input: T")
      .Input("dimension: Tidx")
      .Output("output: output_type")
      .Attr("T: {numbertype, bool}")
      .Attr("Tidx: {int16, int32, int64} = DT_INT32")
      .Attr("output_type: {int16, uint16, int32, int64} = DT_INT64")
      .Trait(OpTrait::kWidened)
      .Trait(OpAlgebra{.axes_input = 1})
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRankAtLeast(c, 0, 1));
        RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 1, input.rank()));
        if (axis < 0) return c.SetOutputs({Shape::OfRank(input.rank() - 1)});
        if (input.dim(axis) == 0) return InvalidArgument("axis ", axis, " is empty");
        return c.SetOutputs({GatheredShape(input, {}, axis)});
      });
}

RUNNEL_OP("ArgMax").Doc("The index of the first largest element along `dimension`.").With(Position);
RUNNEL_OP("ArgMin")
    .Doc("The index of the first smallest element along `dimension`.")
    .With(Position);

void Scan(OpBuilder& op) {
  op.Input("x: T")
      .Input("axis: Tidx")
      .Output("out: T")
      .Attr("exclusive: bool = false")
      .Attr("reverse: bool = false")
      .With(NumberT)
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .Trait(OpAlgebra{.axes_input = 1})
      .ShapeFn([](ShapeContext& c) {
        c.SetOutput(0, c.shape(0));
        return AxisFromInput(c, 1, c.shape(0).rank()).status();
      });
}

RUNNEL_OP("Cumsum")
    .Doc(
        "Running sums along `axis`. `exclusive` leaves each element out of its own, and `reverse` "
        "runs from the end.")
    .With(Scan);
RUNNEL_OP("Cumprod").Doc("Running products, as in Cumsum.").With(Scan);

}  // namespace
}  // namespace runnel
