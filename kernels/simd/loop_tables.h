// The parts of the table of elementwise loops, which are apart so that they compile side by side.

#pragma once

#include <vector>

#include "runnel/kernels/simd/elementwise.h"

namespace runnel::simd {

using LoopTable = std::vector<LoopEntry>;

// An instruction or a few for each vector.
const LoopTable& ArithmeticLoops();
// Vectorized polynomials.
const LoopTable& FunctionLoops();
// Between floats and 8-bit integers.
const LoopTable& QuantizationLoops();
// What has no vector form, or is too rare to repay one. The others come first.
const LoopTable& ScalarLoops();

template <typename T>
const T* InputOf(const LoopArgs& args, int index) {
  return static_cast<const T*>(args.inputs[index]);
}

}  // namespace runnel::simd
