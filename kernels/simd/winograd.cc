// Each transform applies a step of winograd_points-inl.h down the columns of a square, and then
// along its rows. That of the result also checks the tile: see kLeastShare.

#include "runnel/kernels/simd/winograd.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runnel/core/base/dcheck.h"
#include "runnel/kernels/simd/chunked_products.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/winograd.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"
#include "runnel/kernels/simd/winograd_points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

using hn::Add;
using winograd::ByFour;
using winograd::ByTwo;

using Transform = void (*)(const Vector*, Vector*);

// Hides the sum from GCC, which would else keep an address on the stack for each position.
template <typename T>
HWY_INLINE void Advance(T*& pointer, int64_t stride) {
  pointer += stride;
  asm("" : "+r"(pointer));
}

// From the positions, for each vector of channels. The last overlaps the one before. `store` gets a
// row at a time.
template <int From, int To, Transform Along, typename Store>
HWY_INLINE void OverSquare(const float* transformed, int64_t stride, int64_t channels,
                           const Store& store) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    Vector half[To][From];
    const float* column = transformed + c;
    RUNNEL_UNROLLED (j, From) {
      Vector in[From], out[To];
      RUNNEL_UNROLLED (i, From) in[i] = hn::LoadU(Floats(), column + i * From * stride);
      Advance(column, stride);
      Along(in, out);
      RUNNEL_UNROLLED (i, To) half[i][j] = out[i];
    }
    RUNNEL_UNROLLED (i, To) {
      Vector out[To];
      Along(half[i], out);
      store(i, c, out);
    }
  }
}

// It moves `to` past them.
template <int Count>
HWY_INLINE void StoreRow(const Vector* row, float*& to, int64_t stride) {
  RUNNEL_UNROLLED (j, Count) {
    hn::StoreU(row[j], Floats(), to);
    Advance(to, stride);
  }
}

// One vector of channels of a tile. `lines` begin at the first of its columns that are inside.
template <int From, int To, Transform Along, bool IsPartial>
HWY_INLINE void ForwardVector(const float* const (&lines)[From], IndexRange inside, int64_t c,
                              int64_t channels, float* to, int64_t stride) {
  const Floats d;
  Vector half[To][From];
  int64_t at = c;
  RUNNEL_UNROLLED (j, From) {
    Vector in[From], out[To];
    if (HWY_LIKELY(j >= inside.begin && j < inside.end)) {
      RUNNEL_UNROLLED (i, From)
        in[i] = IsPartial ? hn::LoadN(d, lines[i] + at, channels - c) : hn::LoadU(d, lines[i] + at);
      at += channels;
      Along(in, out);
    } else {
      RUNNEL_UNROLLED (i, To) out[i] = hn::Zero(d);
    }
    RUNNEL_UNROLLED (i, To) half[i][j] = out[i];
  }
  RUNNEL_UNROLLED (i, To) {
    Vector out[To];
    Along(half[i], out);
    StoreRow<To>(out, to, stride);
  }
}

template <int From, int To, Transform Along>
void Forward(const InputTiles& tiles, const ChunkedMatrices& given) {
  const ChunkedMatrices transformed = given;
  const int64_t channels = tiles.channels;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const int64_t x = tiles.first_column + tile * (To - 2);
    const int64_t first = std::clamp<int64_t>(x, 0, tiles.width);
    const IndexRange inside = {first - x, tiles.width - x};
    const float* lines[From];
    RUNNEL_UNROLLED (i, From)
      lines[i] = tiles.lines[i] == nullptr ? tiles.zeros : tiles.lines[i] + first * channels;
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes)
      ForwardVector<From, To, Along, false>(lines, inside, c, channels, transformed.At(0, tile, c),
                                            transformed.position_stride);
    if (c < channels)
      ForwardVector<From, To, Along, true>(lines, inside, c, channels, transformed.At(0, tile, c),
                                           transformed.position_stride);
  }
}

template <typename F, int Pair>
HWY_INLINE void FilterVector(const float* taps, int64_t tap_stride, float* to, int64_t stride) {
  constexpr int kSide = F::kTile + 2;
  Vector half[2][3];
  RUNNEL_UNROLLED (x, 3) {
    Vector in[3], out[kSide];
    RUNNEL_UNROLLED (y, 3) in[y] = hn::Load(Floats(), taps + tap_stride * 3 * y);
    Advance(taps, tap_stride);
    F::Filter(in, out);
    RUNNEL_UNROLLED (i, 2) half[i][x] = out[int64_t{2} * Pair + i];
  }
#pragma GCC unroll 2
  for (auto& row : half) {
    Vector out[kSide];
    F::Filter(row, out);
    StoreRow<kSide>(out, to, stride);
  }
}

template <typename F, int Pair>
void FilterPair(const FilterTaps& given_taps, const ChunkedMatrices& given) {
  const FilterTaps taps = given_taps;
  const ChunkedMatrices transformed = given;
  for (int64_t chunk = 0; chunk < taps.columns; chunk += kChunkColumns) {
    const int64_t columns = std::min(kChunkColumns, taps.columns - chunk);
    const float* from = taps.data + chunk;
    float* to = transformed.At(0, 0, chunk);
    for (int64_t p = 0; p < taps.rows; ++p, from += taps.row_stride, to += kChunkColumns) {
      for (int64_t j = 0; j < columns; j += kLanes)
        FilterVector<F, Pair>(from + j, taps.tap_stride, to + j, transformed.position_stride);
    }
  }
}

// A pixel's rounding error is in proportion to the whole tile's values, so none may be far smaller
// than those: by about 25 times, in the root mean square. A pixel's square is held against this
// share of the tile's squares in one channel.
constexpr float kLeastShare = 1.0F / 4096;

// Adds the squares of a few products, which show what is huge even if the filter cancels it.
template <typename F>
HWY_INLINE Vector WithProducts(Vector squares, const float* products, int64_t stride) {
  constexpr int64_t kSide = F::kTile + 2;
  // Each has the third point along an axis, so all have about its weight in the result.
  constexpr int64_t kWatched[] = {2, kSide + 2, 2 * kSide, 2 * kSide + 1, 2 * kSide + 2};
  Vector sum = hn::Zero(Floats());
  RUNNEL_UNROLLED (i, std::ssize(kWatched)) {
    const Vector product = hn::LoadU(Floats(), products + kWatched[i] * stride);
    sum = hn::MulAdd(product, product, sum);
  }
  return winograd::TimesPlus(F::kAtA * F::kAtA, sum, squares);
}

// Whether each pixel is large enough in some channels. `squares` is the sum of the tile's. A blank
// background is common, so beside ordinary values, what is 0 but for rounding passes too.
template <typename F>
HWY_NOINLINE bool IsEachPixelLarge(const float* transformed, int64_t stride,
                                   const ResultTiles& tile, float squares) {
  // That is a root mean square of about 16, and errors of about 1e-5.
  constexpr float kOrdinarySquares = 1e4F;
  constexpr float kRoundingShare = 1e-11F;
  const Floats d;
  const int64_t channels = tile.channels;
  Vector pixels[F::kTile][F::kTile];
  RUNNEL_UNROLLED (i, F::kTile)
    RUNNEL_UNROLLED (j, F::kTile) pixels[i][j] = hn::Zero(d);
  OverSquare<F::kTile + 2, F::kTile, F::Result>(
      transformed, stride, channels,
      [&](int64_t i, int64_t /*c*/, const Vector* row) RUNNEL_INLINE_LAMBDA {
        RUNNEL_UNROLLED (j, F::kTile) pixels[i][j] = hn::MulAdd(row[j], row[j], pixels[i][j]);
      });
  const Vector least = hn::Set(d, squares * kLeastShare / kLanes);
  const bool is_ordinary = squares < kOrdinarySquares * static_cast<float>(channels);
  const Vector blank = hn::Set(d, is_ordinary ? squares * kRoundingShare / kLanes : 0);
  for (int64_t i = 0; i < tile.rows; ++i) {
    for (int64_t j = 0; j < tile.columns; ++j) {
      if (hn::AllFalse(d, hn::Ge(pixels[i][j], least)) &&
          !hn::AllTrue(d, hn::Lt(pixels[i][j], blank)))
        return false;
    }
  }
  return true;
}

// Nearly always, one channel is large in all pixels, which is cheaper to find. The smallest of many
// is seldom typical, so it is held against a lower bar.
template <typename F, bool IsWhole, bool IsBare>
HWY_NOINLINE bool StoreAndCheck(const float* transformed, int64_t stride, const ResultTiles& given,
                                const PostOps& given_post_ops) {
  const Floats d;
  const int64_t channels = given.channels;
  const ResultTiles tile = {given.result,
                            given.offset,
                            IsWhole ? F::kTile : given.rows,
                            IsWhole ? F::kTile : given.columns,
                            channels,
                            given.row_stride,
                            given.column_stride};
  const PostOps post_ops = IsBare ? PostOps() : given_post_ops;
  Vector squares = hn::Zero(d);
  Vector smallest = squares;
  Vector best = squares;
  OverSquare<F::kTile + 2, F::kTile, F::Result>(
      transformed, stride, channels,
      [&](int64_t i, int64_t c, const Vector* row) RUNNEL_INLINE_LAMBDA {
        // Whatever any pixel of a row sees, so does its first or its last.
        const Vector first = hn::Mul(row[0], row[0]);
        const Vector last = hn::Mul(row[F::kTile - 1], row[F::kTile - 1]);
        squares = Add(squares, Add(first, last));
        if (i < tile.rows) {
          smallest = i == 0 ? first : hn::Min(smallest, first);
          RUNNEL_UNROLLED (j, F::kTile - 1) {
            if (j + 1 < tile.columns) smallest = hn::Min(smallest, hn::Mul(row[j + 1], row[j + 1]));
          }
        }
        if (i == F::kTile - 1) {
          best = hn::Max(best, smallest);
          squares = WithProducts<F>(squares, transformed + c, stride);
        }
        if (i >= tile.rows) return;
        const int64_t offset = tile.offset + i * tile.row_stride + c;
        Vector sums[F::kTile][1];
        RUNNEL_UNROLLED (j, F::kTile) sums[j][0] = row[j];
        if (tile.columns == F::kTile)
          return StoreWithPostOps(sums, post_ops, tile.result, offset, c, tile.column_stride);
        RUNNEL_UNROLLED (j, F::kTile - 1) {
          Vector one[1][1] = {{row[j]}};
          if (j < tile.columns)
            StoreWithPostOps(one, post_ops, tile.result, offset + j * tile.column_stride, c, 0);
        }
      });
  const float total = hn::ReduceSum(d, squares);
  const Vector scaled = hn::Mul(best, hn::Set(d, static_cast<float>(channels) * (4 / kLeastShare)));
  return std::isfinite(total) && (!hn::AllFalse(d, hn::Ge(scaled, hn::Set(d, total))) ||
                                  IsEachPixelLarge<F>(transformed, stride, given, total));
}

// With few channels, the branches on a tile's size and on its PostOps would show.
template <typename F>
uint64_t Result(const RowMajorMatrices& products, const ResultTiles& tiles,
                const PostOps& post_ops) {
  const auto& operands = post_ops.operands;
  const bool is_bare =
      operands[PostOps::kShift] == nullptr && operands[PostOps::kScale] == nullptr &&
      operands[PostOps::kBias] == nullptr && operands[PostOps::kResidual] == nullptr &&
      post_ops.low == -PostOps::kNoLimit && post_ops.high == PostOps::kNoLimit;
  uint64_t in_doubt = 0;
  ResultTiles tile = tiles;
  for (int64_t i = 0; i * F::kTile < tiles.columns;
       ++i, tile.offset += F::kTile * tile.column_stride) {
    tile.columns = std::min<int64_t>(F::kTile, tiles.columns - i * F::kTile);
    const auto store = tile.rows < F::kTile || tile.columns < F::kTile
                           ? StoreAndCheck<F, false, false>
                       : is_bare ? StoreAndCheck<F, true, true>
                                 : StoreAndCheck<F, true, false>;
    if (!store(products.At(0, i, 0), products.position_stride, tile, post_ops))
      in_doubt |= uint64_t{1} << i;
  }
  return in_doubt;
}

bool HasNaN(const float* pixel, int64_t channels) {
  const Floats d;
  for (int64_t next = 0; next < channels; next += kLanes) {
    if (!hn::AllFalse(d, hn::IsNaN(hn::LoadU(d, pixel + std::min(next, channels - kLanes)))))
      return true;
  }
  return false;
}

void StorePixel(const float* sums, int64_t channels, float* result, int64_t offset,
                const PostOps& post_ops) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    Vector one[1][1] = {{hn::LoadU(Floats(), sums + c)}};
    StoreWithPostOps(one, post_ops, result, offset + c, c, 0);
  }
}

template <typename F>
void FilterGradient(const float* transformed, int64_t stride, int64_t channels, float* taps,
                    int64_t tap_stride) {
  OverSquare<F::kTile + 2, 3, F::FilterGradient>(transformed, stride, channels,
                                                 [&](int64_t i, int64_t c, const Vector* row)
                                                     RUNNEL_INLINE_LAMBDA {
                                                       float* to = taps + i * 3 * tap_stride + c;
                                                       StoreRow<3>(row, to, tap_stride);
                                                     });
}

template <typename F, int... Pairs>
constexpr decltype(WinogradLoops::filter_pairs) FilterPairs(std::integer_sequence<int, Pairs...>) {
  return {FilterPair<F, Pairs>...};
}

template <typename F, int Size = F::kTile + 2>
constexpr WinogradLoops kLoops = {F::kTile,
                                  int64_t{Size} * Size,
                                  Forward<Size, Size, F::Input>,
                                  FilterPairs<F>(std::make_integer_sequence<int, Size / 2>()),
                                  Result<F>,
                                  Forward<F::kTile, Size, F::ResultGradient>,
                                  FilterGradient<F>,
                                  HasNaN,
                                  StorePixel};

const WinogradLoops& OwnLoops(int64_t tile) { return tile == 2 ? kLoops<ByTwo> : kLoops<ByFour>; }

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnLoops);

const WinogradLoops& GetWinogradLoops(int64_t tile) {
  RUNNEL_DCHECK(tile == 2 || tile == 4);
  return HWY_DYNAMIC_DISPATCH(OwnLoops)(tile);
}

}  // namespace runnel::simd
#endif
