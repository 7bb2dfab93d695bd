#include "runnel/kernels/simd/gemm_tiles.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm_tiles.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// kTileRows has the count of registers that these widths come from.
constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
// Depths in one turn of the inner loop, which makes one prefetch. Prefetch::step counts on this.
constexpr int kUnroll = 4;

// Of a cache line.
constexpr int64_t kLineFloats = 16;

// Applies the post-ops to the first `count` lanes of a column of vectors, and stores those.
template <int Rows>
HWY_NOINLINE void StoreRagged(const Strips& strips, const float* spilled, int64_t column) {
  const Floats d;
  const auto count = static_cast<size_t>(strips.columns - column);
  const int64_t stride = strips.c_row_stride;
  const PostOps& post_ops = strips.post_ops;
  float* const c = strips.c + strips.offset + column;
  Vector sums[Rows];
  RUNNEL_UNROLLED (i, Rows) sums[i] = hn::Load(d, spilled + i * kLanes);
  if (strips.accumulate)
    RUNNEL_UNROLLED (i, Rows) sums[i] = hn::Add(sums[i], hn::LoadN(d, c + i * stride, count));
  for (int step = 0; step < PostOps::kSteps; ++step) {
    if (post_ops.operands[step] == nullptr) continue;
    const float* const operand = post_ops.operands[step] + column;
    if (step == PostOps::kResidual) {
      RUNNEL_UNROLLED (i, Rows)
        sums[i] = hn::Add(sums[i], hn::LoadN(d, operand + strips.offset + i * stride, count));
      continue;
    }
    const Vector value = hn::LoadN(d, operand, count);
    RUNNEL_UNROLLED (i, Rows)
      sums[i] = step == PostOps::kScale ? hn::Mul(sums[i], value) : hn::Add(sums[i], value);
  }
  const Vector low = hn::Set(d, post_ops.low);
  const Vector high = hn::Set(d, post_ops.high);
  RUNNEL_UNROLLED (i, Rows) StoreFirst(AtMost(high, AtLeast(low, sums[i])), c + i * stride, count);
}

// Steps that are known when compiling leave more registers, and take no instructions.
enum class Steps { kAny, kRowMajor, kInterleaved };

template <int Rows, int Vectors>
HWY_INLINE void AddDepth(const float* const (&a)[Rows], int64_t at, const float* b,
                         Vector (&sums)[Rows][Vectors]) {
  Vector right[Vectors];
  RUNNEL_UNROLLED (j, Vectors) right[j] = hn::LoadU(Floats(), b + j * kLanes);
  RUNNEL_UNROLLED (i, Rows) {
    const Vector left = hn::Set(Floats(), a[i][at]);
    RUNNEL_UNROLLED (j, Vectors) Accumulate(left, right[j], sums[i][j]);
  }
}

template <int Rows, int Vectors>
HWY_INLINE void StoreWhole(const Strips& strips, int64_t column, Vector (&sums)[Rows][Vectors]) {
  if (strips.accumulate) {
    const float* row = strips.c + strips.offset + column;
    RUNNEL_UNROLLED (i, Rows) {
      RUNNEL_UNROLLED (j, Vectors)
        sums[i][j] = hn::Add(sums[i][j], hn::LoadU(Floats(), row + j * kLanes));
      row += strips.c_row_stride;
    }
  }
  StoreWithPostOps(sums, strips.post_ops, strips.c, strips.offset + column, column,
                   strips.c_row_stride);
}

// For a tile that ends within a vector. Its sums are a column of vectors at a time.
template <int Rows>
HWY_NOINLINE void StoreSpilled(const Strips& strips, const float* spilled, int64_t column) {
  for (; column + kLanes <= strips.columns; column += kLanes, spilled += Rows * kLanes) {
    Vector sums[Rows][1];
    RUNNEL_UNROLLED (i, Rows) sums[i][0] = hn::Load(Floats(), spilled + i * kLanes);
    StoreWhole(strips, column, sums);
  }
  StoreRagged<Rows>(strips, spilled, column);
}

template <int Rows, int Vectors>
HWY_INLINE void StoreTile(const Strips& strips, int64_t column, Vector (&sums)[Rows][Vectors]) {
  if (strips.columns - column >= Vectors * kLanes) return StoreWhole(strips, column, sums);
  HWY_ALIGN float spilled[kLanes * Vectors * Rows];
  RUNNEL_UNROLLED (i, Rows)
    RUNNEL_UNROLLED (j, Vectors) hn::Store(sums[i][j], Floats(), spilled + (j * Rows + i) * kLanes);
  StoreSpilled<Rows>(strips, spilled, column);
}

// A line that is to be written is taken from any other core that has it. If it were only read, each
// store would wait in turn for that.
template <int Rows, int Vectors, bool Writes>
HWY_INLINE void PrefetchTile(const Strips& strips, const float* matrix) {
  const float* row = matrix + strips.offset;
  RUNNEL_UNROLLED (i, Rows) {
    RUNNEL_UNROLLED (line, (Vectors * kLanes + kLineFloats - 1) / kLineFloats) {
      if (Writes) {
        PrefetchToWrite(row + line * kLineFloats);
      } else {
        __builtin_prefetch(row + line * kLineFloats);
      }
    }
    row += strips.c_row_stride;
  }
}

// The microkernel. The left operand is `shift` elements on from the first strip's.
//
// A multiply-add waits for the last one into the same sum, and a tile of one or two rows has too
// few sums to fill that wait. With several Chains, depths go in turn to separate sets of sums,
// which are added at the end.
template <int Rows, int Vectors, int Chains, Steps Known>
void MultiplyTile(const Strips& strips, int64_t shift, const float* b, const char* ahead,
                  int64_t prefetch_step, int64_t column) {
  const int64_t a_step = Known == Steps::kAny        ? strips.a_step
                         : Known == Steps::kRowMajor ? 1
                                                     : kTileRows;
  const int64_t b_step = Known == Steps::kAny ? strips.b_step : kPanelColumns;
  PrefetchTile<Rows, Vectors, true>(strips, strips.c + column);
  if (const float* const residual = strips.post_ops.operands[PostOps::kResidual])
    PrefetchTile<Rows, Vectors, false>(strips, residual + column);
  const float* a[Rows];
  Vector sums[Chains][Rows][Vectors];
  RUNNEL_UNROLLED (i, Rows) {
    a[i] = Known == Steps::kInterleaved ? strips.a[0] + i : strips.a[i];
    RUNNEL_UNROLLED (chain, Chains)
      RUNNEL_UNROLLED (j, Vectors) sums[chain][i][j] = hn::Zero(Floats());
  }
  const auto depth = static_cast<uint64_t>(strips.depth);
  for (const int64_t stretch : strips.stretches) {
    int64_t at = stretch + shift;
    for (uint64_t left = depth / kUnroll; left > 0; --left, ahead += prefetch_step) {
      __builtin_prefetch(ahead, 0, 2);
      RUNNEL_UNROLLED (p, kUnroll) {
        AddDepth(a, at, b, sums[p % Chains]);
        at += a_step;
        b += b_step;
      }
    }
    for (uint64_t left = depth % kUnroll; left > 0; --left, at += a_step, b += b_step)
      AddDepth(a, at, b, sums[0]);
  }
  RUNNEL_UNROLLED (chain, Chains - 1) {
    RUNNEL_UNROLLED (i, Rows)
      RUNNEL_UNROLLED (j, Vectors) sums[0][i][j] = hn::Add(sums[0][i][j], sums[chain + 1][i][j]);
  }
  StoreTile(strips, column, sums[0]);
}

// By the number of vectors, less one.
using Tiles =
    std::array<void (*)(const Strips&, int64_t, const float*, const char*, int64_t, int64_t),
               kPanelVectors>;

template <int Rows, int Chains = 1, Steps Known = Steps::kAny>
constexpr Tiles TilesOf() {
  return []<int... Less>(std::integer_sequence<int, Less...>) {
    return Tiles{MultiplyTile<Rows, Less + 1, Chains, Known>...};
  }(std::make_integer_sequence<int, kPanelVectors>());
}

const Tiles& TilesFor(const Strips& strips) {
  static constexpr std::array kByRows = {TilesOf<1>(), TilesOf<2>(), TilesOf<3>(),
                                         TilesOf<4>(), TilesOf<5>(), TilesOf<6>()};
  static constexpr std::array kChained = {TilesOf<1, 4>(), TilesOf<2, 2>()};
  // Strips are evened out so that the last ones have at least this many rows, if there are enough.
  constexpr int kFewestRows = 4;
  static constexpr std::array kRowMajor = {TilesOf<4, 1, Steps::kRowMajor>(),
                                           TilesOf<5, 1, Steps::kRowMajor>(),
                                           TilesOf<6, 1, Steps::kRowMajor>()};
  static constexpr Tiles kInterleaved = TilesOf<kTileRows, 1, Steps::kInterleaved>();
  if (strips.rows >= kFewestRows && strips.b_step == kPanelColumns && strips.a_step == 1)
    return kRowMajor[strips.rows - kFewestRows];
  if (strips.rows == kTileRows && strips.b_step == kPanelColumns) {
    const auto are_apart = [](const float* row, const float* next) { return next != row + 1; };
    if (strips.a_step == kTileRows &&
        std::ranges::adjacent_find(strips.a, are_apart) == std::end(strips.a))
      return kInterleaved;
  }
  return strips.is_whole_matmul && strips.rows <= 2 ? kChained[strips.rows - 1]
                                                    : kByRows[strips.rows - 1];
}

// Each strip crosses all the panels, so it is read from the first-level cache after the first one.
void Multiply(Strips& strips) {
  const Tiles& tiles = TilesFor(strips);
  Prefetch& next = strips.prefetch;
  const int64_t columns = strips.columns;
  const auto last = tiles[(columns - 1) % kPanelColumns / kLanes];
  for (int64_t i = 0; i < strips.count; ++i, strips.offset += strips.rows * strips.c_row_stride) {
    const bool fetches = next.strips-- > 0;
    const int64_t shift = i * strips.a_strip_stride;
    const int64_t step = fetches ? next.step : 0;
    const int64_t panel_step = fetches ? next.panel_step : 0;
    const float* b = strips.b;
    const char* ahead = static_cast<const char*>(fetches ? next.start : b);
    int64_t column = 0;
    for (; column + kPanelColumns < columns;
         column += kPanelColumns, b += strips.panel_stride, ahead += panel_step)
      tiles.back()(strips, shift, b, ahead, step, column);
    last(strips, shift, b, ahead, step, column);
    if (fetches) next.start = static_cast<const char*>(next.start) + next.strip_step;
  }
}

void Interleave(MatrixView<float> a, int64_t rows, int64_t depth, float* HWY_RESTRICT strips,
                int64_t stride) {
  // Eight floats are copied for six, and the next depth overwrites the others.
  constexpr int64_t kCopied = 8;
  constexpr int64_t kBand = 8;
  for (int64_t first = 0; first < depth; first += kBand) {
    const int64_t last = std::min(first + kBand, depth);
    for (int64_t i = 0; i < rows; i += kTileRows) {
      float* const to = strips + i / kTileRows * stride;
      if (rows - i >= kCopied) {
        for (int64_t p = first; p < last; ++p)
          hwy::CopyBytes<kCopied * sizeof(float)>(a.data + i + p * a.column_stride,
                                                  to + p * kTileRows);
      } else {
        for (int64_t p = first; p < last; ++p)
          std::copy_n(a.At(i, p), std::min(kTileRows, rows - i), to + p * kTileRows);
      }
    }
  }
}

// For a right operand whose rows are contiguous.
void PackRows(MatrixView<float> b, int64_t depth, int64_t columns, float* HWY_RESTRICT panels) {
  // A band of rows is read from end to end while its lines are in the first-level cache.
  constexpr int64_t kBand = 8;
  const Floats d;
  for (int64_t first = 0; first < depth; first += kBand) {
    const int64_t last = std::min(first + kBand, depth);
    for (int64_t j = 0; j < columns; j += kLanes) {
      float* const to = panels + j / kPanelColumns * kPanelColumns * depth + j % kPanelColumns;
      const float* const from = b.data + j;
      if (columns - j >= kLanes) {
        for (int64_t p = first; p < last; ++p)
          hn::Store(hn::LoadU(d, from + p * b.row_stride), d, to + p * kPanelColumns);
      } else {
        for (int64_t p = first; p < last; ++p)
          hn::Store(hn::LoadN(d, from + p * b.row_stride, columns - j), d, to + p * kPanelColumns);
      }
    }
  }
}

// Up to four columns, each contiguous, go a vector's worth of depths at a time. Interleaving works
// within blocks of four lanes, so each block ends up with one depth of the four columns.
HWY_INLINE void PackFourColumns(const float* from, int64_t stride, int64_t count, int64_t depth,
                                float* HWY_RESTRICT to) {
  const Floats d;
  const hn::Repartition<double, Floats> pairs;
  const hn::FixedTag<float, 4> block;
  for (int64_t p = 0; p + kLanes <= depth; p += kLanes) {
    Vector in[4];
    RUNNEL_UNROLLED (j, 4) in[j] = j < count ? hn::LoadU(d, from + j * stride + p) : hn::Zero(d);
    RUNNEL_UNROLLED (i, 4) {
      const auto near = hn::BitCast(pairs, i < 2 ? hn::InterleaveLower(d, in[0], in[1])
                                                 : hn::InterleaveUpper(d, in[0], in[1]));
      const auto far = hn::BitCast(pairs, i < 2 ? hn::InterleaveLower(d, in[2], in[3])
                                                : hn::InterleaveUpper(d, in[2], in[3]));
      const Vector out = hn::BitCast(d, i % 2 == 0 ? hn::InterleaveLower(pairs, near, far)
                                                   : hn::InterleaveUpper(pairs, near, far));
      float* const row = to + (p + i) * kPanelColumns;
      hn::Store(hn::ExtractBlock<0>(out), block, row);
#if HWY_MAX_BYTES >= 32
      hn::Store(hn::ExtractBlock<1>(out), block, row + 4 * kPanelColumns);
#endif
#if HWY_MAX_BYTES >= 64
      hn::Store(hn::ExtractBlock<2>(out), block, row + 8 * kPanelColumns);
      hn::Store(hn::ExtractBlock<3>(out), block, row + 12 * kPanelColumns);
#endif
    }
  }
}

void Pack(MatrixView<float> b, int64_t depth, int64_t columns, float* panels) {
  if (b.column_stride == 1) return PackRows(b, depth, columns, panels);
  for (int64_t j = 0; j < (columns + kLanes - 1) / kLanes * kLanes; j += 4) {
    float* const to = panels + j / kPanelColumns * kPanelColumns * depth + j % kPanelColumns;
    if (b.row_stride == 1)
      PackFourColumns(b.At(0, std::min(j, columns - 1)), b.column_stride, columns - j, depth, to);
    for (int64_t p = b.row_stride == 1 ? depth / kLanes * kLanes : 0; p < depth; ++p) {
      for (int64_t i = 0; i < 4; ++i)
        to[p * kPanelColumns + i] = j + i < columns ? *b.At(p, j + i) : 0;
    }
  }
}

const GemmTiles& OwnTiles() {
  static constexpr GemmTiles kTiles = {kLanes, kPanelColumns, Multiply, Pack, Interleave};
  return kTiles;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnTiles);

const GemmTiles& GetGemmTiles() { return HWY_DYNAMIC_DISPATCH(OwnTiles)(); }

}  // namespace runnel::simd
#endif
