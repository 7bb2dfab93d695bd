#include "runnel/kernels/simd/int8_depthwise.h"

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/int8_depthwise.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

using Ints = hn::ScalableTag<int32_t>;
using Shorts = hn::ScalableTag<int16_t>;
using Bytes = hn::Rebind<uint8_t, Shorts>;
using IntVector = hn::Vec<Ints>;
using ShortVector = hn::Vec<Shorts>;
constexpr int64_t kShortLanes = 2 * kLanes;

// Interleaving keeps to blocks of 16 bytes, so the blocks of the two halves belong in turn.
HWY_INLINE void StoreInOrder(IntVector lower, IntVector upper, int32_t* to) {
  const Ints d;
#if HWY_TARGET == HWY_AVX3
  alignas(64) static constexpr int32_t kSources[2][kLanes] = {
      {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23},
      {8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31}};
  RUNNEL_UNROLLED (i, 2)
    hn::StoreU(hn::TwoTablesLookupLanes(d, lower, upper, hn::SetTableIndices(d, kSources[i])), d,
               to + i * kLanes);
#elif HWY_TARGET == HWY_AVX2
  hn::StoreU(hn::ConcatLowerLower(d, upper, lower), d, to);
  hn::StoreU(hn::ConcatUpperUpper(d, upper, lower), d, to + kLanes);
#else
  hn::StoreU(lower, d, to);
  hn::StoreU(upper, d, to + kLanes);
#endif
}

void Widen(const Int8DepthwiseFilter& filter, int16_t* weights, int32_t* sums) {
  const Shorts d;
  const ShortVector ones = hn::Set(d, 1);
  for (int64_t j = 0; j < filter.channels; j += kShortLanes) {
    // Both are made unsigned.
    const ShortVector flip = hn::Set(d, filter.flip ^ 0x80);
    const ShortVector zero_points =
        hn::Add(hn::OrderedDemote2To(d, hn::LoadU(Ints(), filter.zero_points + j),
                                     hn::LoadU(Ints(), filter.zero_points + j + kLanes)),
                hn::Set(d, 128));
    const auto load = [&](int64_t tap) RUNNEL_INLINE_LAMBDA {
      if (tap == filter.taps) return hn::Zero(d);
      const auto bytes =
          hn::LoadN(Bytes(), filter.data + tap * filter.tap_stride + j, filter.channels - j);
      return hn::Sub(hn::Xor(hn::PromoteTo(d, bytes), flip), zero_points);
    };
    IntVector totals[2] = {hn::Zero(Ints()), hn::Zero(Ints())};
    for (int64_t tap = 0; tap < filter.taps; tap += 2) {
      const ShortVector first = load(tap);
      const ShortVector second = load(tap + 1);
      const ShortVector pairs[2] = {hn::InterleaveLower(d, first, second),
                                    hn::InterleaveUpper(d, first, second)};
      RUNNEL_UNROLLED (i, 2) {
        totals[i] = hn::Add(totals[i], hn::WidenMulPairwiseAdd(Ints(), pairs[i], ones));
        hn::StoreU(pairs[i], d, weights + tap * kBandColumns + 2 * j + i * kShortLanes);
      }
    }
    StoreInOrder(totals[0], totals[1], sums + j);
  }
}

// For that many vectors of 16-bit numbers.
template <int Vectors>
HWY_INLINE void SumWindows(const Int8DepthwiseLine& line, int64_t channel) {
  const Shorts d;
  const auto [windows, pixel_stride, taps, weights, pixels, channels, all_sums] = line;
  const uint8_t* input = windows + channel;
  int32_t* to = all_sums + channel;
  for (int64_t pixel = 0; pixel < pixels; ++pixel, input += pixel_stride, to += kBandColumns) {
    IntVector sums[Vectors][2];
    RUNNEL_UNROLLED (j, Vectors) sums[j][0] = sums[j][1] = hn::Zero(Ints());
    const int16_t* weight = weights + 2 * channel;
    for (size_t tap = 0; tap < taps.size(); tap += 2, weight += 2 * kBandColumns) {
      RUNNEL_UNROLLED (j, Vectors) {
        const uint8_t* const from = input + j * kShortLanes;
        const ShortVector first = hn::PromoteTo(d, hn::LoadU(Bytes(), from + taps[tap]));
        const ShortVector second = hn::PromoteTo(d, hn::LoadU(Bytes(), from + taps[tap + 1]));
        const ShortVector pairs[2] = {hn::InterleaveLower(d, first, second),
                                      hn::InterleaveUpper(d, first, second)};
        RUNNEL_UNROLLED (i, 2) {
          const ShortVector factors = hn::LoadU(d, weight + (2 * j + i) * kShortLanes);
          sums[j][i] = hn::Add(sums[j][i], hn::WidenMulPairwiseAdd(Ints(), pairs[i], factors));
        }
      }
    }
    RUNNEL_UNROLLED (j, Vectors) StoreInOrder(sums[j][0], sums[j][1], to + j * kShortLanes);
  }
}

void Convolve(const Int8DepthwiseLine& line) {
  int64_t channel = 0;
  for (; line.channels - channel > kShortLanes; channel += 2 * kShortLanes)
    SumWindows<2>(line, channel);
  if (channel < line.channels) SumWindows<1>(line, channel);
}

const Int8DepthwiseLoops& OwnInt8DepthwiseLoops() {
  static constexpr Int8DepthwiseLoops kLoops = {Widen, Convolve};
  return kLoops;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnInt8DepthwiseLoops);

const Int8DepthwiseLoops& GetInt8DepthwiseLoops() {
  return HWY_DYNAMIC_DISPATCH(OwnInt8DepthwiseLoops)();
}

}  // namespace runnel::simd
#endif
