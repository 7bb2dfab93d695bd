// Reads the words and the codes of packed_layout.h. It is included once for each instruction set,
// so its guard toggles.

#if defined(RUNNEL_TEXT_KERNELS_WORDS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_TEXT_KERNELS_WORDS_INL_H_
#undef RUNNEL_TEXT_KERNELS_WORDS_INL_H_
#else
#define RUNNEL_TEXT_KERNELS_WORDS_INL_H_
#endif

#include "runnel/kernels/simd/post_ops-inl.h"
#include "runnel/text/kernels/packed_layout.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::text::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using simd::HWY_NAMESPACE::Floats;
using simd::HWY_NAMESPACE::kLanes;
using simd::HWY_NAMESPACE::Vector;
using Ints = hn::ScalableTag<int32_t>;
using Words = hn::Vec<Ints>;

// Of a line.
constexpr int kVectors = kPanel / kLanes;
constexpr int64_t kVectorBytes = kLanes * kWordBytes;

// A code's scale is the bits 18 to 27 of a float, counted from 2^-20.
constexpr int kZeroBits = 6;
constexpr int kScaleShift = 18;
constexpr int32_t kLeastScale = (127 - 20) << 23;
constexpr int32_t kLargestZero = (1 << kZeroBits) - 1;

// The levels that one step of the zero point is worth.
constexpr float ZeroStep(Storage storage) {
  return static_cast<float>(1 << BitsOf(storage)) / (1 << kZeroBits);
}

// Where a word has its level of that index. One mask then gives the first half of the levels, each
// in twice its bits, and a shift before it the second half.
constexpr int ShiftOf(Storage storage, int index) {
  const int bits = BitsOf(storage);
  return index % (16 / bits) * 2 * bits + index / (16 / bits) * bits;
}

HWY_INLINE Words LoadWords(const uint8_t* from) {
  return hn::BitCast(Ints(), hn::LoadU(hn::ScalableTag<uint8_t>(), from));
}

HWY_INLINE Vector LoadFloats(const uint8_t* from) { return hn::BitCast(Floats(), LoadWords(from)); }

// The first or the second float of each word.
template <Storage S>
HWY_INLINE Vector FloatsOf(Words words, bool second) {
  if constexpr (S == Storage::kFloat) {
    return hn::BitCast(Floats(), words);
  } else if constexpr (S == Storage::kBFloat16) {
    return hn::BitCast(
        Floats(), second ? hn::And(words, hn::Set(Ints(), -0x10000)) : hn::ShiftLeft<16>(words));
  } else {
    const auto bits = hn::BitCast(hn::ScalableTag<uint32_t>(), words);
    const auto halves =
        hn::TruncateTo(hn::Rebind<uint16_t, Ints>(), second ? hn::ShiftRight<16>(bits) : bits);
    return hn::PromoteTo(Floats(), hn::BitCast(hn::Rebind<hwy::float16_t, Ints>(), halves));
  }
}

template <Storage S>
HWY_INLINE Words LoadCodes(const uint8_t* block, int64_t vector) {
  const auto* const codes = reinterpret_cast<const uint16_t*>(block + BitsOf(S) * kLineBytes);
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint16_t, Ints>(), codes + vector * kLanes));
}

HWY_INLINE Vector ScalesOf(Words codes) {
  const Words bits = hn::ShiftLeft<kScaleShift>(hn::ShiftRight<kZeroBits>(codes));
  return hn::BitCast(Floats(), hn::Add(bits, hn::Set(Ints(), kLeastScale)));
}

// In steps of ZeroStep.
HWY_INLINE Vector ZerosOf(Words codes) {
  return hn::ConvertTo(Floats(), hn::And(codes, hn::Set(Ints(), kLargestZero)));
}

}  // namespace runnel::text::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
