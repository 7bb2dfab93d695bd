// The gradient of a dense layer's weights, or of a convolution's filter by the direct method. Each
// example or pixel adds the outer product of a row of the input and a row of the result's gradient:
//
//   c[m, n] = a'[m, k] * b[k, n], where k is large
//
// Neither operand can be packed beforehand, and both come from memory. So this kernel copies them a
// block of rows at a time, and fetches the next block while it multiplies.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

bool IsSumOfOuterProducts(const MatMulParams& params);

Kernel PrepareOuterProducts(PrepareContext& ctx, const Contraction& matmul);
// The window is in two dimensions, has one group, and nothing of it is empty.
Kernel PrepareOuterProducts(PrepareContext& ctx, const Window& window);

}  // namespace runnel::fused
