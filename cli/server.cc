// `runnel server`.

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "runnel/core/base/errors.h"

namespace runnel::cli {
namespace {

// --job and --task choose another task of TF_CONFIG's cluster.
StatusOr<ServerOptions> OptionsOf(ServerOptions options) {
  if (!options.task.cluster.empty()) return options;
  const StatusOr<ClusterTask> configured = ClusterTask::FromEnvironment();
  if (configured.status().code() == StatusCode::kNotFound) return options;
  RUNNEL_RETURN_IF_ERROR(configured.status());
  if (options.task.job.empty()) options.task = *configured;
  options.task.cluster = configured->cluster;
  return options;
}

}  // namespace

Status Serve(const Command& command) {
  const sigset_t stops = BlockStopSignals();
  RUNNEL_ASSIGN_OR_RETURN(const ServerOptions options, OptionsOf(command.server));
  RUNNEL_ASSIGN_OR_RETURN(const Server server, Server::Start(options));
  PrintLine("serving at " + server.target());
  std::fflush(stdout);
  int received = 0;
  sigwait(&stops, &received);
  PrintLine(absl::StrCat("stopped after receiving ", server.bytes_received(), " bytes and sending ",
                         server.bytes_sent()));
  return OkStatus();
}

}  // namespace runnel::cli
