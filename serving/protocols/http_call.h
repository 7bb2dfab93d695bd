// A request over HTTP, and the routes that answer it.

#pragma once

#include <span>

#include "runnel/adapters/http/http.h"
#include "runnel/serving/protocols/call.h"
#include "runnel/serving/protocols/json.h"

namespace runnel::serving::internal {

// {"error": "..."}, or OpenAI's object.
enum class ErrorForm { kPlain, kOpenAi };

// `status` is HTTP's, by default that of the error's code.
http_plugin::Response ErrorResponse(const Status& error, ErrorForm form, int status = 0);

class HttpCall final : public Call {
 public:
  HttpCall(Service& owner, std::shared_ptr<http_plugin::Exchange> exchange, ErrorForm form)
      : Call(owner, exchange->cancellation()), exchange_(std::move(exchange)), form_(form) {}

  http_plugin::Request& request() const { return exchange_->request(); }

  void Respond(const http_plugin::Response& response);
  // Returns OK, for a route to end with.
  Status RespondJson(std::string body, int status = 200);
  // Server-sent events, each of which is one line. The first begins the answer.
  void SendEvent(std::string_view data, bool is_last = false);
  // After an event, the error is the last one.
  void Fail(const Status& error) override;
  void Defer(const std::function<void()>& work) override { exchange_->Defer(work); }
  bool has_ended() const { return has_ended_; }

 private:
  void Send(const http_plugin::Response& part, std::optional<StatusCode> end);

  const std::shared_ptr<http_plugin::Exchange> exchange_;
  const ErrorForm form_;
  bool has_begun_ = false;
  bool has_ended_ = false;
};

using HttpCallPtr = std::shared_ptr<HttpCall>;
// The decoded segments of a request's path, after those that chose the protocol.
using Path = std::span<const std::string>;

// Takes NAME or NAME/versions/NUMBER off the front of the path, or if asked, NAME/labels/LABEL.
StatusOr<ModelRef> TakeModel(Path& path, bool has_labels);
Status NoSuchRoute(const http_plugin::Request& request);

// Each ends the call, sees to it that something will, or returns an error for it to end with.
// After /v1/models.
Status ServeTensorFlowRest(const HttpCallPtr& call, Path path);
// After /v2.
Status ServeOpenInference(const HttpCallPtr& call, Path path);
Status ServeModelList(const HttpCallPtr& call);
Status ServeEmbeddings(const HttpCallPtr& call);
Status ServeCompletions(const HttpCallPtr& call, bool is_chat);
// The page, its parts and its figures.
Status ServePage(const HttpCallPtr& call, std::string_view name);

// OpenAI's description of a model.
json::object OpenAiModel(const ModelStatus& model);
// Binds the call to the request's `model`, which must be of that kind.
Status BindOpenAiModel(HttpCall& call, Fields& request, ModelKind kind);

}  // namespace runnel::serving::internal
