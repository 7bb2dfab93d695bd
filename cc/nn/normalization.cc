#include "runnel/cc/nn/normalization.h"

#include "runnel/cc/nn/common.h"

namespace runnel::nn {
namespace {

using internal::Weights;

Output NormalizeBatch(const Scope& s, const Output& x, const Mode& mode, Weights& weights,
                      const BatchNormOptions& options) {
  const Shape channels = {internal::InputSize(x, options.inputs)};
  const Variable gamma = weights.Get(s, "gamma", x, channels, Constant(1));
  const Variable beta = weights.Get(s, "beta", x, channels, Constant(0));
  const Variable moving_mean =
      weights.Get(s, "moving_mean", x, channels, Constant(0), /*trainable=*/false);
  const Variable moving_variance =
      weights.Get(s, "moving_variance", x, channels, Constant(1), /*trainable=*/false);
  if (!gamma.ok()) return gamma.handle();
  if (!mode.training)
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

Output NormalizeRows(const Scope& s, const Output& x, Weights& weights,
                     const LayerNormOptions& options) {
  const Shape features = {internal::InputSize(x, options.inputs)};
  const Variable gamma = weights.Get(s, "gamma", x, features, Constant(1));
  const Variable beta = weights.Get(s, "beta", x, features, Constant(0));
  const Output centred = x - ops::Mean(s, x, -1, {.keep_dims = true});
  const Output variance = ops::Mean(s, ops::Square(s, centred), -1, {.keep_dims = true});
  return centred * ops::Rsqrt(s, variance + options.epsilon) * gamma + beta;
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

}  // namespace runnel::nn
