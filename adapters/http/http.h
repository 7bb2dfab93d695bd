// What the model server asks of HTTP/1.1. It is in a shared object, with TLS, that is opened only
// for a server. Both sides are built together: this is no stable interface.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace runnel::http_plugin {

using Headers = std::vector<std::pair<std::string, std::string>>;

inline constexpr int kMaxHeaderBytes = 16 << 10;

struct Request {
  // Empty if there is none.
  std::string_view Header(std::string_view lower_case_name) const {
    for (const auto& [name, value] : headers) {
      if (name == lower_case_name) return value;
    }
    return {};
  }

  // HEAD comes as GET.
  std::string method = {};
  std::string target = {};
  // The names are in lower case.
  Headers headers = {};
  std::string body = {};
};

struct Response {
  int status = 200;
  Headers headers = {};
  std::string body = {};
};

// A request, and the way to answer it. Any thread may use it, one at a time. Destroying it before
// the answer's last part drops the connection.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual Request& request() = 0;
  // It stops when the connection ends before the answer does.
  virtual std::stop_token cancellation() const = 0;
  // Of a part after the first, only the body counts. It never waits.
  virtual void Send(const Response& part, bool is_last) = 0;
  // On a thread that serves connections, calls it after the requests that have come are handled.
  // On any other, calls it now.
  virtual void Defer(std::function<void()> work) = 0;
};

// Several threads call it, each of which serves other connections too.
class Handler {
 public:
  virtual ~Handler() = default;

  // May refuse a request before its body is read.
  virtual std::optional<Response> Screen(const Request& head) = 0;
  // The answer to a request that breaks HTTP or a limit. `head` is empty unless it was read.
  virtual Response Refusal(const Request& head, int status, std::string_view reason) = 0;
  // For a large or compressed body, it is called on a thread that serves no connection.
  virtual void Handle(std::shared_ptr<Exchange> exchange) = 0;
};

struct Settings {
  std::string host;
  // 0 takes a free one.
  int port = 0;
  int threads = 1;
  // The texts of PEM files, or empty for no TLS.
  std::string certificate;
  std::string key;
  int64_t max_body_bytes = 0;
  // Of the large bodies of all requests that are being read or served.
  int64_t max_held_bytes = 0;
  int max_connections = 0;
  // For a whole header, for each 64 KiB of a body, and for the client to take more of an answer.
  double idle_seconds = 0;
};

// It must outlive its exchanges.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual int port() const = 0;
  // Takes no more connections, and waits for the requests under way. After so long, it cancels
  // them. The handler is not called afterwards.
  virtual void Drain(double seconds) = 0;
};

}  // namespace runnel::http_plugin

// The caller owns the result. If it is null, `error` says why.
extern "C" [[gnu::visibility("default")]] runnel::http_plugin::Listener* RunnelHttpListen(
    const runnel::http_plugin::Settings& settings, runnel::http_plugin::Handler& handler,
    std::string& error);
