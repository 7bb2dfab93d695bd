// Lets floats be sorted and compared as integers.

#pragma once

#include <bit>
#include <cstdint>

namespace runnel::trees {

// An integer that orders as the floats do, with both zeros alike. It is meaningless for NaN.
inline uint32_t OrderedBits(float value) {
  constexpr uint32_t kSign = 1U << 31;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t negative = 0U - (bits >> 31);
  return kSign + (((bits & ~kSign) ^ negative) - negative);
}

}  // namespace runnel::trees
