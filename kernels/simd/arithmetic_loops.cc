// The elementwise loops that take an instruction or a few for each vector, and the folds that
// reductions are made of.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "runnel/kernels/simd/loop_tables.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/arithmetic_loops.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

RUNNEL_VECTOR_FUNCTION(Neg, (V x), hn::Neg(x));
RUNNEL_VECTOR_FUNCTION(Square, (V x), hn::Mul(x, x));
RUNNEL_VECTOR_FUNCTION(Sqrt, (V x), hn::Sqrt(x));
RUNNEL_VECTOR_FUNCTION(Abs, (V x), hn::Abs(x));
RUNNEL_VECTOR_FUNCTION(Sign, (V x),
                       hn::IfThenElse(hn::Gt(x, Splat<V>(0)), Splat<V>(1),
                                      hn::IfThenElse(hn::Lt(x, Splat<V>(0)), Splat<V>(-1), x)));
RUNNEL_VECTOR_FUNCTION(Floor, (V x), hn::Floor(x));
RUNNEL_VECTOR_FUNCTION(Ceil, (V x), hn::Ceil(x));
RUNNEL_VECTOR_FUNCTION(Round, (V x), hn::Round(x));
RUNNEL_VECTOR_FUNCTION(Reciprocal, (V x), hn::Div(Splat<V>(1), x));
RUNNEL_VECTOR_FUNCTION(Rsqrt, (V x), hn::Div(Splat<V>(1), hn::Sqrt(x)));
RUNNEL_VECTOR_FUNCTION(Relu6, (V x), Smaller(Larger(x, Splat<V>(0)), Splat<V>(6)));
RUNNEL_VECTOR_FUNCTION(Relu, (V x), hn::IfThenZeroElse(hn::Lt(x, Splat<V>(0)), x));

RUNNEL_VECTOR_FUNCTION(Add, (V x, V y), hn::Add(x, y));
RUNNEL_VECTOR_FUNCTION(Sub, (V x, V y), hn::Sub(x, y));
RUNNEL_VECTOR_FUNCTION(Mul, (V x, V y), hn::Mul(x, y));
RUNNEL_VECTOR_FUNCTION(Div, (V x, V y), hn::Div(x, y));
RUNNEL_VECTOR_FUNCTION(FloorDiv, (V x, V y), hn::Floor(hn::Div(x, y)));
RUNNEL_VECTOR_FUNCTION(TruncateDiv, (V x, V y), hn::Trunc(hn::Div(x, y)));
RUNNEL_VECTOR_FUNCTION(DivNoNan, (V x, V y),
                       hn::IfThenZeroElse(hn::Eq(y, Splat<V>(0)), hn::Div(x, y)));
RUNNEL_VECTOR_FUNCTION(SquaredDifference, (V x, V y), Square::Of(hn::Sub(x, y)));
RUNNEL_VECTOR_FUNCTION(Maximum, (V x, V y), Larger(x, y));
RUNNEL_VECTOR_FUNCTION(Minimum, (V x, V y), Smaller(x, y));
RUNNEL_VECTOR_FUNCTION(ReluGrad, (V dy, V x), hn::IfThenElseZero(hn::Gt(x, Splat<V>(0)), dy));
RUNNEL_VECTOR_FUNCTION(Relu6Grad, (V dy, V x),
                       hn::IfThenElseZero(hn::Lt(x, Splat<V>(6)), ReluGrad::Of(dy, x)));
RUNNEL_VECTOR_FUNCTION(EluGrad, (V dy, V y),
                       hn::IfThenElse(hn::Lt(y, Splat<V>(0)), hn::Mul(dy, hn::Add(y, Splat<V>(1))),
                                      dy));
RUNNEL_VECTOR_FUNCTION(SeluGrad, (V dy, V y),
                       hn::Mul(dy, hn::IfThenElse(hn::Lt(y, Splat<V>(0)),
                                                  hn::Add(y, Splat<V>(kSeluNegativeScale)),
                                                  Splat<V>(kSeluScale))));
RUNNEL_VECTOR_FUNCTION(TanhGrad, (V y, V dy), hn::Mul(dy, hn::NegMulAdd(y, y, Splat<V>(1))));
RUNNEL_VECTOR_FUNCTION(SigmoidGrad, (V y, V dy), hn::Mul(hn::Mul(dy, y), hn::Sub(Splat<V>(1), y)));

// Rounds to the upper 16 bits, with ties to even.
template <typename V>
HWY_INLINE V NearestBfloat16(V x) {
  const hn::RebindToUnsigned<hn::DFromV<V>> d;
  const auto bits = hn::BitCast(d, x);
  const auto half = hn::Add(hn::Set(d, 0x7FFF), hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1)));
  return KeepNaN(
      x, hn::BitCast(hn::DFromV<V>(), hn::And(hn::Add(bits, half), hn::Set(d, 0xFFFF0000))));
}
// The largest floats would round to an infinity.
constexpr double kLargestBfloat16 = 0x1.FEp127;
RUNNEL_VECTOR_FUNCTION(Bfloat16High, (V x),
                       hn::IfThenElse(hn::IsInf(x), x,
                                      NearestBfloat16(Within(-kLargestBfloat16, kLargestBfloat16,
                                                             x))));
RUNNEL_VECTOR_FUNCTION(Bfloat16Low, (V x), NearestBfloat16(hn::Sub(x, Bfloat16High::Of(x))));
RUNNEL_VECTOR_FUNCTION(AddCorrection, (V x, V y),
                       hn::IfThenElse(hn::IsFinite(x), hn::Add(x, y), x));

// Its input has the output's shape, so it repeats only in a row of one element.
template <typename F, typename T>
void Unary(const LoopArgs& args) {
  const T* x = InputOf<T>(args, 0);
  T* out = static_cast<T*>(args.output);
  ForEachVector<T>(args.count,
                   [&](auto lanes) HWY_ATTR { lanes.Store(F::Of(lanes.Load(x)), out); });
}

template <typename F, typename T>
void Binary(const LoopArgs& args) {
  const T* x = InputOf<T>(args, 0);
  const T* y = InputOf<T>(args, 1);
  T* out = static_cast<T*>(args.output);
  const auto scalar = hn::Set(hn::ScalableTag<T>(), args.repeats[0]   ? *x
                                                    : args.repeats[1] ? *y
                                                                      : 0);
  if (args.repeats[0])
    return ForEachVector<T>(
        args.count, [&](auto lanes) HWY_ATTR { lanes.Store(F::Of(scalar, lanes.Load(y)), out); });
  if (args.repeats[1])
    return ForEachVector<T>(
        args.count, [&](auto lanes) HWY_ATTR { lanes.Store(F::Of(lanes.Load(x), scalar), out); });
  ForEachVector<T>(args.count, [&](auto lanes) HWY_ATTR {
    lanes.Store(F::Of(lanes.Load(x), lanes.Load(y)), out);
  });
}

// A row is that many whole vectors, or with 0, of any length.
template <typename F, bool XRepeats, bool YRepeats, size_t Vectors>
HWY_INLINE void BinaryRowsOf(const BlockArgs& block) {
  const hn::ScalableTag<float> d;
  const float* x = InputOf<float>(block.row, 0);
  const float* y = InputOf<float>(block.row, 1);
  auto* out = static_cast<float*>(block.row.output);
  const int64_t count = block.row.count;
  const int64_t x_stride = block.input_strides[0] / 4;
  const int64_t y_stride = block.input_strides[1] / 4;
  const int64_t out_stride = block.output_stride / 4;
  for (int64_t rows = block.rows; rows > 0;
       --rows, x += x_stride, y += y_stride, out += out_stride) {
    const auto scalar = hn::Set(d, XRepeats ? *x : YRepeats ? *y : 0);
    const auto apply = [&](auto lanes) HWY_ATTR {
      lanes.Store(F::Of(XRepeats ? scalar : lanes.Load(x), YRepeats ? scalar : lanes.Load(y)), out);
    };
    if constexpr (Vectors == 0) {
      ForEachVector<float>(count, apply);
    } else {
#pragma GCC unroll 4
      for (size_t i = 0; i < Vectors; ++i)
        apply(Lanes<float, true>{i * hn::Lanes(d), hn::Lanes(d)});
    }
  }
}

// In a short row, as of a few channels, the loop over it would cost more than its work.
template <typename F, bool XRepeats, bool YRepeats>
void BinaryRows(const BlockArgs& block) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());
  if (block.row.count == kLanes) return BinaryRowsOf<F, XRepeats, YRepeats, 1>(block);
  if (block.row.count == 2 * kLanes) return BinaryRowsOf<F, XRepeats, YRepeats, 2>(block);
  if (block.row.count == 4 * kLanes) return BinaryRowsOf<F, XRepeats, YRepeats, 4>(block);
  BinaryRowsOf<F, XRepeats, YRepeats, 0>(block);
}

template <typename F>
void BinaryBlock(const BlockArgs& block) {
  if (block.row.repeats[0]) return BinaryRows<F, true, false>(block);
  if (block.row.repeats[1]) return BinaryRows<F, false, true>(block);
  BinaryRows<F, false, false>(block);
}

// LeakyRelu scales its only input, and LeakyReluGrad the first by the sign of the second.
template <typename T, int Features>
void Leak(const LoopArgs& args) {
  const hn::ScalableTag<T> d;
  const auto alpha = hn::Set(d, args.alpha);
  const T* values = InputOf<T>(args, 0);
  const T* features = InputOf<T>(args, Features);
  T* out = static_cast<T*>(args.output);
  ForEachVector<T>(args.count, [&](auto lanes) HWY_ATTR {
    const auto value = lanes.Load(values);
    lanes.Store(
        hn::IfThenElse(hn::Gt(lanes.Load(features), hn::Zero(d)), value, hn::Mul(value, alpha)),
        out);
  });
}

// Halving a long row keeps the rounding error of a sum near the logarithm of its length.
template <typename F, typename T>
hn::Vec<hn::ScalableTag<T>> FoldToVector(const T* row, int64_t count, T neutral) {
  constexpr int64_t kLongestRun = 512;
  if (count > kLongestRun) {
    const int64_t half = count / 2 / kLongestRun * kLongestRun;
    const int64_t head = half > 0 ? half : kLongestRun;
    return F::Of(FoldToVector<F>(row, head, neutral),
                 FoldToVector<F>(row + head, count - head, neutral));
  }
  const auto filler = hn::Set(hn::ScalableTag<T>(), neutral);
  auto total = filler;
  // Four vectors are folded among themselves first, so that few steps wait for the one before.
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (; count >= 4 * kLanes; count -= 4 * kLanes, row += 4 * kLanes) {
    const auto near = F::Of(hn::LoadU(d, row), hn::LoadU(d, row + kLanes));
    const auto far = F::Of(hn::LoadU(d, row + 2 * kLanes), hn::LoadU(d, row + 3 * kLanes));
    total = F::Of(total, F::Of(near, far));
  }
  ForEachVector<T>(count,
                   [&](auto lanes) HWY_ATTR { total = F::Of(total, lanes.LoadOr(filler, row)); });
  return total;
}

template <typename T>
void FoldSum(const void* row, int64_t count, void* total) {
  const hn::ScalableTag<T> d;
  const auto sum = hn::SumOfLanes(d, FoldToVector<Add>(static_cast<const T*>(row), count, T{0}));
  T& result = *static_cast<T*>(total);
  result = hn::GetLane(hn::Add(sum, hn::Set(d, result)));
}

template <typename F, typename T>
void FoldLanes(const void* row, int64_t count, void* total) {
  const hn::ScalableTag<T> d;
  T& result = *static_cast<T*>(total);
  HWY_ALIGN T lanes[hn::MaxLanes(d)];
  hn::Store(
      FoldToVector<F>(static_cast<const T*>(row), count, std::is_same_v<F, Mul> ? T{1} : result), d,
      lanes);
  auto folded = hn::Set(d, result);
  for (const T lane : lanes) folded = F::Of(folded, hn::Set(d, lane));
  result = hn::GetLane(folded);
}

template <bool Decisive>
void FoldBools(const void* row, int64_t count, void* total) {
  if (std::memchr(row, Decisive ? 1 : 0, count) != nullptr) *static_cast<bool*>(total) = Decisive;
}

// Loops that mix bools with wider types are left to the compiler to vectorize.

template <typename F, typename T>
void Predicate(const LoopArgs& args) {
  const T* x = InputOf<T>(args, 0);
  const T* y = InputOf<T>(args, 1);
  auto* out = static_cast<uint8_t*>(args.output);
  const int64_t count = args.count;
  if (args.repeats[0]) {
    for (auto [i, scalar] = std::pair(int64_t{0}, *x); i < count; ++i) out[i] = F()(scalar, y[i]);
  } else if (args.repeats[1]) {
    for (auto [i, scalar] = std::pair(int64_t{0}, *y); i < count; ++i) out[i] = F()(x[i], scalar);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = F()(x[i], y[i]);
  }
}

template <typename T, auto Holds>
void Test(const LoopArgs& args) {
  const T* x = InputOf<T>(args, 0);
  auto* out = static_cast<uint8_t*>(args.output);
  for (int64_t i = 0, count = args.count; i < count; ++i) out[i] = Holds(x[i]);
}

template <typename T>
HWY_INLINE bool IsNan(T x) {
  return std::isnan(x);
}
template <typename T>
HWY_INLINE bool IsInf(T x) {
  return std::abs(x) == std::numeric_limits<T>::infinity();
}
template <typename T>
HWY_INLINE bool IsFinite(T x) {
  return std::abs(x) < std::numeric_limits<T>::infinity();
}

void Not(const LoopArgs& args) {
  const auto* x = InputOf<uint8_t>(args, 0);
  auto* out = static_cast<uint8_t*>(args.output);
  for (int64_t i = 0, count = args.count; i < count; ++i) out[i] = x[i] ^ 1;
}

template <typename T>
void Select(const LoopArgs& args) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> wide;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const auto* condition = InputOf<uint8_t>(args, 0);
  const T* t = InputOf<T>(args, 1);
  const T* e = InputOf<T>(args, 2);
  T* out = static_cast<T*>(args.output);
  const std::array<bool, kMaxOperands> repeats = args.repeats;
  ForEachVector<T>(args.count, [&](auto lanes) HWY_ATTR {
    const auto flags = repeats[0] ? hn::Set(bytes, *condition)
                                  : hn::LoadN(bytes, condition + lanes.offset, lanes.count);
    const auto holds = hn::RebindMask(d, hn::Ne(hn::PromoteTo(wide, flags), hn::Zero(wide)));
    lanes.Store(hn::IfThenElse(holds, repeats[1] ? hn::Set(d, *t) : lanes.Load(t),
                               repeats[2] ? hn::Set(d, *e) : lanes.Load(e)),
                out);
  });
}

template <typename T>
void AddNumberLoops(LoopTable& table) {
  constexpr DType kT = kDTypeOf<T>;
  table.insert(table.end(), {{"AddV2", kT, Binary<Add, T>, FoldSum<T>},
                             {"Sub", kT, Binary<Sub, T>},
                             {"Mul", kT, Binary<Mul, T>, FoldLanes<Mul, T>},
                             {"Maximum", kT, Binary<Maximum, T>, FoldLanes<Maximum, T>},
                             {"Minimum", kT, Binary<Minimum, T>, FoldLanes<Minimum, T>},
                             {"Less", kT, Predicate<std::less<>, T>},
                             {"LessEqual", kT, Predicate<std::less_equal<>, T>},
                             {"Greater", kT, Predicate<std::greater<>, T>},
                             {"GreaterEqual", kT, Predicate<std::greater_equal<>, T>},
                             {"Equal", kT, Predicate<std::equal_to<>, T>},
                             {"NotEqual", kT, Predicate<std::not_equal_to<>, T>}});
}

template <typename T>
void AddSignedLoops(LoopTable& table) {
  constexpr DType kT = kDTypeOf<T>;
  AddNumberLoops<T>(table);
  table.insert(table.end(), {{"Neg", kT, Unary<Neg, T>},
                             {"Abs", kT, Unary<Abs, T>},
                             {"Sign", kT, Unary<Sign, T>},
                             {"Square", kT, Unary<Square, T>},
                             {"Relu", kT, Unary<Relu, T>},
                             {"Relu6", kT, Unary<Relu6, T>},
                             {"SquaredDifference", kT, Binary<SquaredDifference, T>},
                             {"ReluGrad", kT, Binary<ReluGrad, T>},
                             {"Relu6Grad", kT, Binary<Relu6Grad, T>}});
}

template <typename T>
void AddFloatLoops(LoopTable& table) {
  constexpr DType kT = kDTypeOf<T>;
  AddSignedLoops<T>(table);
  table.insert(table.end(), {{"Sqrt", kT, Unary<Sqrt, T>},
                             {"Rsqrt", kT, Unary<Rsqrt, T>},
                             {"Reciprocal", kT, Unary<Reciprocal, T>},
                             {"Floor", kT, Unary<Floor, T>},
                             {"Ceil", kT, Unary<Ceil, T>},
                             {"Round", kT, Unary<Round, T>},
                             {"IsNan", kT, Test<T, IsNan<T>>},
                             {"IsInf", kT, Test<T, IsInf<T>>},
                             {"IsFinite", kT, Test<T, IsFinite<T>>},
                             {"RealDiv", kT, Binary<Div, T>},
                             {"Div", kT, Binary<Div, T>},
                             {"DivNoNan", kT, Binary<DivNoNan, T>},
                             {"FloorDiv", kT, Binary<FloorDiv, T>},
                             {"TruncateDiv", kT, Binary<TruncateDiv, T>},
                             {"LeakyRelu", kT, Leak<T, 0>},
                             {"LeakyReluGrad", kT, Leak<T, 1>},
                             {"EluGrad", kT, Binary<EluGrad, T>},
                             {"SeluGrad", kT, Binary<SeluGrad, T>},
                             {"TanhGrad", kT, Binary<TanhGrad, T>},
                             {"SigmoidGrad", kT, Binary<SigmoidGrad, T>}});
}

LoopTable MakeTable() {
  LoopTable table = {
      {"LogicalNot", DType::kBool, Not},
      {"LogicalAnd", DType::kBool, Predicate<std::bit_and<>, uint8_t>, FoldBools<false>},
      {"LogicalOr", DType::kBool, Predicate<std::bit_or<>, uint8_t>, FoldBools<true>},
      {"Equal", DType::kBool, Predicate<std::equal_to<>, uint8_t>},
      {"NotEqual", DType::kBool, Predicate<std::not_equal_to<>, uint8_t>},
      {"SelectV2", DType::kInt32, Select<int32_t>},
      {"SelectV2", DType::kInt64, Select<int64_t>}};
  table.insert(table.end(), {{"_Bfloat16High", DType::kFloat, Unary<Bfloat16High, float>},
                             {"_Bfloat16Low", DType::kFloat, Unary<Bfloat16Low, float>},
                             {"_AddCorrection", DType::kFloat, Binary<AddCorrection, float>}});
  AddFloatLoops<float>(table);
  for (const auto& [op, block] :
       {std::pair("AddV2", &BinaryBlock<Add>), std::pair("Sub", &BinaryBlock<Sub>),
        std::pair("Mul", &BinaryBlock<Mul>), std::pair("RealDiv", &BinaryBlock<Div>),
        std::pair("SquaredDifference", &BinaryBlock<SquaredDifference>)}) {
    std::ranges::find(table, op, &LoopEntry::op)->block = block;
  }
  AddFloatLoops<double>(table);
  AddSignedLoops<int32_t>(table);
  AddSignedLoops<int64_t>(table);
  AddNumberLoops<uint64_t>(table);
  return table;
}

}  // namespace

const LoopTable& ArithmeticTable() {
  static const auto* const kTable = new LoopTable(MakeTable());
  return *kTable;
}

}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(ArithmeticTable);

const LoopTable& ArithmeticLoops() { return HWY_DYNAMIC_DISPATCH(ArithmeticTable)(); }

}  // namespace runnel::simd
#endif
