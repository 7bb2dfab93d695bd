// A block of the right operand stays in the second-level cache while the rows of the left one go
// by, and the next block is fetched meanwhile.

#include "runnel/kernels/simd/gemm_float.h"

#include <algorithm>

namespace runnel::simd {
namespace {

constexpr int64_t kBlockFloats = 32768;
constexpr int64_t kMaxBlockDepth = 512;
constexpr int64_t kWidestPanel = 64;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLineFloats = 16;
// A sum over more depths than this is made of shorter ones, which round less.
constexpr int64_t kSectionDepth = 16384;
// Of a left operand that is copied.
constexpr int64_t kMaxCopiedRows = 85 * kTileRows;
constexpr int64_t kMaxCopiedDepth = 256;

constexpr int64_t BlockFloats(int64_t k, int64_t n) {
  return std::min(kBlockFloats, std::min(k, kMaxBlockDepth) * RoundUp(n, kWidestPanel));
}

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

class Multiplier {
 public:
  Multiplier(const GemmTiles& tiles, const FloatProduct& product, void* scratch)
      : tiles_(tiles),
        product_(product),
        scratch_(static_cast<float*>(scratch)),
        stretches_(product.a.stretches.empty() ? std::span(&kAtStart, 1) : product.a.stretches),
        stretch_depth_(stretches_.size() == 1 ? product.k : product.k / std::ssize(stretches_)),
        // Depths that are far apart would each take a cache line, in one of a few sets.
        copies_(product.a.step > kWidestPanel && product.a.rows.strides[0] == 1 &&
                product.k > kLineFloats),
        block_rows_(product.m),
        block_columns_(product.n),
        block_depth_(product.k) {
    strips_.c_row_stride = product.c_row_stride;
    strips_.is_whole_product = product.m <= 2;
    const bool fits = FitsOneBlock(product.k, product.n);
    const bool streams = product.panels != nullptr && product.m <= 2 && product.k <= kSectionDepth;
    if (!copies_ && (fits || streams)) return;
    constexpr int64_t kLeftFloats = 1 << 19;
    const int64_t deepest = copies_                       ? kMaxCopiedDepth
                            : product.k <= kMaxBlockDepth ? kMaxBlockDepth
                                                          : 3 * kMaxBlockDepth / 4;
    block_depth_ =
        stretch_depth_ > deepest
            ? EvenPart(stretch_depth_, deepest, 4)
            : EvenPart(std::ssize(stretches_), deepest / stretch_depth_, 1) * stretch_depth_;
    block_columns_ =
        EvenPart(product.n, kBlockFloats / block_depth_ / tiles.panel_columns * tiles.panel_columns,
                 tiles.panel_columns);
    block_rows_ = EvenPart(
        product.m,
        copies_ ? kMaxCopiedRows
                : std::max(kLeftFloats / product.k / kTileRows * kTileRows, kMaxCopiedRows),
        kTileRows);
  }

  void Run() {
    if (product_.n == 0) return;
    for (int64_t i = 0; i < product_.m; i += block_rows_) {
      const IndexRange rows = {i, std::min(i + block_rows_, product_.m)};
      if (copies_) {
        ForEachDepth([&](IndexRange depths) {
          tiles_.interleave({left_ + product_.a.rows.first + i, 1, product_.a.step}, rows.size(),
                            depths.size(), Copy(), CopiedStripFloats(depths.size()));
          for (int64_t j = 0; j < product_.n; j += block_columns_) MultiplyBlock(rows, depths, j);
        });
        continue;
      }
      for (int64_t j = 0; j < product_.n; j += block_columns_)
        ForEachDepth([&](IndexRange depths) { MultiplyBlock(rows, depths, j); });
    }
  }

 private:
  static constexpr int64_t kAtStart = 0;

  float* Copy() const { return scratch_ + BlockFloats(product_.k, product_.n); }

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
      left_ = product_.a.data + within * product_.a.step;
      const int64_t last = first + count * strips_.depth;
      body(IndexRange{first, last});
      first = last;
    } while (first < product_.k);
  }

  Prefetch NextBlock(IndexRange depths, int64_t column, int64_t rows) const {
    const bool goes_down =
        copies_ ? column + block_columns_ >= product_.n : depths.end < product_.k;
    const int64_t p = goes_down ? depths.end : copies_ ? depths.begin : 0;
    const int64_t j = !goes_down ? column + block_columns_ : copies_ ? 0 : column;
    if (p >= product_.k || (j >= product_.n && !product_.has_more_panels) || rows <= 2) return {};
    const int64_t width = tiles_.panel_columns;
    const MatrixView<float>& b = product_.b;
    if (product_.panels != nullptr) {
      const int64_t step =
          std::min<int64_t>(CeilDiv(4 * width * kFloatBytes, CeilDiv(rows, kTileRows)), 64);
      return {product_.panels + std::min(j, RoundUp(product_.n, width)) * product_.k + p * width,
              step, product_.k * width * kFloatBytes, depths.size() / 4 * step, rows};
    }
    if (b.column_stride == 1)
      return {b.At(p, j), b.row_stride * kFloatBytes, width * kFloatBytes,
              depths.size() / 4 * b.row_stride * kFloatBytes, 4};
    return {b.At(p, j), 4 * kFloatBytes, width * b.column_stride * kFloatBytes,
            b.column_stride * kFloatBytes, width};
  }

  void SelectPanels(IndexRange depths, int64_t column, int64_t rows) {
    constexpr int64_t kFirstLevelFloats = 4096;
    const int64_t width = tiles_.panel_columns;
    const MatrixView<float>& b = product_.b;
    strips_.b_step = width;
    strips_.prefetch = NextBlock(depths, column, rows);
    if (product_.panels != nullptr) {
      strips_.b = product_.panels + column * product_.k + depths.begin * width;
      strips_.panel_stride = product_.k * width;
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
    strips_.a_strip_stride = kTileRows * product_.a.rows.strides[0];
    for (int64_t r = 0; r < strips_.rows; ++r, cursor.Advance(1))
      strips_.a[r] = left_ + cursor.offset();
    if (strips_.count > 1) cursor.Advance((strips_.count - 1) * kTileRows);
  }

  void MultiplyBlock(IndexRange rows, IndexRange depths, int64_t column) {
    constexpr int64_t kHandedOnFloats = 2048;
    const bool is_last = depths.end == product_.k;
    const bool hands_on = is_last && product_.after;
    strips_.columns = std::min(block_columns_, product_.n - column);
    SelectPanels(depths, column, rows.size());
    strips_.accumulate = product_.accumulate || depths.begin > 0;
    strips_.a_step = copies_ ? kTileRows : product_.a.step;
    strips_.c = product_.c + column;
    strips_.offset = rows.begin * product_.c_row_stride;
    strips_.finish = !is_last      ? Finish()
                     : column == 0 ? product_.finish
                                   : product_.finish.From(column, column);
    const int64_t group =
        hands_on ? RoundUp(CeilDiv(kHandedOnFloats, strips_.columns), kTileRows) : rows.size();
    RowCursor cursor(product_.a.rows, rows.begin);
    for (int64_t i = rows.begin, handed_on = i; i < rows.end;) {
      SelectRows(cursor, i - rows.begin, rows.end - i, group);
      tiles_.multiply(strips_);
      i += strips_.count * strips_.rows;
      if (!hands_on || (i < rows.end && i - handed_on < group)) continue;
      (*product_.after)({handed_on, i}, {column, column + strips_.columns});
      handed_on = i;
    }
  }

  const GemmTiles& tiles_;
  const FloatProduct& product_;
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
// Inlined, its large frame would burden every small product.
[[gnu::noinline]] void MultiplyInSections(const GemmTiles& tiles, const FloatProduct& product,
                                          void* scratch) {
  constexpr int64_t kRows = 16 * kTileRows;
  constexpr int64_t kColumns = 2 * kWidestPanel;
  const auto from_depth = [&](int64_t first) {
    FloatProduct rest = product;
    rest.k -= first;
    rest.a.data += first * product.a.step;
    rest.b = product.b.From(first, 0);
    return rest;
  };
  const int64_t last = (product.k - 1) / kSectionDepth * kSectionDepth;
  std::array<float, kRows * kColumns> sums;
  for (int64_t first = 0; first < last; first += kSectionDepth) {
    const FloatProduct rest = from_depth(first);
    const bool adds = first > 0 || product.accumulate;
    for (int64_t i = 0; i < product.m; i += kRows) {
      for (int64_t j = 0; j < product.n; j += kColumns) {
        FloatProduct tile = {.m = std::min(kRows, product.m - i),
                             .n = std::min(kColumns, product.n - j),
                             .k = kSectionDepth,
                             .a = rest.a,
                             .b = rest.b.From(0, j),
                             .c = sums.data(),
                             .c_row_stride = kColumns};
        tile.a.rows.first += i;
        Multiplier(tiles, tile, scratch).Run();
        for (int64_t row = 0; row < tile.m; ++row) {
          float* const c = product.c + (i + row) * product.c_row_stride + j;
          for (int64_t column = 0; column < tile.n; ++column)
            c[column] = (adds ? c[column] : 0) + sums[row * kColumns + column];
        }
      }
    }
  }
  FloatProduct rest = from_depth(last);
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

void Gemm(const GemmTiles& tiles, const FloatProduct& product, void* scratch) {
  constexpr int64_t kLongestDepth = 8 * kSectionDepth;
  if (product.k > kLongestDepth && product.panels == nullptr && product.a.stretches.empty())
    return MultiplyInSections(tiles, product, scratch);
  Multiplier(tiles, product, scratch).Run();
}

void Gemm(const Product<float>& product, void* scratch) {
  Gemm(GetGemmTiles(),
       {.m = product.m,
        .n = product.n,
        .k = product.k,
        .a = LeftOperand::Of(product.a),
        .b = product.b,
        .c = product.c,
        .c_row_stride = product.c_row_stride,
        .accumulate = product.accumulate},
       scratch);
}

}  // namespace runnel::simd
