// Gathering, from tensors and variables alike.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/axis_split.h"

namespace runnel {

// Fills the allocated output 0 with the slices of `params` at the indices in input 1.
Status GatherSlices(KernelContext& ctx, const Tensor& params, const AxisSplit& split);

}  // namespace runnel
