// Parses protocol buffers, with errors that say what is wrong.

#pragma once

#include <cstdint>
#include <string_view>

#include "runnel/core/base/status.h"

namespace google::protobuf {
class Message;
}

namespace runnel {

// The most that protobuf parses.
inline constexpr int64_t kMaxMessageBytes = INT32_MAX;

// These give DATA_LOSS. Unknown fields are skipped.
Status ParseBinaryMessage(std::string_view bytes, google::protobuf::Message& message);
Status ParseTextMessage(std::string_view text, google::protobuf::Message& message);

}  // namespace runnel
