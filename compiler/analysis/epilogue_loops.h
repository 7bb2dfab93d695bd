// When a fused loop can run on the tiles of a matmul or a convolution, and how it is rewritten to
// do so. The passes "epilogues" and "attention" build on it.

#pragma once

#include "runnel/compiler/analysis/uses.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {

// Whether any node is a fused matmul or convolution.
bool HasFusedMatMuls(const Uses& uses);

// The node's fused loop, if the node is free and no row depends on another. Otherwise null.
const fused::FusedLoop* RowwiseLoopOf(const Node& node, const Uses& uses);

// The fused matmul or convolution behind that input of the node, if it has no loop yet, and the
// node's loop reads it in order, with the same rows and columns. Otherwise null.
const fused::ParamsWithEpilogue* MatMulAt(const Node& node, const fused::FusedLoop& fused_loop,
                                          int input, const Uses& uses);

// Whether the loop's last result fits where the matmul's is.
bool CanOverwriteMatMul(const fused::FusedLoop& fused_loop);

// The node's loop with that input as its in-place operand. Its other inputs are added to `inputs`.
// The matmul is output 0, and the loop's outputs follow. If it `overwrites`, its last is output 0.
fused::FusedLoop AsEpilogue(const Node& node, int input, bool overwrites, Values& inputs);

}  // namespace runnel::passes
