// Fake quantization, with the order of TensorFlow's arithmetic, which decides how a tie rounds.

#include <limits>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

struct Levels {
  Output low;
  Output high;
  Output step;
  Output inverse_step;
  // Both bounds are 0, as they are before training. The other members are then for [0, 1].
  Output is_unset;
};

// The bounds are attributes, or the two inputs after the input `x`.
Levels LevelsOf(const Scope& s, const Operation& op, int x) {
  const Attrs& attrs = op.attrs();
  const auto bound = [&](const char* attr, int input) {
    if (attrs.Find(attr) != nullptr) return s.AsOutput(attrs.Get<float>(attr));
    if (op.type().find("PerChannel") == std::string_view::npos)
      return ops::EnsureShape(s, op.input(input), Shape());
    return ops::Reshape(s, op.input(input), ops::Shape(s, op.input(x))[Slice{.begin = -1}]);
  };
  const Output min = bound("min", x + 1), max = bound("max", x + 2);
  const float first = attrs.Get<bool>("narrow_range") ? 1 : 0;
  const auto last = static_cast<float>((1 << attrs.Get<int64_t>("num_bits")) - 1);
  const Output is_unset = ops::LogicalAnd(s, min == 0, max == 0);
  const Output span = ops::SelectV2(s, is_unset, 1, max - min);
  const Output step = span / (last - first);
  const Output zero = ops::Floor(s, ops::ClipByValue(s, first - min / step, first, last) + 0.5);
  return {(first - zero) * step, (last - zero) * step, step, (last - first) / span, is_unset};
}

template <bool Divides>
Outputs FakeQuantize(const Scope& s, const Operation& op) {
  const auto [low, high, step, inverse_step, is_unset] = LevelsOf(s, op, 0);
  const Output above = ops::Maximum(s, ops::Minimum(s, op.input(0), high), low) - low;
  const Output zero = ops::Floor(s, -low * inverse_step + 0.5);
  const Output level = ops::Floor(s, (Divides ? above / step : above * inverse_step) - zero + 0.5);
  return {level * ops::SelectV2(s, is_unset, 0, step)};
}
RUNNEL_LOWERING("FakeQuantWithMinMaxArgs", FakeQuantize<false>);
RUNNEL_LOWERING("FakeQuantWithMinMaxVars", FakeQuantize<true>);
RUNNEL_LOWERING("FakeQuantWithMinMaxVarsPerChannel", FakeQuantize<false>);

Outputs StraightThrough(const Scope& s, const Operation& op) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Levels levels = LevelsOf(s, op, 1);
  const Output low = ops::SelectV2(s, levels.is_unset, -kInfinity, levels.low);
  const Output high = ops::SelectV2(s, levels.is_unset, kInfinity, levels.high);
  const Output x = op.input(1);
  const Output dy = ops::Reshape(s, op.input(0), ops::Shape(s, x));
  const Output dx = ops::SelectV2(s, ops::LogicalAnd(s, x >= low, x <= high), dy, 0);
  if (op.num_outputs() == 1) return {dx};
  const Output axes = ops::Range(s, 0, ops::Rank(s, x) - ops::Rank(s, low), 1);
  return {dx, ops::Sum(s, ops::SelectV2(s, x < low, dy, 0), axes),
          ops::Sum(s, ops::SelectV2(s, x > high, dy, 0), axes)};
}
RUNNEL_LOWERING("FakeQuantWithMinMaxArgsGradient", StraightThrough);
RUNNEL_LOWERING("FakeQuantWithMinMaxVarsGradient", StraightThrough);
RUNNEL_LOWERING("FakeQuantWithMinMaxVarsPerChannelGradient", StraightThrough);

}  // namespace
}  // namespace runnel
