// The layers and losses of neural networks, and their gradients.

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/ops/common.h"
#include "runnel/ops/window.h"

namespace runnel {
namespace {

StatusOr<Shape> Rank4Shape(ShapeContext& c, int input) {
  Shape shape = Shape::OfRank(4);
  RUNNEL_RETURN_IF_ERROR(c.Merge(input, shape));
  return shape;
}

StatusOr<Shape> Rank4ShapeFromValue(ShapeContext& c, int input) {
  Dim four = 4;
  RUNNEL_RETURN_IF_ERROR(c.Match(input, {&four}));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, c.ShapeFromValue(input));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return MergeShapes(Shape::OfRank(4), shape);
}

// Requires an input to have the shape of the window's output.
Status MatchWindowOutput(ShapeContext& c, int input, const StatusOr<Window>& window) {
  RUNNEL_RETURN_IF_ERROR(window.status());
  Shape expected = window->output_shape();
  return c.Merge(input, expected);
}

void DataFormat(OpBuilder& op) { op.Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'"); }

void Convolution(OpBuilder& op) {
  op.Output("output: T")
      .With(FloatingT)
      .Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("explicit_paddings: list(int) = []")
      .With(DataFormat)
      .Attr("dilations: list(int) = [1, 1, 1, 1]");
}

RUNNEL_OP("Conv2D")
    .Doc(
        "Slides `filter`, of shape [height, width, in, out], over `input`, of shape [batch, "
        "height, "
        "width, in]. `strides` and `dilations` have the form [1, height, width, 1], and "
        "`explicit_paddings` the form [0, 0, top, bottom, left, right, 0, 0].")
    .Input("input: T")
    .Input("filter: T")
    .With(Convolution)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, Rank4Shape(c, 0));
      RUNNEL_ASSIGN_OR_RETURN(const Shape filter, Rank4Shape(c, 1));
      RUNNEL_ASSIGN_OR_RETURN(const Window window, ConvolutionWindow(c.attrs(), input, filter));
      return c.SetOutputs({window.output_shape()});
    });

RUNNEL_OP("Conv2DBackpropInput")
    .Doc("The gradient of Conv2D with respect to its input, whose shape is `input_sizes`.")
    .Input("input_sizes: int32")
    .Input("filter: T")
    .Input("out_backprop: T")
    .With(Convolution)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, Rank4ShapeFromValue(c, 0));
      RUNNEL_ASSIGN_OR_RETURN(const Shape filter, Rank4Shape(c, 1));
      c.SetOutput(0, input);
      return MatchWindowOutput(c, 2, ConvolutionWindow(c.attrs(), input, filter));
    });

RUNNEL_OP("Conv2DBackpropFilter")
    .Doc("The gradient of Conv2D with respect to its filter, whose shape is `filter_sizes`.")
    .Input("input: T")
    .Input("filter_sizes: int32")
    .Input("out_backprop: T")
    .With(Convolution)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, Rank4Shape(c, 0));
      RUNNEL_ASSIGN_OR_RETURN(const Shape filter, Rank4ShapeFromValue(c, 1));
      c.SetOutput(0, filter);
      return MatchWindowOutput(c, 2, ConvolutionWindow(c.attrs(), input, filter));
    });

void Pooling(OpBuilder& op) {
  op.Output("output: T")
      .With(FloatingT)
      .Attr("ksize: list(int)")
      .Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID'}")
      .With(DataFormat);
}

Status PoolingShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape input, Rank4Shape(c, 0));
  RUNNEL_ASSIGN_OR_RETURN(const Window window, PoolingWindow(c.attrs(), input));
  return c.SetOutputs({window.output_shape()});
}

RUNNEL_OP("MaxPool")
    .Doc("The maximum of each window. `ksize` and `strides` have the form [1, height, width, 1].")
    .Input("input: T")
    .With(Pooling)
    .ShapeFn(PoolingShape);

RUNNEL_OP("AvgPool")
    .Doc(
        "The mean of each window, padding left out. `ksize` and `strides` have the form [1, "
        "height, "
        "width, 1].")
    .Input("value: T")
    .With(Pooling)
    .ShapeFn(PoolingShape);

RUNNEL_OP("MaxPoolGrad")
    .Doc("The gradient of MaxPool. Each window's goes to its first largest element.")
    .Input("orig_input: T")
    .Input("orig_output: T")
    .Input("grad: T")
    .With(Pooling)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, Rank4Shape(c, 0));
      const StatusOr<Window> window = PoolingWindow(c.attrs(), input);
      RUNNEL_RETURN_IF_ERROR(MatchWindowOutput(c, 1, window));
      RUNNEL_RETURN_IF_ERROR(MatchWindowOutput(c, 2, window));
      return c.SetOutputs({input});
    });

RUNNEL_OP("AvgPoolGrad")
    .Doc("The gradient of AvgPool, whose input had the shape `orig_input_shape`.")
    .Input("orig_input_shape: int32")
    .Input("grad: T")
    .With(Pooling)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, Rank4ShapeFromValue(c, 0));
      c.SetOutput(0, input);
      return MatchWindowOutput(c, 1, PoolingWindow(c.attrs(), input));
    });

Status RequireChannelsLast(ShapeContext& c) {
  if (c.attrs().Get<std::string>("data_format") != "NHWC") {
    return Unimplemented("only the NHWC data format is supported");
  }
  return c.RequireRankAtLeast(0, 2);
}

RUNNEL_OP("BiasAdd")
    .Doc("Adds the vector `bias` along the last dimension of `value`.")
    .Input("value: T")
    .Input("bias: T")
    .Output("output: T")
    .Attr("T: numbertype")
    .With(DataFormat)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequireChannelsLast(c));
      const Shape& value = c.shape(0);
      Dim channels = value.dim(-1);
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&channels}));
      return c.SetOutputs({GatheredShape(value, {channels}, value.rank() - 1)});
    });

RUNNEL_OP("BiasAddGrad")
    .Doc("The gradient of BiasAdd with respect to its bias: the sum over all other dimensions.")
    .Input("out_backprop: T")
    .Output("output: T")
    .Attr("T: numbertype")
    .With(DataFormat)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {c.shape(0).dim(-1)});
      return RequireChannelsLast(c);
    });

RUNNEL_OP("Relu")
    .Doc("max(features, 0).")
    .Input("features: T")
    .Output("activations: T")
    .Attr("T: numbertype")
    .ShapeFn(SameAsFirstInput);

RUNNEL_OP("ReluGrad")
    .Doc("`gradients` where `features` is positive, and 0 elsewhere.")
    .Input("gradients: T")
    .Input("features: T")
    .Output("backprops: T")
    .Attr("T: numbertype")
    .ShapeFn(SameAsAllInputs);

RUNNEL_OP("Softmax")
    .Doc("exp(logits), scaled to sum to 1 along the last dimension.")
    .Input("logits: T")
    .Output("softmax: T")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, c.shape(0));
      return c.RequireRankAtLeast(0, 1);
    });

RUNNEL_OP("SparseSoftmaxCrossEntropyWithLogits")
    .Doc("Each row's loss against its label, and the derivative of that loss.")
    .Input("features: T")
    .Input("labels: Tlabels")
    .Output("loss: T")
    .Output("backprop: T")
    .With(FloatingT)
    .Attr("Tlabels: {int32, int64} = DT_INT64")
    .ShapeFn([](ShapeContext& c) {
      Dim batch, classes;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &classes}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch}));
      return c.SetOutputs({{batch}, {batch, classes}});
    });

RUNNEL_OP("L2Loss")
    .Doc("Half the sum of the squares of the elements.")
    .Input("t: T")
    .Output("output: T")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{}}); });

}  // namespace
}  // namespace runnel
