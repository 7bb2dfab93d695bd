#pragma once

#include <array>
#include <span>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/framework/shape.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel {

// Walks a dense tensor row by row, together with operands that broadcast to its shape. Dimensions
// are merged wherever they can be, so rows are as long as possible. It knows nothing of types:
// elementwise ops, broadcasts and reductions all use this one.
class BroadcastIterator {
 public:
  using Offsets = std::array<int64_t, simd::kMaxOperands>;

  struct Row {
    // In elements: of the dense tensor, and of each operand.
    int64_t position;
    Offsets offsets;
    int64_t count;
  };

  BroadcastIterator(const Shape& dense, std::span<const Shape> operands);

  int64_t size() const { return size_; }

  // Whether the operand has one element for the whole of each row.
  bool repeats_in_row(int operand) const { return axes_.front().strides[operand] == 0; }

  // The size of the outermost merged dimension, and whether the operand is the same all along it.
  int64_t outer_size() const { return axes_.back().size; }
  bool repeats_along_outer(int operand) const { return axes_.back().strides[operand] == 0; }

  // Visits the dense tensor's elements in [begin, end), in order.
  void ForEachRow(int64_t begin, int64_t end, FunctionRef<void(const Row&)> visit) const;

 private:
  struct Axis {
    int64_t size;
    Offsets strides;
  };

  int64_t size_;
  std::vector<Axis> axes_;  // Innermost first; never empty.
};

}  // namespace runnel
