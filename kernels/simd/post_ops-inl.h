// Applies PostOps to vectors. It is included once for each instruction set, so its guard toggles.

#if defined(RUNNEL_KERNELS_SIMD_POST_OPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_KERNELS_SIMD_POST_OPS_INL_H_
#undef RUNNEL_KERNELS_SIMD_POST_OPS_INL_H_
#else
#define RUNNEL_KERNELS_SIMD_POST_OPS_INL_H_
#endif

#include "hwy/highway.h"
#include "runnel/kernels/simd/post_ops.h"
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());

// A loop that is unrolled, so that arrays of vectors can be registers. In a lambda they would not
// be.
// NOLINTBEGIN(bugprone-macro-parentheses): the index is a name.
#define RUNNEL_UNROLLED(index, count) \
  _Pragma("GCC unroll 32") for (int64_t index = 0; index < int64_t{count}; ++index)
// NOLINTEND(bugprone-macro-parentheses)

#define RUNNEL_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

// sum += a * b, in the sum's own register. Left to choose, GCC moves sums about and spills them.
HWY_INLINE void Accumulate(Vector a, Vector b, Vector& sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  auto raw = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// Asks for a cache line that is about to be written.
HWY_INLINE void PrefetchToWrite(const void* address) {
#if HWY_ARCH_X86
  asm volatile("prefetchw %a0" : : "p"(address));  // GCC's own needs a target that Highway lacks.
#else
  __builtin_prefetch(address, 1);
#endif
}

// False if the step has no operand.
template <PostOps::Step Step, int Rows, int Vectors>
HWY_INLINE bool ApplyToColumns(Vector (&sums)[Rows][Vectors], const PostOps& post_ops,
                               int64_t column) {
  const float* const operand = post_ops.operands[Step];
  if (operand == nullptr) return false;
  RUNNEL_UNROLLED (j, Vectors) {
    const Vector value = hn::LoadU(Floats(), operand + column + j * kLanes);
    RUNNEL_UNROLLED (i, Rows)
      sums[i][j] =
          Step == PostOps::kScale ? hn::Mul(sums[i][j], value) : hn::Add(sums[i][j], value);
  }
  return true;
}

// Applies the post-ops to a tile of whole vectors and stores it. Its corner is `offset` elements
// into the result, and in that column.
template <int Rows, int Vectors>
HWY_INLINE void StoreWithPostOps(Vector (&sums)[Rows][Vectors], const PostOps& post_ops,
                                 float* result, int64_t offset, int64_t column,
                                 int64_t row_stride) {
  const Floats d;
  if (ApplyToColumns<PostOps::kShift>(sums, post_ops, column))
    ApplyToColumns<PostOps::kSecondShift>(sums, post_ops, column);
  ApplyToColumns<PostOps::kScale>(sums, post_ops, column);
  ApplyToColumns<PostOps::kBias>(sums, post_ops, column);
  if (post_ops.operands[PostOps::kResidual] != nullptr) {
    const float* row = post_ops.operands[PostOps::kResidual] + offset;
    RUNNEL_UNROLLED (i, Rows) {
      RUNNEL_UNROLLED (j, Vectors) sums[i][j] = hn::Add(sums[i][j], hn::LoadU(d, row + j * kLanes));
      row += row_stride;
    }
    ApplyToColumns<PostOps::kLastBias>(sums, post_ops, column);
  }
  if (post_ops.low > -PostOps::kNoLimit) {
    const Vector low = hn::Set(d, post_ops.low);
    RUNNEL_UNROLLED (i, Rows)
      RUNNEL_UNROLLED (j, Vectors) sums[i][j] = AtLeast(low, sums[i][j]);
  }
  if (post_ops.high < PostOps::kNoLimit) {
    const Vector high = hn::Set(d, post_ops.high);
    RUNNEL_UNROLLED (i, Rows)
      RUNNEL_UNROLLED (j, Vectors) sums[i][j] = AtMost(high, sums[i][j]);
  }
  result += offset;
  RUNNEL_UNROLLED (i, Rows) {
    RUNNEL_UNROLLED (j, Vectors) hn::StoreU(sums[i][j], d, result + j * kLanes);
    result += row_stride;
  }
}

// The same for the first `count` lanes of one vector.
HWY_INLINE void StorePartWithPostOps(Vector sum, const PostOps& post_ops, float* result,
                                     int64_t offset, int64_t column, int64_t count) {
  const Floats d;
  RUNNEL_UNROLLED (step, PostOps::kSteps) {
    if (post_ops.operands[step] == nullptr) continue;
    const Vector value = hn::LoadN(
        d, post_ops.operands[step] + (step == PostOps::kResidual ? offset : column), count);
    sum = step == PostOps::kScale ? hn::Mul(sum, value) : hn::Add(sum, value);
  }
  StoreFirst(AtMost(hn::Set(d, post_ops.high), AtLeast(hn::Set(d, post_ops.low), sum)),
             result + offset, count);
}

}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
