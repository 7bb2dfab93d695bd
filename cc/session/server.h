// Servers, which hold variables for sessions to share and run their graphs.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/session/cluster.h"
#include "runnel/core/distributed/connection_options.h"

namespace runnel {

namespace internal {
struct ServerState;
}

struct ServerOptions {
  // Which task it is. With no cluster, it stands alone, as "/job:localhost/task:0".
  ClusterTask task = {};
  // HOST:PORT, where port 0 is any that is free. By default it is the task's address in the
  // cluster, or else 127.0.0.1:0.
  std::string listen = {};
  ConnectionOptions connection = {};
  // A server runs whatever graph it is sent. So it listens beyond loopback only with TLS, or this.
  bool insecure = false;
  // The only folders under which those graphs may read files. No op writes one.
  std::vector<std::string> readable_folders = {};
  // The most threads that one session may use. 0 means one for each CPU.
  int threads = 0;
  // A call that brings more than this, in all, is refused.
  int64_t max_request_bytes = int64_t{1} << 34;
};

// A place where variables live, so that sessions share them by name, whatever graphs they run, and
// however long those last. Copies refer to the same server. It stops when the last is destroyed.
// Thread-safe.
class Server {
 public:
  // One that other processes reach over gRPC.
  static StatusOr<Server> Start(const ServerOptions& options = {});
  // One for the sessions of this process. Those that it has when it stops go on.
  static Server CreateLocal();

  Server(const Server&) = default;
  Server& operator=(const Server&) = default;

  // For SessionOptions::target.
  const std::string& target() const;

  // What has crossed the network in the calls that it has answered.
  int64_t bytes_received() const;
  int64_t bytes_sent() const;

 private:
  explicit Server(std::shared_ptr<const internal::ServerState> state) : state_(std::move(state)) {}

  std::shared_ptr<const internal::ServerState> state_;
};

}  // namespace runnel
