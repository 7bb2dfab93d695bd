// What Runnel asks of gRPC: calls that are streams of bytes in both directions. It is in a shared
// object that is opened only for a server or a grpc:// target. Both sides are built together: this
// is no stable interface.

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::grpc_plugin {

struct Settings {
  // The texts of PEM files. Without them, nothing is encrypted and nobody is identified.
  std::string authority;
  std::string certificate;
  std::string key;
  // Calls fail once the peer has answered no ping for this long.
  double peer_timeout_seconds = 0;
};

// One thread may write while another reads. Each returns false once the call has ended.
class Stream {
 public:
  virtual ~Stream() = default;

  // The bytes may be held back until Flush.
  virtual bool Write(std::string_view bytes) = 0;
  virtual bool Flush() = 0;
  // Fills all of `bytes`.
  virtual bool Read(std::span<char> bytes) = 0;
  // Ends the call at once, for both sides. Thread-safe.
  virtual void Cancel() = 0;
};

// Destroying one cancels it.
class Call : public Stream {
 public:
  // It may wait for the connection, so it is apart from NewCall, and can be cancelled.
  virtual void Start() = 0;
  // Tells the server that nothing more will come, and waits for the end. Returns why the call
  // failed, or nothing. Nobody may be reading or writing.
  virtual std::string Finish() = 0;
};

// Thread-safe.
class Channel {
 public:
  virtual ~Channel() = default;
  // The time may be infinite.
  virtual std::unique_ptr<Call> NewCall(double seconds) = 0;
};

// Destroying one cancels its calls, and waits for their handlers.
class Listener {
 public:
  virtual ~Listener() = default;
};

// An address is HOST:PORT.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::unique_ptr<Channel> Connect(const std::string& address,
                                           const Settings& settings) = 0;
  // Each call gets a thread, on which `handler` runs. Null unless it can listen on all.
  virtual std::unique_ptr<Listener> Listen(const std::vector<std::string>& addresses,
                                           const Settings& settings,
                                           std::function<void(Stream&)> handler) = 0;
};

}  // namespace runnel::grpc_plugin

extern "C" [[gnu::visibility("default")]] runnel::grpc_plugin::Transport* RunnelGrpcTransport();
