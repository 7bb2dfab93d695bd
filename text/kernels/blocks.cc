#include "runnel/text/kernels/blocks.h"

#include <cstring>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "text/kernels/blocks.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "text/kernels/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::text::kernels::HWY_NAMESPACE {
namespace {

using simd::HWY_NAMESPACE::Within;

HWY_INLINE Vector Repeat(const uint8_t* floats, int64_t index) {
  float value;
  std::memcpy(&value, floats + index * kWordBytes, sizeof(value));
  return hn::Set(Floats(), value);
}

template <Storage S>
void UnpackAs(const PackedLayout& layout, const uint8_t* matrix, int64_t panel, int64_t block,
              float* weights) {
  constexpr int kInWord = 32 / BitsOf(S);
  const Floats d;
  const uint8_t* const lines = matrix + layout.OffsetOf(panel, block);
  const uint8_t* const factors = matrix + block * kBlock * kWordBytes;
  const uint8_t* const means = factors + layout.means_offset();
  for (int j = 0; j < kVectors; ++j) {
    for (int line = 0; line < BitsOf(S); ++line) {
      const Words words = LoadWords(lines + line * kLineBytes + j * kVectorBytes);
      RUNNEL_UNROLLED (index, kInWord) {
        const int64_t k = int64_t{line} * kInWord + index;
        Vector value;
        if constexpr (IsQuantized(S)) {
          const Words codes = LoadCodes<S>(lines, j);
          const Words levels = hn::And(hn::ShiftRightSame(words, ShiftOf(S, index)),
                                       hn::Set(Ints(), (1 << BitsOf(S)) - 1));
          value = hn::NegMulAdd(ZerosOf(codes), hn::Set(d, ZeroStep(S)), hn::ConvertTo(d, levels));
          value = hn::MulAdd(hn::Mul(value, ScalesOf(codes)), Repeat(factors, k), Repeat(means, k));
        } else {
          value = FloatsOf<S>(words, index == 1);
        }
        hn::StoreU(value, d, weights + k * kPanel + j * kLanes);
      }
    }
  }
}

void OwnUnpackBlock(const PackedLayout& layout, const uint8_t* matrix, int64_t panel, int64_t block,
                    float* weights) {
  using enum Storage;
  static constexpr std::array kByStorage = {UnpackAs<kFloat>, UnpackAs<kBFloat16>, UnpackAs<kHalf>,
                                            UnpackAs<kInt8>, UnpackAs<kInt4>};
  kByStorage[static_cast<int>(layout.storage)](layout, matrix, panel, block, weights);
}

// Of 16 by 16 floats, in squares of 4.
void OwnTranspose(const float* from, float* to) {
  const hn::FixedTag<float, 4> d;
  for (int64_t i = 0; i < kPanel; i += 4) {
    for (int64_t j = 0; j < kPanel; j += 4) {
      hn::Vec<decltype(d)> rows[4];
      RUNNEL_UNROLLED (r, 4) rows[r] = hn::LoadU(d, from + (i + r) * kPanel + j);
      const auto even_low = hn::InterleaveLower(d, rows[0], rows[2]);
      const auto odd_low = hn::InterleaveLower(d, rows[1], rows[3]);
      const auto even_high = hn::InterleaveUpper(d, rows[0], rows[2]);
      const auto odd_high = hn::InterleaveUpper(d, rows[1], rows[3]);
      hn::StoreU(hn::InterleaveLower(d, even_low, odd_low), d, to + j * kPanel + i);
      hn::StoreU(hn::InterleaveUpper(d, even_low, odd_low), d, to + (j + 1) * kPanel + i);
      hn::StoreU(hn::InterleaveLower(d, even_high, odd_high), d, to + (j + 2) * kPanel + i);
      hn::StoreU(hn::InterleaveUpper(d, even_high, odd_high), d, to + (j + 3) * kPanel + i);
    }
  }
}

// The levels that some codes give.
template <Storage S>
struct Grid {
  static constexpr int kTop = (1 << BitsOf(S)) - 1;

  HWY_INLINE explicit Grid(Words codes)
      : inverse(hn::Div(hn::Set(Floats(), 1), ScalesOf(codes))),
        zero(hn::Mul(ZerosOf(codes), hn::Set(Floats(), ZeroStep(S)))) {}

  HWY_INLINE Vector Place(const float* weights) const {
    return hn::MulAdd(hn::LoadU(Floats(), weights), inverse, zero);
  }
  static HWY_INLINE Vector Nearest(Vector place) { return hn::Round(Within(0, kTop, place)); }

  Vector inverse;
  Vector zero;
};

// Those that spread [low, high] over `steps`, centred but for `shift` steps of the zero point.
template <Storage S>
HWY_INLINE Words CodesFor(Vector low, Vector high, float steps, float shift) {
  const Floats d;
  const Words wanted = hn::BitCast(Ints(), hn::Mul(hn::Sub(high, low), hn::Set(d, 1 / steps)));
  const Words rounded = hn::Add(wanted, hn::Set(Ints(), (1 << (kScaleShift - 1)) - kLeastScale));
  const Words scale =
      hn::ShiftLeft<kZeroBits>(hn::Clamp(hn::ShiftRight<kScaleShift>(rounded), hn::Zero(Ints()),
                                         hn::Set(Ints(), 0xFFFF >> kZeroBits)));
  const Vector twice_zero =
      hn::Sub(hn::Set(d, Grid<S>::kTop), hn::Div(hn::Add(high, low), ScalesOf(scale)));
  const Vector zero = hn::MulAdd(twice_zero, hn::Set(d, 0.5F / ZeroStep(S)), hn::Set(d, shift));
  return hn::Or(scale, hn::NearestInt(Within(0, kLargestZero, zero)));
}

template <Storage S>
HWY_INLINE Words BestCodes(const float* weights, const float* costs) {
  // With 16 levels it pays to clip a little. With 256 it does not, and the last try never clips.
  constexpr bool kIsCoarse = S == Storage::kInt4;
  constexpr int kScales = kIsCoarse ? 5 : 3;
  constexpr int kShift = kIsCoarse ? 1 : 0;
  const Floats d;
  Vector low = hn::Zero(d);
  Vector high = low;
  for (int k = 0; k < kBlock; ++k) {
    low = hn::Min(low, hn::LoadU(d, weights + k * kPanel));
    high = hn::Max(high, hn::LoadU(d, weights + k * kPanel));
  }
  Words best = hn::Zero(Ints());
  Vector least = hn::Inf(d);
  for (int i = 0; i < kScales; ++i) {
    for (int shift = -kShift; shift <= kShift; ++shift) {
      const Words codes = CodesFor<S>(low, high, kIsCoarse ? 16.5F - 0.5F * i : 252 - 3 * i, shift);
      const Grid<S> grid(codes);
      Vector sums[2] = {hn::Zero(d), hn::Zero(d)};
      RUNNEL_UNROLLED (k, kBlock) {
        const Vector place = grid.Place(weights + k * kPanel);
        const Vector miss = hn::Sub(place, grid.Nearest(place));
        sums[k % 2] = hn::MulAdd(hn::Mul(miss, miss), hn::Set(d, costs[k]), sums[k % 2]);
      }
      const Vector scale = ScalesOf(codes);
      const Vector error = hn::Mul(hn::Add(sums[0], sums[1]), hn::Mul(scale, scale));
      best = hn::IfThenElse(hn::RebindMask(Ints(), hn::Lt(error, least)), codes, best);
      least = hn::Min(least, error);
    }
  }
  return best;
}

template <Storage S>
void QuantizeAs(const float* weights, const float* costs, uint8_t* block) {
  constexpr int kInWord = 32 / BitsOf(S);
  const hn::ScalableTag<uint8_t> bytes;
  const hn::Rebind<uint16_t, Ints> shorts;
  auto* const all_codes = reinterpret_cast<uint16_t*>(block + BitsOf(S) * kLineBytes);
  for (int j = 0; j < kVectors; ++j, weights += kLanes) {
    const Words codes = BestCodes<S>(weights, costs);
    hn::StoreU(hn::DemoteTo(shorts, codes), shorts, all_codes + j * kLanes);
    const Grid<S> grid(codes);
    for (int64_t line = 0; line < BitsOf(S); ++line) {
      Words words = hn::Zero(Ints());
      RUNNEL_UNROLLED (index, kInWord) {
        const Vector level = grid.Nearest(grid.Place(weights + (line * kInWord + index) * kPanel));
        words = hn::Or(words, hn::ShiftLeftSame(hn::NearestInt(level), ShiftOf(S, index)));
      }
      hn::StoreU(hn::BitCast(bytes, words), bytes, block + line * kLineBytes + j * kVectorBytes);
    }
  }
}

void OwnQuantizeBlock(Storage storage, const float* weights, const float* costs, uint8_t* block) {
  if (storage == Storage::kInt8) return QuantizeAs<Storage::kInt8>(weights, costs, block);
  QuantizeAs<Storage::kInt4>(weights, costs, block);
}

}  // namespace
}  // namespace runnel::text::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::text::kernels {

HWY_EXPORT(OwnUnpackBlock);
HWY_EXPORT(OwnTranspose);
HWY_EXPORT(OwnQuantizeBlock);

void UnpackBlock(const PackedLayout& layout, const uint8_t* matrix, int64_t panel, int64_t block,
                 FloatBlock& weights) {
  HWY_DYNAMIC_DISPATCH(OwnUnpackBlock)(layout, matrix, panel, block, weights.data());
}

void TransposeBlock(const FloatBlock& weights, float* first_panel, float* second_panel) {
  HWY_DYNAMIC_DISPATCH(OwnTranspose)(weights.data(), first_panel);
  HWY_DYNAMIC_DISPATCH(OwnTranspose)(weights.data() + kPanel * kPanel, second_panel);
}

void QuantizeBlock(Storage storage, const FloatBlock& weights, const float* costs, uint8_t* block) {
  HWY_DYNAMIC_DISPATCH(OwnQuantizeBlock)(storage, weights.data(), costs, block);
}

}  // namespace runnel::text::kernels
#endif
