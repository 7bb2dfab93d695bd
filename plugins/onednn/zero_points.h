// oneDNN multiplies integers as they are, and the zero points are applied to its sums:
//
//   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * (sum(a) - depth * za)
//
// Its own zero points would be added in float, and cannot differ between columns.

#pragma once

#include <vector>

#include "runnel/plugins/onednn/panels.h"

namespace runnel::onednn {

// Of an operand of either 8-bit type, which is 0 if it is missing.
int32_t ZeroPointAt(const plugin::Context& context, const RunnelOperand& zero_point,
                    int64_t column);

// Those of one run, for a as uint8 and b as int8.
class ZeroPoints {
 public:
  // For floats.
  ZeroPoints() = default;
  ZeroPoints(const plugin::Context& context, const RunnelOffer& offer, const RunnelMatMul& matmul,
             int64_t columns);

  uint8_t of_a() const { return a_; }

  // What Apply needs to know of staged rows.
  void SumRows(const Panels& panels, const char* staged, int64_t rows, int32_t* row_sums) const;
  // The block's values are the sums of those rows, and of the columns with `column_sums`.
  void Apply(const int32_t* row_sums, const int32_t* column_sums, const RunnelBlock& block) const;

 private:
  int32_t a_ = 0;
  // For each column, or empty if all are 0.
  std::vector<int32_t> b_;
};

}  // namespace runnel::onednn
