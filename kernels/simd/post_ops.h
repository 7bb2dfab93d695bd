// The elementwise ops that a matmul or a convolution applies before it stores its result.

#pragma once

#include <array>
#include <cstdint>
#include <limits>

namespace runnel::simd {

// What is done to sums while they are in registers: the steps that have an operand, and then a
// clamp. Each step is rounded, as the op that it stands for would be. NaN stays NaN.
struct PostOps {
  static constexpr float kNoLimit = std::numeric_limits<float>::infinity();

  // In order. They suffice for a bias, a batch norm and a residual. kScale multiplies, and the
  // others add. kSecondShift only follows kShift, and kLastBias only kResidual.
  enum Step { kShift, kSecondShift, kScale, kBias, kResidual, kLastBias, kSteps };

  // The residual is laid out as the result is. The others have a number for each column.
  std::array<const float*, kSteps> operands = {};
  float low = -kNoLimit;
  float high = kNoLimit;

  // For the part of the result that begins that many elements on, in that column.
  PostOps From(int64_t offset, int64_t column) const {
    const auto moved = [&](Step step) {
      const float* const operand = operands[step];
      return operand == nullptr ? nullptr : operand + (step == kResidual ? offset : column);
    };
    return {{moved(kShift), moved(kSecondShift), moved(kScale), moved(kBias), moved(kResidual),
             moved(kLastBias)},
            low,
            high};
  }
};

}  // namespace runnel::simd
