// How a checkpoint stores a tensor of strings: their lengths, a checksum of those, and their bytes.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel {

struct EncodedStrings {
  std::string bytes;
  // Masked. It is not the checksum of `bytes`: it takes the lengths at a fixed width.
  uint32_t checksum;
};

EncodedStrings EncodeStrings(std::span<const std::string> strings);

// Fills `strings`, and returns their checksum.
StatusOr<uint32_t> DecodeStrings(std::string_view bytes, std::span<std::string> strings);

}  // namespace runnel
