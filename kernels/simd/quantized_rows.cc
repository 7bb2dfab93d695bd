#include "runnel/kernels/simd/quantized_rows.h"

#include <limits>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quantized_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// Four vectors are folded among themselves first, so that few instructions wait on the last.
Range RangeOf(const float* x, int64_t count) {
  const hn::ScalableTag<float> d;
  const auto width = static_cast<int64_t>(hn::Lanes(d));
  auto low = hn::Zero(d), high = hn::Zero(d);
  auto has_nan = hn::MaskFalse(d);
  for (; count >= 4 * width; count -= 4 * width, x += 4 * width) {
    const auto v0 = hn::LoadU(d, x), v1 = hn::LoadU(d, x + width);
    const auto v2 = hn::LoadU(d, x + 2 * width), v3 = hn::LoadU(d, x + 3 * width);
    low = hn::Min(low, hn::Min(hn::Min(v0, v1), hn::Min(v2, v3)));
    high = hn::Max(high, hn::Max(hn::Max(v0, v1), hn::Max(v2, v3)));
    has_nan = hn::Or(has_nan, hn::Or(hn::IsEitherNaN(v0, v1), hn::IsEitherNaN(v2, v3)));
  }
  ForEachVector<float>(count, [&](auto lanes) HWY_ATTR {
    const auto value = lanes.Load(x);
    low = hn::Min(low, value);
    high = hn::Max(high, value);
    has_nan = hn::Or(has_nan, hn::IsNaN(value));
  });
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  if (!hn::AllFalse(d, has_nan)) return {kNaN, kNaN};
  return {hn::ReduceMin(d, low), hn::ReduceMax(d, high)};
}

// A shuffle looks up 16 entries, and gives 0 for an index with its top bit set. The saturating
// addition sets that bit in all the indices that belong to the table's other parts.
void LookUp(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count) {
  int64_t i = 0;
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) {
    const hn::ScalableTag<uint8_t> d;
    const auto width = static_cast<int64_t>(hn::Lanes(d));
    for (; i + width <= count; i += width) {
      auto indices = hn::LoadU(d, x + i);
      auto found = hn::Zero(d);
      for (int part = 0; part < 256; part += 16) {
        found = hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(d, table + part),
                                                      hn::SaturatedAdd(indices, hn::Set(d, 0x70))));
        indices = hn::Sub(indices, hn::Set(d, 16));
      }
      hn::StoreU(found, d, y + i);
    }
  }
  for (; i < count; ++i) y[i] = table[x[i]];
}

void Maximum(std::span<const uint8_t* const> rows, uint8_t flip, uint8_t* y, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  const auto flips = hn::Set(d, flip);
  ForEachVector<uint8_t>(count, [&](auto lanes) HWY_ATTR {
    auto largest = hn::Zero(d);
    for (const uint8_t* row : rows) largest = hn::Max(largest, hn::Xor(lanes.Load(row), flips));
    lanes.Store(hn::Xor(largest, flips), y);
  });
}

// Weights come from memory, and the CPU does not read ahead into another page.
void Dequantize(const BytePanel& panel, float* y) {
  constexpr int64_t kAhead = 1024;
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> integers;
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  auto [bytes, rows, columns, scales, zero_points] = panel;
  const auto width = static_cast<int64_t>(hn::Lanes(d));
  // A few rows at a time, so that a column's numbers stay in registers.
  constexpr int64_t kRows = 4;
  for (; rows > 0; rows -= kRows, bytes += kRows * columns, y += kRows * columns) {
    for (int64_t line = 0; line < kRows * columns; line += 64)
      __builtin_prefetch(bytes + line + kAhead);
    for (int64_t j = 0; j < columns; j += width) {
      const auto scale = hn::LoadU(d, scales + j), zero_point = hn::LoadU(d, zero_points + j);
      const auto convert = [&](int64_t at) HWY_ATTR {
        const auto value = hn::ConvertTo(d, hn::PromoteTo(integers, hn::LoadU(narrow, bytes + at)));
        hn::StoreU(hn::Mul(hn::Sub(value, zero_point), scale), d, y + at);
      };
      if (rows >= kRows) {
        HWY_UNROLL(4)
        for (int64_t i = 0; i < kRows; ++i) convert(i * columns + j);
      } else {
        for (int64_t i = 0; i < rows; ++i) convert(i * columns + j);
      }
    }
  }
}

const QuantizedRows& OwnRows() {
  static constexpr QuantizedRows kRows = {RangeOf, LookUp, Maximum, Dequantize};
  return kRows;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnRows);

const QuantizedRows& GetQuantizedRows() { return HWY_DYNAMIC_DISPATCH(OwnRows)(); }

}  // namespace runnel::simd
#endif
