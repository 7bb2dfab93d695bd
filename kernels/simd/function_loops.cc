// The elementwise loops of transcendental functions, as vectorized polynomials.

#include <cmath>
#include <numbers>

#include "runnel/kernels/simd/loop_tables.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/function_loops.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

template <typename V>
HWY_INLINE V ExpMinusOne(V x) {
  // Highway's overflows early, where subtracting 1 no longer matters.
  const V limit = Splat<V>(40);
  const V near = hn::Expm1(hn::DFromV<V>(), hn::Max(hn::Min(x, limit), hn::Neg(limit)));
  const auto is_near = hn::Le(x, limit);
  return hn::AllTrue(hn::DFromV<V>(), is_near) ? near
                                               : hn::IfThenElse(is_near, near, Exponential(x));
}

// The quotient undoes the rounding of 1 + x.
template <typename V>
HWY_INLINE V LogOfOnePlus(V x) {
  const V one = Splat<V>(1);
  const V sum = hn::Add(one, x);
  const auto is_own_result = hn::Or(hn::Eq(sum, one), hn::Eq(x, hn::Inf(hn::DFromV<V>())));
  return hn::IfThenElse(is_own_result, x, hn::Mul(Logarithm(sum), hn::Div(x, hn::Sub(sum, one))));
}

// erfc(z) for floats z >= 0, as exp(-z^2) * t * p(t) with t = 1 / (1 + z / 2). The polynomial is a
// least-squares fit on [0, 10.2], with a relative error of 2e-8.
template <typename V>
HWY_INLINE V ErfcOfPositive(V z) {
  const V t = hn::Div(Splat<V>(1), hn::MulAdd(z, Splat<V>(0.5), Splat<V>(1)));
  const V p =
      Polynomial(t, 0.0414815713, -0.222794689, 0.458449728, -0.396667302, 0.0722560159,
                 -0.0192761092, 0.0760207482, 0.180230759, 0.246032062, 0.282175762, 0.282091474);
  return hn::Mul(Exponential(hn::Neg(hn::Mul(z, z))), hn::Mul(t, p));
}

template <typename V>
HWY_INLINE V Complement(V x) {
  const V of_size = ErfcOfPositive(hn::Abs(x));
  return hn::IfThenElse(hn::Lt(x, Splat<V>(0)), hn::Sub(Splat<V>(2), of_size), of_size);
}

// Highway reduces only moderate angles precisely. The C library takes the others.
template <typename V>
HWY_INLINE V OfAngle(V x, V result, float (*precise)(float)) {
  const hn::DFromV<V> d;
  const auto is_moderate = hn::Lt(hn::Abs(x), Splat<V>(8192));
  if (hn::AllTrue(d, is_moderate)) return result;
  HWY_ALIGN float lanes[hn::MaxLanes(d)];
  hn::Store(x, d, lanes);
  for (float& lane : lanes) lane = precise(lane);
  return hn::IfThenElse(is_moderate, result, hn::Load(d, lanes));
}

template <typename V>
HWY_INLINE V ExponentialUnit(V x, double scale, double negative_scale) {
  const V negative =
      hn::Mul(Splat<V>(negative_scale),
              hn::Expm1(hn::DFromV<V>(), hn::Max(hn::Min(x, Splat<V>(0)), Splat<V>(-40))));
  return hn::IfThenElse(hn::Lt(x, Splat<V>(0)), negative, hn::Mul(Splat<V>(scale), x));
}

RUNNEL_VECTOR_FUNCTION(Exp, (V x), Exponential(x));
RUNNEL_VECTOR_FUNCTION(Expm1, (V x), ExpMinusOne(x));
RUNNEL_VECTOR_FUNCTION(Log, (V x), Logarithm(x));
RUNNEL_VECTOR_FUNCTION(Log1p, (V x), LogOfOnePlus(x));
RUNNEL_VECTOR_FUNCTION(Tanh, (V x), HyperbolicTangent(x));
RUNNEL_VECTOR_FUNCTION(Sigmoid, (V x), Logistic(x));
RUNNEL_VECTOR_FUNCTION(Elu, (V x), ExponentialUnit(x, 1, 1));
RUNNEL_VECTOR_FUNCTION(Selu, (V x), ExponentialUnit(x, kSeluScale, kSeluNegativeScale));
RUNNEL_VECTOR_FUNCTION(Softplus, (V x),
                       hn::Add(Larger(x, Splat<V>(0)),
                               LogOfOnePlus(Exponential(hn::Neg(hn::Abs(x))))));
RUNNEL_VECTOR_FUNCTION(Erf, (V x), ErrorFunction(x));
RUNNEL_VECTOR_FUNCTION(Erfc, (V x), Complement(x));
RUNNEL_VECTOR_FUNCTION(Sin, (V x), OfAngle(x, hn::Sin(hn::DFromV<V>(), x), sinf));
RUNNEL_VECTOR_FUNCTION(Cos, (V x), OfAngle(x, hn::Cos(hn::DFromV<V>(), x), cosf));

template <typename F, typename T>
HWY_NOINLINE void OverWholeVectors(const T* x, T* y, size_t count) {
  const hn::ScalableTag<T> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(F::Of(hn::LoadU(d, x + i)), d, y + i);
}

// The end of a row goes through a buffer, so that each function is compiled once.
template <typename F, typename T>
void Function(const LoopArgs& args) {
  const hn::ScalableTag<T> d;
  const T* x = InputOf<T>(args, 0);
  T* y = static_cast<T*>(args.output);
  const size_t rest = args.count % hn::Lanes(d);
  const size_t whole = args.count - rest;
  OverWholeVectors<F>(x, y, whole);
  if (rest == 0) return;
  HWY_ALIGN T last[hn::MaxLanes(d)];
  hn::Store(hn::LoadN(d, x + whole, rest), d, last);
  OverWholeVectors<F>(last, last, hn::Lanes(d));
  StoreFirst(hn::Load(d, last), y + whole, rest);
}

template <typename T>
void AddLoops(LoopTable& table) {
  constexpr DType kT = kDTypeOf<T>;
  table.insert(table.end(), {{"Exp", kT, Function<Exp, T>},
                             {"Expm1", kT, Function<Expm1, T>},
                             {"Log", kT, Function<Log, T>},
                             {"Log1p", kT, Function<Log1p, T>},
                             {"Tanh", kT, Function<Tanh, T>},
                             {"Sigmoid", kT, Function<Sigmoid, T>},
                             {"Elu", kT, Function<Elu, T>},
                             {"Selu", kT, Function<Selu, T>},
                             {"Softplus", kT, Function<Softplus, T>}});
}

LoopTable MakeTable() {
  LoopTable table = {{"Erf", DType::kFloat, Function<Erf, float>},
                     {"Erfc", DType::kFloat, Function<Erfc, float>},
                     {"Sin", DType::kFloat, Function<Sin, float>},
                     {"Cos", DType::kFloat, Function<Cos, float>}};
  AddLoops<float>(table);
  AddLoops<double>(table);
  for (LoopEntry& entry : table) entry.cost = kFunctionCost;
  return table;
}

}  // namespace

const LoopTable& FunctionTable() {
  static const auto* const kTable = new LoopTable(MakeTable());
  return *kTable;
}

}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(FunctionTable);

const LoopTable& FunctionLoops() { return HWY_DYNAMIC_DISPATCH(FunctionTable)(); }

}  // namespace runnel::simd
#endif
