// A convolution along one axis is the transpose of a product of two polynomials. Such a product can
// be had by evaluating both at m + 2 points, multiplying the values, and interpolating. ByTwo and
// ByFour are those steps written out for their points, and OverSquare applies one along both axes.
//
// The transform of the result also checks the tile: see kLeastShare.

#include "runnel/kernels/simd/winograd.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/dcheck.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/winograd.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

using hn::Add;
using hn::Sub;

HWY_INLINE Vector Times(double factor, Vector x) {
  return hn::Mul(hn::Set(Floats(), static_cast<float>(factor)), x);
}
HWY_INLINE Vector TimesPlus(double factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(Floats(), static_cast<float>(factor)), x, y);
}

// Each transform is along one axis, and evaluates or interpolates a polynomial at 0, 1, -1 and
// infinity.
struct ByTwo {
  static constexpr int kTile = 2;

  static HWY_INLINE void Input(const Vector* d, Vector* v) {
    v[0] = Sub(d[0], d[2]);
    v[1] = Add(d[2], d[1]);
    v[2] = Sub(d[2], d[1]);
    v[3] = Sub(d[3], d[1]);
  }
  static HWY_INLINE void Filter(const Vector* g, Vector* u) {
    u[0] = g[0];
    u[1] = Times(0.5, Add(Add(g[0], g[2]), g[1]));
    u[2] = Times(0.5, Sub(Add(g[0], g[2]), g[1]));
    u[3] = g[2];
  }
  static HWY_INLINE void Result(const Vector* m, Vector* y) {
    y[0] = Add(Add(m[1], m[2]), m[0]);
    y[1] = Add(Sub(m[1], m[2]), m[3]);
  }
  static HWY_INLINE void ResultGradient(const Vector* y, Vector* m) {
    m[0] = y[0];
    m[1] = Add(y[0], y[1]);
    m[2] = Sub(y[0], y[1]);
    m[3] = y[1];
  }
  static HWY_INLINE void FilterGradient(const Vector* u, Vector* g) {
    g[0] = TimesPlus(0.5, Add(u[1], u[2]), u[0]);
    g[1] = Times(0.5, Sub(u[1], u[2]));
    g[2] = TimesPlus(0.5, Add(u[1], u[2]), u[3]);
  }
};

// The points are 0, a, -a, b, -b and infinity. These round several times less than 1 and 2 would.
struct ByFour {
  static constexpr int kTile = 4;
  static constexpr double kA = 0.625;
  static constexpr double kB = 1.5;
  static constexpr double kAA = kA * kA;
  static constexpr double kBB = kB * kB;
  // Each is 1 over the product of the point's distances to the other finite ones.
  static constexpr double kAtZero = 1 / (kAA * kBB);
  static constexpr double kAtA = 1 / (2 * kAA * (kAA - kBB));
  static constexpr double kAtB = 1 / (2 * kBB * (kBB - kAA));

  static HWY_INLINE void Pair(Vector even, double point, Vector odd, Vector* pair) {
    pair[0] = TimesPlus(point, odd, even);
    pair[1] = hn::NegMulAdd(hn::Set(Floats(), static_cast<float>(point)), odd, even);
  }
  static HWY_INLINE void Input(const Vector* d, Vector* v) {
    v[0] = TimesPlus(kAA * kBB, d[0], TimesPlus(-kAA - kBB, d[2], d[4]));
    Pair(TimesPlus(-kBB, d[2], d[4]), kA, TimesPlus(-kBB, d[1], d[3]), v + 1);
    Pair(TimesPlus(-kAA, d[2], d[4]), kB, TimesPlus(-kAA, d[1], d[3]), v + 3);
    v[5] = TimesPlus(kAA * kBB, d[1], TimesPlus(-kAA - kBB, d[3], d[5]));
  }
  static HWY_INLINE void Filter(const Vector* g, Vector* u) {
    u[0] = Times(kAtZero, g[0]);
    Pair(Times(kAtA, TimesPlus(kAA, g[2], g[0])), kAtA * kA, g[1], u + 1);
    Pair(Times(kAtB, TimesPlus(kBB, g[2], g[0])), kAtB * kB, g[1], u + 3);
    u[5] = g[2];
  }
  static HWY_INLINE void Result(const Vector* m, Vector* y) {
    const Vector even_a = Add(m[1], m[2]), odd_a = Sub(m[1], m[2]);
    const Vector even_b = Add(m[3], m[4]), odd_b = Sub(m[3], m[4]);
    y[0] = Add(Add(even_a, even_b), m[0]);
    y[1] = TimesPlus(kA, odd_a, Times(kB, odd_b));
    y[2] = TimesPlus(kAA, even_a, Times(kBB, even_b));
    y[3] = TimesPlus(kAA * kA, odd_a, TimesPlus(kBB * kB, odd_b, m[5]));
  }
  static HWY_INLINE void ResultGradient(const Vector* y, Vector* m) {
    m[0] = y[0];
    Pair(TimesPlus(kAA, y[2], y[0]), kA, TimesPlus(kAA, y[3], y[1]), m + 1);
    Pair(TimesPlus(kBB, y[2], y[0]), kB, TimesPlus(kBB, y[3], y[1]), m + 3);
    m[5] = y[3];
  }
  static HWY_INLINE void FilterGradient(const Vector* u, Vector* g) {
    const Vector even_a = Times(kAtA, Add(u[1], u[2])), even_b = Times(kAtB, Add(u[3], u[4]));
    g[0] = TimesPlus(kAtZero, u[0], Add(even_a, even_b));
    g[1] = TimesPlus(kAtA * kA, Sub(u[1], u[2]), Times(kAtB * kB, Sub(u[3], u[4])));
    g[2] = TimesPlus(kAA, even_a, TimesPlus(kBB, even_b, u[5]));
  }
};

using Transform = void (*)(const Vector*, Vector*);

// Down the columns and then along the rows, for each vector of channels. The last overlaps the one
// before. `load` gets a position, row by row, and `store` a row.
template <int From, int To, Transform Along, typename Load, typename Store>
HWY_INLINE void OverSquare(int64_t channels, const Load& load, const Store& store) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    Vector half[To][From];
    RUNNEL_UNROLLED (j, From) {
      Vector in[From], out[To];
      RUNNEL_UNROLLED (i, From) in[i] = hn::LoadU(Floats(), load(i * From + j) + c);
      Along(in, out);
      RUNNEL_UNROLLED (i, To) half[i][j] = out[i];
    }
    for (int64_t i = 0; i < To; ++i) {
      Vector out[To];
      Along(half[i], out);
      store(i, c, out);
    }
  }
}

template <int Count>
HWY_INLINE void StoreRow(const Vector* row, float* to, int64_t stride) {
  RUNNEL_UNROLLED (j, Count) hn::StoreU(row[j], Floats(), to + j * stride);
}

template <int From, int To, Transform Along>
void Forward(const float* const* pixels, int64_t channels, float* transformed, int64_t stride) {
  OverSquare<From, To, Along>(
      channels, [&](int64_t at) RUNNEL_INLINE_LAMBDA { return pixels[at]; },
      [&](int64_t i, int64_t c, const Vector* row)
          RUNNEL_INLINE_LAMBDA { StoreRow<To>(row, transformed + i * To * stride + c, stride); });
}

// A pixel's rounding error is in proportion to the whole tile's values, so none may be far smaller
// than those: by about 25 times, in the root mean square. A pixel's square is held against this
// share of the tile's squares in one channel.
constexpr float kLeastShare = 1.0F / 4096;

// Adds the squares of a few products, which show what is huge even if the filter cancels it.
template <int Tile>
HWY_INLINE Vector WithProducts(Vector squares, const float* products, int64_t stride) {
  constexpr int64_t kSide = Tile + 2;
  constexpr int64_t kWatched[] = {1, kSide, kSide + 1, 2 * kSide - 1, (kSide - 1) * kSide + 1};
  RUNNEL_UNROLLED (i, std::ssize(kWatched)) {
    const Vector product = hn::LoadU(Floats(), products + kWatched[i] * stride);
    squares = hn::MulAdd(product, product, squares);
  }
  return squares;
}

// Whether each pixel is large enough in some channels. `squares` is the sum of the tile's. A blank
// background is common, so beside ordinary values, what is 0 but for rounding passes too.
template <typename F>
HWY_NOINLINE bool IsEachPixelLarge(const float* transformed, int64_t stride, int64_t channels,
                                   const ResultTile& tile, float squares) {
  // That is a root mean square of about 16, and errors of about 1e-5.
  constexpr float kOrdinarySquares = 1e4F;
  constexpr float kRoundingShare = 1e-11F;
  const Floats d;
  Vector pixels[F::kTile][F::kTile];
  RUNNEL_UNROLLED (i, F::kTile)
    RUNNEL_UNROLLED (j, F::kTile) pixels[i][j] = hn::Zero(d);
  OverSquare<F::kTile + 2, F::kTile, F::Result>(
      channels, [&](int64_t at) RUNNEL_INLINE_LAMBDA { return transformed + at * stride; },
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
HWY_NOINLINE bool StoreAndCheck(const float* transformed, int64_t stride, int64_t channels,
                                const ResultTile& given, const PostOps& given_post_ops) {
  const Floats d;
  const ResultTile tile = {given.result, given.offset, IsWhole ? F::kTile : given.rows,
                           IsWhole ? F::kTile : given.columns, given.row_stride};
  const PostOps post_ops = IsBare ? PostOps() : given_post_ops;
  Vector squares = hn::Zero(d);
  Vector smallest = squares;
  Vector best = squares;
  OverSquare<F::kTile + 2, F::kTile, F::Result>(
      channels, [&](int64_t at) RUNNEL_INLINE_LAMBDA { return transformed + at * stride; },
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
          squares = WithProducts<F::kTile>(squares, transformed + c, stride);
        }
        if (i >= tile.rows) return;
        const int64_t offset = tile.offset + i * tile.row_stride + c;
        Vector sums[F::kTile][1];
        RUNNEL_UNROLLED (j, F::kTile) sums[j][0] = row[j];
        if (tile.columns == F::kTile)
          return StoreWithPostOps(sums, post_ops, tile.result, offset, c, channels);
        RUNNEL_UNROLLED (j, F::kTile - 1) {
          Vector one[1][1] = {{row[j]}};
          if (j < tile.columns)
            StoreWithPostOps(one, post_ops, tile.result, offset + j * channels, c, 0);
        }
      });
  const float total = hn::ReduceSum(d, squares);
  const Vector scaled = hn::Mul(best, hn::Set(d, static_cast<float>(channels) * (4 / kLeastShare)));
  return std::isfinite(total) && (!hn::AllFalse(d, hn::Ge(scaled, hn::Set(d, total))) ||
                                  IsEachPixelLarge<F>(transformed, stride, channels, given, total));
}

// With few channels, the branches on a tile's size and on its PostOps would show.
template <typename F>
bool Result(const float* transformed, int64_t stride, int64_t channels, const ResultTile& tile,
            const PostOps& post_ops) {
  const auto& operands = post_ops.operands;
  const bool is_bare =
      operands[PostOps::kShift] == nullptr && operands[PostOps::kScale] == nullptr &&
      operands[PostOps::kBias] == nullptr && operands[PostOps::kResidual] == nullptr &&
      post_ops.low == -PostOps::kNoLimit && post_ops.high == PostOps::kNoLimit;
  const auto store = tile.rows < F::kTile || tile.columns < F::kTile
                         ? StoreAndCheck<F, false, false>
                     : is_bare ? StoreAndCheck<F, true, true>
                               : StoreAndCheck<F, true, false>;
  return store(transformed, stride, channels, tile, post_ops);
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
  OverSquare<F::kTile + 2, 3, F::FilterGradient>(
      channels, [&](int64_t at) RUNNEL_INLINE_LAMBDA { return transformed + at * stride; },
      [&](int64_t i, int64_t c, const Vector* row)
          RUNNEL_INLINE_LAMBDA { StoreRow<3>(row, taps + i * 3 * tap_stride + c, tap_stride); });
}

template <typename F, int Size = F::kTile + 2>
constexpr WinogradLoops kLoops = {F::kTile,
                                  int64_t{Size} * Size,
                                  Forward<Size, Size, F::Input>,
                                  Forward<3, Size, F::Filter>,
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
