// Convolution. Runnel's ops have the channels last, and the compiler cancels the transposes between
// one layer and the next.

#include "runnel/cc/onnx/ops/convolution.h"

#include "runnel/cc/ops/nn_ops.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {

int64_t GroupsOf(const OnnxNode& node, const Output& w) {
  const int rank = SpatialRank(w);
  if (rank > 3) Unsupported("a convolution over more than 3 axes");
  if (!node.Ints("kernel_shape").empty()) {
    const Shape kernel(SpatialInts(node, "kernel_shape", rank, 1));
    Require(kernel.IsCompatibleWith(SubShape(w.shape(), 2, rank + 2)), "'kernel_shape' is ", kernel,
            ", but the weights have the shape ", w.shape());
  }
  const int64_t groups = node.Int("group", 1);
  Require(groups >= 1 && groups <= INT32_MAX, "'group' cannot be ", groups);
  return groups;
}

Output WithChannels(const Scope& s, const Output& x, int spatial_rank, int64_t channels) {
  const Shape expected = WithDim(Shape::OfRank(spatial_rank + 2), 1, channels);
  Require(x.shape().IsCompatibleWith(expected), "the weights take an input of the shape ", expected,
          ", not ", x.shape());
  const bool is_checked = x.shape().has_rank() && x.shape().dim(1) >= channels;
  return is_checked ? x : ops::EnsureShape(s, x, expected);
}

Output AsFilter(const Scope& s, const Output& w) {
  Integers order = Iota(2, RankOf(w));
  order.insert(order.end(), {1, 0});
  return Permute(s, w, order);
}

Output ConvolveChannelsLast(const Scope& s, const Sliding& sliding, const Output& x,
                            const Output& filter) {
  const int rank = sliding.rank();
  if (!sliding.fits_attributes()) {
    const Output padded = sliding.Pad(s, x, ShapeOf(s, filter)[Slice{0, rank}]);
    return ConvolveChannelsLast(s, sliding.Unpadded(), padded, filter);
  }
  const Integers strides = PerDimension(sliding.strides);
  const Integers dilations = PerDimension(sliding.dilations);
  if (rank == 3) return ops::Conv3D(s, x, filter, strides, "VALID", {.dilations = dilations});
  const Output y =
      ops::Conv2D(s, SequenceAsImage(s, x, rank),
                  rank == 1 ? ops::ExpandDims(s, filter, 0) : filter, strides, sliding.padding(),
                  {.explicit_paddings = sliding.explicit_paddings(), .dilations = dilations});
  return ImageAsSequence(s, y, rank);
}

Output Convolve(const Scope& s, const OnnxNode& node, const Output& x, const Output& w,
                const Output& bias) {
  const int64_t channels = MultiplySizes(GroupsOf(node, w), w.shape().dim(1));
  const Output input = ChannelsLast(s, WithChannels(s, x, SpatialRank(w), channels));
  const Output y = ConvolveChannelsLast(s, Sliding(node, SpatialRank(w)), input, AsFilter(s, w));
  return ChannelsFirst(s, bias.empty() ? y : ops::BiasAdd(s, y, bias));
}

namespace {

Outputs Conv(const Scope& s, const OnnxNode& node) {
  return {Convolve(s, node, node.input(0), node.input(1),
                   node.has_input(2) ? node.input(2) : Output())};
}
RUNNEL_ONNX_OP("Conv", Conv,
               {.attributes = "auto_pad dilations group kernel_shape pads strides",
                .in_float = true,
                .note = "Up to 3 spatial axes."});

Outputs FusedConv(const Scope& s, const OnnxNode& node) {
  Output y = Conv(s, node)[0];
  if (node.has_input(3)) y = y + node.input(3);
  const std::string activation = node.String("activation", "");
  const std::vector<float> parameters = node.Floats("activation_params");
  const auto parameter = [&](size_t index) {
    Require(index < parameters.size(), "'activation_params' is too short for ", activation);
    return parameters[index];
  };
  const auto clamp = [&](const Output& x, float low, float high) {
    return ops::Minimum(s, ops::Maximum(s, x, low), high);
  };
  if (activation == "Relu") return {ops::Relu(s, y)};
  if (activation == "Tanh") return {ops::Tanh(s, y)};
  if (activation == "Sigmoid") return {ops::Sigmoid(s, y)};
  if (activation == "LeakyRelu") return {ops::LeakyRelu(s, y, {.alpha = parameter(0)})};
  if (activation == "Clip") return {clamp(y, parameter(0), parameter(1))};
  if (activation == "HardSigmoid") return {clamp(y * parameter(0) + parameter(1), 0, 1)};
  Require(activation.empty(), "'activation' cannot be '", activation, "'");
  return {y};
}
RUNNEL_ONNX_OP("com.microsoft.FusedConv", FusedConv,
               {.attributes = "activation activation_params auto_pad dilations group kernel_shape "
                              "pads strides",
                .in_float = true});

}  // namespace
}  // namespace runnel::onnx
