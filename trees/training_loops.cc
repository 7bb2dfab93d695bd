#include "runnel/trees/training_loops.h"

#include <algorithm>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trees/training_loops.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::trees::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr int kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<decltype(kFloats)>;

HWY_INLINE Floats All(float value) { return hn::Set(kFloats, value); }

// Within these bounds, no result or square of one is infinite or denormal.
HWY_INLINE Floats Exp(Floats x) { return math::Exponential(math::Within(-40, 40, x)); }

// It halves Newton's steps, which overshoot from below. XGBoost and LightGBM have the same e^0.7,
// so a learning rate means here what it means there.
constexpr float kPoissonDamping = 2.0137527F;

Magnitudes Differentiate(const Objective& objective, int64_t rows, Sums* out) {
  // The pinball loss's slopes, doubled so that the median's are those of the absolute error.
  const auto above = static_cast<float>(2 * (1 - objective.quantile));
  const auto below = static_cast<float>(2 * objective.quantile);
  Floats gradients = All(0);
  Floats hessians = All(0);
  for (int64_t row = 0; row < rows; row += kLanes) {
    const Floats logit = hn::LoadU(kFloats, objective.logits + row);
    Floats label = hn::LoadU(kFloats, objective.labels + row);
    Floats predicted = logit;
    Floats hessian = All(1);
    if (objective.kind == Objective::kLogistic) {
      const Floats odds_against = Exp(hn::Neg(logit));
      predicted = hn::Div(All(1), hn::Add(All(1), odds_against));
      hessian = hn::Mul(predicted, hn::Mul(predicted, odds_against));
    } else if (objective.kind == Objective::kSoftmax) {
      predicted =
          hn::Min(All(1), Exp(hn::Sub(logit, hn::LoadU(kFloats, objective.normalizers + row))));
      hessian = hn::Mul(predicted, hn::Sub(All(1), predicted));
      label = hn::IfThenElseZero(hn::Eq(label, All(objective.label)), All(1));
    } else if (objective.kind == Objective::kPinball) {
      // A row that is just right pulls neither way.
      predicted = hn::IfThenElseZero(hn::Gt(logit, label), All(above));
      label = hn::IfThenElseZero(hn::Lt(logit, label), All(below));
    } else if (objective.kind == Objective::kPoisson) {
      predicted = Exp(logit);
      hessian = hn::Mul(predicted, All(kPoissonDamping));
    } else if (objective.kind == Objective::kGiven) {
      predicted = hn::LoadU(kFloats, objective.gradients + row);
      hessian = hn::LoadU(kFloats, objective.hessians + row);
      label = All(0);
    }
    const Floats weight = hn::IfThenElseZero(
        hn::FirstN(kFloats, std::min<int64_t>(rows - row, kLanes)),
        objective.weights == nullptr ? All(1) : hn::LoadU(kFloats, objective.weights + row));
    const Floats gradient = hn::Mul(weight, hn::Sub(predicted, label));
    hessian = hn::Mul(weight, hessian);
    hn::StoreInterleaved2(hessian, gradient, kFloats, reinterpret_cast<float*>(out + row));
    gradients = hn::Add(gradients, hn::Abs(gradient));
    hessians = hn::Add(hessians, hessian);
  }
  return {hn::ReduceSum(kFloats, gradients), hn::ReduceSum(kFloats, hessians)};
}

void Quantize(Sums* derivatives, int64_t rows, Units units, uint32_t dither) {
  // 2^32 over the golden ratio, whose multiples spread most evenly.
  constexpr uint32_t kStep = 0x9E3779B9;
  const hn::ScalableTag<uint32_t> words;
  const Floats scales =
      hn::OddEven(All(static_cast<float>(units.gradient)), All(static_cast<float>(units.hessian)));
  auto sequence = hn::Mul(hn::DupEven(hn::Iota(words, dither)), hn::Set(words, kStep));
  auto* const values = reinterpret_cast<float*>(derivatives);
  for (int64_t i = 0; i < 2 * rows; i += kLanes) {
    const Floats scaled = hn::Mul(hn::LoadU(kFloats, values + i), scales);
    const Floats whole = hn::Floor(scaled);
    const Floats chance = hn::Mul(
        hn::ConvertTo(kFloats, hn::BitCast(kInts, hn::ShiftRight<8>(sequence))), All(0x1p-24F));
    const Floats rounded =
        hn::Add(whole, hn::IfThenElseZero(hn::Gt(hn::Sub(scaled, whole), chance), All(1)));
    hn::StoreU(hn::BitCast(kFloats, hn::ConvertInRangeTo(kInts, rounded)), kFloats, values + i);
    sequence = hn::Add(sequence, hn::Set(words, kStep * kLanes));
  }
}

void LogSumExp(const float* logits, int64_t stride, int64_t classes, int64_t rows, float* out) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    Floats greatest = hn::LoadU(kFloats, logits + row);
    for (int64_t k = 1; k < classes; ++k)
      greatest = hn::Max(greatest, hn::LoadU(kFloats, logits + k * stride + row));
    Floats sum = All(0);
    for (int64_t k = 0; k < classes; ++k)
      sum = hn::Add(sum, Exp(hn::Sub(hn::LoadU(kFloats, logits + k * stride + row), greatest)));
    hn::StoreU(hn::Add(greatest, math::Logarithm(sum)), kFloats, out + row);
  }
}

Cut BestCut(const Sums* bins, int count, Sums start, Sums total, const ScanLimits& limits,
            float to_beat) {
  HWY_ALIGN Sums lefts[256 + kLanes];
  HWY_ALIGN float scores[256 + kLanes];
  Sums running = start;
#pragma GCC unroll 8
  for (int bin = 0; bin < count; ++bin) lefts[bin] = running += bins[bin];
  // With nothing on the left, these never count.
  std::fill_n(lefts + count, kLanes, 0);

  const auto squared = [&](auto gradient) HWY_ATTR {
    const Floats shrunk =
        hn::Max(All(0), hn::Sub(hn::Abs(hn::ConvertTo(kFloats, gradient)), All(limits.l1)));
    return hn::Mul(shrunk, shrunk);
  };
  Floats best = All(0);
  for (int bin = 0; bin < count; bin += kLanes) {
    hn::Vec<decltype(kInts)> hessian;
    hn::Vec<decltype(kInts)> gradient;
    hn::LoadInterleaved2(kInts, reinterpret_cast<const int32_t*>(lefts + bin), hessian, gradient);
    const auto other_hessian = hn::Sub(hn::Set(kInts, HessianOf(total)), hessian);
    const Floats left = hn::Add(hn::ConvertTo(kFloats, hessian), All(limits.l2));
    const Floats right = hn::Add(hn::ConvertTo(kFloats, other_hessian), All(limits.l2));
    // Both fractions over one denominator, to divide once.
    const Floats numerator =
        hn::MulAdd(squared(gradient), right,
                   hn::Mul(squared(hn::Sub(hn::Set(kInts, GradientOf(total)), gradient)), left));
    const auto is_too_light =
        hn::Lt(hn::Min(hessian, other_hessian), hn::Set(kInts, limits.least_hessian));
    const Floats score = hn::IfThenZeroElse(hn::RebindMask(kFloats, is_too_light),
                                            hn::Div(numerator, hn::Mul(left, right)));
    hn::Store(score, kFloats, scores + bin);
    best = hn::Max(best, score);
  }
  if (hn::AllFalse(kFloats, hn::Gt(best, All(to_beat)))) return {to_beat, -1};
  const float top = hn::ReduceMax(kFloats, best);
  return {top, static_cast<int>(std::find(scores, scores + count, top) - scores)};
}

const TrainingLoops& Loops() {
  static constexpr TrainingLoops kLoops = {Differentiate, Quantize, LogSumExp, BestCut};
  return kLoops;
}

}  // namespace
}  // namespace runnel::trees::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::trees {

HWY_EXPORT(Loops);

const TrainingLoops& GetTrainingLoops() { return HWY_DYNAMIC_DISPATCH(Loops)(); }

}  // namespace runnel::trees
#endif
