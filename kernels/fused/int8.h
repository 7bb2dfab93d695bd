// The kernels of _Int8MatMul and _Int8Convolution. Any other op whose inputs the params describe
// can use them too. They read the types from the context, and leave `outputs` unread.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/int8_params.h"

namespace runnel::fused {

Kernel PrepareInt8MatMul(PrepareContext& ctx, std::shared_ptr<const Int8MatMulParams> params);
Kernel PrepareInt8Convolution(PrepareContext& ctx,
                              std::shared_ptr<const Int8ConvolutionParams> params);

}  // namespace runnel::fused
