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

// Returns the largest element, and the sum of the exponentials once that is taken off.
template <typename T>
std::pair<T, T> Normalize(const T* x, T* y, int64_t count) {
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
  return {hn::GetLane(largest), hn::GetLane(sum)};
}

template <typename T>
LogSumExp<T> Softmax(const T* x, T* y, int64_t count) {
  const auto [largest, sum] = Normalize(x, y, count);
  return {largest, std::log(sum)};
}

template <typename T>
void SoftmaxRows(const Rows<T>& x, T* y, int64_t y_stride) {
  for (int64_t i = 0; i < x.rows; ++i)
    Normalize(x.data + i * x.stride, y + i * y_stride, x.columns);
}

template <typename T>
void AddRows(const Rows<T>& x, T* y) {
  ForEachVector<T>(x.columns, [&](auto lanes) HWY_ATTR {
    auto even = hn::Zero(hn::ScalableTag<T>());
    auto odd = even;
    const T* row = x.data;
    for (int64_t i = 1; i < x.rows; i += 2, row += 2 * x.stride) {
      even = hn::Add(even, lanes.Load(row));
      odd = hn::Add(odd, lanes.Load(row + x.stride));
    }
    if (x.rows % 2 != 0) even = hn::Add(even, lanes.Load(row));
    lanes.Store(hn::Add(lanes.Load(y), hn::Add(even, odd)), y);
  });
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
constexpr FusedRows<T> kRows = {Softmax<T>,   SoftmaxRows<T>, AddRows<T>,    RouteToLargest<T>,
                                AddScaled<T>, AddProduct<T>,  SumProducts<T>};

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
