#include "runnel/kernels/simd/int8_rows.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/int8_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

using Ints = hn::ScalableTag<int32_t>;
using Shorts = hn::ScalableTag<int16_t>;
using Bytes = hn::ScalableTag<uint8_t>;
using IntVector = hn::Vec<Ints>;
using ShortVector = hn::Vec<Shorts>;
using ByteVector = hn::Vec<Bytes>;

// The vectors of floats that make one of bytes.
constexpr int kGroup = 4;
constexpr int64_t kGroupColumns = kGroup * kLanes;

void Flip(uint8_t* bytes, int64_t count) {
  const ByteVector top = hn::Set(Bytes(), 0x80);
  int64_t i = 0;
  for (; i + kGroupColumns <= count; i += kGroupColumns)
    hn::StoreU(hn::Xor(hn::LoadU(Bytes(), bytes + i), top), Bytes(), bytes + i);
  for (; i < count; ++i) bytes[i] ^= 0x80;
}

uint32_t Sum(const uint8_t* bytes, int64_t count) {
  auto sums = hn::SumsOf8(hn::LoadN(Bytes(), bytes, count % kGroupColumns));
  for (int64_t i = count % kGroupColumns; i < count; i += kGroupColumns)
    sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(Bytes(), bytes + i)));
  return static_cast<uint32_t>(hn::ReduceSum(hn::ScalableTag<uint64_t>(), sums));
}

void SubtractProducts(const int32_t* of_rows, const int32_t* of_columns, int64_t rows,
                      int32_t* sums) {
  const Ints d;
  for (int64_t i = 0; i < rows; ++i, sums += kBandColumns) {
    const IntVector factor = hn::Set(d, of_rows[i]);
    for (int64_t j = 0; j < kBandColumns; j += kLanes)
      hn::StoreU(hn::NegMulAdd(factor, hn::LoadU(d, of_columns + j), hn::LoadU(d, sums + j)), d,
                 sums + j);
  }
}

void StoreIntegers(const int32_t* sums, const int32_t* offsets, const Int8Result& result) {
  const Ints d;
  auto* to = static_cast<int32_t*>(result.data);
  for (int64_t i = 0; i < result.rows; ++i, sums += kBandColumns, to += result.row_stride) {
    for (int64_t j = 0; j < result.columns; j += kLanes)
      StoreFirst(hn::Add(hn::LoadU(d, sums + j), hn::LoadU(d, offsets + j)), to + j,
                 std::min(kLanes, result.columns - j));
  }
}

// Highway's conversions and demotions take more instructions, for cases that cannot arise here.
#if HWY_TARGET == HWY_AVX3
#define RUNNEL_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define RUNNEL_X86(name) _mm256_##name
#else
#define RUNNEL_X86(name) _mm_##name
#endif

struct Quantizer {
  HWY_INLINE explicit Quantizer(const ByteScale& to)
      : reciprocal(hn::Set(Floats(), 1 / to.scale)),
        zero_point(hn::Set(Shorts(), static_cast<int16_t>(to.zero_point))),
        flip(hn::Set(Bytes(), to.flip)) {}

  template <int Vectors>
  HWY_INLINE ByteVector operator()(const Vector (&values)[Vectors]) const {
    const Vector enough = hn::Set(Floats(), 512);
    IntVector ints[kGroup];
#if HWY_ARCH_X86
    // NaN, and whatever else an int32 cannot hold, is converted to the lowest.
    RUNNEL_UNROLLED (j, kGroup)
      ints[j].raw =
          RUNNEL_X86(cvtps_epi32)(AtMost(enough, hn::Mul(values[j % Vectors], reciprocal)).raw);
    const ShortVector near = {RUNNEL_X86(packs_epi32)(ints[0].raw, ints[1].raw)};
    const ShortVector far = {RUNNEL_X86(packs_epi32)(ints[2].raw, ints[3].raw)};
    IntVector quads = {RUNNEL_X86(packus_epi16)(hn::SaturatedAdd(near, zero_point).raw,
                                                hn::SaturatedAdd(far, zero_point).raw)};
    // Packing keeps to blocks of 16 bytes, so each block now has a quad of each vector.
    if constexpr (kLanes > 4) {
      alignas(64) static constexpr auto kSources = [] {
        std::array<int32_t, kLanes> sources;
        for (int i = 0; i < kLanes; ++i) sources[i] = i % (kLanes / 4) * 4 + i / (kLanes / 4);
        return sources;
      }();
      quads = hn::TableLookupLanes(quads, hn::SetTableIndices(Ints(), kSources.data()));
    }
    return hn::Xor(hn::BitCast(Bytes(), quads), flip);
#else
    RUNNEL_UNROLLED (j, kGroup) {
      const Vector scaled = hn::Mul(values[j % Vectors], reciprocal);
      ints[j] = hn::NearestInt(hn::IfThenElse(hn::IsNaN(scaled), hn::Neg(enough), scaled));
    }
    const auto shifted = [&](int first) RUNNEL_INLINE_LAMBDA {
      return hn::SaturatedAdd(hn::OrderedDemote2To(Shorts(), ints[first], ints[first + 1]),
                              zero_point);
    };
    return hn::Xor(hn::OrderedDemote2To(Bytes(), shifted(0), shifted(2)), flip);
#endif
  }

  Vector reciprocal;
  ShortVector zero_point;
  ByteVector flip;
};

#undef RUNNEL_X86

// The first `count` bytes of the group. The others are 0.
template <bool IsWhole>
HWY_INLINE void LoadBytes(const uint8_t* from, int64_t count, bool is_signed,
                          IntVector (&values)[kGroup]) {
  HWY_ALIGN uint8_t part[kGroupColumns];
  if constexpr (!IsWhole) {
    hn::Store(hn::LoadN(Bytes(), from, count), Bytes(), part);
    from = part;
  }
  if (is_signed) {
    const auto* const signed_from = reinterpret_cast<const int8_t*>(from);
    RUNNEL_UNROLLED (j, kGroup)
      values[j] =
          hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<int8_t, Ints>(), signed_from + j * kLanes));
  } else {
    RUNNEL_UNROLLED (j, kGroup)
      values[j] = hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint8_t, Ints>(), from + j * kLanes));
  }
}

// Adds or multiplies by the first `count` floats, if there are any.
template <bool IsWhole, bool Multiplies = false, int Vectors>
HWY_INLINE void Apply(const float* operand, int64_t at, int64_t count, Vector (&values)[Vectors]) {
  if (operand == nullptr) return;
  RUNNEL_UNROLLED (j, Vectors) {
    if (!IsWhole && j * kLanes >= count) break;
    const float* const from = operand + at + j * kLanes;
    const Vector other =
        IsWhole ? hn::LoadU(Floats(), from) : hn::LoadN(Floats(), from, count - j * kLanes);
    values[j] = Multiplies ? hn::Mul(values[j], other) : hn::Add(values[j], other);
  }
}

// Goes down one group of columns. Each test in the loop always goes the same way, and is shared by
// the group's vectors.
template <int Vectors, bool IsWhole, bool ToBytes>
void StoreGroup(const int32_t* sums, const Int8PostOps& post_ops, const Int8Result& result,
                int64_t column) {
  const Floats d;
  const int64_t count = result.columns - column;
  // They are copied, since a store of bytes could otherwise change them.
  const auto [operands, low, high] = post_ops.floats;
  const bool has_rare_steps = operands[PostOps::kSecondShift] != nullptr ||
                              operands[PostOps::kScale] != nullptr ||
                              operands[PostOps::kBias] != nullptr;
  const bool clamps = low > -PostOps::kNoLimit || high < PostOps::kNoLimit;
  const Vector lowest = hn::Set(d, low);
  const Vector highest = hn::Set(d, high);
  IntVector offsets[Vectors];
  Vector scales[Vectors];
  RUNNEL_UNROLLED (j, Vectors) {
    offsets[j] = hn::LoadU(Ints(), post_ops.offsets + column + j * kLanes);
    scales[j] = hn::LoadU(d, post_ops.scales + column + j * kLanes);
  }
  constexpr ByteScale kUnused = {1, 0, 0};
  const bool has_round_trip = post_ops.round_trip.has_value();
  const ByteScale trip = post_ops.round_trip.value_or(kUnused);
  const Vector trip_scale = hn::Set(d, trip.scale);
  const Vector trip_reciprocal = hn::Set(d, 1 / trip.scale);
  const Vector trip_low = hn::Set(d, static_cast<float>(-trip.zero_point));
  const Vector trip_high = hn::Set(d, static_cast<float>(255 - trip.zero_point));
  const void* const residual = post_ops.residual;
  const int64_t residual_stride = post_ops.residual_row_stride;
  const bool has_residual_bytes = post_ops.residual_scale.has_value();
  const ByteScale of_residual = post_ops.residual_scale.value_or(kUnused);
  const Vector residual_scale = hn::Set(d, of_residual.scale);
  const IntVector residual_zero = hn::Set(Ints(), of_residual.zero_point - of_residual.flip);
  const Quantizer quantize(post_ops.result_scale.value_or(kUnused));
  const int64_t stride = result.row_stride;
  auto* to = static_cast<std::conditional_t<ToBytes, uint8_t, float>*>(result.data) + column;
  sums += column;
  for (int64_t rows = result.rows, at = column; rows > 0;
       --rows, sums += kBandColumns, at += residual_stride, to += stride) {
    Vector values[Vectors];
    RUNNEL_UNROLLED (j, Vectors) {
      const IntVector sum = hn::Add(hn::LoadU(Ints(), sums + j * kLanes), offsets[j]);
      values[j] = hn::Mul(hn::ConvertTo(d, sum), scales[j]);
    }
    Apply<IsWhole>(operands[PostOps::kShift], column, count, values);
    if (HWY_UNLIKELY(has_rare_steps)) {
      Apply<IsWhole>(operands[PostOps::kSecondShift], column, count, values);
      Apply<IsWhole, true>(operands[PostOps::kScale], column, count, values);
      Apply<IsWhole>(operands[PostOps::kBias], column, count, values);
    }
    if (has_round_trip) {
      // From here on, floats are whole numbers.
      const Vector rounder = hn::Set(d, 0x1.8p23F);
      RUNNEL_UNROLLED (j, Vectors) {
        // The low limit comes second, so that it replaces NaN.
        const Vector steps =
            hn::Min(hn::Max(hn::Mul(values[j], trip_reciprocal), trip_low), trip_high);
        values[j] = hn::Mul(hn::Sub(hn::Add(steps, rounder), rounder), trip_scale);
      }
    }
    if (has_residual_bytes) {
      IntVector bytes[kGroup];
      LoadBytes<IsWhole>(static_cast<const uint8_t*>(residual) + at, count, of_residual.flip != 0,
                         bytes);
      RUNNEL_UNROLLED (j, Vectors) {
        const Vector steps = hn::ConvertTo(d, hn::Sub(bytes[j], residual_zero));
        values[j] = hn::Add(values[j], hn::Mul(steps, residual_scale));
      }
    } else {
      Apply<IsWhole>(static_cast<const float*>(residual), at, count, values);
    }
    Apply<IsWhole>(operands[PostOps::kLastBias], column, count, values);
    if (clamps) {
      RUNNEL_UNROLLED (j, Vectors) values[j] = AtMost(highest, AtLeast(lowest, values[j]));
    }
    if constexpr (ToBytes && IsWhole) {
      hn::StoreU(quantize(values), Bytes(), to);
    } else if constexpr (ToBytes) {
      StoreFirst(quantize(values), to, count);
    } else {
      RUNNEL_UNROLLED (j, Vectors) {
        if (IsWhole || count >= (j + 1) * kLanes) {
          hn::StoreU(values[j], d, to + j * kLanes);
        } else if (count > j * kLanes) {
          StoreFirst(values[j], to + j * kLanes, count - j * kLanes);
        }
      }
    }
  }
}

template <bool ToBytes>
void StoreGroups(const int32_t* sums, const Int8PostOps& post_ops, const Int8Result& result) {
  for (int64_t column = 0; column < result.columns; column += kGroupColumns) {
    const int64_t count = result.columns - column;
    (count >= kGroupColumns ? StoreGroup<kGroup, true, ToBytes>
     : count > 2 * kLanes   ? StoreGroup<kGroup, false, ToBytes>
                            : StoreGroup<2, false, ToBytes>)(sums, post_ops, result, column);
  }
}

void StoreWithInt8PostOps(const int32_t* sums, const Int8PostOps& post_ops,
                          const Int8Result& result) {
  (post_ops.result_scale ? StoreGroups<true> : StoreGroups<false>)(sums, post_ops, result);
}

void StoreQuantized(const float* values, const ByteScale& scale, const Int8Result& result) {
  const Quantizer quantize(scale);
  const auto [rows, columns, data, stride] = result;
  auto* to = static_cast<uint8_t*>(data);
  for (int64_t i = 0; i < rows; ++i, values += kBandColumns, to += stride) {
    for (int64_t column = 0; column < columns; column += kGroupColumns) {
      Vector group[kGroup];
      RUNNEL_UNROLLED (j, kGroup) group[j] = hn::LoadU(Floats(), values + column + j * kLanes);
      StoreFirst(quantize(group), to + column, std::min(kGroupColumns, columns - column));
    }
  }
}

const Int8Rows& OwnInt8Rows() {
  static constexpr Int8Rows kRows = {
      Flip, Sum, SubtractProducts, StoreIntegers, StoreWithInt8PostOps, StoreQuantized};
  return kRows;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnInt8Rows);

const Int8Rows& GetInt8Rows() { return HWY_DYNAMIC_DISPATCH(OwnInt8Rows)(); }

}  // namespace runnel::simd
#endif
