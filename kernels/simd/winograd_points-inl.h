// A convolution along one axis is the transpose of a product of two polynomials. Such a product can
// be had by evaluating both at m + 2 points, multiplying the values, and interpolating. ByTwo and
// ByFour are those steps written out for their points. The factors of the interpolation are in
// Result and not in Filter, which runs far more often for a small image.
//
// This is included once for each instruction set, so its guard toggles.

#if defined(RUNNEL_KERNELS_SIMD_WINOGRAD_POINTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_SIMD_WINOGRAD_POINTS_INL_H_
#undef RUNNEL_KERNELS_SIMD_WINOGRAD_POINTS_INL_H_
#else
#define RUNNEL_KERNELS_SIMD_WINOGRAD_POINTS_INL_H_
#endif

#include "hwy/highway.h"
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE::winograd {

using hn::Add;
using hn::Sub;

HWY_INLINE Vector Times(double factor, Vector x) {
  return hn::Mul(hn::Set(Floats(), static_cast<float>(factor)), x);
}
HWY_INLINE Vector TimesPlus(double factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(Floats(), static_cast<float>(factor)), x, y);
}

// The points are 0, infinity, 1 and -1.
struct ByTwo {
  static constexpr int kTile = 2;
  // What interpolation multiplies the third point's value by.
  static constexpr double kAtA = 0.5;

  static HWY_INLINE void Input(const Vector* d, Vector* v) {
    v[0] = Sub(d[0], d[2]);
    v[1] = Sub(d[3], d[1]);
    v[2] = Add(d[2], d[1]);
    v[3] = Sub(d[2], d[1]);
  }
  static HWY_INLINE void Filter(const Vector* g, Vector* u) {
    u[0] = g[0];
    u[1] = g[2];
    u[2] = Add(Add(g[0], g[2]), g[1]);
    u[3] = Sub(Add(g[0], g[2]), g[1]);
  }
  static HWY_INLINE void Result(const Vector* m, Vector* y) {
    y[0] = TimesPlus(kAtA, Add(m[2], m[3]), m[0]);
    y[1] = TimesPlus(kAtA, Sub(m[2], m[3]), m[1]);
  }
  static HWY_INLINE void ResultGradient(const Vector* y, Vector* m) {
    m[0] = y[0];
    m[1] = y[1];
    m[2] = Add(y[0], y[1]);
    m[3] = Sub(y[0], y[1]);
  }
  static HWY_INLINE void FilterGradient(const Vector* u, Vector* g) {
    g[0] = TimesPlus(kAtA, Add(u[2], u[3]), u[0]);
    g[1] = Times(kAtA, Sub(u[2], u[3]));
    g[2] = TimesPlus(kAtA, Add(u[2], u[3]), u[1]);
  }
};

// The points are 0, infinity, a, -a, b and -b. These round several times less than 1 and 2 would.
struct ByFour {
  static constexpr int kTile = 4;
  static constexpr double kA = 0.625;
  static constexpr double kB = 1.5;
  static constexpr double kAA = kA * kA;
  static constexpr double kBB = kB * kB;
  // Each is 1 over the product of the point's distances to the other finite ones.
  static constexpr double kAtZero = 1 / (kAA * kBB);
  static constexpr double kAtA = 1 / (2 * kAA * (kAA - kBB));
  static constexpr double kAtB = 1 / (2 * kBB * (kBB - kAA));

  static HWY_INLINE void Pair(Vector even, double point, Vector odd, Vector* pair) {
    pair[0] = TimesPlus(point, odd, even);
    pair[1] = hn::NegMulAdd(hn::Set(Floats(), static_cast<float>(point)), odd, even);
  }
  static HWY_INLINE void Input(const Vector* d, Vector* v) {
    v[0] = TimesPlus(kAA * kBB, d[0], TimesPlus(-kAA - kBB, d[2], d[4]));
    v[1] = TimesPlus(kAA * kBB, d[1], TimesPlus(-kAA - kBB, d[3], d[5]));
    Pair(TimesPlus(-kBB, d[2], d[4]), kA, TimesPlus(-kBB, d[1], d[3]), v + 2);
    Pair(TimesPlus(-kAA, d[2], d[4]), kB, TimesPlus(-kAA, d[1], d[3]), v + 4);
  }
  static HWY_INLINE void Filter(const Vector* g, Vector* u) {
    u[0] = g[0];
    u[1] = g[2];
    Pair(TimesPlus(kAA, g[2], g[0]), kA, g[1], u + 2);
    Pair(TimesPlus(kBB, g[2], g[0]), kB, g[1], u + 4);
  }
  static HWY_INLINE void Result(const Vector* m, Vector* y) {
    const Vector even_a = Add(m[2], m[3]), odd_a = Sub(m[2], m[3]);
    const Vector even_b = Add(m[4], m[5]), odd_b = Sub(m[4], m[5]);
    y[0] = TimesPlus(kAtA, even_a, TimesPlus(kAtB, even_b, Times(kAtZero, m[0])));
    y[1] = TimesPlus(kAtA * kA, odd_a, Times(kAtB * kB, odd_b));
    y[2] = TimesPlus(kAtA * kAA, even_a, Times(kAtB * kBB, even_b));
    y[3] = TimesPlus(kAtA * kAA * kA, odd_a, TimesPlus(kAtB * kBB * kB, odd_b, m[1]));
  }
  static HWY_INLINE void ResultGradient(const Vector* y, Vector* m) {
    m[0] = y[0];
    m[1] = y[3];
    Pair(TimesPlus(kAA, y[2], y[0]), kA, TimesPlus(kAA, y[3], y[1]), m + 2);
    Pair(TimesPlus(kBB, y[2], y[0]), kB, TimesPlus(kBB, y[3], y[1]), m + 4);
  }
  static HWY_INLINE void FilterGradient(const Vector* u, Vector* g) {
    const Vector even_a = Times(kAtA, Add(u[2], u[3])), even_b = Times(kAtB, Add(u[4], u[5]));
    g[0] = TimesPlus(kAtZero, u[0], Add(even_a, even_b));
    g[1] = TimesPlus(kAtA * kA, Sub(u[2], u[3]), Times(kAtB * kB, Sub(u[4], u[5])));
    g[2] = TimesPlus(kAA, even_a, TimesPlus(kBB, even_b, u[1]));
  }
};

}  // namespace runnel::simd::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
