// Vector functions that are right for every input, and loops over rows. Highway's own functions
// leave infinities, NaN and arguments out of range to the caller.
//
// This is included once for each instruction set, so its guard toggles.

#if defined(RUNNEL_KERNELS_SIMD_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_SIMD_VECTOR_MATH_INL_H_
#undef RUNNEL_KERNELS_SIMD_VECTOR_MATH_INL_H_
#else
#define RUNNEL_KERNELS_SIMD_VECTOR_MATH_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Defines a struct whose static function `Of` returns the expression, for vectors of any type V.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define RUNNEL_VECTOR_FUNCTION(Name, parameters, ...) \
  struct Name {                                       \
    template <typename V>                             \
    static HWY_INLINE V Of parameters {               \
      return __VA_ARGS__;                             \
    }                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluNegativeScale = 1.7580993408473768;

template <typename V>
HWY_INLINE V Splat(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

// `result`, except where `x` is NaN.
template <typename V>
HWY_INLINE V KeepNaN(V x, V result) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::IfThenElse(hn::IsNaN(x), x, result);
  } else {
    return result;
  }
}

template <typename V>
HWY_INLINE V Larger(V a, V b) {
  return KeepNaN(a, hn::IfThenElse(hn::Gt(a, b), a, b));
}

template <typename V>
HWY_INLINE V Smaller(V a, V b) {
  return KeepNaN(a, hn::IfThenElse(hn::Lt(a, b), a, b));
}

// These two leave a NaN in `x` as it is. On x86, the second operand wins if either is NaN.
template <typename V>
HWY_INLINE V AtLeast(V low, V x) {
  return HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128 ? hn::Max(low, x)
                                                 : hn::IfThenElse(hn::Lt(x, low), low, x);
}

template <typename V>
HWY_INLINE V AtMost(V high, V x) {
  return HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128 ? hn::Min(high, x)
                                                 : hn::IfThenElse(hn::Gt(x, high), high, x);
}

template <typename V>
HWY_INLINE V Within(double low, double high, V x) {
  return AtMost(Splat<V>(high), AtLeast(Splat<V>(low), x));
}

template <typename V, typename... Rest>
HWY_INLINE V Polynomial(V x, double highest, Rest... lower) {
  V sum = Splat<V>(highest);
  ((sum = hn::MulAdd(sum, x, Splat<V>(lower))), ...);
  return sum;
}

template <typename V>
HWY_INLINE V Exponential(V x) {
  const hn::DFromV<V> d;
  if constexpr (sizeof(hn::TFromV<V>) == 8) {
    // 710 already overflows, and is still within the range that Highway's Exp handles.
    return KeepNaN(x, hn::Exp(d, hn::Min(x, Splat<V>(710))));
  } else {
    // x = n log(2) + r, and the result is 2^(n - 1) times a fit of 2 exp(r). Adding `shifter`
    // rounds n and leaves the exponent of that power in the low bits. It is 0 for what would be
    // denormal.
    const V shifter = Splat<V>(0x1.8p23 + 126);
    x = Within(-87.5, 89, x);
    const V shifted = hn::MulAdd(x, Splat<V>(std::numbers::log2e), shifter);
    const V n = hn::Sub(shifted, shifter);
    const V r = hn::MulAdd(n, Splat<V>(0x1.63p-1 - std::numbers::ln2),
                           hn::MulAdd(n, Splat<V>(-0x1.63p-1), x));
    const V power = hn::BitCast(
        d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), shifted)));
    return hn::Mul(
        Polynomial(r, 0.00276292032, 0.0167374312, 0.0833367758, 0.333330413, 0.999999869, 2, 2),
        power);
  }
}

// Stores `count` lanes. AVX2's masked store takes dozens of cycles on AMD's cores.
template <typename V, typename T>
HWY_INLINE void StoreFirst(V value, T* to, size_t count) {
  const hn::DFromV<V> d;
  if constexpr (HWY_TARGET != HWY_AVX2 || hn::MaxLanes(d) == 1) {
    hn::StoreN(value, d, to, count);
  } else {
    const hn::Half<decltype(d)> half;
    if (count == hn::Lanes(d)) return hn::StoreU(value, d, to);
    const bool fills_half = count >= hn::Lanes(half);
    if (fills_half) hn::StoreU(hn::LowerHalf(half, value), half, to);
    const size_t done = fills_half ? hn::Lanes(half) : 0;
    if (count > done)
      StoreFirst(fills_half ? hn::UpperHalf(half, value) : hn::LowerHalf(half, value), to + done,
                 count - done);
  }
}

template <typename V>
HWY_INLINE V Logarithm(V x) {
  const hn::DFromV<V> d;
  const V zero = hn::Zero(d);
  const V for_others = hn::IfThenElse(hn::Eq(x, zero), hn::Neg(hn::Inf(d)), hn::NaN(d));
  const V for_positive = hn::IfThenElse(hn::Eq(x, hn::Inf(d)), x, hn::Log(d, x));
  return hn::IfThenElse(hn::Gt(x, zero), for_positive, for_others);
}

// Loads and stores one vector's worth of a row, or what is left of it.
template <typename T, bool IsWhole>
struct Lanes {
  using V = hn::Vec<hn::ScalableTag<T>>;
  size_t offset;
  size_t count;

  HWY_INLINE V Load(const T* row) const {
    const hn::ScalableTag<T> d;
    return IsWhole ? hn::LoadU(d, row + offset) : hn::LoadN(d, row + offset, count);
  }
  // Lanes past the end get `filler`.
  HWY_INLINE V LoadOr(V filler, const T* row) const {
    return IsWhole ? Load(row) : hn::LoadNOr(filler, hn::ScalableTag<T>(), row + offset, count);
  }
  HWY_INLINE void Store(V value, T* row) const {
    const hn::ScalableTag<T> d;
    if (IsWhole) {
      hn::StoreU(value, d, row + offset);
    } else {
      StoreFirst(value, row + offset, count);
    }
  }
};

// Calls `body` with the Lanes that cover a row. The last few elements go through the same vector
// code as the others, so a result does not depend on where a row is split.
template <typename T, typename Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  const size_t width = hn::Lanes(hn::ScalableTag<T>());
  const auto size = static_cast<size_t>(count);
  size_t offset = 0;
  for (; offset + width <= size; offset += width) body(Lanes<T, true>{offset, width});
  if (offset < size) body(Lanes<T, false>{offset, size - offset});
}

}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
