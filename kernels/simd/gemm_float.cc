// Cache blocking around the microkernel of gemm_tiles.h. The loops, from the outside in:
//
//   for each block of a's rows
//     for each block of b's columns
//       for each block of depths     this block of b is packed, and stays in the second-level cache
//         for each strip of a        which stays in the first-level cache
//           for each panel of b      one tile of c, in registers
//
// The next block of b is prefetched meanwhile. Blocks of depths after the first add to c, and the
// last applies the post-ops. A left operand is read where it lies, unless it is transposed with its
// depths far apart. Then each block of it is copied into strips, and the loop over depths goes
// outside that over columns, so that it is copied once.

#include "runnel/kernels/simd/gemm_float.h"

#include <unistd.h>

#include <algorithm>

#include "runnel/core/base/dcheck.h"

namespace runnel::simd {
namespace {

// A block of b is 128 KiB, which leaves room in the second-level cache for the next one.
constexpr int64_t kBlockFloats = 32768;
// At this depth, a block still holds one of the widest panels.
constexpr int64_t kMaxBlockDepth = 512;
// AVX-512's four vectors of 16. Sizes are rounded to it, so that they hold for every instruction
// set.
constexpr int64_t kWidestPanel = 64;
constexpr int64_t kFloatBytes = sizeof(float);
// Of a cache line.
constexpr int64_t kLineFloats = 16;
// A sum over more depths than this is made of shorter ones, which round less.
constexpr int64_t kSectionDepth = 16384;
// Of a left operand that is copied: 510 rows of 256 floats, or about 512 KiB.
constexpr int64_t kMaxCopiedRows = 85 * kTileRows;
constexpr int64_t kMaxCopiedDepth = 256;

static_assert(kMaxBlockDepth * kWidestPanel <= kBlockFloats);

// A block of panels that were packed beforehand takes no scratch, so it can be twice as large in a
// second-level cache of 1 MiB or more. It gets more columns, which changes no sum.
int64_t PackedBlockFloats() {
  static const int64_t kFloats = std::clamp<int64_t>(
      sysconf(_SC_LEVEL2_CACHE_SIZE) / 4 / kFloatBytes, kBlockFloats, 2 * kBlockFloats);
  return kFloats;
}

constexpr int64_t BlockFloats(int64_t k, int64_t n) {
  return std::min(kBlockFloats, std::min(k, kMaxBlockDepth) * RoundUp(n, kWidestPanel));
}

// The extra line takes what GemmTiles::interleave writes past the end.
constexpr int64_t CopiedStripFloats(int64_t depth) {
  return RoundUp(depth * kTileRows, kLineFloats) + kLineFloats;
}

constexpr int64_t CopiedFloats(int64_t m, int64_t k) {
  return CeilDiv(std::min(m, kMaxCopiedRows), kTileRows) *
         CopiedStripFloats(std::min(k, kMaxCopiedDepth));
}

static_assert((kBlockFloats + CopiedFloats(kMaxCopiedRows, kMaxCopiedDepth)) * kFloatBytes <=
              kGemmScratchBytes);

// The size of equal parts, none above `largest`, that cover the total.
int64_t EvenPart(int64_t total, int64_t largest, int64_t multiple) {
  return total <= largest ? total : RoundUp(CeilDiv(total, CeilDiv(total, largest)), multiple);
}

// Walks the rows of a RowMap without a division for each.
class RowCursor {
 public:
  RowCursor(const RowMap& map, int64_t row) : map_(map), inner_(map.first + row) {
    if (inner_ < map.inner_size) return;
    const int64_t line = inner_ / map.inner_size;
    inner_ %= map.inner_size;
    middle_ = line % map.middle_size;
    offset_ = line / map.middle_size * map.strides[2] + middle_ * map.strides[1];
  }

  // So many rows from here are evenly spaced.
  int64_t run() const { return map_.inner_size - inner_; }
  int64_t offset() const { return offset_ + inner_ * map_.strides[0]; }

  // By no more than run().
  void Advance(int64_t rows) {
    RUNNEL_DCHECK(rows <= run());
    inner_ += rows;
    if (inner_ < map_.inner_size) return;
    inner_ = 0;
    offset_ += map_.strides[1];
    if (++middle_ < map_.middle_size) return;
    offset_ += map_.strides[2] - middle_ * map_.strides[1];
    middle_ = 0;
  }

 private:
  const RowMap& map_;
  int64_t inner_;
  int64_t middle_ = 0;
  int64_t offset_ = 0;
};

// Chooses the block sizes for one matmul, and runs the loops above.
class Multiplier {
 public:
  Multiplier(const GemmTiles& tiles, const FloatMatMul& matmul, void* scratch)
      : tiles_(tiles),
        matmul_(matmul),
        scratch_(static_cast<float*>(scratch)),
        stretches_(matmul.a.stretches.empty() ? std::span(&kAtStart, 1) : matmul.a.stretches),
        stretch_depth_(stretches_.size() == 1 ? matmul.k : matmul.k / std::ssize(stretches_)),
        // Depths that are far apart would each take a cache line, in one of a few sets.
        copies_(matmul.a.step > kWidestPanel && matmul.a.rows.strides[0] == 1 &&
                matmul.k > kLineFloats),
        block_rows_(matmul.m),
        block_columns_(matmul.n),
        block_depth_(matmul.k) {
    RUNNEL_DCHECK(stretch_depth_ * std::ssize(stretches_) == matmul.k);
    strips_.c_row_stride = matmul.c_row_stride;
    strips_.is_whole_matmul = matmul.m <= 2;
    const bool fits = FitsOneBlock(matmul.k, matmul.n);
    // With one strip, each element of b is used once, and blocks would gain nothing.
    const bool streams = matmul.panels != nullptr && matmul.m <= 2 && matmul.k <= kSectionDepth;
    if (!copies_ && (fits || streams)) return;
    // A block of rows, which is read again for each block of columns, is 2 MiB unless k is large.
    constexpr int64_t kLeftFloats = 1 << 19;
    const int64_t deepest = copies_                      ? kMaxCopiedDepth
                            : matmul.k <= kMaxBlockDepth ? kMaxBlockDepth
                                                         : 3 * kMaxBlockDepth / 4;
    block_depth_ =
        stretch_depth_ > deepest
            ? EvenPart(stretch_depth_, deepest, 4)
            : EvenPart(std::ssize(stretches_), deepest / stretch_depth_, 1) * stretch_depth_;
    const int64_t block_floats = matmul.panels != nullptr ? PackedBlockFloats() : kBlockFloats;
    block_columns_ =
        EvenPart(matmul.n, block_floats / block_depth_ / tiles.panel_columns * tiles.panel_columns,
                 tiles.panel_columns);
    block_rows_ =
        EvenPart(matmul.m,
                 copies_ ? kMaxCopiedRows
                         : std::max(kLeftFloats / matmul.k / kTileRows * kTileRows, kMaxCopiedRows),
                 kTileRows);
    RUNNEL_DCHECK(block_depth_ * block_columns_ <= block_floats);
  }

  void Run() {
    if (matmul_.n == 0) return;
    for (int64_t i = 0; i < matmul_.m; i += block_rows_) {
      const IndexRange rows = {i, std::min(i + block_rows_, matmul_.m)};
      if (copies_) {
        ForEachDepth([&](IndexRange depths) {
          tiles_.interleave({left_ + matmul_.a.rows.first + i, 1, matmul_.a.step}, rows.size(),
                            depths.size(), Copy(), CopiedStripFloats(depths.size()));
          for (int64_t j = 0; j < matmul_.n; j += block_columns_) MultiplyBlock(rows, depths, j);
        });
        continue;
      }
      for (int64_t j = 0; j < matmul_.n; j += block_columns_)
        ForEachDepth([&](IndexRange depths) { MultiplyBlock(rows, depths, j); });
    }
  }

 private:
  static constexpr int64_t kAtStart = 0;

  float* Copy() const { return scratch_ + BlockFloats(matmul_.k, matmul_.n); }

  // Each block is whole stretches, or a part of one. With no depth, one still writes the result.
  template <typename Body>
  void ForEachDepth(const Body& body) {
    int64_t first = 0;
    do {
      const int64_t stretch = first == 0 ? 0 : first / stretch_depth_;
      const int64_t within = first - stretch * stretch_depth_;
      const int64_t count =
          block_depth_ > stretch_depth_
              ? std::min(block_depth_ / stretch_depth_, std::ssize(stretches_) - stretch)
              : 1;
      strips_.stretches = stretches_.subspan(stretch, count);
      strips_.depth = std::min(block_depth_, stretch_depth_ - within);
      left_ = matmul_.a.data + within * matmul_.a.step;
      const int64_t last = first + count * strips_.depth;
      body(IndexRange{first, last});
      first = last;
    } while (first < matmul_.k);
  }

  // The block of b that follows this one in the order of Run, spread over the strips of this one.
  Prefetch NextBlock(IndexRange depths, int64_t column, int64_t rows) const {
    const bool goes_down = copies_ ? column + block_columns_ >= matmul_.n : depths.end < matmul_.k;
    const int64_t p = goes_down ? depths.end : copies_ ? depths.begin : 0;
    const int64_t j = !goes_down ? column + block_columns_ : copies_ ? 0 : column;
    if (p >= matmul_.k || (j >= matmul_.n && !matmul_.has_more_panels) || rows <= 2) return {};
    const int64_t width = tiles_.panel_columns;
    const MatrixView<float>& b = matmul_.b;
    if (matmul_.panels != nullptr) {
      const int64_t step =
          std::min<int64_t>(CeilDiv(4 * width * kFloatBytes, CeilDiv(rows, kTileRows)), 64);
      return {matmul_.panels + std::min(j, RoundUp(matmul_.n, width)) * matmul_.k + p * width, step,
              matmul_.k * width * kFloatBytes, depths.size() / 4 * step, rows};
    }
    if (b.column_stride == 1)
      return {b.At(p, j), b.row_stride * kFloatBytes, width * kFloatBytes,
              depths.size() / 4 * b.row_stride * kFloatBytes, 4};
    return {b.At(p, j), 4 * kFloatBytes, width * b.column_stride * kFloatBytes,
            b.column_stride * kFloatBytes, width};
  }

  // Takes panels that were packed beforehand, or b itself, or packs the block. Packing does not pay
  // if at most two strips read it, if it is small, or if b is no wider than a panel.
  void SelectPanels(IndexRange depths, int64_t column, int64_t rows) {
    // 16 KiB, or half of a first-level cache of 32 KiB.
    constexpr int64_t kFirstLevelFloats = 4096;
    const int64_t width = tiles_.panel_columns;
    const MatrixView<float>& b = matmul_.b;
    strips_.b_step = width;
    strips_.prefetch = NextBlock(depths, column, rows);
    if (matmul_.panels != nullptr) {
      strips_.b = matmul_.panels + column * matmul_.k + depths.begin * width;
      strips_.panel_stride = matmul_.k * width;
    } else if (b.column_stride == 1 && strips_.columns % tiles_.lanes == 0 &&
               (rows <= 2 * kTileRows || depths.size() * b.row_stride <= kFirstLevelFloats ||
                b.row_stride <= width)) {
      strips_.b = b.At(depths.begin, column);
      strips_.b_step = b.row_stride;
      strips_.panel_stride = width;
    } else {
      tiles_.pack(b.From(depths.begin, column), depths.size(), strips_.columns, scratch_);
      strips_.b = scratch_;
      strips_.panel_stride = depths.size() * width;
    }
  }

  // Of the rows that are left, `most` or fewer.
  void SelectRows(RowCursor& cursor, int64_t done, int64_t left, int64_t most) {
    // A last strip of one or two rows would wait on its own sums, so it shares the one before.
    const bool evens_out = !copies_ && left % kTileRows != 0 && left % kTileRows < 4;
    const int64_t whole = left / kTileRows - (evens_out ? 1 : 0);
    strips_.count = std::max<int64_t>(std::min(whole, std::min(most, cursor.run()) / kTileRows), 1);
    strips_.rows = whole > 0 ? kTileRows : left > kTileRows ? (left + 1) / 2 : left;
    if (copies_) {
      strips_.a_strip_stride = CopiedStripFloats(strips_.depth);
      for (int64_t r = 0; r < strips_.rows; ++r)
        strips_.a[r] = Copy() + done / kTileRows * strips_.a_strip_stride + r;
      return;
    }
    strips_.a_strip_stride = kTileRows * matmul_.a.rows.strides[0];
    for (int64_t r = 0; r < strips_.rows; ++r, cursor.Advance(1))
      strips_.a[r] = left_ + cursor.offset();
    if (strips_.count > 1) cursor.Advance((strips_.count - 1) * kTileRows);
  }

  void MultiplyBlock(IndexRange rows, IndexRange depths, int64_t column) {
    // `after` gets about 8 KiB of c at a time, which is then still in the first-level cache.
    constexpr int64_t kHandedOnFloats = 2048;
    const bool is_last = depths.end == matmul_.k;
    const bool hands_on = is_last && matmul_.after;
    strips_.columns = std::min(block_columns_, matmul_.n - column);
    SelectPanels(depths, column, rows.size());
    strips_.accumulate = matmul_.accumulate || depths.begin > 0;
    strips_.a_step = copies_ ? kTileRows : matmul_.a.step;
    strips_.c = matmul_.c + column;
    strips_.offset = rows.begin * matmul_.c_row_stride;
    strips_.post_ops = !is_last      ? PostOps()
                       : column == 0 ? matmul_.post_ops
                                     : matmul_.post_ops.From(column, column);
    const int64_t group =
        hands_on ? RoundUp(CeilDiv(kHandedOnFloats, strips_.columns), kTileRows) : rows.size();
    RowCursor cursor(matmul_.a.rows, rows.begin);
    for (int64_t i = rows.begin, handed_on = i; i < rows.end;) {
      SelectRows(cursor, i - rows.begin, rows.end - i, group);
      RUNNEL_DCHECK(strips_.rows >= 1 && strips_.rows <= kTileRows);
      RUNNEL_DCHECK(i + strips_.count * strips_.rows <= rows.end);
      tiles_.multiply(strips_);
      i += strips_.count * strips_.rows;
      if (!hands_on || (i < rows.end && i - handed_on < group)) continue;
      (*matmul_.after)({handed_on, i}, {column, column + strips_.columns});
      handed_on = i;
    }
  }

  const GemmTiles& tiles_;
  const FloatMatMul& matmul_;
  float* const scratch_;
  const std::span<const int64_t> stretches_;
  const int64_t stretch_depth_;
  const bool copies_;
  int64_t block_rows_;
  int64_t block_columns_;
  int64_t block_depth_;

  // Of the block at hand.
  Strips strips_;
  const float* left_ = nullptr;
};

// Each section but the last is summed by itself, a tile of the result at a time, and then added.
// Inlined, its large frame would burden every small matmul.
[[gnu::noinline]] void MultiplyInSections(const GemmTiles& tiles, const FloatMatMul& matmul,
                                          void* scratch) {
  // The sums of a tile are 48 KiB, on the stack.
  constexpr int64_t kRows = 16 * kTileRows;
  constexpr int64_t kColumns = 2 * kWidestPanel;
  const auto from_depth = [&](int64_t first) {
    FloatMatMul rest = matmul;
    rest.k -= first;
    rest.a.data += first * matmul.a.step;
    rest.b = matmul.b.From(first, 0);
    return rest;
  };
  const int64_t last = (matmul.k - 1) / kSectionDepth * kSectionDepth;
  std::array<float, kRows * kColumns> sums;
  for (int64_t first = 0; first < last; first += kSectionDepth) {
    const FloatMatMul rest = from_depth(first);
    const bool adds = first > 0 || matmul.accumulate;
    for (int64_t i = 0; i < matmul.m; i += kRows) {
      for (int64_t j = 0; j < matmul.n; j += kColumns) {
        FloatMatMul tile = {.m = std::min(kRows, matmul.m - i),
                            .n = std::min(kColumns, matmul.n - j),
                            .k = kSectionDepth,
                            .a = rest.a,
                            .b = rest.b.From(0, j),
                            .c = sums.data(),
                            .c_row_stride = kColumns};
        tile.a.rows.first += i;
        Multiplier(tiles, tile, scratch).Run();
        for (int64_t row = 0; row < tile.m; ++row) {
          float* const c = matmul.c + (i + row) * matmul.c_row_stride + j;
          for (int64_t column = 0; column < tile.n; ++column)
            c[column] = (adds ? c[column] : 0) + sums[row * kColumns + column];
        }
      }
    }
  }
  FloatMatMul rest = from_depth(last);
  rest.accumulate = true;
  Multiplier(tiles, rest, scratch).Run();
}

}  // namespace

bool FitsOneBlock(int64_t k, int64_t n) {
  return k <= kMaxBlockDepth && k * RoundUp(n, kWidestPanel) <= kBlockFloats;
}

bool WritesOnce(int64_t k, int64_t a_step) {
  return k <= (a_step > kWidestPanel ? kMaxCopiedDepth : kMaxBlockDepth);
}

int64_t GemmScratchBytes(int64_t m, int64_t n, int64_t k, int64_t a_step, bool has_panels) {
  if (a_step > kWidestPanel) return (BlockFloats(k, n) + CopiedFloats(m, k)) * kFloatBytes;
  return has_panels ? 0 : BlockFloats(k, n) * kFloatBytes;
}

void Gemm(const GemmTiles& tiles, const FloatMatMul& matmul, void* scratch) {
  constexpr int64_t kLongestDepth = 8 * kSectionDepth;
  if (matmul.k > kLongestDepth && matmul.panels == nullptr && matmul.a.stretches.empty())
    return MultiplyInSections(tiles, matmul, scratch);
  Multiplier(tiles, matmul, scratch).Run();
}

void Gemm(const MatMul<float>& matmul, void* scratch) {
  Gemm(GetGemmTiles(),
       {.m = matmul.m,
        .n = matmul.n,
        .k = matmul.k,
        .a = LeftOperand::Of(matmul.a),
        .b = matmul.b,
        .c = matmul.c,
        .c_row_stride = matmul.c_row_stride,
        .accumulate = matmul.accumulate},
       scratch);
}

}  // namespace runnel::simd
