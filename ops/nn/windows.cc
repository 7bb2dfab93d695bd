// Convolution and pooling, and their gradients.

#include "runnel/ops/common.h"
#include "runnel/ops/window.h"

namespace runnel {
namespace {

using WindowFunction = StatusOr<Window> (*)(const Attrs&, const Shape& input, const Shape& filter);

// Between the node's data format and the order that Window has.
Shape ChannelsLast(const ShapeContext& c, const Shape& shape) {
  if (!HasChannelsFirst(c.attrs())) return shape;
  return ConcatShapes(GatheredShape(shape, {}, 1), {shape.dim(1)});
}

Shape InDataFormat(const ShapeContext& c, const Shape& shape) {
  return HasChannelsFirst(c.attrs()) ? InsertDim(DropLast(shape, 1), 1, shape.dim(-1)) : shape;
}

// As many as the data format has letters.
int RankOf(const ShapeContext& c) {
  return static_cast<int>(c.attrs().Get<std::string>("data_format").size());
}

StatusOr<Shape> OutputShape(const ShapeContext& c, const StatusOr<Window>& window) {
  RUNNEL_RETURN_IF_ERROR(window.status());
  return InDataFormat(c, window->output_shape());
}

enum class Computes { kOutput, kInputGradient, kFilterGradient };

// A gradient's op has the shape of what it computes where the forward op has the tensor.
template <WindowFunction MakeWindow, Computes What>
Status ConvolutionShape(ShapeContext& c) {
  const auto operand = [&](int input, Computes gradient) {
    return What == gradient ? SpeltShapeOfRank(c, input, RankOf(c))
                            : ShapeOfRank(c, input, RankOf(c));
  };
  RUNNEL_ASSIGN_OR_RETURN(const Shape input, operand(0, Computes::kInputGradient));
  RUNNEL_ASSIGN_OR_RETURN(const Shape filter, operand(1, Computes::kFilterGradient));
  RUNNEL_ASSIGN_OR_RETURN(const Shape output,
                          OutputShape(c, MakeWindow(c.attrs(), ChannelsLast(c, input), filter)));
  if (What == Computes::kOutput) return c.SetOutputs({output});
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, output));
  if (What == Computes::kFilterGradient) return c.SetOutputs({filter});
  return c.SetOutputs({WithDim(input, 0, std::max(input.dim(0), c.shape(2).dim(0)))});
}

template <WindowFunction MakeWindow>
void Forward(OpBuilder& op) {
  op.Input("input: T").Input("filter: T").ShapeFn(ConvolutionShape<MakeWindow, Computes::kOutput>);
}

// It comes after the input `input_sizes`.
template <WindowFunction MakeWindow>
void InputGradient(OpBuilder& op) {
  op.Input("filter: T")
      .Input("out_backprop: T")
      .ShapeFn(ConvolutionShape<MakeWindow, Computes::kInputGradient>);
}

template <WindowFunction MakeWindow>
void FilterGradient(OpBuilder& op) {
  op.Input("input: T")
      .Input("filter_sizes: int32")
      .Input("out_backprop: T")
      .ShapeFn(ConvolutionShape<MakeWindow, Computes::kFilterGradient>);
}

void Strides(OpBuilder& op) {
  op.Attr("strides: list(int)").Trait(OpAlgebra{.slides_window = true});
}

void ImageFormat(OpBuilder& op) { op.Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'"); }

void AnyPadding(OpBuilder& op) {
  op.Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("explicit_paddings: list(int) = []")
      .With(ImageFormat);
}

void VolumeFormat(OpBuilder& op) {
  op.Attr("padding: {'SAME', 'VALID'}").Attr("data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'");
}

void OverImages(OpBuilder& op) {
  op.Output("output: T")
      .With(FloatingT)
      .With(Strides)
      .With(AnyPadding)
      .Attr("dilations: list(int) = [1, 1, 1, 1]");
}

void OverVolumes(OpBuilder& op) {
  op.Output("output: T")
      .With(FloatingT)
      .With(Strides)
      .With(VolumeFormat)
      .Attr("dilations: list(int) = [1, 1, 1, 1, 1]");
}

RUNNEL_OP("Conv2D")
    .Doc(
        "Slides `filter`, of shape [height, width, in, out], over `input`. `strides` and "
        "`dilations` have a number, and `explicit_paddings` two, for each dimension of the data "
        "format. If the input has a multiple of `in` channels, it is convolved in groups.")
    .With(Forward<ConvolutionWindow>)
    .With(OverImages)
    .Trait(OpRole::kConvolution);
RUNNEL_OP("Conv2DBackpropInput")
    .Doc("The gradient of Conv2D with respect to its input, whose shape is `input_sizes`.")
    .Input("input_sizes: int32")
    .With(InputGradient<ConvolutionWindow>)
    .With(OverImages)
    .Trait(OpRole::kConvolutionInputGradient);
RUNNEL_OP("Conv2DBackpropFilter")
    .Doc("The gradient of Conv2D with respect to its filter, whose shape is `filter_sizes`.")
    .With(FilterGradient<ConvolutionWindow>)
    .With(OverImages)
    .Trait(OpRole::kConvolutionFilterGradient);

RUNNEL_OP("DepthwiseConv2dNative")
    .Doc(
        "Conv2D of each channel by itself. `filter` has the shape [height, width, in, multiplier].")
    .With(Forward<DepthwiseWindow>)
    .With(OverImages)
    .Trait(OpRole::kDepthwiseConvolution);
RUNNEL_OP("DepthwiseConv2dNativeBackpropInput")
    .Doc("The gradient of DepthwiseConv2dNative with respect to its input.")
    .Input("input_sizes: int32")
    .With(InputGradient<DepthwiseWindow>)
    .With(OverImages)
    .Trait(OpRole::kDepthwiseInputGradient);
RUNNEL_OP("DepthwiseConv2dNativeBackpropFilter")
    .Doc("The gradient of DepthwiseConv2dNative with respect to its filter.")
    .With(FilterGradient<DepthwiseWindow>)
    .With(OverImages)
    .Trait(OpRole::kDepthwiseFilterGradient);

RUNNEL_OP("Conv3D")
    .Doc("Conv2D for volumes. `filter` has the shape [depth, height, width, in, out].")
    .With(Forward<ConvolutionWindow>)
    .With(OverVolumes)
    .Trait(OpRole::kConvolution);
RUNNEL_OP("Conv3DBackpropInputV2")
    .Doc("The gradient of Conv3D with respect to its input.")
    .Input("input_sizes: Tshape")
    .With(InputGradient<ConvolutionWindow>)
    .With(OverVolumes)
    .Attr("Tshape: {int32, int64} = DT_INT32")
    .Trait(OpRole::kConvolutionInputGradient);
RUNNEL_OP("Conv3DBackpropFilterV2")
    .Doc("The gradient of Conv3D with respect to its filter.")
    .With(FilterGradient<ConvolutionWindow>)
    .With(OverVolumes)
    .Trait(OpRole::kConvolutionFilterGradient);

Status PoolingShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRank(c, 0, RankOf(c)));
  RUNNEL_ASSIGN_OR_RETURN(const Shape output,
                          OutputShape(c, PoolingWindow(c.attrs(), ChannelsLast(c, input))));
  return c.SetOutputs({output});
}

// The first input is the pooled tensor or spells its shape. The others are shaped as the result.
Status PoolingGradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape input, c.num_inputs() == 2 ? SpeltShapeOfRank(c, 0, RankOf(c))
                                                                 : ShapeOfRank(c, 0, RankOf(c)));
  RUNNEL_ASSIGN_OR_RETURN(const Shape output,
                          OutputShape(c, PoolingWindow(c.attrs(), ChannelsLast(c, input))));
  for (int i = 1; i < c.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, output));
  return c.SetOutputs({input});
}

Status SecondGradientShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(PoolingShape(c));
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, c.call().output(0).shape));
  return RequireShape(c, 2, c.shape(0));
}

void Pool(OpBuilder& op) {
  op.Output("output: T").Attr("ksize: list(int)").With(Strides).ShapeFn(PoolingShape);
}

void PoolGradient(OpBuilder& op) { op.Input("grad: T").With(Pool).ShapeFn(PoolingGradientShape); }

void AverageFormat(OpBuilder& op) { op.Attr("padding: {'SAME', 'VALID'}").With(ImageFormat); }

// Graphs leave these out when they are float.
void FloatByDefault(OpBuilder& op) {
  op.Attr("T: {half, bfloat16, float, double} = DT_FLOAT").Trait(OpTrait::kWidened);
}

RUNNEL_OP("MaxPool")
    .Doc(
        "The maximum of each window. `ksize` and `strides` have a number for each dimension of the "
        "data format.")
    .Input("input: T")
    .With(Pool)
    .With(AnyPadding)
    .Attr("T: numbertype = DT_FLOAT")
    .Trait(OpTrait::kWidened)
    .Trait(OpRole::kMaxPool);
RUNNEL_OP("MaxPoolWithArgmax")
    .Doc(
        "MaxPool with the channels last, and the index of each window's first largest element in "
        "its flattened image, or in the flattened batch.")
    .Input("input: T")
    .Output("output: T")
    .Output("argmax: Targmax")
    .Attr("ksize: list(int)")
    .Attr("strides: list(int)")
    .Attr("padding: {'SAME', 'VALID'}")
    .Attr("Targmax: {int32, int64} = DT_INT64")
    .Attr("include_batch_in_index: bool = false")
    .With(NumberT)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRank(c, 0, 4));
      if (c.attrs().Get<DType>("Targmax") == DType::kInt32 && input.num_elements() > INT32_MAX)
        return InvalidArgument("the input is too large for indices of type int32");
      RUNNEL_ASSIGN_OR_RETURN(const Shape output, OutputShape(c, PoolingWindow(c.attrs(), input)));
      return c.SetOutputs({output, output});
    });
RUNNEL_OP("AvgPool")
    .Doc("The mean of each window, padding left out, as in MaxPool.")
    .Input("value: T")
    .With(Pool)
    .With(AverageFormat)
    .With(FloatingT);
RUNNEL_OP("MaxPool3D")
    .Doc("MaxPool for volumes.")
    .Input("input: T")
    .With(Pool)
    .With(VolumeFormat)
    .With(FloatingT);
RUNNEL_OP("AvgPool3D")
    .Doc("AvgPool for volumes.")
    .Input("input: T")
    .With(Pool)
    .With(VolumeFormat)
    .With(FloatingT);

RUNNEL_OP("MaxPoolGrad")
    .Doc("The gradient of MaxPool. Each window's goes to its first largest element.")
    .Input("orig_input: T")
    .Input("orig_output: T")
    .With(PoolGradient)
    .With(AnyPadding)
    .With(FloatByDefault);
RUNNEL_OP("MaxPool3DGrad")
    .Doc("The gradient of MaxPool3D.")
    .Input("orig_input: TInput")
    .Input("orig_output: TInput")
    .With(PoolGradient)
    .With(VolumeFormat)
    .With(FloatByDefault)
    .Attr("TInput: {half, bfloat16, float, double} = DT_FLOAT")
    .ShapeFn([](ShapeContext& c) -> Status {
      const DType input = c.attrs().Get<DType>("TInput"), grad = c.attrs().Get<DType>("T");
      if (input != grad) return InvalidArgument("the input is ", input, ", but `grad` is ", grad);
      return PoolingGradientShape(c);
    });

void SecondGradient(OpBuilder& op) {
  op.Input("orig_input: T")
      .Input("orig_output: T")
      .With(PoolGradient)
      .With(FloatingT)
      .ShapeFn(SecondGradientShape);
}

RUNNEL_OP("MaxPoolGradGrad")
    .Doc("The gradient of MaxPoolGrad: for each window, `grad` at its first largest element.")
    .With(SecondGradient)
    .With(AnyPadding);
RUNNEL_OP("MaxPool3DGradGrad")
    .Doc("The gradient of MaxPool3DGrad.")
    .With(SecondGradient)
    .With(VolumeFormat);
RUNNEL_OP("AvgPoolGrad")
    .Doc("The gradient of AvgPool, whose input had the shape `orig_input_shape`.")
    .Input("orig_input_shape: int32")
    .With(PoolGradient)
    .With(AverageFormat)
    .With(FloatingT);
RUNNEL_OP("AvgPool3DGrad")
    .Doc("The gradient of AvgPool3D.")
    .Input("orig_input_shape: int32")
    .With(PoolGradient)
    .With(VolumeFormat)
    .With(FloatingT);

RUNNEL_OP("ExtractImagePatches")
    .Doc(
        "Puts the pixels under each position of a window into the channels. `rates` are dilations.")
    .Input("images: T")
    .Output("patches: T")
    .Attr("ksizes: list(int)")
    .With(Strides)
    .Attr("rates: list(int)")
    .With(NumberT)
    .Attr("padding: {'SAME', 'VALID'}")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRank(c, 0, 4));
      RUNNEL_ASSIGN_OR_RETURN(const Window window, PatchWindow(c.attrs(), input));
      return c.SetOutputs({window.output_shape()});
    });

}  // namespace
}  // namespace runnel
