#include "runnel/kernels/simd/fused_rows.h"

#include <cmath>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/fused_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

template <typename T>
LogSumExp<T> Softmax(const T* x, T* y, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto lowest = hn::Neg(hn::Inf(d));
  auto largest = lowest;
  ForEachVector<T>(
      count, [&](auto lanes) HWY_ATTR { largest = hn::Max(largest, lanes.LoadOr(lowest, x)); });
  largest = hn::MaxOfLanes(d, largest);

  auto sum = hn::Zero(d);
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const auto exponential = Exponential(hn::Sub(lanes.LoadOr(lowest, x), largest));
    sum = hn::Add(sum, exponential);
    lanes.Store(exponential, y);
  });
  sum = hn::SumOfLanes(d, sum);

  const auto scale = hn::Div(hn::Set(d, 1), sum);
  ForEachVector<T>(count,
                   [&](auto lanes) HWY_ATTR { lanes.Store(hn::Mul(lanes.Load(y), scale), y); });
  return {hn::GetLane(largest), std::log(hn::GetLane(sum))};
}

template <typename T>
void RouteToLargest(const T* x, const T* largest, T* pending, T* dx, int64_t count) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const auto found = hn::Eq(lanes.Load(x), lanes.Load(largest));
    const auto gradient = lanes.Load(pending);
    lanes.Store(hn::Add(lanes.Load(dx), hn::IfThenElseZero(found, gradient)), dx);
    lanes.Store(hn::IfThenZeroElse(found, gradient), pending);
  });
}

template <typename T>
void AddScaled(T factor, const T* x, T* y, int64_t count) {
  const auto scale = hn::Set(hn::ScalableTag<T>(), factor);
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::MulAdd(scale, lanes.Load(x), lanes.Load(y)), y);
  });
}

template <typename T>
void AddProduct(const T* a, const T* b, T* y, int64_t count) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::MulAdd(lanes.Load(a), lanes.Load(b), lanes.Load(y)), y);
  });
}

template <typename T>
void SumProducts(std::span<const RowPair<T>> pairs, T* y, int64_t count) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    auto sum = hn::Zero(hn::ScalableTag<T>());
    for (const auto& [a, b] : pairs) sum = hn::MulAdd(lanes.Load(a), lanes.Load(b), sum);
    lanes.Store(sum, y);
  });
}

template <typename T>
void Momentum(const MomentumStep<T>& step, const T* gradient, T* weights, T* velocity,
              int64_t count) {
  const hn::ScalableTag<T> d;
  const auto rate = hn::Set(d, step.rate);
  const auto momentum = hn::Set(d, step.momentum);
  const bool nesterov = step.nesterov;
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(gradient);
    const auto speed = hn::MulAdd(momentum, lanes.Load(velocity), g);
    const auto direction = nesterov ? hn::MulAdd(momentum, speed, g) : speed;
    lanes.Store(speed, velocity);
    lanes.Store(hn::NegMulAdd(rate, direction, lanes.Load(weights)), weights);
  });
}

template <typename T>
void Adam(const AdamStep<T>& step, const T* gradient, T* weights, T* m, T* v, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto rate = hn::Set(d, step.rate);
  const auto m_share = hn::Set(d, 1 - step.beta1);
  const auto v_share = hn::Set(d, 1 - step.beta2);
  const auto epsilon = hn::Set(d, step.epsilon);
  const bool nesterov = step.nesterov;
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const auto g = lanes.Load(gradient);
    const auto old_m = lanes.Load(m);
    const auto old_v = lanes.Load(v);
    const auto new_m = hn::MulAdd(hn::Sub(g, old_m), m_share, old_m);
    const auto new_v = hn::MulAdd(hn::MulSub(g, g, old_v), v_share, old_v);
    const auto ahead = nesterov ? hn::MulAdd(hn::Sub(g, new_m), m_share, new_m) : new_m;
    const auto direction = hn::Div(ahead, hn::Add(hn::Sqrt(new_v), epsilon));
    lanes.Store(new_m, m);
    lanes.Store(new_v, v);
    lanes.Store(hn::NegMulAdd(rate, direction, lanes.Load(weights)), weights);
  });
}

template <typename T>
constexpr FusedRows<T> kRows = {Softmax<T>,     RouteToLargest<T>, AddScaled<T>, AddProduct<T>,
                                SumProducts<T>, Momentum<T>,       Adam<T>};

const FusedRows<float>& FloatRows() { return kRows<float>; }
const FusedRows<double>& DoubleRows() { return kRows<double>; }

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(FloatRows);
HWY_EXPORT(DoubleRows);

template <>
const FusedRows<float>& GetFusedRows() {
  return HWY_DYNAMIC_DISPATCH(FloatRows)();
}

template <>
const FusedRows<double>& GetFusedRows() {
  return HWY_DYNAMIC_DISPATCH(DoubleRows)();
}

}  // namespace runnel::simd
#endif
