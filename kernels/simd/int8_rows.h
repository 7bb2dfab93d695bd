// The loops around an 8-bit matmul: what prepares its left operand, and what becomes of its sums.

#pragma once

#include <optional>

#include "runnel/kernels/simd/int8_tiles.h"
#include "runnel/kernels/simd/post_ops.h"

namespace runnel::simd {

// A byte q stands for ((q ^ flip) - zero_point) * scale. `flip` makes a uint8 of it.
struct ByteScale {
  float scale;
  int32_t zero_point;
  uint8_t flip;
};

// Where the result of up to a band's columns goes. Strides are in elements.
struct Int8Result {
  int64_t rows;
  int64_t columns;
  void* data;
  int64_t row_stride;
};

// What is done to sums, in order. The rows of sums are kBandColumns apart. They, and the arrays for
// each column, may be read and written in whole vectors to the end of the band.
struct Int8PostOps {
  const int32_t* offsets;
  const float* scales;
  // Its residual is not used.
  PostOps floats;
  // After kBias.
  std::optional<ByteScale> round_trip;
  // Floats, or bytes if they have a scale.
  const void* residual;
  int64_t residual_row_stride;
  std::optional<ByteScale> residual_scale;
  // Otherwise the result is floats, which may be where the sums are.
  std::optional<ByteScale> result_scale;
};

// Integers wrap.
struct Int8Rows {
  void (*flip)(uint8_t* bytes, int64_t count);
  uint32_t (*sum)(const uint8_t* bytes, int64_t count);
  // sums[i, j] -= of_rows[i] * of_columns[j].
  void (*subtract_products)(const int32_t* of_rows, const int32_t* of_columns, int64_t rows,
                            int32_t* sums);
  void (*store_integers)(const int32_t* sums, const int32_t* offsets, const Int8Result& result);
  void (*store_with_post_ops)(const int32_t* sums, const Int8PostOps& post_ops,
                              const Int8Result& result);
  // From floats that lie as sums do.
  void (*store_quantized)(const float* values, const ByteScale& scale, const Int8Result& result);
};

// For the best instruction set that the CPU has.
const Int8Rows& GetInt8Rows();

}  // namespace runnel::simd
