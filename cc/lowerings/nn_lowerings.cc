// Activations, losses and normalizations that have no kernel, written in ops that have.

#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel {
namespace {

RUNNEL_LOWERING("L2Loss", [](const Scope& s, const Operation& op) -> Outputs {
  const Output squares = ops::Square(s, ops::Reshape(s, op.input(0), {-1}));
  return {ops::Mul(s, ops::Sum(s, squares, 0), 0.5)};
});

Output OnePlusSize(const Scope& s, const Output& x) { return ops::AddV2(s, ops::Abs(s, x), 1); }

RUNNEL_LOWERING("Softsign", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::RealDiv(s, op.input(0), OnePlusSize(s, op.input(0)))};
});

RUNNEL_LOWERING("SoftsignGrad", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::RealDiv(s, op.input(0), ops::Square(s, OnePlusSize(s, op.input(1))))};
});

RUNNEL_LOWERING("SoftplusGrad", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Mul(s, op.input(0), ops::Sigmoid(s, op.input(1)))};
});

RUNNEL_LOWERING(
    "SoftmaxCrossEntropyWithLogits", [](const Scope& s, const Operation& op) -> Outputs {
      const Output labels = op.input(1);
      const Output logits = ops::BroadcastTo(
          s, op.input(0), ops::BroadcastArgs(s, ops::Shape(s, op.input(0)), ops::Shape(s, labels)));
      return {ops::Neg(s, ops::Sum(s, ops::Mul(s, labels, ops::LogSoftmax(s, logits)), 1)),
              ops::Sub(s, ops::Softmax(s, logits), labels)};
    });

// Between tensors in a data format, and vectors with a number for each channel.
class Channels {
 public:
  Channels(const Scope& scope, const Operation& op) : s_(scope) {
    const std::string& format = op.attrs().Get<std::string>("data_format");
    for (int32_t axis = 0; axis < std::ssize(format); ++axis) {
      if (format[axis] != 'C') other_axes_.push_back(axis);
      spread_shape_.push_back(format[axis] == 'C' ? -1 : 1);
    }
  }

  Output Spread(const Output& vector) const { return ops::Reshape(s_, vector, spread_shape_); }
  Output Sum(const Output& x) const { return ops::Sum(s_, x, other_axes_); }
  Output Mean(const Output& x) const { return ops::Mean(s_, x, other_axes_); }
  // How many elements each channel has.
  Output Count(const Output& x) const {
    const Output sizes =
        ops::GatherV2(s_, ops::Shape(s_, x, {.out_type = DType::kInt64}), other_axes_, 0);
    return ops::Cast(s_, ops::Prod(s_, sizes, 0), x.dtype());
  }

 private:
  Scope s_;
  std::vector<int32_t> other_axes_;
  std::vector<int32_t> spread_shape_;
};

Output As(const Scope& s, const Output& value, const Output& like) {
  return value.dtype() == like.dtype() ? value : ops::Cast(s, value, like.dtype());
}

// Gives each result the type of the op's output.
Outputs AsOutputsOf(const Scope& s, const Operation& op, Outputs results) {
  results.resize(op.num_outputs());
  for (int i = 0; i < op.num_outputs(); ++i) results[i] = As(s, results[i], op.output(i));
  return results;
}

Output InverseDeviation(const Scope& s, const Operation& op, const Output& variance) {
  return ops::Rsqrt(s, ops::AddV2(s, variance, op.attrs().Get<float>("epsilon")));
}

Outputs BatchNorm(const Scope& s, const Operation& op) {
  const Channels channels(s, op);
  const Output x = op.input(0);
  const auto input = [&](int index) { return As(s, op.input(index), x); };
  const bool trains = op.attrs().Get<bool>("is_training");
  const Output mean = trains ? channels.Mean(x) : input(3);
  const Output centered = ops::Sub(s, x, channels.Spread(mean));
  const Output variance = trains ? channels.Mean(ops::Square(s, centered)) : input(4);
  const Output factor = ops::Mul(s, input(1), InverseDeviation(s, op, variance));
  const Output y =
      ops::AddV2(s, ops::Mul(s, centered, channels.Spread(factor)), channels.Spread(input(2)));
  Outputs results = {y, mean, variance, mean, variance, s.AsOutput(0.0)};
  if (trains) {
    const Output count = channels.Count(x);
    results[2] =
        ops::Mul(s, variance, ops::RealDiv(s, count, ops::Maximum(s, ops::Sub(s, count, 1), 1)));
    const float share = op.attrs().Get<float>("exponential_avg_factor");
    for (int i = 1; i <= 2 && share != 1; ++i)
      results[i] =
          ops::AddV2(s, ops::Mul(s, input(i + 2), 1 - share), ops::Mul(s, results[i], share));
  }
  return AsOutputsOf(s, op, results);
}
RUNNEL_LOWERING("FusedBatchNorm", BatchNorm);
RUNNEL_LOWERING("FusedBatchNormV2", BatchNorm);
RUNNEL_LOWERING("FusedBatchNormV3", BatchNorm);

Outputs BatchNormGradient(const Scope& s, const Operation& op) {
  const Channels channels(s, op);
  const Output dy = op.input(0);
  const Output inverse = InverseDeviation(s, op, As(s, op.input(4), dy));
  const Output normalized =
      ops::Mul(s, ops::Sub(s, op.input(1), channels.Spread(As(s, op.input(3), dy))),
               channels.Spread(inverse));
  const Output d_scale = channels.Sum(ops::Mul(s, dy, normalized));
  const Output d_offset = channels.Sum(dy);
  Output d_normalized = dy;
  if (op.attrs().Get<bool>("is_training")) {
    // The mean and the variance depend on x too.
    const auto share_of = [&](const Output& sum) {
      return channels.Spread(ops::RealDiv(s, sum, channels.Count(dy)));
    };
    d_normalized = ops::Sub(s, ops::Sub(s, dy, share_of(d_offset)),
                            ops::Mul(s, normalized, share_of(d_scale)));
  }
  const Output dx =
      ops::Mul(s, d_normalized, channels.Spread(ops::Mul(s, As(s, op.input(2), dy), inverse)));
  const Output nothing = s.AsOutput(std::vector<float>());
  return AsOutputsOf(s, op, {dx, d_scale, d_offset, nothing, nothing});
}
RUNNEL_LOWERING("FusedBatchNormGrad", BatchNormGradient);
RUNNEL_LOWERING("FusedBatchNormGradV3", BatchNormGradient);

}  // namespace
}  // namespace runnel
