// Multiplies rows by packed panels, on one thread. A row's result does not depend on the others.

#pragma once

#include "runnel/text/kernels/packed_layout.h"

namespace runnel::text::kernels {

// Rows are rounded and multiplied in ranges that begin at a multiple of this.
inline constexpr int64_t kRowAlignment = 8;

// y [rows, units] = x [rows, inputs] times the transpose of the panels.
struct Product {
  // Floats, or for quantized panels what RoundRows wrote.
  const void* x;
  int64_t x_row_bytes;
  int64_t rows;
  int64_t inputs;
  const void* panels;
  int64_t panel_bytes;
  int64_t units;
  float* y;
  int64_t y_stride;
  // Whether to add to y. Not for quantized panels.
  bool accumulates = false;
};

void Multiply(Storage storage, const Product& product);

// Of a row that is rounded for a quantized matrix.
int64_t RoundedRowBytes(const PackedLayout& layout);

// Rounds dense rows in blocks, to twice the bits of the matrix's weights.
void RoundRows(const PackedLayout& layout, const uint8_t* matrix, const float* x, int64_t rows,
               void* rounded);

}  // namespace runnel::text::kernels
