#include "runnel/cc/session/targets.h"

#include <map>
#include <mutex>

#include "runnel/cc/graph/prepare_to_run.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/distributed/cluster_session.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/runtime/local_session.h"

namespace runnel::internal {
namespace {

struct OwnServers {
  std::mutex mutex;
  std::map<std::string, OwnServer> by_target;
};

OwnServers& Servers() {
  static auto* const kServers = new OwnServers;
  return *kServers;
}

OwnServer FindServer(const std::string& target) {
  const std::lock_guard lock(Servers().mutex);
  const auto found = Servers().by_target.find(target);
  return found == Servers().by_target.end() ? OwnServer() : found->second;
}

}  // namespace

void PublishTarget(const std::string& target, OwnServer server) {
  const std::lock_guard lock(Servers().mutex);
  Servers().by_target[target] = std::move(server);
}

void WithdrawTarget(const std::string& target) {
  const std::lock_guard lock(Servers().mutex);
  Servers().by_target.erase(target);
}

StatusOr<std::unique_ptr<SessionBackend>> ConnectToTarget(std::shared_ptr<const Graph> graph,
                                                          int64_t seed,
                                                          const SessionOptions& options) {
  const std::string& target = options.target;
  const OwnServer server = FindServer(target);
  if (target.starts_with(cluster::kGrpcScheme)) {
    ConnectionOptions connection = options.connection;
    if (server.worker != nullptr && connection.tls.key.empty())
      connection.tls = server.worker->options().connection.tls;
    return cluster::NewClusterSession(std::move(graph), {target.substr(cluster::kGrpcScheme.size()),
                                                         server.worker,
                                                         {options.threads, options.use_plugins,
                                                          options.optimize, options.compiler, seed},
                                                         connection});
  }

  RUNNEL_ASSIGN_OR_RETURN(HostOptions host,
                          PrepareToRun(options.threads, options.use_plugins, options.compiler));
  host.optimize = options.optimize;
  host.seed = seed;
  host.readable_folders = options.readable_folders;
  if (server.resources != nullptr) {
    host.shared_resources = server.resources;
  } else if (target.starts_with(kLocalScheme)) {
    return Unavailable("there is no server at ", target,
                       "; keep the Server alive to connect to it");
  } else if (!target.empty()) {
    return InvalidArgument("'", target, "' is not a session target: give \"\", grpc://HOST:PORT ",
                           "or a Server's target()");
  }
  return NewLocalSession(std::move(graph), std::move(host));
}

}  // namespace runnel::internal
