// Copies the patches of a convolution of bytes into the rows of a matrix. A block of them stays in
// cache, and copying a byte costs little beside multiplying it by a band, so unlike the convolution
// of floats this needs no padded images, and its depths are padded once and not for each tap.

#pragma once

#include <cstring>

#include "runnel/core/base/arithmetic.h"
#include "runnel/ops/window.h"

namespace runnel::fused {

// A call of memcpy takes several times as long as a short copy.
inline void CopyBytes(const uint8_t* from, int64_t count, uint8_t* to) {
  const auto copy_ends = [&]<size_t Size>() {
    std::memcpy(to, from, Size);
    std::memcpy(to + count - Size, from + count - Size, Size);
  };
  if (count > 64 || count < 4) {
    std::memcpy(to, from, count);
  } else if (count > 32) {
    copy_ends.operator()<32>();
  } else if (count > 16) {
    copy_ends.operator()<16>();
  } else if (count > 8) {
    copy_ends.operator()<8>();
  } else {
    copy_ends.operator()<4>();
  }
}

// Of one group, with whose first channel `images` begins. Pixels are counted through the batch.
void CopyPatches(const Window& window, const uint8_t* images, uint8_t padding, IndexRange pixels,
                 uint8_t* rows, int64_t row_stride);

}  // namespace runnel::fused
