// From the bytes of a file to [height, width, channels].

#pragma once

#include <string_view>

#include "runnel/core/framework/tensor.h"

namespace runnel::images::internal {

inline constexpr int64_t kMaxPixels = 1 << 27;

struct DecodeOptions {
  // 1, 3, 4 for a PNG with its alpha, or 0 for as many as the file has.
  int channels = 3;

  // For a PNG. One of 16 bits then gives uint16; all else gives uint8.
  bool keeps_16_bits = false;

  // For a JPEG. It is shrunk by 1, 2, 4 or 8.
  int ratio = 1;
  bool fancy_upsampling = true;
  bool fast_dct = false;
};

inline bool IsPng(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

// The format is told from the bytes.
StatusOr<Tensor> Decode(std::string_view bytes, const DecodeOptions& options);

}  // namespace runnel::images::internal
