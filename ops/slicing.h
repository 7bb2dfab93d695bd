// Which elements a slice selects. Shape functions and kernels both get it from here.

#pragma once

#include <vector>

#include "runnel/core/framework/attrs.h"

namespace runnel {

// Each member is kUnknownDim if it cannot be told yet.
struct AxisSlice {
  int64_t begin;
  int64_t size;
  int64_t step;
};

struct Slicing {
  // One for each dimension of the input.
  std::vector<AxisSlice> axes;
  // With the new dimensions, and without those that were indexed away.
  Shape result;
};

// The arguments of StridedSlice: vectors of `length` integers, each null if it is not known.
struct SliceBounds {
  int64_t length;
  const Tensor* begin;
  const Tensor* end;
  const Tensor* strides;
};

// `input` must have a known rank, and `masks` be the attributes of the node.
StatusOr<Slicing> ResolveStridedSlice(const Shape& input, const SliceBounds& bounds,
                                      const Attrs& masks);

}  // namespace runnel
