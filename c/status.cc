#include "runnel/c/status.h"

#include <algorithm>
#include <cstdlib>

#include <google/protobuf/message_lite.h>

#include "runnel/core/base/fork.h"
#include "runnel/core/io/messages.h"

namespace runnel {

namespace c {
namespace {

// Null without memory. Programs free some of these themselves.
char* Reserve(TF_Buffer& buffer, size_t length) {
  void* const data = std::malloc(std::max<size_t>(length, 1));
  if (data != nullptr) buffer = {data, length, [](void* start, size_t) { std::free(start); }};
  return static_cast<char*>(data);
}

}  // namespace

void Report(TF_Status* status, FunctionRef<Status()> body) {
  const ForkGuard fork_guard;
  Status result = fork_guard.status();
  if (result.ok()) result = CatchExceptions(body);
  if (status == nullptr) return;
  status->code = static_cast<TF_Code>(result.code());
  status->message = result.message();
}

Status Serialize(const google::protobuf::MessageLite& message, TF_Buffer* buffer) {
  if (buffer == nullptr || buffer->data != nullptr)
    return InvalidArgument("the TF_Buffer to fill must be an empty one");
  const size_t length = message.ByteSizeLong();
  if (length > kMaxMessageBytes) return ResourceExhausted("the message is past the limit of 2 GiB");
  char* const data = Reserve(*buffer, length);
  if (data == nullptr) return ResourceExhausted("cannot allocate ", length, " bytes");
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(data));
  return OkStatus();
}

}  // namespace c
}  // namespace runnel

const char* TF_Version() { return "2.19.1-runnel"; }

TF_Status* TF_NewStatus() { return new TF_Status; }
void TF_DeleteStatus(TF_Status* status) { delete status; }

void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  *status = {code, code == TF_OK || message == nullptr ? "" : message};
}

TF_Code TF_GetCode(const TF_Status* status) { return status->code; }
const char* TF_Message(const TF_Status* status) { return status->message.c_str(); }

TF_Buffer* TF_NewBuffer() { return new TF_Buffer{}; }

TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length) {
  TF_Buffer buffer = {};
  char* const data = runnel::c::Reserve(buffer, length);
  if (data == nullptr) return nullptr;
  std::ranges::copy(runnel::c::BytesOf(bytes, length), data);
  return new TF_Buffer(buffer);
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data_deallocator != nullptr)
    buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  delete buffer;
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return *buffer; }
