#include "runnel/kernels/simd/int8_bands.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runnel/kernels/simd/targets.h"
// Packing waits for memory, so the instruction set that every CPU has is enough.
#include "hwy/highway.h"

namespace runnel::simd {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Bytes = hn::Full128<uint8_t>;
using Shorts = hn::Full128<int16_t>;
using Ints = hn::Full128<int32_t>;

// Of the columns that one vector holds a depth of.
constexpr int64_t kPiece = 16;

// Where a band's elements are, from its beginning.
class BandLayout {
 public:
  BandLayout(const Int8Tiles& tiles, const BandSource& source) {
    const int64_t width = tiles.panel_columns;
    const int64_t padded = RoundUp(source.columns, tiles.lanes);
    int64_t panel = PanelsOffset(source.columns);
    for (int64_t first = 0; first < padded; first += width) {
      const int64_t own = std::min(width, padded - first);
      for (int64_t j = 0; j < own; ++j) columns_[first + j] = {panel + j * kQuad, own};
      panel += tiles.PanelBytes(tiles.PaddedDepth(source.k), own);
    }
  }

  int64_t At(int64_t depth, int64_t column) const {
    return columns_[column].start + (depth & -kQuad) * width(column) + (depth & (kQuad - 1));
  }
  // Of the column's panel.
  int64_t width(int64_t column) const { return columns_[column].width; }

 private:
  struct Column {
    int64_t start;
    int64_t width;
  };
  std::array<Column, kBandColumns> columns_;
};

template <typename Vector>
void Store(Vector value, int8_t* to) {
  const hn::Full128<int8_t> d;
  hn::StoreU(hn::BitCast(d, value), d, to);
}

// Whole quads of whole pieces, from contiguous rows.
void PackRows(const BandLayout& layout, const BandSource& source, int64_t depth, int64_t columns,
              const uint8_t* from, int8_t* band) {
  // Rows are too far apart for the hardware to foresee them.
  constexpr int64_t kAhead = 16;
  const auto flip = hn::Set(Bytes(), source.flip);
  const int64_t stride = source.row_stride;
  for (int64_t p = 0; p < depth; p += kQuad) {
    for (int64_t i = p + kAhead; i < std::min(p + kAhead + kQuad, depth); ++i) {
      __builtin_prefetch(from + i * stride);
      __builtin_prefetch(from + i * stride + columns - 1);
    }
    for (int64_t j = 0; j < columns; j += kPiece) {
      const auto row = [&](int64_t i) {
        return hn::Xor(hn::LoadU(Bytes(), from + (p + i) * stride + j), flip);
      };
      const auto store = [&](auto near_pairs, auto far_pairs, int64_t column) {
        const auto near = hn::BitCast(Shorts(), near_pairs);
        const auto far = hn::BitCast(Shorts(), far_pairs);
        Store(hn::InterleaveLower(Shorts(), near, far), band + layout.At(p, column));
        Store(hn::InterleaveUpper(Shorts(), near, far), band + layout.At(p, column + 4));
      };
      store(hn::InterleaveLower(Bytes(), row(0), row(1)),
            hn::InterleaveLower(Bytes(), row(2), row(3)), j);
      store(hn::InterleaveUpper(Bytes(), row(0), row(1)),
            hn::InterleaveUpper(Bytes(), row(2), row(3)), j + 8);
    }
  }
}

// Whole quads, from contiguous columns.
void PackColumns(const BandLayout& layout, const BandSource& source, int64_t depth,
                 const uint8_t* from, int8_t* band) {
  // A cache line of each column at a time.
  constexpr int64_t kDepths = 64;
  const uint32_t flip = source.flip * 0x01010101U;
  for (int64_t first = 0; first < depth; first += kDepths) {
    for (int64_t j = 0; j < source.columns; ++j) {
      const uint8_t* const column = from + j * source.column_stride;
      int8_t* const to = band + layout.At(0, j);
      const int64_t width = layout.width(j);
      for (int64_t p = first; p < std::min(first + kDepths, depth); p += kQuad) {
        uint32_t quad;
        std::memcpy(&quad, column + p, kQuad);
        quad ^= flip;
        std::memcpy(to + p * width, &quad, kQuad);
      }
    }
  }
}

// Of four columns.
void SumColumns(const int8_t* quads, int64_t depth, int64_t width, int8_t* to) {
  auto sums = hn::Zero(Ints());
  for (int64_t p = 0; p < depth; p += kQuad) {
    const auto both = hn::BitCast(Shorts(), hn::LoadU(hn::Full128<int8_t>(), quads + p * width));
    const auto pairs = hn::Add(hn::ShiftRight<8>(hn::ShiftLeft<8>(both)), hn::ShiftRight<8>(both));
    sums = hn::Add(sums, hn::WidenMulPairwiseAdd(Ints(), pairs, hn::Set(Shorts(), 1)));
  }
  Store(sums, to);
}

}  // namespace

int64_t BandBytes(const Int8Tiles& tiles, int64_t k, int64_t columns) {
  const int64_t depth = tiles.PaddedDepth(k);
  const int64_t padded = RoundUp(columns, tiles.lanes);
  const int64_t rest = padded % tiles.panel_columns;
  return PanelsOffset(columns) +
         padded / tiles.panel_columns * tiles.PanelBytes(depth, tiles.panel_columns) +
         (rest > 0 ? tiles.PanelBytes(depth, rest) : 0);
}

int64_t MatrixBytes(const Int8Tiles& tiles, int64_t k, int64_t n) {
  return n / kBandColumns * BandBytes(tiles, k, kBandColumns) +
         BandBytes(tiles, k, n % kBandColumns);
}

void PackBand(const Int8Tiles& tiles, const BandSource& source, const uint8_t* from, int8_t* band) {
  const BandLayout layout(tiles, source);
  std::memset(band, 0, BandBytes(tiles, source.k, source.columns));
  const int64_t whole_depth = source.k / kQuad * kQuad;
  int64_t whole_columns = 0;
  if (source.row_stride == 1) {
    whole_columns = source.columns;
    PackColumns(layout, source, whole_depth, from, band);
  } else if (source.column_stride == 1 && source.columns >= kPiece) {
    whole_columns = source.columns / kPiece * kPiece;
    PackRows(layout, source, whole_depth, whole_columns, from, band);
  }
  for (int64_t j = 0; j < source.columns; ++j) {
    for (int64_t p = j < whole_columns ? whole_depth : 0; p < source.k; ++p)
      band[layout.At(p, j)] =
          static_cast<int8_t>(from[p * source.row_stride + j * source.column_stride] ^ source.flip);
  }
  const int64_t depth = tiles.PaddedDepth(source.k);
  for (int64_t j = 0; j < source.columns; j += 4) {
    int8_t* const quads = band + layout.At(0, j);
    SumColumns(quads, depth, layout.width(j), band + j * sizeof(int32_t));
    if (tiles.order_runs != nullptr && j % tiles.panel_columns == 0)
      tiles.order_runs(quads, depth, layout.width(j));
  }
}

void UnpackBand(const Int8Tiles& tiles, const BandSource& source, const int8_t* band, uint8_t* to) {
  const BandLayout layout(tiles, source);
  for (int64_t p = 0; p < source.k; ++p) {
    for (int64_t j = 0; j < source.columns; ++j)
      to[p * source.row_stride + j * source.column_stride] = band[layout.At(p, j)] ^ source.flip;
  }
}

}  // namespace runnel::simd
