// The elementwise loops that have no vector form. They are compiled for one instruction set only.

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <string>

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/kernels/simd/loop_tables.h"

namespace runnel::simd {
namespace {

template <typename T, auto Of>
void Unary(const LoopArgs& args) {
  const T* x = InputOf<T>(args, 0);
  auto* out = static_cast<decltype(Of(*x))*>(args.output);
  for (int64_t i = 0; i < args.count; ++i) out[i] = Of(x[i]);
}

template <typename T, auto Of>
void Binary(const LoopArgs& args) {
  const T* x = InputOf<T>(args, 0);
  const T* y = InputOf<T>(args, 1);
  auto* out = static_cast<decltype(Of(*x, *y))*>(args.output);
  const int64_t x_step = args.repeats[0] ? 0 : 1;
  const int64_t y_step = args.repeats[1] ? 0 : 1;
  for (int64_t i = 0; i < args.count; ++i) out[i] = Of(x[i * x_step], y[i * y_step]);
}

template <typename T>
void Select(const LoopArgs& args) {
  for (int64_t i = 0; i < args.count; ++i) {
    const int chosen = InputOf<bool>(args, 0)[args.repeats[0] ? 0 : i] ? 1 : 2;
    static_cast<T*>(args.output)[i] = InputOf<T>(args, chosen)[args.repeats[chosen] ? 0 : i];
  }
}

// By reflection and recurrence to where the asymptotic series is precise.
double Digamma(double x) {
  if (x <= 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0) return std::numeric_limits<double>::quiet_NaN();
    return Digamma(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * fraction);
  }
  double result = 0;
  while (x < 12) result -= 1 / x++;
  const double r = 1 / (x * x);
  const double series =
      r *
      (1.0 / 12 -
       r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r * (1.0 / 132 - r * 691.0 / 32760)))));
  return result + std::log(x) - 0.5 / x - series;
}

// std::lgamma writes a global.
double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

// The divisor is not 0. The one quotient that overflows wraps around.
template <typename T>
T Quotient(T x, T y) {
  return std::is_signed_v<T> && y == static_cast<T>(-1)
             ? static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x))
             : x / y;
}

template <typename T>
T Remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> && y == static_cast<T>(-1) ? 0 : x % y;
  } else {
    return std::fmod(x, y);
  }
}

// Whether rounding towards zero and rounding down differ.
template <typename T>
bool RoundsUp(T remainder, T y) {
  return remainder != 0 && (remainder > 0) != (y > 0);
}

template <typename T>
T FloorRemainder(T x, T y) {
  const T remainder = Remainder(x, y);
  return RoundsUp(remainder, y) ? remainder + y : remainder;
}

template <typename T>
T WholePower(T base, T exponent) {
  std::make_unsigned_t<T> result = 1;
  for (std::make_unsigned_t<T> factor = base; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return static_cast<T>(result);
}

// Squares and cubes are most of what models ask for, GELU among them.
template <typename T>
void Power(const LoopArgs& args) {
  const T exponent = args.repeats[1] && !args.repeats[0] ? *InputOf<T>(args, 1) : 0;
  if (exponent == 2) return Unary<T, [](T x) { return x * x; }>(args);
  if (exponent == 3) return Unary<T, [](T x) { return x * x * x; }>(args);
  Binary<T, [](T x, T y) { return std::pow(x, y); }>(args);
}

template <typename T>
void AddFloatLoops(LoopTable& table) {
  constexpr DType kT = kDTypeOf<T>;
  table.insert(table.end(),
               {{"Sin", kT, Unary<T, [](T x) { return std::sin(x); }>},
                {"Cos", kT, Unary<T, [](T x) { return std::cos(x); }>},
                {"Tan", kT, Unary<T, [](T x) { return std::tan(x); }>},
                {"Asin", kT, Unary<T, [](T x) { return std::asin(x); }>},
                {"Acos", kT, Unary<T, [](T x) { return std::acos(x); }>},
                {"Atan", kT, Unary<T, [](T x) { return std::atan(x); }>},
                {"Sinh", kT, Unary<T, [](T x) { return std::sinh(x); }>},
                {"Cosh", kT, Unary<T, [](T x) { return std::cosh(x); }>},
                {"Asinh", kT, Unary<T, [](T x) { return std::asinh(x); }>},
                {"Acosh", kT, Unary<T, [](T x) { return std::acosh(x); }>},
                {"Atanh", kT, Unary<T, [](T x) { return std::atanh(x); }>},
                {"Erf", kT, Unary<T, [](T x) { return std::erf(x); }>},
                {"Erfc", kT, Unary<T, [](T x) { return std::erfc(x); }>},
                {"Lgamma", kT, Unary<T, [](T x) { return static_cast<T>(LogGamma(x)); }>},
                {"Digamma", kT, Unary<T, [](T x) { return static_cast<T>(Digamma(x)); }>},
                {"Atan2", kT, Binary<T, [](T y, T x) { return std::atan2(y, x); }>},
                {"Pow", kT, Power<T>},
                {"TruncateMod", kT, Binary<T, Remainder<T>>},
                {"FloorMod", kT, Binary<T, FloorRemainder<T>>}});
}

template <typename T>
void AddIntegerLoops(LoopTable& table) {
  constexpr DType kT = kDTypeOf<T>;
  table.insert(table.end(),
               {{"Div", kT, Binary<T, Quotient<T>>, nullptr, Domain::kNotZero},
                {"TruncateDiv", kT, Binary<T, Quotient<T>>, nullptr, Domain::kNotZero},
                {"FloorDiv", kT,
                 Binary<T,
                        [](T x, T y) -> T {
                          return Quotient(x, y) - (RoundsUp(Remainder(x, y), y) ? 1 : 0);
                        }>,
                 nullptr, Domain::kNotZero},
                {"TruncateMod", kT, Binary<T, Remainder<T>>, nullptr, Domain::kNotZero},
                {"FloorMod", kT, Binary<T, FloorRemainder<T>>, nullptr, Domain::kNotZero},
                {"Pow", kT, Binary<T, WholePower<T>>, nullptr, Domain::kNotNegative},
                {"Round", kT, Unary<T, [](T x) { return x; }>},
                {"Invert", kT, Unary<T, [](T x) -> T { return ~x; }>},
                {"BitwiseAnd", kT, Binary<T, [](T x, T y) -> T { return x & y; }>},
                {"BitwiseOr", kT, Binary<T, [](T x, T y) -> T { return x | y; }>},
                {"BitwiseXor", kT, Binary<T, [](T x, T y) -> T { return x ^ y; }>}});
}

template <typename T>
void AddComplexLoops(LoopTable& table, DType complex) {
  using Z = std::complex<T>;
  table.insert(table.end(),
               {{"Complex", kDTypeOf<T>, Binary<T, [](T real, T imag) { return Z(real, imag); }>},
                {"Real", complex, Unary<Z, [](Z x) { return x.real(); }>},
                {"Imag", complex, Unary<Z, [](Z x) { return x.imag(); }>},
                {"ComplexAbs", complex, Unary<Z, [](Z x) { return std::abs(x); }>},
                {"Angle", complex, Unary<Z, [](Z x) { return std::arg(x); }>},
                {"Conj", complex, Unary<Z, [](Z x) { return std::conj(x); }>},
                {"Neg", complex, Unary<Z, [](Z x) { return -x; }>},
                {"Square", complex, Unary<Z, [](Z x) { return x * x; }>},
                {"Exp", complex, Unary<Z, [](Z x) { return std::exp(x); }>},
                {"AddV2", complex, Binary<Z, [](Z x, Z y) { return x + y; }>},
                {"Sub", complex, Binary<Z, [](Z x, Z y) { return x - y; }>},
                {"Mul", complex, Binary<Z, [](Z x, Z y) { return x * y; }>},
                {"RealDiv", complex, Binary<Z, [](Z x, Z y) { return x / y; }>}});
}

template <typename T>
T Places(T count) {
  return std::clamp<T>(count, 0, 8 * sizeof(T) - 1);
}

template <typename... Ts>
void AddShifts(LoopTable& table) {
  table.insert(
      table.end(),
      {LoopEntry{"LeftShift", kDTypeOf<Ts>,
                 Binary<Ts, [](Ts x, Ts y) { return static_cast<Ts>(x << Places(y)); }>}...,
       LoopEntry{"RightShift", kDTypeOf<Ts>,
                 Binary<Ts, [](Ts x, Ts y) { return static_cast<Ts>(x >> Places(y)); }>}...});
}

LoopTable MakeTable() {
  using String = const std::string&;
  LoopTable table = {
      {"AddV2", DType::kString, Binary<std::string, [](String x, String y) { return x + y; }>},
      {"Equal", DType::kString, Binary<std::string, [](String x, String y) { return x == y; }>},
      {"NotEqual", DType::kString, Binary<std::string, [](String x, String y) { return x != y; }>},
      {"SelectV2", DType::kString, Select<std::string>},
      {"SelectV2", DType::kUInt8, Select<uint8_t>},
      {"SelectV2", DType::kUInt16, Select<uint16_t>},
      {"SelectV2", DType::kComplex128, Select<std::complex<double>>},
      {"Abs", DType::kUInt64, Unary<uint64_t, [](uint64_t x) { return x; }>},
      {"Sign", DType::kUInt64, Unary<uint64_t, [](uint64_t x) { return uint64_t{x != 0}; }>},
      {"Square", DType::kUInt64, Unary<uint64_t, [](uint64_t x) { return x * x; }>}};
  AddFloatLoops<float>(table);
  AddFloatLoops<double>(table);
  AddComplexLoops<float>(table, DType::kComplex64);
  AddComplexLoops<double>(table, DType::kComplex128);
  AddIntegerLoops<int32_t>(table);
  AddIntegerLoops<int64_t>(table);
  AddIntegerLoops<uint64_t>(table);
  AddShifts<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>(table);
  for (LoopEntry& entry : table) entry.cost = 2 * kFunctionCost;
  return table;
}

}  // namespace

const LoopTable& ScalarLoops() {
  static const auto* const kTable = new LoopTable(MakeTable());
  return *kTable;
}

}  // namespace runnel::simd
