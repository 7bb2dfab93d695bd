// The kernels for offers. Each may decline. None applies a post-op itself: the host's `finish` does
// that while a block is in cache, and unlike oneDNN's clamps it keeps NaN.

#pragma once

#include <memory>

#include "runnel/plugins/onednn/formats.h"

namespace runnel::onednn {

using Kernel = std::unique_ptr<plugin::ClaimedKernel>;

// The error of a float sum grows with its length, and the host adds longer ones in a tree.
constexpr int64_t kLongestSum = 1 << 17;

inline bool NeedsFinish(const RunnelOffer& offer) {
  return offer.num_post_ops > 0 || offer.has_epilogue;
}

// For a matmul, or for a forward convolution as a matmul for each group.
Kernel PrepareTiledMatMul(const plugin::Context& context, const RunnelOffer& offer,
                          Arithmetic arithmetic);
// In kF32 or kBf16.
Kernel PrepareAttention(const plugin::Context& context, const RunnelOffer& offer,
                        Arithmetic arithmetic);
// For any convolution or gradient, on oneDNN's primitives for those, in kF32 or kBf16. Integers are
// widened to floats, so their sums must stay below 2^24.
Kernel PrepareDirectConvolution(const plugin::Context& context, const RunnelOffer& offer,
                                Arithmetic arithmetic);

// Kernels for single ops, which serve eager mode and what the compiler does not offer.
void RegisterOpKernels(RunnelRegistrar* registrar);
void RegisterPooling(RunnelRegistrar* registrar);

}  // namespace runnel::onednn
