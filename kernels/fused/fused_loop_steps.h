// The instructions of a fused loop as the steps that FusedLoopRunner takes: with their loops looked
// up, and with neighbours joined where one step gives the same bits sooner.

#pragma once

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/fused/fused_loop.h"
#include "runnel/kernels/simd/chains.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel::fused {

struct FusedLoopStep {
  FusedLoop::Action action;
  const simd::LoopEntry* entry = nullptr;
  Converter convert = nullptr;
  // A softmax may have a second operand, which is what a row of NaN becomes.
  int num_operands = 0;
  std::array<int, simd::kMaxOperands> operands = {};
  int result = 0;
  float alpha = 0;
  int64_t divisor = 1;
  // If there are any, the step is this chain, and has no other operands or result.
  std::vector<simd::Link> links = {};
};

// Their operands are indices into the fused loop's values.
std::vector<FusedLoopStep> StepsOf(const FusedLoop& fused_loop);

}  // namespace runnel::fused
