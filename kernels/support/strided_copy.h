// Copies a block of elements between two layouts. Transposes, slices, tiles and pads are all this.

#pragma once

#include <vector>

#include "runnel/core/framework/kernel.h"

namespace runnel {

// Where the elements of a block are, in elements. A stride may be negative, or 0 to repeat.
struct StridedView {
  int64_t offset = 0;
  std::vector<int64_t> strides;

  // Row-major, with nothing in between.
  static StridedView Dense(const Shape& shape);
  // `shape` as it broadcasts to `rank` dimensions.
  static StridedView Broadcast(const Shape& shape, int rank);
};

class StridedCopy {
 public:
  StridedCopy(DType dtype, const Shape& block, const StridedView& from, const StridedView& to);
  // To a dense tensor of the block's shape.
  StridedCopy(DType dtype, const Shape& block, const StridedView& from)
      : StridedCopy(dtype, block, from, StridedView::Dense(block)) {}

  void Run(const KernelContext& ctx, const void* from, void* to) const;

  // As a kernel, from the first input to the first output.
  Status operator()(KernelContext& ctx) const;

  struct Axis {
    int64_t size;
    int64_t from;
    int64_t to;
  };

 private:
  DType dtype_;
  int64_t from_offset_;
  int64_t to_offset_;
  // Outermost first. At least two, or none for an empty block.
  std::vector<Axis> axes_;
};

// The source offsets of the positions along each axis, for layouts that strides cannot describe.
using AxisOffsets = std::vector<std::vector<int64_t>>;

// Fills the first output, which is not empty, from the first input: each element comes from the sum
// of the offsets of its coordinates. The last axes need none if they are copied whole.
void CopyByOffsets(const KernelContext& ctx, const AxisOffsets& offsets);

// Zeros, false or empty strings, in an output that has just been allocated.
void ClearOutput(const KernelContext& ctx, int output);

// Elements by their index, whatever their type.
const void* ElementAt(const Tensor& tensor, int64_t index);
void* OutputAt(const KernelContext& ctx, int output, int64_t index);

}  // namespace runnel
