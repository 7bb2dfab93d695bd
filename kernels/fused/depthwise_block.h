// A depthwise convolution alone, run as a block with no other stages.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

Kernel PrepareDepthwise(PrepareContext& ctx, const ConvolutionParams& params);

}  // namespace runnel::fused
