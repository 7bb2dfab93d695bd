// Structure-aware mutation of inputs that are protocol buffers.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runnel/fuzz/target.h"

namespace runnel::fuzz {

// Changes a few fields of the message that is the input's first part. A change of bytes would
// mostly break the lengths of the messages around them. Returns the input as it is if it has no
// message.
std::string MutateFields(const Target& target, std::string_view input, uint32_t seed);

}  // namespace runnel::fuzz
