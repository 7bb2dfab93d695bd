// Matmuls whose operands a kernel writes for itself, such as Winograd's transforms. They come in
// sets, one for each position, and are often tiny. So they have a microkernel with no post-ops, and
// one layout for both operands, into which rows are copied by whole cache lines.

#pragma once

#include <cstdint>

#include "runnel/core/base/arithmetic.h"
#include "runnel/kernels/simd/lookahead.h"

namespace runnel::simd {

// A cache line.
inline constexpr int64_t kChunkColumns = 16;

// A matrix for each position. The columns are cut into chunks, whose rows lie one after the other.
struct ChunkedMatrices {
  float* At(int64_t position, int64_t row, int64_t column) const {
    const int64_t within = column & (kChunkColumns - 1);
    return data + position * position_stride + (column - within) / kChunkColumns * chunk_stride +
           row * kChunkColumns + within;
  }
  ChunkedMatrices From(int64_t position, int64_t row, int64_t column) const {
    return {At(position, row, column), position_stride, chunk_stride};
  }

  float* data;
  int64_t position_stride;
  int64_t chunk_stride;
};

// The same in row-major order. Each row begins a cache line.
struct RowMajorMatrices {
  float* At(int64_t position, int64_t row, int64_t column) const {
    return data + position * position_stride + row * row_stride + column;
  }
  RowMajorMatrices From(int64_t position, int64_t row, int64_t column) const {
    return {At(position, row, column), position_stride, row_stride};
  }

  float* data;
  int64_t position_stride;
  int64_t row_stride;
};

// An odd number of cache lines, so that what is that far apart does not fall into one set.
inline int64_t OddLines(int64_t floats) {
  return (CeilDiv(floats, kChunkColumns) | 1) * kChunkColumns;
}

// These two give the strides for matrices of that size, and no data yet.
inline ChunkedMatrices ChunkedLayout(int64_t rows, int64_t columns) {
  const int64_t chunk = OddLines(rows * kChunkColumns);
  return {nullptr, OddLines(chunk * CeilDiv(columns, kChunkColumns)), chunk};
}
inline RowMajorMatrices RowMajorLayout(int64_t rows, int64_t columns) {
  // Rows of a few lines spread over the sets as they are.
  const int64_t row =
      columns > 4 * kChunkColumns ? OddLines(columns) : RoundUp(columns, kChunkColumns);
  return {nullptr, OddLines(rows * row), row};
}

template <typename Matrices>
Matrices PlacedAt(float* data, Matrices layout) {
  layout.data = data;
  return layout;
}

// c[m, n] = a[m, k] * b[k, n] for each position, in order. b and c are used in whole vectors.
struct PositionProducts {
  int64_t positions;
  int64_t m;
  int64_t n;
  int64_t k;
  ChunkedMatrices a;
  ChunkedMatrices b;
  RowMajorMatrices c;
  bool accumulate = false;
};

struct ProductLoops {
  // Of the tile of c that stays in registers.
  int64_t tile_rows;
  int64_t tile_columns;
  // Each tile takes one step of the lookahead.
  void (*multiply)(const PositionProducts& products, Lookahead& ahead);
  // For an `a` that is stored as [k, m].
  void (*multiply_transposed)(const PositionProducts& products, Lookahead& ahead);
  // Into one position. The last vector of each row is padded with 0.
  void (*copy)(const float* from, int64_t stride, int64_t rows, int64_t columns,
               const ChunkedMatrices& to);

  int64_t TilesOf(int64_t m, int64_t n) const {
    return CeilDiv(m, tile_rows) * CeilDiv(n, tile_columns);
  }
};

// For the best instruction set that the CPU has.
const ProductLoops& GetProductLoops();

}  // namespace runnel::simd
