#include "runnel/serving/protocols/http_call.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "runnel/core/base/errors.h"

namespace runnel::serving::internal {
namespace {

int HttpStatusOf(StatusCode code) {
  switch (code) {
    case StatusCode::kInvalidArgument:
    case StatusCode::kFailedPrecondition:
    case StatusCode::kOutOfRange:
      return 400;
    case StatusCode::kUnauthenticated:
      return 401;
    case StatusCode::kPermissionDenied:
      return 403;
    case StatusCode::kNotFound:
      return 404;
    case StatusCode::kResourceExhausted:
      return 429;
    case StatusCode::kUnimplemented:
      return 501;
    case StatusCode::kUnavailable:
    case StatusCode::kCancelled:
      return 503;
    case StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

http_plugin::Response ErrorResponse(const Status& error, ErrorForm form, int status) {
  if (status == 0) status = HttpStatusOf(error.code());
  json::value content(AsUtf8(MessageOf(error)));
  if (form == ErrorForm::kOpenAi) {
    const char* const code = status == 401 ? "invalid_api_key" : "model_not_found";
    content = json::object{{"message", content},
                           {"type", status < 500 ? "invalid_request_error" : "server_error"},
                           {"param", nullptr},
                           {"code", status == 401 || status == 404 ? code : json::value()}};
  }
  http_plugin::Response response = {
      status, {{"Content-Type", "application/json"}}, Dump(json::object{{"error", content}})};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

void HttpCall::Send(const http_plugin::Response& part, std::optional<StatusCode> end) {
  if (has_ended_) return;
  has_begun_ = true;
  has_ended_ = end.has_value();
  if (end) Count(*end);
  exchange_->Send(part, has_ended_);
}

void HttpCall::Respond(const http_plugin::Response& response) { Send(response, StatusCode::kOk); }

Status HttpCall::RespondJson(std::string body, int status) {
  Respond({status, {{"Content-Type", "application/json"}}, std::move(body)});
  return OkStatus();
}

void HttpCall::SendEvent(std::string_view data, bool is_last) {
  http_plugin::Response part = {.body = absl::StrCat("data: ", data, "\n\n")};
  if (!has_begun_) {
    // The last keeps nginx from holding the events back.
    part.headers = {{"Content-Type", "text/event-stream; charset=utf-8"},
                    {"Cache-Control", "no-cache"},
                    {"X-Accel-Buffering", "no"}};
  }
  Send(part, is_last ? std::optional(StatusCode::kOk) : std::nullopt);
}

void HttpCall::Fail(const Status& error) {
  http_plugin::Response response = ErrorResponse(error, form_);
  if (has_begun_) response.body = absl::StrCat("data: ", response.body, "\n\n");
  Send(response, error.code());
}

StatusOr<ModelRef> TakeModel(Path& path, bool has_labels) {
  ModelRef ref = {path[0]};
  path = path.subspan(1);
  if (path.size() < 2 || (path[0] != "versions" && (path[0] != "labels" || !has_labels)))
    return ref;
  if (int64_t number = 0; path[0] == "labels" && !path[1].empty()) {
    ref.label = path[1];
  } else if (std::ranges::all_of(path[1], absl::ascii_isdigit) &&
             absl::SimpleAtoi(path[1], &number)) {
    ref.number = number;
  } else {
    return InvalidArgument("'", path[1], "' is not the number of a version");
  }
  path = path.subspan(2);
  return ref;
}

Status NoSuchRoute(const http_plugin::Request& request) {
  return NotFound("there is no route ", request.method, " ", request.target);
}

}  // namespace runnel::serving::internal
