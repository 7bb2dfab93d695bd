// What the dense and the depthwise convolutions share.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/ops/window.h"

namespace runnel {

enum class ConvolutionPart { kOutput, kInputGradient, kFilterGradient };

// For a window with one input channel in each group, and tensors of which none is empty. The
// filter is laid out alike whether the op is Conv2D or DepthwiseConv2dNative.
StatusOr<Kernel> PrepareDepthwise(PrepareContext& ctx, const Window& window, ConvolutionPart part);

}  // namespace runnel
