#include "runnel/kernels/simd/chunked_products.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/chunked_products.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// Two vectors, so that 32 channels fill a tile of AVX-512. With 16, eight rows still have as many
// sums as two units with a latency of four cycles need.
constexpr int kRows = kLanes == 16 ? 8 : 6;
constexpr int64_t kColumns = 2 * kLanes;

template <int Rows, int Vectors, int64_t RowStride>
HWY_INLINE void AddDepth(const float* a, const float* b, int64_t second,
                         Vector (&sums)[Rows][Vectors]) {
  Vector right[Vectors];
  RUNNEL_UNROLLED (j, Vectors) right[j] = hn::Load(Floats(), b + j * second);
  RUNNEL_UNROLLED (i, Rows) {
    const Vector left = hn::Set(Floats(), a[i * RowStride]);
    RUNNEL_UNROLLED (j, Vectors) Accumulate(left, right[j], sums[i][j]);
  }
}

// Within a chunk, all of a's elements are at offsets that are known when compiling. The next tile
// reads the part of `a` that is `to_next` elements on, which no CPU would foresee.
template <int Rows, int Vectors, bool IsTransposed>
void MultiplyTile(const PositionProducts& products, const float* a, const float* b, float* c,
                  int64_t to_next) {
  constexpr int64_t kRowStride = IsTransposed ? 1 : kChunkColumns;
  constexpr int64_t kStep = IsTransposed ? kChunkColumns : 1;
  const Floats d;
  const int64_t chunk_stride = IsTransposed ? kChunkColumns * kStep : products.a.chunk_stride;
  const int64_t second = kLanes < kChunkColumns ? kLanes : products.b.chunk_stride;
  const int64_t row_stride = products.c.row_stride;
  Vector sums[Rows][Vectors];
  const float* wanted = c;
  RUNNEL_UNROLLED (i, Rows) {
    RUNNEL_UNROLLED (j, Vectors) {
      if (j * kLanes % kChunkColumns == 0) __builtin_prefetch(wanted + j * kLanes);
      sums[i][j] = hn::Zero(d);
    }
    wanted += row_stride;
  }
  int64_t left = products.k;
  for (; left >= kChunkColumns; left -= kChunkColumns) {
    const float* const next = a + to_next;
    RUNNEL_UNROLLED (p, kChunkColumns) {
      if (!IsTransposed && p % 2 == 0 && p / 2 < Rows)
        __builtin_prefetch(next + p / 2 * kRowStride);
      AddDepth<Rows, Vectors, kRowStride>(a + p * kStep, b + p * kChunkColumns, second, sums);
    }
    a += chunk_stride;
    b += kChunkColumns * kChunkColumns;
  }
  for (; left > 0; --left, a += kStep, b += kChunkColumns)
    AddDepth<Rows, Vectors, kRowStride>(a, b, second, sums);
  if (products.accumulate) {
    const float* row = c;
    RUNNEL_UNROLLED (i, Rows) {
      RUNNEL_UNROLLED (j, Vectors) sums[i][j] = hn::Add(sums[i][j], hn::Load(d, row + j * kLanes));
      row += row_stride;
    }
  }
  RUNNEL_UNROLLED (i, Rows) {
    RUNNEL_UNROLLED (j, Vectors) hn::Store(sums[i][j], d, c + j * kLanes);
    c += row_stride;
  }
}

// By the number of rows, less one.
template <int Vectors, bool IsTransposed>
constexpr auto kTiles = []<int... Less>(std::integer_sequence<int, Less...>) {
  return std::array{MultiplyTile<Less + 1, Vectors, IsTransposed>...};
}(std::make_integer_sequence<int, kRows>());

// The last rows are shared out evenly, since a tile of few would wait on its own sums.
HWY_INLINE int64_t RowsOfTile(int64_t left) {
  return left <= kRows ? left : left <= int64_t{2} * kRows ? (left + 1) / 2 : kRows;
}

// `after` is the part of `a` that is read next.
template <int Vectors, bool IsTransposed>
HWY_INLINE void MultiplyPanel(const PositionProducts& products, const float* a, const float* after,
                              const float* b, float* c, Lookahead& ahead) {
  for (int64_t left = products.m, row = 0; left > 0;) {
    // A transposed tile stays within a chunk.
    const int64_t rows = RowsOfTile(IsTransposed ? std::min(left, kChunkColumns - row) : left);
    left -= rows;
    ahead.Step();
    kTiles<Vectors, IsTransposed>[rows - 1](products, a + row, b, c,
                                            left > 0 ? rows * kChunkColumns : after - a);
    c += rows * products.c.row_stride;
    if constexpr (IsTransposed) {
      row = (row + rows) % kChunkColumns;
      if (row == 0) a += products.a.chunk_stride;
    } else {
      a += rows * kChunkColumns;
    }
  }
}

template <bool IsTransposed>
void Multiply(const PositionProducts& products, Lookahead& ahead) {
  const float* a = products.a.data;
  ChunkedMatrices b = products.b;
  float* c = products.c.data;
  for (int64_t left = products.positions; left > 0; --left) {
    // After the last position, the caller goes on along the depth.
    const float* const after =
        left > 1 ? a + products.a.position_stride : products.a.At(0, 0, products.k);
    int64_t j = 0;
    for (; j + kLanes < products.n; j += kColumns)
      MultiplyPanel<2, IsTransposed>(products, a, after, b.At(0, 0, j), c + j, ahead);
    if (j < products.n)
      MultiplyPanel<1, IsTransposed>(products, a, after, b.At(0, 0, j), c + j, ahead);
    a = after;
    b.data += b.position_stride;
    c += products.c.position_stride;
  }
}

void Copy(const float* from, int64_t stride, int64_t rows, int64_t columns,
          const ChunkedMatrices& to) {
  const Floats d;
  const int64_t chunk_stride = to.chunk_stride;
  float* row = to.data;
  for (; rows > 0; --rows, from += stride, row += kChunkColumns) {
    float* chunk = row;
    int64_t j = 0;
    for (; j + kChunkColumns <= columns; j += kChunkColumns, chunk += chunk_stride) {
      RUNNEL_UNROLLED (i, kChunkColumns / kLanes)
        hn::Store(hn::LoadU(d, from + j + i * kLanes), d, chunk + i * kLanes);
    }
    for (; j < columns; j += kLanes, chunk += kLanes)
      hn::Store(hn::LoadN(d, from + j, columns - j), d, chunk);
  }
}

const ProductLoops& OwnLoops() {
  static constexpr ProductLoops kLoops = {kRows, kColumns, Multiply<false>, Multiply<true>, Copy};
  return kLoops;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnLoops);

const ProductLoops& GetProductLoops() { return HWY_DYNAMIC_DISPATCH(OwnLoops)(); }

}  // namespace runnel::simd
#endif
