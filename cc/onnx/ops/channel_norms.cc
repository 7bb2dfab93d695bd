// Normalizations of tensors that have their channels first.

#include <algorithm>

#include "runnel/cc/onnx/ops/sliding.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

// An input in the type that `x` is computed in.
Output InputLike(const Scope& s, const OnnxNode& node, int index, const Output& x) {
  return CastTo(s, node.input(index), x.dtype());
}

Output InverseDeviation(const Scope& s, const OnnxNode& node, const Output& variance) {
  return ops::Rsqrt(s, variance + node.Float("epsilon", 1e-5F));
}

Outputs BatchNormalization(const Scope& s, const OnnxNode& node) {
  const Output x = AtLeastFloat(s, node.input(0));
  const Output scale = InputLike(s, node, 1, x), offset = InputLike(s, node, 2, x);
  const Output mean = InputLike(s, node, 3, x), variance = InputLike(s, node, 4, x);
  // Otherwise each pixel has statistics of its own.
  const bool is_spatial = node.Flag("spatial", true);
  const int spatial_rank = is_spatial ? std::max(RankOf(x) - 2, 0) : 0;
  const auto scaled = [&](const Output& value, const Output& factor, const Output& shift) {
    const Output y =
        value * PerChannel(s, factor, spatial_rank) + PerChannel(s, shift, spatial_rank);
    return CastTo(s, y, node.input(0).dtype());
  };
  if (!(node.opset() >= 14 ? node.Flag("training_mode") : node.wants_output(1))) {
    // In this form it fits into the post-ops of a convolution that has a bias.
    const Output factor = scale * InverseDeviation(s, node, variance);
    return {scaled(x, factor, offset - mean * factor)};
  }
  Integers axes = Iota(2, 2 + spatial_rank);
  axes.insert(axes.begin(), 0);
  const Output batch_mean = ops::Mean(s, x, axes);
  const Output centered = x - PerChannel(s, batch_mean, spatial_rank);
  const Output batch_variance = ops::Mean(s, ops::Square(s, centered), axes);
  const float momentum = node.Float("momentum", 0.9F);
  const auto moved = [&](const Output& running, const Output& current) {
    return CastTo(s, running * momentum + current * (1 - momentum), node.input(3).dtype());
  };
  return {scaled(centered, scale * InverseDeviation(s, node, batch_variance), offset),
          moved(mean, batch_mean), moved(variance, batch_variance)};
}
RUNNEL_ONNX_OP("BatchNormalization", BatchNormalization,
               {.attributes = "epsilon is_test momentum spatial training_mode",
                .untrained_inputs = {3, 4},
                .note = "Lacks the outputs `saved_mean` and `saved_var`, which opset 14 dropped."});

// `mean_of` gives a tensor of the shape [batch, channels, 1, ...].
template <typename Mean>
Output Normalize(const Scope& s, const OnnxNode& node, const Output& x, const Output& scale,
                 const Output& offset, const Mean& mean_of) {
  const int spatial_rank = std::max(RankOf(x) - 2, 0);
  const Output centered = x - mean_of(x);
  const Output inverse = InverseDeviation(s, node, mean_of(ops::Square(s, centered)));
  return centered * (inverse * PerChannel(s, scale, spatial_rank)) +
         PerChannel(s, offset, spatial_rank);
}

Output MeanOfPixels(const Scope& s, const Output& x) {
  return ops::Mean(s, x, Iota(2, RankOf(x)), {.keep_dims = true});
}

Outputs InstanceNormalization(const Scope& s, const OnnxNode& node) {
  return {Normalize(s, node, node.input(0), node.input(1), node.input(2),
                    [&](const Output& x) { return MeanOfPixels(s, x); })};
}
RUNNEL_ONNX_OP("InstanceNormalization", InstanceNormalization,
               {.attributes = "epsilon", .in_float = true});

// A group's mean is that of its channels' means, so the large tensor needs no reshaping, and the
// compiler may keep its channels last.
Outputs GroupNormalization(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int64_t groups = node.Int("num_groups");
  Require(groups >= 1, "'num_groups' must be positive");
  const int64_t channels = x.shape().dim(1);
  Require(channels == kUnknownDim || channels % groups == 0, channels,
          " channels cannot be shared out among ", groups, " groups");
  const Output by_group = Join(s, {SizeAt(s, x, 0), groups, SizeAt(s, x, 1) / groups});
  const auto mean_of = [&](const Output& value) {
    const Output of_channels = MeanOfPixels(s, value);
    const Output of_groups =
        ops::Mean(s, ops::Reshape(s, of_channels, by_group), 2, {.keep_dims = true});
    return ops::Reshape(s, ops::BroadcastTo(s, of_groups, by_group), ShapeOf(s, of_channels));
  };
  const auto parameter = [&](int index) {
    if (node.opset() >= 21) return node.input(index);
    const Output column = ops::ExpandDims(s, node.input(index), 1);
    return ops::Reshape(s, ops::BroadcastTo(s, column, by_group[Slice{.begin = 1}]), {-1});
  };
  return {Normalize(s, node, x, parameter(1), parameter(2), mean_of)};
}
RUNNEL_ONNX_OP("GroupNormalization", GroupNormalization,
               {.attributes = "epsilon num_groups stash_type", .in_float = true});

Outputs LocalResponse(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int64_t size = node.Int("size");
  Require(size >= 1 && size <= INT32_MAX, "'size' cannot be ", size);
  // To the pool, the channels are the rows, and the pixels are the channels.
  const Output shape = ShapeOf(s, x);
  const Output squares = ops::Reshape(
      s, ops::Square(s, x), Join(s, {shape[Slice{0, 2}], 1, ops::Prod(s, SpatialSizes(s, x), 0)}));
  const Output padded = ops::Pad(s, squares, {{0, 0}, {(size - 1) / 2, size / 2}, {0, 0}, {0, 0}});
  const Output means =
      ops::Reshape(s, ops::AvgPool(s, padded, {1, size, 1, 1}, {1, 1, 1, 1}, "VALID"), shape);
  const Output base = node.Float("bias", 1) + node.Float("alpha", 1e-4F) * means;
  return {x * ops::Pow(s, base, -node.Float("beta", 0.75F))};
}
RUNNEL_ONNX_OP("LRN", LocalResponse, {.attributes = "alpha beta bias size", .in_float = true});

}  // namespace
}  // namespace runnel::onnx
