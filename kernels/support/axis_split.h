#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

// A shape seen as [outer, size, inner] around one of its axes.
struct AxisSplit {
  // The axis must be valid, and may be negative.
  AxisSplit(const Shape& shape, int64_t axis) {
    const int at = *ResolveAxis(axis, shape.rank());
    outer = SubShape(shape, 0, at).num_elements();
    size = shape.dim(at);
    inner = SubShape(shape, at + 1, shape.rank()).num_elements();
  }

  // Around the axis in a scalar input that the shape function asked for.
  AxisSplit(const Shape& shape, const PrepareContext& ctx, int axis_input)
      : AxisSplit(shape, IntegersOf(*ctx.constant(axis_input))[0]) {}

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace runnel
