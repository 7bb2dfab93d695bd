#include "runnel/kernels/support/broadcast_iterator.h"

#include <algorithm>

#include "runnel/core/framework/shape_math.h"

namespace runnel {

BroadcastIterator::BroadcastIterator(const Shape& dense, std::span<const Shape> operands)
    : size_(dense.num_elements()) {
  Offsets covered;
  covered.fill(1);
  for (int axis = -1; axis >= -dense.rank(); --axis) {
    if (dense.dim(axis) == 1) continue;
    Axis next = {.size = dense.dim(axis), .strides = {}};
    bool continues_last = !axes_.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].dim(axis) == next.size) {
        next.strides[i] = covered[i];
        covered[i] *= next.size;
      }
      continues_last = continues_last && (next.strides[i] == 0) == (axes_.back().strides[i] == 0);
    }
    if (continues_last) {
      axes_.back().size *= next.size;
    } else {
      axes_.push_back(next);
    }
  }
  if (axes_.empty()) axes_.push_back({.size = 1, .strides = covered});
}

void BroadcastIterator::ForEachRow(int64_t begin, int64_t end,
                                   FunctionRef<void(const Row&)> visit) const {
  if (begin >= end) return;
  std::array<int64_t, kMaxRank> index;
  Row row = {.position = begin, .offsets = {}, .count = 0};
  const auto move = [&](size_t axis, int64_t distance) {
    index[axis] += distance;
    for (int i = 0; i < simd::kMaxOperands; ++i)
      row.offsets[i] += distance * axes_[axis].strides[i];
  };
  for (int64_t axis = 0, rest = begin; axis < std::ssize(axes_); rest /= axes_[axis++].size) {
    index[axis] = 0;
    move(axis, rest % axes_[axis].size);
  }
  while (true) {
    row.count = std::min(axes_[0].size - index[0], end - row.position);
    visit(row);
    row.position += row.count;
    if (row.position == end) return;
    // Like an odometer: the axes that are at their end go back, and the next goes on.
    size_t axis = 0;
    do {
      move(axis, -index[axis]);
      ++axis;
    } while (index[axis] == axes_[axis].size - 1);
    move(axis, 1);
  }
}

}  // namespace runnel
