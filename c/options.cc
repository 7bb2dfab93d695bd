#include "runnel/c/options.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/str_split.h>
#include <google/protobuf/unknown_field_set.h>

#include "runnel/c/status.h"

struct TF_DeviceList {};

namespace runnel::c {
namespace {

// The last value of an integer field, or 0 if that is absent or negative.
StatusOr<int64_t> ReadCount(std::string_view bytes, std::string_view message, int number) {
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(bytes)) return InvalidArgument("it is not a binary ", message);
  int64_t value = 0;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_VARINT)
      value = static_cast<int64_t>(field.varint());
  }
  return std::max<int64_t>(value, 0);
}

Status ReadConfig(std::string_view bytes, Config& config) {
  constexpr int kIntraOpThreads = 2;
  constexpr int kOperationTimeout = 11;
  RUNNEL_ASSIGN_OR_RETURN(const int64_t threads, ReadCount(bytes, "ConfigProto", kIntraOpThreads));
  RUNNEL_ASSIGN_OR_RETURN(config.timeout_ms, ReadCount(bytes, "ConfigProto", kOperationTimeout));
  config.threads = static_cast<int>(std::min<int64_t>(threads, INT32_MAX));
  return OkStatus();
}

TF_DeviceList* ListDevices(TF_Status* status) {
  return ReportOr<TF_DeviceList*>(nullptr, status,
                                  []() -> StatusOr<TF_DeviceList*> { return new TF_DeviceList; });
}

const char* OfDevice(int index, const char* text, TF_Status* status) {
  return ReportOr<const char*>(nullptr, status, [&]() -> StatusOr<const char*> {
    if (index != 0) return InvalidArgument("there is no device ", index);
    return text;
  });
}

}  // namespace

StatusOr<int64_t> ReadTimeoutMs(std::string_view run_options) {
  constexpr int kTimeout = 2;
  if (run_options.empty()) return 0;
  return ReadCount(run_options, "RunOptions", kTimeout);
}

StatusOr<SessionOptions> SessionOptionsOf(const TF_SessionOptions* options) {
  if (options != nullptr && !options->target.empty())
    return Unimplemented("a session runs in this process, and not on '", options->target, "'");
  SessionOptions converted = {.threads = options == nullptr ? 0 : options->config.threads};
  if (const char* folders = std::getenv("RUNNEL_READABLE_FOLDERS"))
    converted.readable_folders = absl::StrSplit(folders, ':', absl::SkipEmpty());
  return converted;
}

}  // namespace runnel::c

namespace c = runnel::c;

TF_SessionOptions* TF_NewSessionOptions() { return new TF_SessionOptions; }
void TF_DeleteSessionOptions(TF_SessionOptions* options) { delete options; }
void TF_SetTarget(TF_SessionOptions* options, const char* target) { options->target = target; }

void TF_SetConfig(TF_SessionOptions* options, const void* config, size_t length,
                  TF_Status* status) {
  c::Report(status, [&] { return c::ReadConfig(c::BytesOf(config, length), options->config); });
}

TFE_ContextOptions* TFE_NewContextOptions() { return new TFE_ContextOptions; }
void TFE_DeleteContextOptions(TFE_ContextOptions* options) { delete options; }

void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* config, size_t length,
                                 TF_Status* status) {
  c::Report(status, [&] { return c::ReadConfig(c::BytesOf(config, length), options->config); });
}

TF_DeviceList* TF_SessionListDevices(TF_Session* /*session*/, TF_Status* status) {
  return c::ListDevices(status);
}

TF_DeviceList* TFE_ContextListDevices(TFE_Context* /*context*/, TF_Status* status) {
  return c::ListDevices(status);
}

void TF_DeleteDeviceList(TF_DeviceList* list) { delete list; }
int TF_DeviceListCount(const TF_DeviceList* /*list*/) { return 1; }

const char* TF_DeviceListName(const TF_DeviceList* /*list*/, int index, TF_Status* status) {
  return c::OfDevice(index, c::kDeviceName, status);
}

const char* TF_DeviceListType(const TF_DeviceList* /*list*/, int index, TF_Status* status) {
  return c::OfDevice(index, "CPU", status);
}
