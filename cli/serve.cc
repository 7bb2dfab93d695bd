// `runnel serve`.

#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/warning.h"
#include "runnel/serving/model_server.h"

namespace runnel::cli {
namespace {

constexpr int kTensorFlowsGrpcPort = 8500;

StatusOr<std::vector<serving::ModelConfig>> ModelsOf(const ServeCommand& given) {
  std::vector<serving::ModelConfig> models;
  // As in TensorFlow Serving, whose container always passes the other two flags, the file wins.
  if (!given.config_file.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(models, serving::ReadModelConfigFile(given.config_file));
  } else if (!given.model_base_path.empty()) {
    models.push_back({given.model_name, given.model_base_path});
  }
  models.insert(models.end(), given.options.models.begin(), given.options.models.end());
  return models;
}

StatusOr<serving::ModelServerOptions> OptionsOf(const ServeCommand& given) {
  serving::ModelServerOptions options = given.options;
  RUNNEL_ASSIGN_OR_RETURN(options.models, ModelsOf(given));
  // With TensorFlow Serving's flags come its default ports.
  if (!given.config_file.empty() || !given.model_base_path.empty()) {
    options.http_port.reset();
    options.grpc_port = kTensorFlowsGrpcPort;
  }
  if (given.rest_api_port)
    options.http_port = *given.rest_api_port != 0 ? given.rest_api_port : std::nullopt;
  if (given.http_port) options.http_port = given.http_port;
  if (given.grpc_port) options.grpc_port = given.grpc_port;
  if (!given.batches) options.max_batch = 1;
  if (const char* key = std::getenv("RUNNEL_API_KEY"); key != nullptr && !options.api_key)
    options.api_key = key;
  return options;
}

void WaitForSignal(const sigset_t& stops, const ServeCommand& given,
                   const serving::ModelServer& server) {
  if (int received = 0; given.config_file.empty() || given.config_poll_seconds == 0) {
    sigwait(&stops, &received);
    return;
  }
  double whole = 0;
  const double part = std::modf(given.config_poll_seconds, &whole);
  const timespec interval = {static_cast<time_t>(whole), static_cast<int64_t>(part * 1e9)};
  for (std::string warned; sigtimedwait(&stops, nullptr, &interval) < 0;) {
    const StatusOr<std::vector<serving::ModelConfig>> models = ModelsOf(given);
    const Status status = models.ok() ? server.SetModels(*models) : models.status();
    if (std::exchange(warned, status.ToString()) != status.ToString() && !status.ok())
      Warn(Printable(warned));
  }
}

}  // namespace

Status ServeModels(const Command& command) {
  const sigset_t stops = BlockStopSignals();
  std::signal(SIGPIPE, SIG_IGN);
  // The usual limit of 1,024 is fewer than the connections.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  RUNNEL_ASSIGN_OR_RETURN(const serving::ModelServerOptions options, OptionsOf(command.serve));
  RUNNEL_ASSIGN_OR_RETURN(const auto server, serving::ModelServer::Start(options));
  const std::string host =
      options.host.find(':') == std::string::npos ? options.host : "[" + options.host + "]";
  if (options.grpc_port) PrintLine(absl::StrCat("serving gRPC at ", host, ":", server.grpc_port()));
  if (options.http_port) {
    PrintLine(absl::StrCat("serving at ", options.tls_key.empty() ? "http://" : "https://", host,
                           ":", server.http_port(), "/"));
  }
  std::fflush(stdout);
  WaitForSignal(stops, command.serve, server);

  // A second Ctrl-C ends it at once.
  sigset_t again = stops;
  sigdelset(&again, SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &again, nullptr);
  server.Stop();
  return OkStatus();
}

}  // namespace runnel::cli
