// The job of fashion_mnist.cc, with its variables on parameter servers. Each worker takes steps on
// batches of its own, and waits for no other. Any task may be killed, and started again.
//
// With TF_CONFIG, the program is the one task that it names. Without, it is a whole cluster on
// loopback: a parameter server and two workers.

#include <unistd.h>

#include <cstdio>
#include <future>

#include "examples/job.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

using runnel::ClusterTask;
using runnel::Scope;
using runnel::Server;
using runnel::Status;
using runnel::StatusOr;

runnel::ConnectionOptions Connection(const ClusterFlags& flags) {
  return {.tls = {flags.tls_authority, flags.tls_certificate, flags.tls_key},
          .peer_timeout = runnel::Duration::Seconds(flags.peer_timeout)};
}

StatusOr<Server> StartServer(const ClusterTask& task, const ClusterFlags& flags) {
  return Server::Start({.task = task, .connection = Connection(flags), .insecure = flags.insecure});
}

Status Work(const ClusterTask& task, const ClusterFlags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Server server, StartServer(task, flags));
  const int64_t order = flags.seed + (task.is_chief() ? 0 : 1 + task.index);
  RUNNEL_ASSIGN_OR_RETURN(const Clothes clothes, Clothes::Load(flags.data_dir, order));

  // Only the variables ask for a task. All else runs on the server that the session connects to.
  const Scope s = runnel::SpreadVariables(Scope::NewRootScope({.seed = flags.seed}), task.cluster);
  runnel::training::Adam adam = NewAdam();
  const Classifier model = BuildClassifier(s, adam);

  runnel::training::SupervisorOptions options =
      JobOptions(s, model, clothes, flags, task.is_chief());
  options.session.connection = Connection(flags);
  options.log = [](const std::string& line) { std::puts(line.c_str()); };
  return TrainAndTest(s, model, clothes, flags, options, server.target());
}

Status RunWholeCluster(const ClusterFlags& flags) {
  const std::string any_port = "localhost:0";
  RUNNEL_ASSIGN_OR_RETURN(const Server ps, StartServer({{{"ps", {any_port}}}, "ps"}, flags));
  const runnel::ClusterSpec cluster = {{"ps", {ps.target().substr(sizeof("grpc://") - 1)}},
                                       {"worker", {any_port, any_port}}};
  // A worker would wait for ever for a chief that has failed, so the program does not wait for it.
  std::future<Status> other =
      std::async(std::launch::async, Work, ClusterTask{cluster, "worker", 1}, flags);
  if (const Status chief = Work({cluster, "worker", 0}, flags); !chief.ok())
    std::_Exit(ExitCode(chief));
  return other.get();
}

Status Main(const ClusterFlags& flags) {
  const StatusOr<ClusterTask> task = ClusterTask::FromEnvironment();
  if (task.status().code() == runnel::StatusCode::kNotFound) return RunWholeCluster(flags);
  RUNNEL_RETURN_IF_ERROR(task.status());
  if (task->job != "ps") return Work(*task, flags);
  RUNNEL_ASSIGN_OR_RETURN(const Server server, StartServer(*task, flags));
  std::printf("serving at %s\n", server.target().c_str());
  while (true) pause();
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return examples::ExitCode(examples::Main(examples::ParseClusterFlagsOrExit(argc, argv)));
}
