
#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/recipes.h"

namespace runnel::fused {

Kernel PrepareDepthwise(PrepareContext& ctx, const ConvolutionRecipe& recipe);

}  // namespace runnel::fused
