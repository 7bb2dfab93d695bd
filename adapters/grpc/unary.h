// What the model server asks of gRPC: calls of any method, with one message each way, as bytes. It
// is in the same shared object as transport.h, and no more stable.

#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

namespace runnel::grpc_plugin {

struct UnaryCall {
  // As in "/package.Service/Method".
  std::string method;
  std::string request;
  // It stops when the client leaves, or its deadline passes.
  std::stop_token cancellation;
  // To call once, from any thread: with 0 and the response, or with a status code and its message.
  std::function<void(int code, std::string bytes)> finish;
};

struct UnarySettings {
  // HOST:PORT, where the port 0 takes a free one.
  std::string address;
  // The texts of PEM files, or empty for no TLS.
  std::string certificate;
  std::string key;
  int max_message_bytes = 0;
  int64_t max_held_bytes = 0;
  int max_connections = 0;
  // For a connection with no call, and for a call's message.
  double idle_seconds = 0;
  // Whether a call with this `authorization` may send its message.
  std::function<bool(std::string_view)> admits;
  std::function<void(UnaryCall)> handler;
};

class UnaryListener {
 public:
  virtual ~UnaryListener() = default;

  virtual int port() const = 0;
  // Takes no more calls, and waits until all are finished. After so long, it cancels them.
  virtual void Drain(double seconds) = 0;
};

}  // namespace runnel::grpc_plugin

// The caller owns the result, which is null if it cannot listen.
extern "C" [[gnu::visibility("default")]] runnel::grpc_plugin::UnaryListener* RunnelGrpcListen(
    const runnel::grpc_plugin::UnarySettings& settings);
