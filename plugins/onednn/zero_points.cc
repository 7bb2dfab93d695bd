#include "runnel/plugins/onednn/zero_points.h"

#include <algorithm>

namespace runnel::onednn {
namespace {

// sums -= factor * terms, modulo 2^32.
[[gnu::target("avx2")]] void SubtractMultiple(uint32_t factor, const int32_t* __restrict terms,
                                              int64_t count, uint32_t* __restrict sums) {
  for (int64_t j = 0; j < count; ++j) sums[j] -= factor * terms[j];
}

int32_t IntegerAt(const void* data, const RunnelOperand& operand, int64_t column) {
  if (data == nullptr) return 0;
  const int64_t index = column * operand.column_stride;
  return operand.dtype == RUNNEL_INT8 ? static_cast<const int8_t*>(data)[index]
                                      : static_cast<const uint8_t*>(data)[index];
}

}  // namespace

int32_t ZeroPointAt(const plugin::Context& context, const RunnelOperand& zero_point,
                    int64_t column) {
  return IntegerAt(context.DataOf(zero_point), zero_point, column);
}

ZeroPoints::ZeroPoints(const plugin::Context& context, const RunnelOffer& offer,
                       const RunnelMatMul& matmul, int64_t columns)
    : a_(ZeroPointAt(context, offer.a_zero_point, 0) + (matmul.a.dtype == RUNNEL_INT8 ? 128 : 0)) {
  const void* const data = context.DataOf(offer.b_zero_point);
  const int32_t shift = matmul.b.dtype == RUNNEL_UINT8 ? 128 : 0;
  const int64_t distinct = data != nullptr && offer.b_zero_point.column_stride != 0 ? columns : 1;
  bool are_all_zero = true;
  for (int64_t j = 0; j < distinct; ++j)
    are_all_zero &= IntegerAt(data, offer.b_zero_point, j) == shift;
  if (are_all_zero) return;
  b_.resize(columns);
  for (int64_t j = 0; j < columns; ++j) b_[j] = IntegerAt(data, offer.b_zero_point, j) - shift;
}

void ZeroPoints::SumRows(const Panels& panels, const char* staged, int64_t rows,
                         int32_t* row_sums) const {
  if (b_.empty()) return;
  for (int64_t i = 0; i < rows; ++i)
    row_sums[i] = panels.SumOfRow(staged + i * panels.row_bytes()) - panels.depth() * a_;
}

void ZeroPoints::Apply(const int32_t* row_sums, const int32_t* column_sums,
                       const RunnelBlock& block) const {
  if (a_ == 0 && b_.empty()) return;
  for (int64_t i = 0; i < block.rows; ++i) {
    uint32_t* const sums = static_cast<uint32_t*>(block.values) + i * block.row_stride;
    if (a_ != 0) SubtractMultiple(a_, column_sums, block.columns, sums);
    if (!b_.empty()) SubtractMultiple(row_sums[i], &b_[block.first_column], block.columns, sums);
  }
}

}  // namespace runnel::onednn
