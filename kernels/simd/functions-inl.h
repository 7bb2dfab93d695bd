// The activation functions that both loops and chains compute, so that they give the same bits.
//
// This is included once for each instruction set, so its guard toggles.

#if defined(RUNNEL_KERNELS_SIMD_FUNCTIONS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_SIMD_FUNCTIONS_INL_H_
#undef RUNNEL_KERNELS_SIMD_FUNCTIONS_INL_H_
#else
#define RUNNEL_KERNELS_SIMD_FUNCTIONS_INL_H_
#endif

#include "hwy/highway.h"
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {

// For floats, these two are x p(x^2) / q(x^2), fitted to a relative error of 2e-8 up to where the
// function rounds to 1. Rounding makes that 4e-7.
template <typename V>
HWY_INLINE V ErrorFunction(V x) {
  x = Within(-4.3, 4.3, x);
  const V z = hn::Mul(x, x);
  const V p = Polynomial(z, 2.05008594e-06, 0.000284883571, 0.00376564363, 0.0527488061,
                         0.190407055, 1.12837915);
  const V q = Polynomial(z, 3.80917455e-05, 0.00116254244, 0.0149692698, 0.11410936, 0.5020766, 1);
  return Within(-1, 1, hn::Div(hn::Mul(x, p), q));
}

template <typename V>
HWY_INLINE V HyperbolicTangent(V x) {
  if constexpr (sizeof(hn::TFromV<V>) == 8) return KeepNaN(x, hn::Tanh(hn::DFromV<V>(), x));
  x = Within(-10, 10, x);
  const V z = hn::Mul(x, x);
  const V p = Polynomial(z, 1.33190965e-08, 2.05835007e-05, 0.00349403581, 0.13379719, 1);
  const V q = Polynomial(z, 7.76203e-07, 0.000328309484, 0.025871078, 0.467130343, 1);
  return Within(-1, 1, hn::Div(hn::Mul(x, p), q));
}

template <typename V>
HWY_INLINE V Logistic(V x) {
  return hn::Div(Splat<V>(1), hn::Add(Splat<V>(1), Exponential(hn::Neg(x))));
}

}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
