#include "runnel/text/kernels/softmax.h"

#include <algorithm>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "text/kernels/softmax.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "text/kernels/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::text::kernels::HWY_NAMESPACE {
namespace {

void OwnAdvanceSoftmax(float* scores, int64_t begin, int64_t end, RunningSoftmax& softmax,
                       std::span<float> sums) {
  const Floats d;
  constexpr float kMasked = -std::numeric_limits<float>::infinity();
  std::fill(scores, scores + begin, kMasked);
  std::fill(scores + end, scores + kPage, kMasked);
  Vector largest = hn::Set(d, softmax.largest);
  RUNNEL_UNROLLED (j, kPage / kLanes) largest = hn::Max(largest, hn::LoadU(d, scores + j * kLanes));
  largest = hn::MaxOfLanes(d, largest);
  if (const float now = hn::GetLane(largest); now > softmax.largest) {
    const Vector factor = simd::HWY_NAMESPACE::Exponential(hn::Set(d, softmax.largest - now));
    for (size_t at = 0; at < sums.size(); at += kLanes)
      hn::StoreU(hn::Mul(hn::LoadU(d, &sums[at]), factor), d, &sums[at]);
    softmax = {now, softmax.total * hn::GetLane(factor)};
  }
  Vector total = hn::Zero(d);
  for (int64_t at = 0; at < kPage; at += kLanes) {
    const Vector weights =
        simd::HWY_NAMESPACE::Exponential(hn::Sub(hn::LoadU(d, scores + at), largest));
    hn::StoreU(weights, d, scores + at);
    total = hn::Add(total, weights);
  }
  softmax.total += hn::ReduceSum(d, total);
}

}  // namespace
}  // namespace runnel::text::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::text::kernels {

HWY_EXPORT(OwnAdvanceSoftmax);

void AdvanceSoftmax(float* scores, int64_t begin, int64_t end, RunningSoftmax& softmax,
                    std::span<float> sums) {
  HWY_DYNAMIC_DISPATCH(OwnAdvanceSoftmax)(scores, begin, end, softmax, sums);
}

}  // namespace runnel::text::kernels
#endif
