#include "runnel/kernels/simd/fused_rows.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/arithmetic.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/fused_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// The largest element of a row, and the sum of the exponentials once that is taken off.
template <typename T>
using Normalizers = std::pair<T, T>;

// The softmax of a row that is shorter than a vector.
template <typename T>
Normalizers<T> NormalizeShort(const T* x, T* y, size_t count) {
  const hn::ScalableTag<T> d;
  const auto row = hn::LoadNOr(hn::Neg(hn::Inf(d)), d, x, count);
  const auto largest = hn::MaxOfLanes(d, row);
  const auto exponential = Exponential(hn::Sub(row, largest));
  const auto sum = hn::SumOfLanes(d, exponential);
  StoreFirst(hn::Mul(exponential, hn::Div(hn::Set(d, 1), sum)), y, count);
  return {hn::GetLane(largest), hn::GetLane(sum)};
}

// Softmax in three passes: the largest element, the exponentials once that is taken off, so that
// none overflows, and the division by their sum. Several rows go together, so that one's wait
// between passes is filled by the others. A row's last vector may overlap the one before, and is
// kept in a register. Returns the first row's normalizers.
template <int Count, typename T>
Normalizers<T> Normalize(const T* x, int64_t x_stride, T* y, int64_t y_stride, int64_t columns) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  const int64_t last = columns - kWidth;
  V ends[Count];
  V largest[Count];
  RUNNEL_UNROLLED (i, Count) largest[i] = ends[i] = hn::LoadU(d, x + i * x_stride + last);
  for (int64_t j = 0; j < last; j += kWidth)
    RUNNEL_UNROLLED (i, Count) largest[i] = hn::Max(largest[i], hn::LoadU(d, x + i * x_stride + j));
  RUNNEL_UNROLLED (i, Count) largest[i] = hn::MaxOfLanes(d, largest[i]);

  // A mask often leaves the ends of the rows so low that their exponentials are 0.
  const V cutoff = Splat<V>(sizeof(T) == 4 ? -88 : -750);
  int64_t live = RoundUp(last, kWidth);
  for (; live > 0; live -= kWidth) {
    auto vanishes = hn::FirstN(d, kWidth);
    RUNNEL_UNROLLED (i, Count) {
      const V scores = hn::LoadU(d, x + i * x_stride + live - kWidth);
      vanishes = hn::And(vanishes, hn::Lt(hn::Sub(scores, largest[i]), cutoff));
    }
    if (!hn::AllTrue(d, vanishes)) break;
  }

  // A long row is summed in runs, so that no sum grows far beyond its terms.
  constexpr int64_t kLongestRun = 1024;
  const auto is_repeated = hn::FirstN(d, RoundUp(last, kWidth) - last);
  double totals[Count] = {};
  V sums[Count];
  RUNNEL_UNROLLED (i, Count) {
    ends[i] = Exponential(hn::Sub(ends[i], largest[i]));
    sums[i] = hn::IfThenZeroElse(is_repeated, ends[i]);
  }
  for (int64_t j = 0, stop = 0; stop == 0 || j < live;) {
    for (stop += kLongestRun; j < std::min(stop, live); j += kWidth) {
      V terms[Count];
      RUNNEL_UNROLLED (i, Count) terms[i] = hn::Sub(hn::LoadU(d, x + i * x_stride + j), largest[i]);
      RUNNEL_UNROLLED (i, Count) {
        terms[i] = Exponential(terms[i]);
        sums[i] = hn::Add(sums[i], terms[i]);
        hn::StoreU(terms[i], d, y + i * y_stride + j);
      }
    }
    // Not std::exchange: unless it is inlined, it returns a wide vector as SSE2 code would.
    RUNNEL_UNROLLED (i, Count) {
      totals[i] += hn::ReduceSum(d, sums[i]);
      sums[i] = hn::Zero(d);
    }
  }

  RUNNEL_UNROLLED (i, Count) {
    const V scale = hn::Set(d, 1 / static_cast<T>(totals[i]));
    T* const row = y + i * y_stride;
    for (int64_t j = 0; j < live; j += kWidth)
      hn::StoreU(hn::Mul(hn::LoadU(d, row + j), scale), d, row + j);
    for (int64_t j = live; j < last; j += kWidth)
      hn::StoreU(hn::Mul(hn::Zero(d), scale), d, row + j);
    hn::StoreU(hn::Mul(ends[i], scale), d, row + last);
  }
  return {hn::GetLane(largest[0]), static_cast<T>(totals[0])};
}

template <typename T>
Normalizers<T> NormalizeRow(const T* x, T* y, int64_t count) {
  return static_cast<size_t>(count) < hn::Lanes(hn::ScalableTag<T>())
             ? NormalizeShort(x, y, count)
             : Normalize<1>(x, 0, y, 0, count);
}

template <typename T>
LogSumExp<T> Softmax(const T* x, T* y, int64_t count) {
  const auto [largest, sum] = NormalizeRow(x, y, count);
  return {largest, std::log(sum)};
}

template <typename T>
void SoftmaxRows(const Rows<T>& x, T* y, int64_t y_stride) {
  constexpr int64_t kTogether = 4;
  int64_t i = 0;
  if (static_cast<size_t>(x.columns) >= hn::Lanes(hn::ScalableTag<T>())) {
    for (; i + kTogether <= x.rows; i += kTogether)
      Normalize<kTogether>(x.data + i * x.stride, x.stride, y + i * y_stride, y_stride, x.columns);
  }
  for (; i < x.rows; ++i) NormalizeRow(x.data + i * x.stride, y + i * y_stride, x.columns);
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
