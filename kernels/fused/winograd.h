// A 3 x 3 convolution by Winograd's method.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

Kernel PrepareWinograd(PrepareContext& ctx, const ConvolutionParams& params);
Kernel PrepareWinograd(PrepareContext& ctx, const FilterGradientParams& params);

}  // namespace runnel::fused
