#pragma once

#include <bit>
#include <cstdint>

namespace runnel::trees {

// An integer that orders as the floats do, with both zeros alike. It is meaningless for NaN.
inline int32_t OrderedBits(float value) {
  const auto bits = std::bit_cast<int32_t>(value);
  return bits < 0 ? INT32_MIN - bits : bits;
}

}  // namespace runnel::trees
