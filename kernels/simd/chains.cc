#include "runnel/kernels/simd/chains.h"

#include <array>
#include <utility>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/chains.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/functions-inl.h"
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// `y` is the operand, if the op has one.
template <int Op>
HWY_INLINE Vector Compute(Vector x, Vector y) {
  if constexpr (Op == Link::kLoad) return y;
  if constexpr (Op == Link::kAdd) return hn::Add(x, y);
  if constexpr (Op == Link::kSub) return hn::Sub(x, y);
  if constexpr (Op == Link::kMul) return hn::Mul(x, y);
  if constexpr (Op == Link::kDiv) return hn::Div(x, y);
  if constexpr (Op == Link::kMaximum) return Larger(x, y);
  if constexpr (Op == Link::kMinimum) return Smaller(x, y);
  if constexpr (Op == Link::kNeg) return hn::Neg(x);
  if constexpr (Op == Link::kAbs) return hn::Abs(x);
  if constexpr (Op == Link::kSquare) return hn::Mul(x, x);
  if constexpr (Op == Link::kSqrt) return hn::Sqrt(x);
  if constexpr (Op == Link::kReciprocal) return hn::Div(Splat<Vector>(1), x);
  if constexpr (Op == Link::kRelu) return hn::IfThenZeroElse(hn::Lt(x, Splat<Vector>(0)), x);
  if constexpr (Op == Link::kExp) return Exponential(x);
  if constexpr (Op == Link::kTanh) return HyperbolicTangent(x);
  if constexpr (Op == Link::kSigmoid) return Logistic(x);
  if constexpr (Op == Link::kErf) return ErrorFunction(x);
}

template <int Index>
using VectorAt = Vector;

// Threaded code: each op is a function that takes the vectors as arguments, and ends by jumping to
// the next. As cases of one switch, they would be spilled throughout for the sake of the few ops
// that are short of registers. If not whole, there is one vector of `count` lanes.
template <bool IsWhole, int... Index>
struct Interpreter {
  template <int Op>
  static void Apply(const Link* link, const Tile* tiles, int64_t row, int64_t column, size_t count,
                    VectorAt<Index>... x) {
    if constexpr (Op > Link::kStore) {
      ((x = Compute<Op>(x, x)), ...);
    } else {
      using Part = Lanes<float, IsWhole>;
      const Tile& tile = tiles[link->operand];
      auto* const data = reinterpret_cast<float*>(tile.data + row * tile.row_bytes);
      if constexpr (Op == Link::kStore) {
        (Part{Index * kLanes, count}.Store(x, data + column), ...);
      } else if constexpr (Op >= Link::kPerRow) {
        ((x = Compute<Op - Link::kPerRow>(x, hn::Set(Floats(), *data))), ...);
      } else {
        ((x = Compute<Op>(x, Part{Index * kLanes, count}.Load(data + column))), ...);
      }
    }
    ++link;
    kOps[link->op](link, tiles, row, column, count, x...);
  }

  static void End(const Link*, const Tile*, int64_t, int64_t, size_t, VectorAt<Index>...) {}

  static constexpr auto kOps = []<int... Op>(std::integer_sequence<int, Op...>) {
    return std::array{&Apply<Op>..., &End};
  }(std::make_integer_sequence<int, Link::kEnd>());

  static HWY_INLINE void Start(const Link* links, const Tile* tiles, int64_t row, int64_t column,
                               size_t count = kLanes) {
    kOps[links->op](links, tiles, row, column, count, VectorAt<Index>(hn::Zero(Floats()))...);
  }
};

void Run(const Link* links, const Tile* tiles, int64_t rows, int64_t columns) {
  const int64_t whole = columns - columns % kLanes;
  const int64_t paired = columns - columns % (2 * kLanes);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < paired; column += 2 * kLanes)
      Interpreter<true, 0, 1>::Start(links, tiles, row, column);
    if (paired < whole) Interpreter<true, 0>::Start(links, tiles, row, paired);
    if (whole < columns) Interpreter<false, 0>::Start(links, tiles, row, whole, columns - whole);
  }
}

const Chains& OwnChains() {
  static constexpr Chains kChains = {kLanes, Run};
  return kChains;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnChains);

const Chains& GetChains() { return HWY_DYNAMIC_DISPATCH(OwnChains)(); }

}  // namespace runnel::simd
#endif
