#include "runnel/cc/nn/normalization.h"

#include "runnel/cc/nn/checks.h"

namespace runnel::nn {
namespace {

using internal::Weights;

// With a mean of 0 and a variance of 1 along the axes.
Output Standardized(const Scope& s, const Output& x, const Input& axes, double epsilon) {
  const Output centred = x - ops::Mean(s, x, axes, {.keep_dims = true});
  const Output variance = ops::Mean(s, ops::Square(s, centred), axes, {.keep_dims = true});
  return centred * ops::Rsqrt(s, variance + epsilon);
}

Output NormalizeBatch(const Scope& s, const Output& input, const Mode& mode, Weights& weights,
                      const BatchNormOptions& options) {
  const Output x =
      internal::Checked(s, "BatchNorm", "input", input,
                        {.layout = "[..., channels]", .min_rank = 1, .inputs = options.inputs});
  const Shape channels = {internal::InputSize(x, options.inputs)};
  const Variable gamma = weights.Get(s, "gamma", x, channels, Constant(1));
  const Variable beta = weights.Get(s, "beta", x, channels, Constant(0));
  const Variable moving_mean =
      weights.Get(s, "moving_mean", x, channels, Constant(0), /*trainable=*/false);
  const Variable moving_variance =
      weights.Get(s, "moving_variance", x, channels, Constant(1), /*trainable=*/false);
  if (!gamma.ok()) return gamma.handle();
  if (!mode.training || runnel::internal::IsFrozen(gamma.handle()))
    return (x - moving_mean) * (ops::Rsqrt(s, moving_variance + options.epsilon) * gamma) + beta;

  const Output rows = ops::Reshape(s, x, {int64_t{-1}, channels.dim(0)});
  const Output mean = ops::Mean(s, rows, 0);
  // Deviations are taken from a constant that equals the mean, and corrected by their difference.
  // That is 0, but keeps all derivatives right, and spares the gradient a pass over the batch.
  const Output centre = ops::StopGradient(s, mean);
  const Output zero = mean - centre;
  const Output variance = ops::Mean(s, ops::SquaredDifference(s, rows, centre), 0) - zero * zero;
  const auto follow = [&](const Variable& moving, const Output& now) {
    return moving.AssignSub(s, (moving - now) * (1 - options.momentum));
  };
  const Scope updated =
      s.WithControlDependencies({follow(moving_mean, mean), follow(moving_variance, variance)});
  const Output factor = ops::Rsqrt(updated, variance + options.epsilon) * gamma;
  return (x - centre) * factor + (beta - zero * factor);
}

Output NormalizeRows(const Scope& s, const Output& input, Weights& weights,
                     const LayerNormOptions& options) {
  const Output x =
      internal::Checked(s, "LayerNorm", "input", input,
                        {.layout = "[..., features]", .min_rank = 1, .inputs = options.inputs});
  const Shape features = {internal::InputSize(x, options.inputs)};
  const Variable gamma = weights.Get(s, "gamma", x, features, Constant(1));
  const Variable beta = weights.Get(s, "beta", x, features, Constant(0));
  return Standardized(s, x, -1, options.epsilon) * gamma + beta;
}

Output NormalizeGroups(const Scope& s, const Output& input, Weights& weights,
                       const GroupNormOptions& options) {
  const Output x = internal::Checked(
      s, "GroupNorm", "input", input,
      {.layout = "[batch, ..., channels]", .min_rank = 2, .inputs = options.inputs});
  const int64_t channels = internal::InputSize(x, options.inputs);
  const int64_t groups = options.groups;
  if (groups < 1 || (channels > 0 && channels % groups != 0))
    return internal::Mistake(s, channels, " channels cannot be shared out among ", groups,
                             " groups");
  const Variable gamma = weights.Get(s, "gamma", x, {channels}, Constant(1));
  const Variable beta = weights.Get(s, "beta", x, {channels}, Constant(0));
  if (!gamma.ok()) return gamma.handle();
  const Output shape = ops::Shape(s, x);
  const Output positions = ops::Prod(s, shape[Slice{.begin = 1, .end = -1}], 0);
  const Output grouped = ops::Reshape(
      s, x, ops::Pack(s, {internal::SizeOf(s, x, 0), positions, groups, channels / groups}));
  return ops::Reshape(s, Standardized(s, grouped, {1, 3}, options.epsilon), shape) * gamma + beta;
}

}  // namespace

BatchNorm::BatchNorm(const Scope& scope, const BatchNormOptions& options)
    : Layer(scope, "batch_norm",
            [options](const Scope& s, const Output& x, const Mode& mode, Weights& weights) {
              return NormalizeBatch(s, x, mode, weights, options);
            }) {}

LayerNorm::LayerNorm(const Scope& scope, const LayerNormOptions& options)
    : Layer(scope, "layer_norm",
            [options](const Scope& s, const Output& x, const Mode&, Weights& weights) {
              return NormalizeRows(s, x, weights, options);
            }) {}

GroupNorm::GroupNorm(const Scope& scope, const GroupNormOptions& options)
    : Layer(scope, "group_norm",
            [options](const Scope& s, const Output& x, const Mode&, Weights& weights) {
              return NormalizeGroups(s, x, weights, options);
            }) {}

}  // namespace runnel::nn
