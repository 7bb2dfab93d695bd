#include "runnel/kernels/simd/int8_tiles.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/int8_tiles.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

using Ints = hn::ScalableTag<int32_t>;
using Shorts = hn::ScalableTag<int16_t>;
using IntVector = hn::Vec<Ints>;
using ShortVector = hn::Vec<Shorts>;
constexpr int64_t kVectorBytes = kLanes * kQuad;

enum class RunSize { kSmall, kSafe, kLarge };

HWY_INLINE IntVector LoadQuads(const int8_t* from) {
  return hn::BitCast(Ints(), hn::LoadU(hn::ScalableTag<int8_t>(), from));
}

// The instructions of the inner loops are written out, so that GCC keeps their order and leaves
// each sum in its register.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
#define RUNNEL_HAS_BYTE_PRODUCTS 1

// Unlike vpbroadcastd, this takes no arithmetic unit on any CPU.
HWY_INLINE IntVector RepeatQuad(const uint8_t* quad) {
  IntVector result;
  asm volatile("vbroadcastss %1, %0"
               : "=v"(result.raw)
               : "m"(*reinterpret_cast<const uint8_t (*)[kQuad]>(quad)));
  return result;
}

HWY_INLINE void AddTo(IntVector& sum, IntVector term) {
  auto raw = sum.raw;
  asm volatile("vpaddd %1, %0, %0" : "+v"(raw) : "v"(term.raw));
  sum.raw = raw;
}

HWY_INLINE void AddQuad(IntVector a, IntVector b, IntVector& sum) {
  auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX2
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
#else
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#endif
  sum.raw = raw;
}

template <RunSize Size>
HWY_INLINE void AddRun(IntVector a, IntVector b, IntVector next_a, IntVector next_b,
                       IntVector& sum) {
  alignas(64) static constexpr auto kOnes = [] {
    std::array<int16_t, 2 * kLanes> ones;
    ones.fill(1);
    return ones;
  }();
  IntVector pairs;
  IntVector next;
  asm volatile("vpmaddubsw %2, %1, %0" : "=v"(pairs.raw) : "v"(a.raw), "v"(b.raw));
  asm volatile("vpmaddubsw %2, %1, %0" : "=v"(next.raw) : "v"(next_a.raw), "v"(next_b.raw));
  if constexpr (Size == RunSize::kSmall) {
    asm volatile("vpaddw %1, %0, %0" : "+v"(pairs.raw) : "v"(next.raw));
  } else {
    asm volatile("vpmaddwd %1, %0, %0" : "+v"(next.raw) : "m"(kOnes));
    AddTo(sum, next);
  }
  asm volatile("vpmaddwd %1, %0, %0" : "+v"(pairs.raw) : "m"(kOnes));
  AddTo(sum, pairs);
}

// Products fit in 16 bits together if neither their positive weights nor their negative ones come
// to more than 128, since 255 * 128 < 2^15.
HWY_INLINE RunSize SizeOf(const int8_t* run, int64_t width) {
  const hn::ScalableTag<int8_t> d;
  const auto add_pairs = [&](auto magnitudes) RUNNEL_INLINE_LAMBDA {
    return hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(hn::ScalableTag<uint8_t>(), magnitudes),
                                      hn::Set(d, 1));
  };
  ShortVector most_of_two = hn::Zero(Shorts());
  ShortVector most_of_four = most_of_two;
  for (int64_t at = 0; at < width * kQuad; at += kVectorBytes) {
    ShortVector positive = hn::Zero(Shorts());
    ShortVector negative = positive;
    RUNNEL_UNROLLED (quad, 2) {
      const auto weights = hn::LoadU(d, run + quad * width * kQuad + at);
      const auto clipped = hn::Max(weights, hn::Zero(d));
      const ShortVector above = add_pairs(clipped);
      const ShortVector below = add_pairs(hn::Sub(clipped, weights));
      most_of_two = hn::Max(most_of_two, hn::Max(above, below));
      positive = hn::Add(positive, above);
      negative = hn::Add(negative, below);
    }
    most_of_four = hn::Max(most_of_four, hn::Max(positive, negative));
  }
  const ShortVector limit = hn::Set(Shorts(), 128);
  if (hn::AllFalse(Shorts(), hn::Gt(most_of_four, limit))) return RunSize::kSmall;
  return hn::AllFalse(Shorts(), hn::Gt(most_of_two, limit)) ? RunSize::kSafe : RunSize::kLarge;
}

#else
#define RUNNEL_HAS_BYTE_PRODUCTS 0

HWY_INLINE IntVector RepeatQuad(const uint8_t* quad) {
  int32_t bits;
  std::memcpy(&bits, quad, sizeof(bits));
  return hn::Set(Ints(), bits);
}

HWY_INLINE void AddTo(IntVector& sum, IntVector term) { sum = hn::Add(sum, term); }

HWY_INLINE RunSize SizeOf(const int8_t* /*run*/, int64_t /*width*/) { return RunSize::kLarge; }

#endif

void OrderRuns(int8_t* panel, int64_t depth, int64_t width) {
  auto* const ends = reinterpret_cast<int32_t*>(panel + depth * width);
  int32_t* const runs = ends + 2;
  int64_t small_end = 0;
  int64_t safe_end = 0;
  for (int64_t run = 0; run < depth / kRun; ++run) {
    const RunSize size = SizeOf(panel + run * kRun * width, width);
    runs[run] = static_cast<int32_t>(run);
    if (size != RunSize::kLarge) std::swap(runs[run], runs[safe_end++]);
    if (size == RunSize::kSmall) std::swap(runs[safe_end - 1], runs[small_end++]);
  }
  ends[0] = static_cast<int32_t>(small_end);
  ends[1] = static_cast<int32_t>(safe_end);
}

// What a strip and a panel need besides their own addresses.
struct Tile {
  int64_t a_row_stride;
  int64_t depth;
  const int8_t* ahead;
  // For each turn of the inner loop.
  int64_t ahead_step;
};

template <int Rows, int Vectors>
HWY_INLINE void StoreSums(const IntVector (&sums)[Rows][Vectors], int32_t* to) {
  RUNNEL_UNROLLED (i, Rows)
    RUNNEL_UNROLLED (j, Vectors) hn::StoreU(sums[i][j], Ints(), to + i * kBandColumns + j * kLanes);
}

// 4 x 2 sums, a run of the panel and one of a, and two for products fill the 16 registers of AVX2.
struct ByRuns {
  static constexpr int kRows = 4;
  static constexpr int kVectors = 2;
  static constexpr int64_t kTurn = kRun;
  static constexpr int64_t kProductsPerCycle = kLanes == 16 ? 48 : kLanes == 8 ? 32 : 8;

#if RUNNEL_HAS_BYTE_PRODUCTS
  template <RunSize Size, int Rows, int Vectors>
  static HWY_INLINE void AddNarrow(const uint8_t* const (&a)[Rows], int64_t at, const int8_t* run,
                                   IntVector (&sums)[Rows][Vectors]) {
    IntVector b[2 * Vectors];
    RUNNEL_UNROLLED (j, 2 * Vectors) b[j] = LoadQuads(run + j * kVectorBytes);
    RUNNEL_UNROLLED (i, Rows) {
      const IntVector first = RepeatQuad(a[i] + at);
      const IntVector second = RepeatQuad(a[i] + at + kQuad);
      RUNNEL_UNROLLED (j, Vectors) AddRun<Size>(first, b[j], second, b[Vectors + j], sums[i][j]);
    }
  }
#endif

  // The even and the odd bytes of a quad are each widened where they lie.
  template <int Rows, int Vectors>
  static HWY_INLINE void AddWidened(const uint8_t* const (&a)[Rows], int64_t at, const int8_t* b,
                                    IntVector (&sums)[Rows][Vectors]) {
    const hn::ScalableTag<uint16_t> du;
    ShortVector even[Vectors];
    ShortVector odd[Vectors];
    RUNNEL_UNROLLED (j, Vectors) {
      const ShortVector both = hn::BitCast(Shorts(), LoadQuads(b + j * kVectorBytes));
      even[j] = hn::ShiftRight<8>(hn::ShiftLeft<8>(both));
      odd[j] = hn::ShiftRight<8>(both);
    }
    RUNNEL_UNROLLED (i, Rows) {
      const auto both = hn::BitCast(du, RepeatQuad(a[i] + at));
      const ShortVector low = hn::BitCast(Shorts(), hn::And(both, hn::Set(du, 0xFF)));
      RUNNEL_UNROLLED (j, Vectors) AddTo(sums[i][j], hn::WidenMulPairwiseAdd(Ints(), low, even[j]));
      const ShortVector high = hn::BitCast(Shorts(), hn::ShiftRight<8>(both));
      RUNNEL_UNROLLED (j, Vectors) AddTo(sums[i][j], hn::WidenMulPairwiseAdd(Ints(), high, odd[j]));
    }
  }

  template <int Rows, int Vectors>
  static void Multiply(Tile& tile, const uint8_t* strip, const int8_t* panel, int32_t* to) {
    constexpr int64_t kWidth = Vectors * kLanes;
    const uint8_t* a[Rows];
    IntVector sums[Rows][Vectors];
    RUNNEL_UNROLLED (i, Rows) {
      a[i] = strip + i * tile.a_row_stride;
      RUNNEL_UNROLLED (j, Vectors) sums[i][j] = hn::Zero(Ints());
    }
    const int8_t* ahead = tile.ahead;
    const int64_t step = tile.ahead_step;
    const auto* const ends = reinterpret_cast<const int32_t*>(panel + tile.depth * kWidth);
    const int32_t* const runs = ends + 2;
    const int32_t* run = runs;
#if RUNNEL_HAS_BYTE_PRODUCTS
    for (const int32_t* const end = runs + ends[0]; run != end; ++run, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      AddNarrow<RunSize::kSmall>(a, *run * kRun, panel + *run * kRun * kWidth, sums);
    }
    for (const int32_t* const end = runs + ends[1]; run != end; ++run, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      AddNarrow<RunSize::kSafe>(a, *run * kRun, panel + *run * kRun * kWidth, sums);
    }
#endif
    for (const int32_t* const end = runs + tile.depth / kRun; run != end; ++run, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      const int64_t at = *run * kRun;
      AddWidened(a, at, panel + at * kWidth, sums);
      AddWidened(a, at + kQuad, panel + (at + kQuad) * kWidth, sums);
    }
    tile.ahead = ahead;
    StoreSums(sums, to);
  }
};

#if RUNNEL_HAS_BYTE_PRODUCTS
// The tile is that of floats, for the same reason.
struct ByQuads {
  static constexpr int kRows = 6;
  static constexpr int kVectors = kLanes == 16 ? 4 : 2;
  static constexpr int64_t kTurn = kQuad;
  static constexpr int64_t kProductsPerCycle = kLanes == 16 ? 120 : 60;

  template <int Rows, int Vectors>
  static void Multiply(Tile& tile, const uint8_t* strip, const int8_t* panel, int32_t* to) {
    const uint8_t* a[Rows];
    IntVector sums[Rows][Vectors];
    RUNNEL_UNROLLED (i, Rows) {
      a[i] = strip + i * tile.a_row_stride;
      RUNNEL_UNROLLED (j, Vectors) sums[i][j] = hn::Zero(Ints());
    }
    const int8_t* ahead = tile.ahead;
    const int64_t step = tile.ahead_step;
    const int64_t depth = tile.depth;
    for (int64_t at = 0; at < depth; at += kQuad, panel += Vectors * kVectorBytes, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      IntVector b[Vectors];
      RUNNEL_UNROLLED (j, Vectors) b[j] = LoadQuads(panel + j * kVectorBytes);
      RUNNEL_UNROLLED (i, Rows) {
        const IntVector quad = RepeatQuad(a[i] + at);
        RUNNEL_UNROLLED (j, Vectors) AddQuad(quad, b[j], sums[i][j]);
      }
    }
    tile.ahead = ahead;
    StoreSums(sums, to);
  }
};
#endif

template <typename Method>
void MultiplyBlock(Int8Block& block);

template <typename Method>
constexpr Int8Tiles kTilesOf = {.products_per_cycle = Method::kProductsPerCycle,
                                .rows = Method::kRows,
                                .lanes = kLanes,
                                .panel_columns = Method::kVectors * kLanes,
                                .multiply = MultiplyBlock<Method>,
                                .order_runs = Method::kTurn == kRun ? OrderRuns : nullptr};

// Each strip crosses all the panels, so it is read from the first-level cache after the first one.
template <typename Method>
void MultiplyBlock(Int8Block& block) {
  constexpr int kVectors = Method::kVectors;
  constexpr int64_t kWidth = kVectors * kLanes;
  static constexpr auto kBySize = []<int... Index>(std::integer_sequence<int, Index...>) {
    return std::array{&Method::template Multiply<Index / kVectors + 1, Index % kVectors + 1>...};
  }(std::make_integer_sequence<int, Method::kRows * kVectors>());
  const int64_t panel_bytes = kTilesOf<Method>.PanelBytes(block.depth, kWidth);
  Tile tile = {block.a_row_stride, block.depth, block.ahead,
               std::min<int64_t>(Method::kTurn * kWidth / block.ahead_strips + 1, 64)};
  if (block.ahead == nullptr) tile = {block.a_row_stride, block.depth, block.panels, 0};
  const Int8Block::Rows residual = block.residual;
  const Int8Block::Rows result = block.result;
  for (int64_t row = 0; row < block.rows; row += Method::kRows) {
    const int64_t rows = std::min<int64_t>(Method::kRows, block.rows - row);
    for (int64_t i = row; i < row + rows; ++i) {
      for (int64_t at = 0; at < residual.bytes; at += 64)
        __builtin_prefetch(residual.data + i * residual.stride + at, 0, 2);
      // Another core may hold the line, and a store would wait for it alone.
      for (int64_t at = 0; at < result.bytes; at += 64)
        PrefetchToWrite(result.data + i * result.stride + at);
    }
    const int8_t* panel = block.panels;
    for (int64_t column = 0; column < block.columns; column += kWidth, panel += panel_bytes) {
      const int64_t last_vector = (std::min(kWidth, block.columns - column) - 1) / kLanes;
      kBySize[(rows - 1) * kVectors + last_vector](tile, block.a + row * block.a_row_stride, panel,
                                                   block.sums + row * kBandColumns + column);
    }
  }
  if (block.ahead != nullptr) block.ahead = tile.ahead;
}

// To Highway, VNNI comes with other extensions that some CPUs lack, and only at 512 bits.
std::span<const Int8Tiles> OwnInt8Tiles() {
#if RUNNEL_HAS_BYTE_PRODUCTS
  static constexpr std::array kTiles = {kTilesOf<ByRuns>, kTilesOf<ByQuads>};
  const bool has_vnni =
      kLanes == 16 ? __builtin_cpu_supports("avx512vnni") : __builtin_cpu_supports("avxvnni");
  return std::span(kTiles).first(has_vnni ? 2 : 1);
#else
  return {&kTilesOf<ByRuns>, 1};
#endif
}

#undef RUNNEL_HAS_BYTE_PRODUCTS

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnInt8Tiles);

std::span<const Int8Tiles> SupportedInt8Tiles() { return HWY_DYNAMIC_DISPATCH(OwnInt8Tiles)(); }

}  // namespace runnel::simd
#endif
