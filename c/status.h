// How results, errors and bytes cross into C.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runnel/c/c_api.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/function_ref.h"

struct TF_Status {
  TF_Code code = TF_OK;
  std::string message;
};

namespace google::protobuf {
class MessageLite;
}

namespace runnel::c {

// Sets `status` to what `body` returns or throws.
void Report(TF_Status* status, FunctionRef<Status()> body);

// The same for a body with a value. After an error it returns `fallback`.
template <typename T, typename Body>
T ReportOr(T fallback, TF_Status* status, const Body& body) {
  Report(status, [&]() -> Status {
    RUNNEL_ASSIGN_OR_RETURN(fallback, body());
    return OkStatus();
  });
  return fallback;
}

// A negative count is none.
template <typename T>
std::span<T> SpanOf(T* items, int count) {
  return {items, static_cast<size_t>(count > 0 ? count : 0)};
}

inline std::string_view BytesOf(const void* data, size_t length) {
  return {static_cast<const char*>(data), length};
}
// Empty for null.
inline std::string_view BytesOf(const TF_Buffer* buffer) {
  return buffer == nullptr ? "" : BytesOf(buffer->data, buffer->length);
}

// Fills a buffer that is empty.
Status Serialize(const google::protobuf::MessageLite& message, TF_Buffer* buffer);

}  // namespace runnel::c
