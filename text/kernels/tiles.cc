// A tile is a few rows by one panel, with its sums in registers. Weights are widened only there.
//
// Integer products are those that x86 has without VNNI: 16 by 16 bits for int8, and 8 by 8 bits for
// int4, where a block's sums fit in 16 bits. Neither can saturate.

#include "runnel/text/kernels/tiles.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "text/kernels/tiles.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "text/kernels/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::text::kernels::HWY_NAMESPACE {
namespace {

using Shorts = hn::ScalableTag<int16_t>;

// Floats have up to 12 vectors of sums. Integers have 8, as their products need registers too.
constexpr int TileRows(Storage storage) {
  return std::min(8, (IsQuantized(storage) ? 8 : 12) / kVectors);
}

// A block of one row. A strip of TileRows, or of what rows are left, has them block by block. One
// more follows, whose `sum` is the row's product with the matrix's means.
template <Storage S>
struct Rounded {
  using Level = std::conditional_t<S == Storage::kInt8, int16_t, int8_t>;
  Level levels[kBlock];
  float scale;
  // Of the values that the levels stand for, times ZeroStep.
  float sum;
};

// Makes the compiler forget what the pointer is, so that it loads again instead of spilling.
HWY_INLINE const uint8_t* Opaque(const uint8_t* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Fetches each panel a little ahead of `at`, and near the `end` of the first one, those of the next
// tile. A whole tile ahead is a fifth slower for long panels.
template <int Panels, int64_t Bytes>
HWY_INLINE void Prefetch(const uint8_t* at, const uint8_t* end, int64_t panel_bytes) {
  const uint8_t* ahead = at + 1024;
  if (ahead >= end) ahead += (Panels - 1) * panel_bytes;
  RUNNEL_UNROLLED (panel, Panels) {
    RUNNEL_UNROLLED (line, CeilDiv(Bytes, kLineBytes))
      __builtin_prefetch(ahead + panel * panel_bytes + line * kLineBytes);
  }
}

HWY_INLINE const uint8_t* PanelOf(const uint8_t* first, int64_t panel_bytes, int64_t vector) {
  return first + vector / kVectors * panel_bytes;
}

template <Storage S, int Rows, int Vectors>
HWY_INLINE void AddInput(const float* const (&x)[Rows], int64_t input, bool second,
                         const uint8_t* line, int64_t panel_bytes, Vector (&sums)[Rows][Vectors]) {
  Vector weights[Vectors];
  RUNNEL_UNROLLED (j, Vectors) {
    weights[j] =
        FloatsOf<S>(LoadWords(PanelOf(line, panel_bytes, j) + j % kVectors * kVectorBytes), second);
  }
  RUNNEL_UNROLLED (i, Rows) {
    const Vector value = hn::Set(Floats(), x[i][input]);
    RUNNEL_UNROLLED (j, Vectors) simd::HWY_NAMESPACE::Accumulate(value, weights[j], sums[i][j]);
  }
}

template <Storage S, int Rows, int Panels>
  requires(!IsQuantized(S))
HWY_NOINLINE void MultiplyTile(const Product& p, const uint8_t* strip, const uint8_t* line,
                               float* y, int64_t y_stride) {
  constexpr int kWidth = Panels * kVectors;
  const Floats d;
  const float* x[Rows];
  Vector sums[Rows][kWidth];
  RUNNEL_UNROLLED (i, Rows) {
    x[i] = reinterpret_cast<const float*>(strip + i * p.x_row_bytes);
    RUNNEL_UNROLLED (j, kWidth)
      sums[i][j] = p.accumulates ? hn::LoadU(d, y + i * y_stride + j * kLanes) : hn::Zero(d);
  }
  const int64_t panel_bytes = p.panel_bytes;
  const int64_t inputs = p.inputs;
  const uint8_t* const panel_end = line + panel_bytes;
  constexpr int64_t kPairBytes = BitsOf(S) / 16 * kLineBytes;
  for (int64_t k = 0; k + 1 < inputs; k += 2, line += kPairBytes) {
    Prefetch<Panels, kPairBytes>(line, panel_end, panel_bytes);
    AddInput<S>(x, k, false, line, panel_bytes, sums);
    line = Opaque(line);
    AddInput<S>(x, k + 1, true, line + kPairBytes - kLineBytes, panel_bytes, sums);
  }
  if (inputs % 2 != 0) AddInput<S>(x, inputs - 1, false, line, panel_bytes, sums);
  RUNNEL_UNROLLED (i, Rows)
    RUNNEL_UNROLLED (j, kWidth) hn::StoreU(sums[i][j], d, y + i * y_stride + j * kLanes);
}

// Adds the products of half a word's levels. For int4, a word of `sum` is two sums of 16 bits.
template <Storage S>
HWY_INLINE void AddProducts(Words weights, Words x, bool is_first, Words& sum) {
  if constexpr (S == Storage::kInt8) {
    const Words products =
        hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), weights), hn::BitCast(Shorts(), x));
    sum = is_first ? products : hn::Add(sum, products);
  } else {
    const auto products =
        hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(hn::ScalableTag<uint8_t>(), weights),
                                   hn::BitCast(hn::ScalableTag<int8_t>(), x));
    sum = hn::BitCast(Ints(), is_first ? products : hn::Add(hn::BitCast(Shorts(), sum), products));
  }
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // Otherwise GCC makes a tree of the additions, and spills its branches.
  auto raw = sum.raw;
  asm volatile("" : "+v"(raw));
  sum.raw = raw;
#endif
}

template <Storage S, int Rows, int Vectors>
HWY_INLINE void SumBlock(const Rounded<S>* x, const uint8_t* block, int64_t panel_bytes,
                         Words (&sums)[Rows][Vectors]) {
  const Words mask = hn::Set(Ints(), S == Storage::kInt8 ? 0x00FF00FF : 0x0F0F0F0F);
  RUNNEL_UNROLLED (step, int64_t{2} * BitsOf(S)) {
    Words weights[Vectors];
    RUNNEL_UNROLLED (j, Vectors) {
      const Words words = LoadWords(PanelOf(block, panel_bytes, j) + step / 2 * kLineBytes +
                                    j % kVectors * kVectorBytes);
      weights[j] = hn::And(step % 2 == 0 ? words : hn::ShiftRight<BitsOf(S)>(words), mask);
    }
    RUNNEL_UNROLLED (i, Rows) {
      // As a float, the broadcast takes no arithmetic unit.
      float word;
      std::memcpy(&word, x[i].levels + step * 16 / BitsOf(S), sizeof(word));
      const Words levels = hn::BitCast(Ints(), hn::Set(Floats(), word));
      RUNNEL_UNROLLED (j, Vectors) AddProducts<S>(weights[j], levels, step == 0, sums[i][j]);
    }
  }
}

template <Storage S, int Rows, int Panels>
  requires(IsQuantized(S))
HWY_NOINLINE void MultiplyTile(const Product& p, const uint8_t* strip, const uint8_t* block,
                               float* y, int64_t y_stride) {
  constexpr int kWidth = Panels * kVectors;
  const Floats d;
  const auto* x = reinterpret_cast<const Rounded<S>*>(strip);
  const Rounded<S>* const end = x + CeilDiv(p.inputs, kBlock) * Rows;
  const int64_t panel_bytes = p.panel_bytes;
  const uint8_t* const panel_end = block + panel_bytes;
  Vector totals[Rows][kWidth];
  RUNNEL_UNROLLED (i, Rows)
    RUNNEL_UNROLLED (j, kWidth) totals[i][j] = hn::Set(d, end[i].sum);
  for (; x != end; x += Rows, block += BlockBytes(S)) {
    Prefetch<Panels, BlockBytes(S)>(block, panel_end, panel_bytes);
    Words sums[Rows][kWidth] = {};
    SumBlock<S>(x, block, panel_bytes, sums);
    RUNNEL_UNROLLED (j, kWidth) {
      const Words codes = LoadCodes<S>(PanelOf(block, panel_bytes, j), j % kVectors);
      const Vector scales = ScalesOf(codes);
      const Vector zeros = ZerosOf(codes);
      RUNNEL_UNROLLED (i, Rows) {
        Words sum = sums[i][j];
        if constexpr (S == Storage::kInt4)
          sum = hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), sum), hn::Set(Shorts(), 1));
        const Vector scaled = hn::Mul(hn::ConvertTo(d, sum), hn::Set(d, x[i].scale));
        simd::HWY_NAMESPACE::Accumulate(hn::NegMulAdd(zeros, hn::Set(d, x[i].sum), scaled), scales,
                                        totals[i][j]);
      }
    }
  }
  RUNNEL_UNROLLED (i, Rows)
    RUNNEL_UNROLLED (j, kWidth) hn::StoreU(totals[i][j], d, y + i * y_stride + j * kLanes);
}

// The strip that begins at `row` crosses all the panels.
template <Storage S, int Rows>
void MultiplyStrip(const Product& p, int64_t row) {
  if constexpr (Rows > 1) {
    if (p.rows - row < Rows) return MultiplyStrip<S, Rows - 1>(p, row);
  }
  const uint8_t* const strip = static_cast<const uint8_t*>(p.x) + row * p.x_row_bytes;
  const auto* panel = static_cast<const uint8_t*>(p.panels);
  float* y = p.y + row * p.y_stride;
  int64_t left = p.units;
  // One row by one panel has too few sums to hide the wait for each.
  if constexpr (Rows == 1) {
    for (; left >= 2 * kPanel; left -= 2 * kPanel, y += 2 * kPanel, panel += 2 * p.panel_bytes)
      MultiplyTile<S, 1, 2>(p, strip, panel, y, p.y_stride);
  }
  for (; left >= kPanel; left -= kPanel, y += kPanel, panel += p.panel_bytes)
    MultiplyTile<S, Rows, 1>(p, strip, panel, y, p.y_stride);
  if (left == 0) return;
  float padded[Rows * kPanel] = {};
  for (int i = 0; i < Rows && p.accumulates; ++i)
    std::copy_n(y + i * p.y_stride, left, padded + i * kPanel);
  MultiplyTile<S, Rows, 1>(p, strip, panel, padded, kPanel);
  for (int i = 0; i < Rows; ++i) std::copy_n(padded + i * kPanel, left, y + i * p.y_stride);
}

template <Storage S>
void MultiplyAs(const Product& p) {
  for (int64_t row = 0; row < p.rows; row += TileRows(S)) MultiplyStrip<S, TileRows(S)>(p, row);
}

void OwnMultiply(Storage storage, const Product& product) {
  using enum Storage;
  static constexpr std::array kByStorage = {MultiplyAs<kFloat>, MultiplyAs<kBFloat16>,
                                            MultiplyAs<kHalf>, MultiplyAs<kInt8>,
                                            MultiplyAs<kInt4>};
  kByStorage[static_cast<int>(storage)](product);
}

// A NaN or an infinity in x reaches the result through `with_means`.
template <Storage S>
HWY_INLINE void RoundBlock(const float* x, const uint8_t* factors, const uint8_t* means,
                           Vector& with_means, Rounded<S>& to) {
  using Level = typename Rounded<S>::Level;
  constexpr float kTop = std::numeric_limits<Level>::max();
  const Floats d;
  Vector values[kBlock / kLanes];
  // So that its inverse is finite.
  Vector largest = hn::Set(d, 1e-30F);
  RUNNEL_UNROLLED (j, kBlock / kLanes) {
    const Vector given = hn::LoadU(d, x + j * kLanes);
    with_means = hn::MulAdd(given, LoadFloats(means + j * kVectorBytes), with_means);
    values[j] = hn::Mul(given, LoadFloats(factors + j * kVectorBytes));
    largest = hn::Max(largest, hn::Abs(values[j]));
  }
  largest = hn::MaxOfLanes(d, largest);
  const Vector inverse = hn::Div(hn::Set(d, kTop), largest);
  Words sum = hn::Zero(Ints());
  RUNNEL_UNROLLED (j, kBlock / kLanes) {
    const Words levels = hn::NearestInt(hn::Mul(values[j], inverse));
    const hn::Rebind<Level, Ints> narrow;
    hn::StoreU(hn::DemoteTo(narrow, levels), narrow, to.levels + j * kLanes);
    sum = hn::Add(sum, levels);
  }
  to.scale = hn::GetLane(largest) * (1 / kTop);
  to.sum = static_cast<float>(hn::ReduceSum(Ints(), sum)) * to.scale * ZeroStep(S);
}

template <Storage S>
void RoundRowsFor(const PackedLayout& layout, const uint8_t* matrix, const float* x, int64_t rows,
                  void* rounded) {
  const int64_t inputs = layout.inputs;
  const int64_t blocks = layout.blocks();
  const uint8_t* const means = matrix + layout.means_offset();
  for (int64_t row = 0; row < rows; ++row, x += inputs) {
    const int64_t first = row - row % TileRows(S);
    const int64_t height = std::min<int64_t>(TileRows(S), rows - first);
    Rounded<S>* to = static_cast<Rounded<S>*>(rounded) + first * (blocks + 1) + (row - first);
    Vector with_means = hn::Zero(Floats());
    for (int64_t k = 0; k < inputs; k += kBlock, to += height) {
      float padded[kBlock];
      const bool is_whole = k + kBlock <= inputs;
      if (!is_whole) std::fill(std::copy(x + k, x + inputs, padded), padded + kBlock, 0.0F);
      RoundBlock(is_whole ? x + k : padded, matrix + k * kWordBytes, means + k * kWordBytes,
                 with_means, *to);
    }
    to->sum = hn::ReduceSum(Floats(), with_means);
  }
}

void OwnRoundRows(const PackedLayout& layout, const uint8_t* matrix, const float* x, int64_t rows,
                  void* rounded) {
  (layout.storage == Storage::kInt8
       ? RoundRowsFor<Storage::kInt8>
       : RoundRowsFor<Storage::kInt4>)(layout, matrix, x, rows, rounded);
}

}  // namespace
}  // namespace runnel::text::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::text::kernels {

HWY_EXPORT(OwnMultiply);
HWY_EXPORT(OwnRoundRows);

void Multiply(Storage storage, const Product& product) {
  HWY_DYNAMIC_DISPATCH(OwnMultiply)(storage, product);
}

int64_t RoundedRowBytes(const PackedLayout& layout) {
  return (layout.blocks() + 1) * (layout.storage == Storage::kInt8
                                      ? sizeof(HWY_NAMESPACE::Rounded<Storage::kInt8>)
                                      : sizeof(HWY_NAMESPACE::Rounded<Storage::kInt4>));
}

void RoundRows(const PackedLayout& layout, const uint8_t* matrix, const float* x, int64_t rows,
               void* rounded) {
  HWY_DYNAMIC_DISPATCH(OwnRoundRows)(layout, matrix, x, rows, rounded);
}

}  // namespace runnel::text::kernels
#endif
