// The inputs of a fused matmul as Gemm's operands.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

inline const float* FloatsOf(const KernelContext& ctx, int input) {
  return static_cast<const float*>(ctx.input(input).data());
}

inline simd::MatrixView<float> MatrixAt(const float* data, const Contraction::Operand& operand) {
  return {data, operand.row_stride, operand.column_stride};
}

}  // namespace runnel::fused
