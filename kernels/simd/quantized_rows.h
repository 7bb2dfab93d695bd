// The vector loops of the ops on 8-bit values that are neither elementwise nor products.

#pragma once

#include <cstdint>
#include <span>

namespace runnel::simd {

// Both ends are NaN if any number is.
struct Range {
  float low = 0;
  float high = 0;
};

// Dense rows of whole vectors, with a scale and a zero point for each column.
struct BytePanel {
  const uint8_t* bytes;
  int64_t rows;
  int64_t columns;
  const float* scales;
  const float* zero_points;
};

struct QuantizedRows {
  // The smallest range that holds the numbers and 0.
  Range (*range)(const float* x, int64_t count);
  // y[i] = table[x[i]].
  void (*look_up)(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);
  // y[i] is the largest row[i] of at least one row. Bytes are compared as unsigned after an
  // exclusive or with `flip`, so 0x80 suits signed ones.
  void (*maximum)(std::span<const uint8_t* const> rows, uint8_t flip, uint8_t* y, int64_t count);
  void (*dequantize)(const BytePanel& panel, float* y);
};

// For the best instruction set that the CPU has.
const QuantizedRows& GetQuantizedRows();

}  // namespace runnel::simd
