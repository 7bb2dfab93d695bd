// Losses, and the ranking of predictions.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Loss(OpBuilder& op) {
  op.Input("features: T").Output("loss: T").Output("backprop: T").With(FloatingT);
}

RUNNEL_OP("SparseSoftmaxCrossEntropyWithLogits")
    .Doc("Each row's loss against its label, and the derivative of that loss.")
    .With(Loss)
    .Input("labels: Tlabels")
    .Attr("Tlabels: {int32, int64} = DT_INT64")
    .ShapeFn([](ShapeContext& c) {
      Dim batch, classes;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &classes}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch}));
      return c.SetOutputs({{batch}, {batch, classes}});
    });

RUNNEL_OP("SoftmaxCrossEntropyWithLogits")
    .Doc("Each row's loss against a distribution of labels, and the derivative of that loss.")
    .With(Loss)
    .Input("labels: T")
    .ShapeFn([](ShapeContext& c) {
      // An input of unknown rank has at most the two dimensions of the result.
      const auto operand = [&](int i) {
        return c.shape(i).has_rank() ? c.shape(i) : Shape::OfRank(2);
      };
      RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(operand(0), operand(1)));
      if (both.rank() != 2) return InvalidArgument("the inputs must broadcast to a matrix");
      return c.SetOutputs({{both.dim(0)}, {both.dim(0), both.dim(1)}});
    });

RUNNEL_OP("L2Loss")
    .Doc("Half the sum of the squares of the elements.")
    .Input("t: T")
    .Output("output: T")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{}}); });

RUNNEL_OP("TopKV2")
    .Doc(
        "The `k` largest along the last dimension, largest first, and their indices. Ties go to "
        "the lower index.")
    .Input("input: T")
    .Input("k: Tk")
    .Output("values: T")
    .Output("indices: index_type")
    .Attr("sorted: bool = true")
    .With(NumberT)
    .Attr("Tk: {int16, int32, int64} = DT_INT32")
    .Attr("index_type: {int16, int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRankAtLeast(c, 0, 1));
      RUNNEL_ASSIGN_OR_RETURN(const int64_t k, SizeFromInput(c, 1));
      if (input.dim(-1) >= 0 && k > input.dim(-1))
        return InvalidArgument("cannot take ", k, " of ", input.dim(-1));
      return c.SetOutputs({WithDim(input, -1, k), WithDim(input, -1, k)});
    });

RUNNEL_OP("InTopKV2")
    .Doc(
        "Whether fewer than `k` of each row's predictions exceed its target's. False if the target "
        "is out of range, or a prediction is not finite.")
    .Input("predictions: float")
    .Input("targets: T")
    .Input("k: T")
    .Output("precision: bool")
    .Attr("T: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      Dim batch, classes;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &classes}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch}));
      c.SetOutput(0, {batch});
      return c.RequireScalar(2);
    });

}  // namespace
}  // namespace runnel
