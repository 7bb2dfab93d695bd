#include "runnel/core/io/messages.h"

#include <absl/strings/strip.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/text_errors.h"

namespace runnel {
namespace {

constexpr int kMaxNesting = 100;

}  // namespace

Status ParseBinaryMessage(std::string_view bytes, google::protobuf::Message& message) {
  if (std::ssize(bytes) <= kMaxMessageBytes && message.ParseFromString(bytes)) return OkStatus();
  return DataLoss("it is truncated or corrupt, or is not a binary ",
                  message.GetDescriptor()->name());
}

Status ParseTextMessage(std::string_view text, google::protobuf::Message& message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  // People edit such files, and some editors add this mark.
  if (parser.ParseFromString(absl::StripPrefix(text, "\xEF\xBB\xBF"), &message)) return OkStatus();
  return DataLoss(error.text);
}

}  // namespace runnel
