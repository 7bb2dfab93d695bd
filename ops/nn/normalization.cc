// Biases and normalization, channel by channel.

#include "runnel/ops/common.h"
#include "runnel/ops/window.h"

namespace runnel {
namespace {

int ChannelAxis(const ShapeContext& c) { return HasChannelsFirst(c.attrs()) ? 1 : -1; }

void Bias(OpBuilder& op) {
  op.Output("output: T").With(NumberT).Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'");
}

RUNNEL_OP("BiasAdd")
    .Doc("Adds the vector `bias` along the last dimension of `value`, or the second for NCHW.")
    .Input("value: T")
    .Input("bias: T")
    .With(Bias)
    .Trait(OpRole::kBiasAdd)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kAdd})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape value, ShapeOfRankAtLeast(c, 0, 2));
      Dim channels = value.dim(ChannelAxis(c));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&channels}));
      return c.SetOutputs({WithDim(value, ChannelAxis(c), channels)});
    });

RUNNEL_OP("BiasAddGrad")
    .Doc("The gradient of BiasAdd with respect to its bias: the sum over all other dimensions.")
    .Input("out_backprop: T")
    .With(Bias)
    .Trait(OpRole::kBiasGradient)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kAdd})
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {c.shape(0).dim(ChannelAxis(c))});
      return c.RequireRankAtLeast(0, 2);
    });

// The first `tensors` inputs have the data format, and `vectors` more have one number a channel.
// Sets the first output, and returns the shape of such a vector.
StatusOr<Shape> MatchChannels(ShapeContext& c, int tensors, int vectors) {
  Shape shape = Shape::OfRank(static_cast<int>(c.attrs().Get<std::string>("data_format").size()));
  for (int i = 0; i < tensors; ++i) RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
  Dim channels = shape.dim(ChannelAxis(c));
  for (int i = tensors; i < tensors + vectors; ++i) RUNNEL_RETURN_IF_ERROR(c.Match(i, {&channels}));
  c.SetOutput(0, WithDim(shape, ChannelAxis(c), channels));
  return Shape{channels};
}

Status BatchNormShape(ShapeContext& c) {
  const bool ignores_statistics =
      c.attrs().Get<bool>("is_training") && c.attrs().Get<float>("exponential_avg_factor") == 1;
  RUNNEL_ASSIGN_OR_RETURN(const Shape vector, MatchChannels(c, 1, ignores_statistics ? 2 : 4));
  for (int i = 1; i < c.num_outputs(); ++i) c.SetOutput(i, i < 5 ? vector : Shape());
  return OkStatus();
}

Status BatchNormGradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape vector, MatchChannels(c, 2, 3));
  for (int i = 1; i < 5; ++i) c.SetOutput(i, i < 3 ? vector : Shape{0});
  return OkStatus();
}

void Settings(OpBuilder& op) {
  op.With(FloatingT)
      .Attr("epsilon: float = 0.0001")
      .Attr("data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'")
      .Attr("is_training: bool = true");
}

// The first versions keep their statistics in T, and later ones in a type of their own.
void Statistics(OpBuilder& op, std::string_view type, std::initializer_list<const char*> inputs,
                std::initializer_list<const char*> outputs) {
  for (const char* name : inputs) op.Input(absl::StrCat(name, ": ", type));
  for (const char* name : outputs) op.Output(absl::StrCat(name, ": ", type));
  if (type == "U") op.Attr("U: {bfloat16, float}");
}

template <bool OwnType>
void BatchNorm(OpBuilder& op) {
  op.Input("x: T")
      .Output("y: T")
      .With(Settings)
      .Attr("exponential_avg_factor: float = 1")
      .ShapeFn(BatchNormShape);
  Statistics(op, OwnType ? "U" : "T", {"scale", "offset", "mean", "variance"},
             {"batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2"});
}

RUNNEL_OP("FusedBatchNormV3")
    .Doc(
        "scale * (x - mean) / sqrt(variance + epsilon) + offset, by channel. In training, the "
        "statistics are those of `x`, and the given ones move towards them by "
        "`exponential_avg_factor`. The reserve spaces are for the gradient.")
    .With(BatchNorm<true>)
    .Output("reserve_space_3: U");
RUNNEL_OP("FusedBatchNormV2").Doc("An earlier form of FusedBatchNormV3.").With(BatchNorm<true>);
RUNNEL_OP("FusedBatchNorm").Doc("The first form of FusedBatchNormV3.").With(BatchNorm<false>);

RUNNEL_OP("FusedBatchNormGradV3")
    .Doc(
        "The gradient of FusedBatchNormV3. The first two reserve spaces are the mean and the "
        "variance that it used.")
    .Input("y_backprop: T")
    .Input("x: T")
    .Input("scale: float")
    .Output("x_backprop: T")
    .With(Settings)
    .With([](OpBuilder& op) {
      Statistics(op, "U", {"reserve_space_1", "reserve_space_2", "reserve_space_3"},
                 {"scale_backprop", "offset_backprop", "reserve_space_4", "reserve_space_5"});
    })
    .ShapeFn(BatchNormGradientShape);

RUNNEL_OP("FusedBatchNormGrad")
    .Doc("The first form of FusedBatchNormGradV3.")
    .Input("y_backprop: T")
    .Input("x: T")
    .Output("x_backprop: T")
    .With(Settings)
    .With([](OpBuilder& op) {
      Statistics(op, "T", {"scale", "reserve_space_1", "reserve_space_2"},
                 {"scale_backprop", "offset_backprop", "reserve_space_3", "reserve_space_4"});
    })
    .ShapeFn(BatchNormGradientShape);

RUNNEL_OP("LRN")
    .Doc(
        "Divides each element by (bias + alpha * s)^beta, where s is the sum of squares over the "
        "channels within `depth_radius`.")
    .Input("input: T")
    .Output("output: T")
    .Attr("depth_radius: int >= 0 = 5")
    .Attr("bias: float = 1")
    .Attr("alpha: float = 1")
    .Attr("beta: float = 0.5")
    .Attr("T: {half, bfloat16, float} = DT_FLOAT")
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOfRank(c, 0, 4));
      return c.SetOutputs({shape});
    });

}  // namespace
}  // namespace runnel
