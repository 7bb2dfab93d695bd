#include "runnel/kernels/simd/optimizer_rows.h"

#include <cmath>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/optimizer_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE auto All(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}

// Moves a moving average, which keeps `kept` of itself, towards `value`, and returns it.
template <typename T, typename L, typename V>
HWY_INLINE V Average(L lanes, T* average, V value, T kept) {
  const V old = lanes.Load(average);
  const V updated = hn::MulAdd(hn::Sub(value, old), All(1 - kept), old);
  lanes.Store(updated, average);
  return updated;
}

template <typename T, typename L, typename V>
HWY_INLINE void Descend(L lanes, T* weights, T rate, V direction) {
  lanes.Store(hn::NegMulAdd(All(rate), direction, lanes.Load(weights)), weights);
}

template <typename T>
void GradientDescent(OptimizerSettings<T> s, OptimizerRow<T> row) {
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    Descend(lanes, row.state[0], s.rate, lanes.Load(row.gradient));
  });
}

template <typename T>
void MomentumOf(T gradient_scale, T rate, OptimizerSettings<T> s, OptimizerRow<T> row) {
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    const auto push = hn::Mul(All(gradient_scale), lanes.Load(row.gradient));
    const auto velocity = hn::MulAdd(All(s.momentum), lanes.Load(row.state[1]), push);
    lanes.Store(velocity, row.state[1]);
    Descend(lanes, row.state[0], rate,
            s.nesterov ? hn::MulAdd(All(s.momentum), velocity, push) : velocity);
  });
}

template <typename T>
void Momentum(OptimizerSettings<T> s, OptimizerRow<T> row) {
  MomentumOf<T>(1, s.rate, s, row);
}

template <typename T>
void KerasMomentum(OptimizerSettings<T> s, OptimizerRow<T> row) {
  MomentumOf<T>(-s.rate, -1, s, row);
}

template <typename T>
void Adam(OptimizerSettings<T> s, OptimizerRow<T> row) {
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(row.gradient);
    const auto mean = Average(lanes, row.state[1], g, s.momentum);
    const auto square = Average(lanes, row.state[2], hn::Mul(g, g), s.rho);
    const auto ahead = s.nesterov ? hn::MulAdd(hn::Sub(g, mean), All(1 - s.momentum), mean) : mean;
    Descend(lanes, row.state[0], s.rate, hn::Div(ahead, hn::Add(hn::Sqrt(square), All(s.epsilon))));
  });
}

template <typename T>
void Adagrad(OptimizerSettings<T> s, OptimizerRow<T> row) {
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(row.gradient);
    auto squares = lanes.Load(row.state[1]);
    if (!s.freezes_slots) squares = hn::MulAdd(g, g, squares);
    lanes.Store(squares, row.state[1]);
    Descend(lanes, row.state[0], s.rate, hn::Div(g, hn::Add(hn::Sqrt(squares), All(s.epsilon))));
  });
}

template <typename T>
void Adadelta(OptimizerSettings<T> s, OptimizerRow<T> row) {
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(row.gradient);
    const auto square = Average(lanes, row.state[1], hn::Mul(g, g), s.rho);
    const auto ratio =
        hn::Div(hn::Add(lanes.Load(row.state[2]), All(s.epsilon)), hn::Add(square, All(s.epsilon)));
    const auto step = hn::Mul(g, hn::Sqrt(ratio));
    Descend(lanes, row.state[0], s.rate, step);
    Average(lanes, row.state[2], hn::Mul(step, step), s.rho);
  });
}

template <typename T>
void RmsProp(OptimizerSettings<T> s, OptimizerRow<T> row) {
  const bool centered = row.state[3] != nullptr;
  T* const squares = row.state[centered ? 2 : 1];
  T* const velocities = row.state[centered ? 3 : 2];
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(row.gradient);
    auto spread = Average(lanes, squares, hn::Mul(g, g), s.rho);
    if (centered) {
      const auto mean = Average(lanes, row.state[1], g, s.rho);
      spread = hn::NegMulAdd(mean, mean, spread);
    }
    const auto push = hn::Div(hn::Mul(All(s.rate), g), hn::Sqrt(hn::Add(spread, All(s.epsilon))));
    const auto velocity = hn::MulAdd(All(s.momentum), lanes.Load(velocities), push);
    lanes.Store(velocity, velocities);
    Descend(lanes, row.state[0], T{1}, velocity);
  });
}

template <typename T, typename V>
HWY_INLINE V Raise(V x, T power) {
  if (power == T{0.5}) return hn::Sqrt(x);
  constexpr hn::ScalableTag<T> kTag;
  std::array<T, hn::MaxLanes(kTag)> values;
  hn::StoreU(x, kTag, values.data());
  for (T& value : values) value = std::pow(value, power);
  return hn::LoadU(kTag, values.data());
}

template <typename T>
void Ftrl(OptimizerSettings<T> s, OptimizerRow<T> row) {
  ForEachVector<T>(row.size, [=](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(row.gradient);
    const auto old_squares = lanes.Load(row.state[1]);
    const auto squares = hn::MulAdd(g, g, old_squares);
    const auto raised = Raise(squares, s.power);
    const auto growth = hn::Div(hn::Sub(raised, Raise(old_squares, s.power)), All(s.over));
    const auto linear = hn::NegMulAdd(growth, lanes.Load(row.state[0]),
                                      hn::MulAdd(g, All(s.times), lanes.Load(row.state[2])));
    const auto weight = hn::Div(hn::Sub(hn::CopySign(All(s.l1), linear), linear),
                                hn::MulAdd(raised, All(1 / s.over), All(2 * s.l2)));
    lanes.Store(hn::IfThenElseZero(hn::Gt(hn::Abs(linear), All(s.l1)), weight), row.state[0]);
    lanes.Store(squares, row.state[1]);
    lanes.Store(linear, row.state[2]);
  });
}

template <typename T>
constexpr OptimizerRules<T> kRules = {GradientDescent<T>, Momentum<T>, KerasMomentum<T>, Adam<T>,
                                      Adagrad<T>,         Adadelta<T>, RmsProp<T>,       Ftrl<T>};

const OptimizerRules<float>& FloatRules() { return kRules<float>; }
const OptimizerRules<double>& DoubleRules() { return kRules<double>; }

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(FloatRules);
HWY_EXPORT(DoubleRules);

template <>
const OptimizerRules<float>& GetOptimizerRules() {
  return HWY_DYNAMIC_DISPATCH(FloatRules)();
}

template <>
const OptimizerRules<double>& GetOptimizerRules() {
  return HWY_DYNAMIC_DISPATCH(DoubleRules)();
}

}  // namespace runnel::simd
#endif
