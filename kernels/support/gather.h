// Reading and writing slices by index, in tensors and variables alike.

#pragma once

#include <span>

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/support/combiner.h"

namespace runnel {

// Allocates output 0, with the slices of `params` along `axis` at the indices in input 1. The first
// `batch_dims` dimensions of the two go together.
Status GatherSlices(const KernelContext& ctx, const Tensor& params, int axis, int batch_dims);

// The same, for the slices that the innermost vectors of input 1 point at.
Status GatherNdSlices(const KernelContext& ctx, const Tensor& params);

// Combines `updates` with the slices of `target` that the innermost vectors of `indices` point at.
// The caller must own `target`. On an error it is unchanged.
Status ScatterNdSlices(const KernelContext& ctx, const Tensor& indices, const Tensor& updates,
                       const Combiner& combine, const Tensor& target);

// Allocates an output, with these rows of `source`, which must exist.
Status SetOutputToRows(const KernelContext& ctx, int output, const Tensor& source,
                       std::span<const int64_t> rows);

// The number of elements in each slice along the first dimension.
int64_t RowSize(const Shape& shape);

}  // namespace runnel
