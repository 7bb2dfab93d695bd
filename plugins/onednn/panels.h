// The layouts in which oneDNN's matmul reads its factors. They are made here and not by oneDNN's
// reorders, which would have to be compiled for each shape.
//
// a is staged as rows. b is packed as panels of 32 or 64 columns, in which a row has a 32-bit word
// for each column: one float, or two bfloat16 or four integers that are adjacent in depth.

#pragma once

#include "runnel/plugins/onednn/formats.h"

namespace runnel::onednn {

int64_t PanelColumns();

// Elements of a tensor. The strides are in bytes.
struct Matrix {
  static Matrix Of(const void* data, const RunnelOperand& operand, const Format& format) {
    return {static_cast<const char*>(data), operand.row_stride * format.source_bytes,
            operand.column_stride * format.source_bytes};
  }
  Matrix From(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix Transposed() const { return {data, column_stride, row_stride}; }

  const char* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Both layouts, for a matmul of some depth. That is padded with zeros in both factors.
class Panels {
 public:
  // The padded depth is a multiple of `depth_step`.
  Panels(const Format& format, int64_t depth, int64_t depth_step = 1);

  const Format& format() const { return format_; }
  int64_t depth() const { return depth_; }
  // What oneDNN multiplies: all the terms, with their padding.
  int64_t staged_depth() const { return format_.terms * term_bytes_ / format_.bytes; }
  int64_t term_bytes() const { return term_bytes_; }
  // From one staged row to the next.
  int64_t row_bytes() const { return row_bytes_; }
  // That of so many columns, which is also the offset of a panel that begins after them.
  int64_t PackedBytes(int64_t columns) const {
    return RoundUp(columns, PanelColumns()) * column_bytes_;
  }

  void Stage(const Matrix& a, int64_t rows, char* staged) const;
  // For rows that are staged by other means.
  void ClearPadding(int64_t rows, char* staged) const;
  void Pack(const Matrix& b, int64_t columns, char* packed) const;
  // Writes to `b`. Only floats and integers come back as they were.
  void Unpack(const char* packed, int64_t columns, const Matrix& b) const;

  // For integers.
  int32_t SumOfRow(const char* staged) const;
  // `sums` has room for whole panels.
  void SumColumns(const char* packed, int64_t columns, int32_t* sums) const;

 private:
  void PackByRows(Convert convert, const Matrix& b, int64_t columns, char* packed) const;
  void PackByColumns(Convert convert, const Matrix& b, int64_t columns, char* packed) const;

  Format format_;
  int64_t depth_;
  int64_t term_bytes_;
  int64_t column_bytes_;
  int64_t row_bytes_;
};

}  // namespace runnel::onednn
