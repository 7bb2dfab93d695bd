#include "runnel/kernels/simd/elementwise.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/elementwise.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define RUNNEL_VECTOR_FUNCTION(Name, parameters, ...) \
  struct Name {                                       \
    template <typename V>                             \
    static HWY_INLINE V Of parameters {               \
      return __VA_ARGS__;                             \
    }                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

RUNNEL_VECTOR_FUNCTION(Neg, (V x), hn::Neg(x));
RUNNEL_VECTOR_FUNCTION(Square, (V x), hn::Mul(x, x));
RUNNEL_VECTOR_FUNCTION(Sqrt, (V x), hn::Sqrt(x));
RUNNEL_VECTOR_FUNCTION(Exp, (V x), Exponential(x));
RUNNEL_VECTOR_FUNCTION(Log, (V x), Logarithm(x));
RUNNEL_VECTOR_FUNCTION(Tanh, (V x), KeepNaN(x, hn::Tanh(hn::DFromV<V>(), x)));
RUNNEL_VECTOR_FUNCTION(Sigmoid, (V x),
                       hn::Div(Splat<V>(1), hn::Add(Splat<V>(1), Exponential(hn::Neg(x)))));
RUNNEL_VECTOR_FUNCTION(Relu, (V x), hn::IfThenZeroElse(hn::Lt(x, Splat<V>(0)), x));

RUNNEL_VECTOR_FUNCTION(Add, (V x, V y), hn::Add(x, y));
RUNNEL_VECTOR_FUNCTION(Sub, (V x, V y), hn::Sub(x, y));
RUNNEL_VECTOR_FUNCTION(Mul, (V x, V y), hn::Mul(x, y));
RUNNEL_VECTOR_FUNCTION(Div, (V x, V y), hn::Div(x, y));
RUNNEL_VECTOR_FUNCTION(Maximum, (V x, V y), Larger(x, y));
RUNNEL_VECTOR_FUNCTION(Minimum, (V x, V y), Smaller(x, y));
RUNNEL_VECTOR_FUNCTION(ReluGrad, (V dy, V x), hn::IfThenElseZero(hn::Gt(x, Splat<V>(0)), dy));
RUNNEL_VECTOR_FUNCTION(TanhGrad, (V y, V dy), hn::Mul(dy, hn::NegMulAdd(y, y, Splat<V>(1))));
RUNNEL_VECTOR_FUNCTION(SigmoidGrad, (V y, V dy), hn::Mul(hn::Mul(dy, y), hn::Sub(Splat<V>(1), y)));

#undef RUNNEL_VECTOR_FUNCTION

template <typename T>
const T* InputOf(const LoopArgs& args, int index) {
  return static_cast<const T*>(args.inputs[index]);
}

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
  if (args.repeats[0] || args.repeats[1]) {
    const bool x_repeats = args.repeats[0];
    const auto scalar = hn::Set(hn::ScalableTag<T>(), x_repeats ? *x : *y);
    ForEachVector<T>(args.count, [&](auto lanes) HWY_ATTR {
      lanes.Store(x_repeats ? F::Of(scalar, lanes.Load(y)) : F::Of(lanes.Load(x), scalar), out);
    });
    return;
  }
  ForEachVector<T>(args.count, [&](auto lanes) HWY_ATTR {
    lanes.Store(F::Of(lanes.Load(x), lanes.Load(y)), out);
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

template <typename T>
void FoldMaximum(const void* row, int64_t count, void* total) {
  const hn::ScalableTag<T> d;
  T& result = *static_cast<T*>(total);
  const auto largest = FoldToVector<Maximum>(static_cast<const T*>(row), count, result);
  const bool has_nan = !hn::AllTrue(d, hn::Eq(largest, largest));
  result = has_nan ? std::numeric_limits<T>::quiet_NaN() : hn::ReduceMax(d, largest);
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

using Table = std::vector<LoopEntry>;

template <typename T>
void AddNumberLoops(Table& table) {
  constexpr DType kT = kDTypeOf<T>;
  table.insert(table.end(), {{"Neg", kT, Unary<Neg, T>},
                             {"Square", kT, Unary<Square, T>},
                             {"Relu", kT, Unary<Relu, T>},
                             {"AddV2", kT, Binary<Add, T>, FoldSum<T>},
                             {"Sub", kT, Binary<Sub, T>},
                             {"Mul", kT, Binary<Mul, T>},
                             {"Maximum", kT, Binary<Maximum, T>, FoldMaximum<T>},
                             {"Minimum", kT, Binary<Minimum, T>},
                             {"ReluGrad", kT, Binary<ReluGrad, T>},
                             {"Less", kT, Predicate<std::less<>, T>},
                             {"LessEqual", kT, Predicate<std::less_equal<>, T>},
                             {"Greater", kT, Predicate<std::greater<>, T>},
                             {"GreaterEqual", kT, Predicate<std::greater_equal<>, T>},
                             {"Equal", kT, Predicate<std::equal_to<>, T>},
                             {"NotEqual", kT, Predicate<std::not_equal_to<>, T>},
                             {"SelectV2", kT, Select<T>}});
}

template <typename T>
void AddFloatLoops(Table& table) {
  constexpr DType kT = kDTypeOf<T>;
  AddNumberLoops<T>(table);
  table.insert(table.end(), {{"Sqrt", kT, Unary<Sqrt, T>},
                             {"Exp", kT, Unary<Exp, T>},
                             {"Log", kT, Unary<Log, T>},
                             {"Tanh", kT, Unary<Tanh, T>},
                             {"Sigmoid", kT, Unary<Sigmoid, T>},
                             {"RealDiv", kT, Binary<Div, T>},
                             {"TanhGrad", kT, Binary<TanhGrad, T>},
                             {"SigmoidGrad", kT, Binary<SigmoidGrad, T>}});
}

Table MakeTable() {
  Table table = {{"LogicalNot", DType::kBool, Not},
                 {"LogicalAnd", DType::kBool, Predicate<std::bit_and<>, uint8_t>},
                 {"LogicalOr", DType::kBool, Predicate<std::bit_or<>, uint8_t>},
                 {"Equal", DType::kBool, Predicate<std::equal_to<>, uint8_t>},
                 {"NotEqual", DType::kBool, Predicate<std::not_equal_to<>, uint8_t>}};
  AddFloatLoops<float>(table);
  AddFloatLoops<double>(table);
  AddNumberLoops<int32_t>(table);
  AddNumberLoops<int64_t>(table);
  return table;
}

const Table& LoopTable() {
  static const Table* const kTable = new Table(MakeTable());
  return *kTable;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(LoopTable);

const LoopEntry* FindLoop(std::string_view op, DType dtype) {
  for (const LoopEntry& entry : HWY_DYNAMIC_DISPATCH(LoopTable)()) {
    if (entry.dtype == dtype && entry.op == op) return &entry;
  }
  return nullptr;
}

std::vector<std::string_view> OpsWithLoops() {
  std::vector<std::string_view> ops;
  for (const LoopEntry& entry : HWY_STATIC_DISPATCH(LoopTable)()) {
    if (std::ranges::count(ops, entry.op) == 0) ops.push_back(entry.op);
  }
  return ops;
}

}  // namespace runnel::simd
#endif
