
#pragma once

#include <cstdint>
#include <limits>

namespace runnel::simd {

// What is done to sums while they are in registers: clamp(sum * scale + bias + residual). Any of
// the three may be null. NaN stays NaN.
struct Finish {
  static constexpr float kNoLimit = std::numeric_limits<float>::infinity();

  // One for each column.
  const float* scale = nullptr;
  const float* bias = nullptr;
  // Laid out as the result is.
  const float* residual = nullptr;
  float low = -kNoLimit;
  float high = kNoLimit;

  // For the part of the result that begins that many elements on, in that column.
  Finish From(int64_t offset, int64_t column) const {
    return {scale != nullptr ? scale + column : nullptr, bias != nullptr ? bias + column : nullptr,
            residual != nullptr ? residual + offset : nullptr, low, high};
  }
};

}  // namespace runnel::simd
