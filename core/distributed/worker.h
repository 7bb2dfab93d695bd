// The server's side of a cluster.

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runnel/adapters/grpc/transport.h"
#include "runnel/core/distributed/connection_options.h"
#include "runnel/core/framework/compiler_options.h"
#include "runnel/core/runtime/host.h"

namespace runnel::cluster {

// What a session asks of each task that it runs on.
struct SessionSettings {
  int threads = 0;
  bool use_plugins = true;
  bool optimize = true;
  CompilerOptions compiler = {};
  int64_t seed = 0;
};

// The address of each task, by its name.
using Addresses = std::map<std::string, std::string>;

struct WorkerOptions {
  std::string task;
  Addresses cluster;
  ConnectionOptions connection;
  int64_t max_request_bytes;
  // All but the shared resources.
  std::function<StatusOr<HostOptions>(const SessionSettings&)> prepare_host;
};

// One task of a cluster: its variables, and the sessions that use them. It answers calls and makes
// none. Thread-safe.
class Worker {
 public:
  explicit Worker(WorkerOptions options) : options_(std::move(options)) {}

  const WorkerOptions& options() const { return options_; }

  // For a session, in this process or another.
  StatusOr<std::unique_ptr<const Host>> NewHost(const SessionSettings& settings) const;

  // Answers one call, whatever it holds.
  void Serve(grpc_plugin::Stream& stream);

  void Stop() { is_stopped_ = true; }
  bool is_stopped() const { return is_stopped_; }

  // In the calls that have ended.
  int64_t bytes_received() const { return bytes_received_; }
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  class Answer;
  struct Session;

  const WorkerOptions options_;
  const std::shared_ptr<ResourceManager> resources_ = std::make_shared<ResourceManager>();
  std::atomic<bool> is_stopped_ = false;
  std::atomic<int64_t> bytes_received_ = 0;
  std::atomic<int64_t> bytes_sent_ = 0;
  // Guards the sessions, and the functions in each.
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Session>> sessions_;
};

}  // namespace runnel::cluster
