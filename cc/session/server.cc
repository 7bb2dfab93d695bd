#include "runnel/cc/session/server.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/prepare_to_run.h"
#include "runnel/cc/session/targets.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/distributed/port_claim.h"
#include "runnel/core/graph/task_name.h"

namespace runnel {
namespace {

using cluster::Address;

StatusOr<cluster::Addresses> AddressesOf(const ClusterSpec& spec) {
  cluster::Addresses addresses;
  std::map<std::string, std::string> tasks_by_address;
  for (const auto& [job, tasks] : spec) {
    const StatusOr<TaskName> parsed = TaskName::Parse("/job:" + job);
    if (!parsed.ok() || parsed->job != job)
      return InvalidArgument("a job's name has letters, digits, '_' and '-', unlike '", job, "'");
    for (int i = 0; i < std::ssize(tasks); ++i) {
      const std::string task = TaskName{job, i}.ToString();
      const StatusOr<Address> address = Address::Parse(tasks[i]);
      RUNNEL_RETURN_IF_ERROR(address.status().WithContext(task));
      const auto [other, is_new] = tasks_by_address.emplace(address->ToString(), task);
      if (!is_new && address->port != 0)
        return InvalidArgument(other->second, " and ", task, " are both at ", tasks[i]);
      addresses[task] = tasks[i];
    }
  }
  return addresses;
}

StatusOr<cluster::WorkerOptions> WorkerOptionsOf(const ServerOptions& options) {
  const auto& [spec, job, index] = options.task;
  RUNNEL_ASSIGN_OR_RETURN(const cluster::Addresses addresses, AddressesOf(spec));
  const std::string task =
      TaskName{spec.empty() && job.empty() ? "localhost" : job, index}.ToString();
  if (!spec.empty() && !addresses.contains(task)) {
    return InvalidArgument("the cluster has no ", task, ", only ",
                           absl::StrJoin(addresses, ", ", absl::PairFormatter(" at ")));
  }
  if (options.max_request_bytes <= 0) return InvalidArgument("max_request_bytes must be positive");
  RUNNEL_RETURN_IF_ERROR(internal::PrepareToRun(options.threads, false, {}).status());
  for (const std::string& folder : options.readable_folders) {
    if (!IsFolder(folder)) return NotFound("the readable folder ", folder, " does not exist");
  }
  const auto prepare = [options](const cluster::SessionSettings& asked) -> StatusOr<HostOptions> {
    const bool is_capped =
        options.threads > 0 && (asked.threads == 0 || asked.threads > options.threads);
    RUNNEL_ASSIGN_OR_RETURN(HostOptions host,
                            internal::PrepareToRun(is_capped ? options.threads : asked.threads,
                                                   asked.use_plugins, asked.compiler));
    host.optimize = asked.optimize;
    host.readable_folders = options.readable_folders;
    return host;
  };
  return cluster::WorkerOptions{task, addresses, options.connection, options.max_request_bytes,
                                prepare};
}

// A server that listens on every interface is called by its name in the cluster.
std::string TargetOf(Address bound, const cluster::WorkerOptions& worker) {
  if (bound.host == "0.0.0.0" || bound.host == "[::]") {
    const auto known = worker.cluster.find(worker.task);
    bound.host = known == worker.cluster.end() ? "localhost" : Address::Parse(known->second)->host;
  }
  return absl::StrCat(cluster::kGrpcScheme, bound.ToString());
}

}  // namespace

struct internal::ServerState {
  ~ServerState() {
    WithdrawTarget(target);
    if (process != getpid()) {
      // A forked child has none of the threads that stopping would wait for.
      std::ignore = listener.release();
    } else if (worker != nullptr) {
      worker->Stop();
    }
  }

  const pid_t process = getpid();
  std::string target;
  // Both are null for a local one.
  std::shared_ptr<cluster::Worker> worker;
  std::unique_ptr<grpc_plugin::Listener> listener;
};

StatusOr<Server> Server::Start(const ServerOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const cluster::WorkerOptions worker, WorkerOptionsOf(options));
  const std::string wanted = !options.listen.empty()  ? options.listen
                             : worker.cluster.empty() ? "127.0.0.1:0"
                                                      : worker.cluster.at(worker.task);
  RUNNEL_ASSIGN_OR_RETURN(Address address, Address::Parse(wanted));
  RUNNEL_ASSIGN_OR_RETURN(const auto network, cluster::Network::Load(options.connection));
  const bool has_tls = !network.settings.key.empty();
  if (!address.is_loopback() && !has_tls && !options.insecure) {
    return FailedPrecondition("a server runs whatever graph it is sent, so to listen on ", wanted,
                              " it needs mutual TLS, or the option `insecure`");
  }

  const StatusOr<cluster::PortClaim> claim = cluster::PortClaim::For(address);
  RUNNEL_RETURN_IF_ERROR(claim.status().WithContext("cannot listen on " + wanted));
  auto state = std::make_shared<internal::ServerState>();
  state->worker = std::make_shared<cluster::Worker>(worker);
  state->listener = network.transport->Listen(
      claim->addresses(), network.settings,
      [served = state->worker](grpc_plugin::Stream& call) { served->Serve(call); });
  if (state->listener == nullptr) {
    return Unavailable("cannot listen on ", wanted, ": the port is taken",
                       has_tls ? ", or the key is not the certificate's" : "");
  }
  address.port = claim->port();
  state->target = TargetOf(address, worker);
  internal::PublishTarget(state->target, {.worker = state->worker});
  return Server(std::move(state));
}

Server Server::CreateLocal() {
  static std::atomic<int64_t> created = 0;
  auto state = std::make_shared<internal::ServerState>();
  state->target = absl::StrCat(internal::kLocalScheme, ++created);
  internal::PublishTarget(state->target, {.resources = std::make_shared<ResourceManager>()});
  return Server(std::move(state));
}

const std::string& Server::target() const { return state_->target; }
int64_t Server::bytes_received() const {
  return state_->worker ? state_->worker->bytes_received() : 0;
}
int64_t Server::bytes_sent() const { return state_->worker ? state_->worker->bytes_sent() : 0; }

}  // namespace runnel
