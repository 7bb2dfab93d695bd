// A depthwise convolution of bytes. A work item is some lines of one image, for one band of
// channels. It first copies the lines that it reads, with their padding written out.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/int8_params.h"

namespace runnel::fused {

// Whether there are any, and padding makes them no more than a few times as large.
bool CanPadLines(const Window& window);

Kernel PrepareInt8Depthwise(PrepareContext& ctx,
                            std::shared_ptr<const Int8ConvolutionParams> params);

}  // namespace runnel::fused
