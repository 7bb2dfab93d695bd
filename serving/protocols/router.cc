#include "runnel/serving/protocols/router.h"

#include <arpa/inet.h>

#include <algorithm>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "runnel/core/base/errors.h"
#include "runnel/serving/protocols/http_call.h"

namespace runnel::serving::internal {
namespace {

using http_plugin::Request;
using http_plugin::Response;

std::string_view PathOf(const Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

ErrorForm FormOf(const Request& request) {
  const std::string_view path = PathOf(request);
  return path.starts_with("/v1/") && !path.starts_with("/v1/models/") ? ErrorForm::kOpenAi
                                                                      : ErrorForm::kPlain;
}

// These tell nothing of the models.
bool IsPublic(std::string_view path) {
  return path == "/v2/health/live" || path == "/v2/health/ready" || path == "/" ||
         path == "/page.js" || path == "/page.css";
}

// A site can make a name of its own lead to this machine, and then read the answers.
bool IsOwnName(std::string_view host) {
  if (host.empty()) return true;
  const bool is_ipv6 = host.starts_with('[');
  const std::string name(is_ipv6 ? host.substr(1, host.find(']') - 1)
                                 : host.substr(0, host.find(':')));
  in6_addr address;
  return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, name.c_str(), &address) == 1 ||
         absl::EqualsIgnoreCase(name, "localhost");
}

// The parts between the slashes, percent-decoded.
StatusOr<std::vector<std::string>> SegmentsOf(std::string_view path) {
  if (!absl::ConsumePrefix(&path, "/"))
    return InvalidArgument("the request's target is not a path");
  std::vector<std::string> segments;
  for (std::string_view rest : absl::StrSplit(path, '/')) {
    std::string& segment = segments.emplace_back();
    for (size_t at = 0; (at = rest.find('%')) != std::string_view::npos;
         rest.remove_prefix(at + 3)) {
      std::string byte;
      if (!absl::HexStringToBytes(rest.substr(at + 1, 2), &byte) || byte.empty())
        return InvalidArgument("the request's path has a '%' without two hexadecimal digits");
      absl::StrAppend(&segment, rest.substr(0, at), byte);
    }
    segment += rest;
  }
  if (segments.back().empty()) segments.pop_back();
  return segments;
}

Status Decompress(Request& request, int64_t max_bytes) {
  const std::string_view encoding = request.Header("content-encoding");
  if (encoding.empty() || absl::EqualsIgnoreCase(encoding, "identity")) return OkStatus();
  if (!absl::EqualsIgnoreCase(encoding, "gzip") && !absl::EqualsIgnoreCase(encoding, "deflate"))
    return InvalidArgument("the Content-Encoding must be gzip or deflate");
  google::protobuf::io::ArrayInputStream packed(request.body.data(),
                                                static_cast<int>(request.body.size()));
  google::protobuf::io::GzipInputStream plain(&packed);
  std::string body;
  const void* data = nullptr;
  for (int size = 0; plain.Next(&data, &size); body.append(static_cast<const char*>(data), size)) {
    if (std::ssize(body) + size > max_bytes)
      return InvalidArgument("decompressed, the body has more than ", max_bytes, " bytes");
  }
  if (plain.ZlibErrorCode() < 0) return InvalidArgument("the body is not ", encoding, " data");
  request.body = std::move(body);
  return OkStatus();
}

Status Route(const HttpCallPtr& call) {
  Request& request = call->request();
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> segments, SegmentsOf(PathOf(request)));
  const Path path = segments;
  const auto is = [&](std::initializer_list<std::string_view> start) {
    return path.size() >= start.size() && std::ranges::equal(path.first(start.size()), start);
  };
  const bool is_post = request.method == "POST";
  if (!is_post && request.method != "GET") return NoSuchRoute(request);
  RUNNEL_RETURN_IF_ERROR(Decompress(request, call->service.options.max_body_bytes));

  if (is({"v1", "models"}) && path.size() > 2) return ServeTensorFlowRest(call, path.subspan(2));
  if (is({"v2"})) return ServeOpenInference(call, path.subspan(1));
  if (is_post) {
    if (is({"v1", "embeddings"}) && path.size() == 2) return ServeEmbeddings(call);
    if (is({"v1", "completions"}) && path.size() == 2) return ServeCompletions(call, false);
    if (is({"v1", "chat", "completions"}) && path.size() == 3) return ServeCompletions(call, true);
    return NoSuchRoute(request);
  }
  if (is({"v1", "models"})) return ServeModelList(call);
  if (path.size() > 1) return NoSuchRoute(request);
  if (!is({"metrics"})) return ServePage(call, path.empty() ? "" : path[0]);
  call->Respond({200,
                 {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
                 call->service.metrics.Text()});
  return OkStatus();
}

}  // namespace

Response Router::Refuse(const Request& head, const Status& error, int status) {
  service_.metrics.Of("").CountRequest(Clock::now(), error.code());
  return ErrorResponse(error, FormOf(head), status);
}

std::optional<Response> Router::Screen(const Request& head) {
  const auto refuse = [&](StatusCode code, const char* why) {
    return Refuse(head, {code, why}, 0);
  };
  if (!service_.Admits(head.Header("authorization")) && !IsPublic(PathOf(head)))
    return refuse(StatusCode::kUnauthenticated,
                  "the header must be 'Authorization: Bearer API_KEY'");
  if (service_.options.api_key) return std::nullopt;
  // With no key, any page that a person here opens could send requests.
  const std::string_view site = head.Header("sec-fetch-site");
  if (head.method != "GET" && (site == "cross-site" || site == "same-site"))
    return refuse(StatusCode::kPermissionDenied, "another site's page may not send requests");
  if (is_private_ && !IsOwnName(head.Header("host")))
    return refuse(StatusCode::kPermissionDenied,
                  "on loopback with no API key, the Host header must be localhost or an address");
  return std::nullopt;
}

Response Router::Refusal(const Request& head, int status, std::string_view reason) {
  return Refuse(head, status == 503 ? Unavailable(reason) : InvalidArgument(reason), status);
}

void Router::Handle(std::shared_ptr<http_plugin::Exchange> exchange) {
  const ErrorForm form = FormOf(exchange->request());
  const auto call = std::make_shared<HttpCall>(service_, std::move(exchange), form);
  const Status status = CatchExceptions([&] { return Route(call); });
  if (!status.ok()) call->Fail(status);
}

}  // namespace runnel::serving::internal
