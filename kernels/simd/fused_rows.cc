#include "runnel/kernels/simd/fused_rows.h"

#include <algorithm>
#include <cmath>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/fused_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// Softmax in three passes: the largest element, the exponentials once that is taken off, so that
// none overflows, and the division by their sum. Returns the largest element and that sum.
template <typename T>
std::pair<T, T> Normalize(const T* x, T* y, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto lowest = hn::Neg(hn::Inf(d));
  auto largest = lowest;
  ForEachVector<T>(
      count, [&](auto lanes) HWY_ATTR { largest = hn::Max(largest, lanes.LoadOr(lowest, x)); });
  largest = hn::MaxOfLanes(d, largest);

  // A long row is summed in runs, so that no sum grows far beyond its terms.
  constexpr int64_t kLongestRun = 1024;
  double total = 0;
  for (int64_t first = 0; first < count; first += kLongestRun) {
    auto run = hn::Zero(d);
    ForEachVector<T>(std::min(kLongestRun, count - first), [&](auto lanes) HWY_ATTR {
      const auto exponential = Exponential(hn::Sub(lanes.LoadOr(lowest, x + first), largest));
      run = hn::Add(run, exponential);
      lanes.Store(exponential, y + first);
    });
    total += hn::ReduceSum(d, run);
  }
  const auto sum = hn::Set(d, static_cast<T>(total));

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

// Two sums, so that an addition does not wait for the one before.
template <typename T, typename L>
HWY_INLINE L::V SumOfRows(const L& lanes, const T* row, int64_t rows, int64_t stride) {
  auto even = hn::Zero(hn::ScalableTag<T>());
  auto odd = even;
  for (int64_t i = 1; i < rows; i += 2, row += 2 * stride) {
    even = hn::Add(even, lanes.Load(row));
    odd = hn::Add(odd, lanes.Load(row + stride));
  }
  if (rows % 2 != 0) even = hn::Add(even, lanes.Load(row));
  return hn::Add(even, odd);
}

template <typename T>
void AddRows(const Rows<T>& x, T* y) {
  ForEachVector<T>(x.columns, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::Add(lanes.Load(y), SumOfRows(lanes, x.data, x.rows, x.stride)), y);
  });
}

template <typename T>
void AddRowsToDoubles(const Rows<T>& x, double* y) {
  // Only so many rows are summed in T, which bounds the rounding error.
  constexpr int64_t kBlockRows = 128;
  const hn::ScalableTag<double> wide;
  const size_t half = hn::Lanes(wide);
  for (int64_t first = 0; first < x.rows; first += kBlockRows) {
    ForEachVector<T>(x.columns, [&](auto lanes) HWY_ATTR {
      const auto sum = SumOfRows(lanes, x.data + first * x.stride,
                                 std::min(kBlockRows, x.rows - first), x.stride);
      const auto add = [&](auto part, size_t skipped) HWY_ATTR {
        double* const to = y + lanes.offset + skipped;
        const size_t count = std::min(lanes.count - skipped, half);
        if (count == half) {
          hn::StoreU(hn::Add(hn::LoadU(wide, to), part), wide, to);
        } else {
          StoreFirst(hn::Add(hn::LoadN(wide, to, count), part), to, count);
        }
      };
      if constexpr (std::is_same_v<T, double>) {
        add(sum, 0);
      } else {
        add(hn::PromoteLowerTo(wide, sum), 0);
        if (lanes.count > half) add(hn::PromoteUpperTo(wide, sum), half);
      }
    });
  }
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
constexpr FusedRows<T> kRows = {Softmax<T>,   SoftmaxRows<T>, AddRows<T>,    AddRowsToDoubles<T>,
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
