// Supervisors that share a model on parameter servers.

#include <chrono>
#include <future>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runnel/runnel.h"
#include "runnel/testing/cluster.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/status.h"

namespace runnel::training {
namespace {

using test::Holds;

TEST(ClusterJob, AnInitOpThatLeavesAVariableOutIsNamed) {
  for (const bool local : {false, true}) {
    const Server server = *Server::Start();
    const Scope s = Scope::NewRootScope();
    const Variable v(s, "v", 1.0, {.local = local});
    const Variable w(s, "w", 2.0, {.local = local});
    Supervisor supervisor(s, local ? SupervisorOptions{.local_init_op = v.initializer()}
                                   : SupervisorOptions{.init_op = v.initializer()});
    EXPECT_ERROR(kFailedPrecondition, "Variables not initialized: w",
                 supervisor.PrepareOrWaitForSession(server.target()));
  }
}

TEST(ClusterJob, AWorkerSaysWhatItWaitsForAndSeesOnlyWhatTheChiefHasFinished) {
  test::Cluster cluster;
  const Scope s = SpreadVariables(Scope::NewRootScope(), cluster.spec);
  const Variable v(s, "v", 0);
  const Variable w(s, "w", 0);
  const Operation finish = w.Assign(s, 5);
  std::mutex mutex;
  std::string log;
  const auto await_log = [&](const std::string& text) {
    while (std::unique_lock(mutex) && log.find(text) == std::string::npos)
      std::this_thread::yield();
  };
  Supervisor worker(s, {.is_chief = false, .log = [&](const std::string& line) {
                          const std::lock_guard lock(mutex);
                          log += line + "\n";
                        }});
  Supervisor chief(s, {.init_fn = [&](const Session& session) {
                     await_log("the chief has not finished");
                     return session.RunTarget(finish);
                   }});

  cluster.ps.pop_back();
  auto waiting = std::async(std::launch::async, [&] {
    return worker.PrepareOrWaitForSession(cluster.workers[1].target())->Fetch(w);
  });
  await_log("waiting for a server: cannot reach /job:ps/task:1");
  cluster.ps.push_back(cluster.Start("ps", 1));
  await_log("waiting for the model: Variables not initialized: v, w\n");
  ASSERT_OK(chief.PrepareOrWaitForSession(cluster.RemoteTarget(0)));
  EXPECT_TRUE(Holds(waiting.get(), 5));
}

TEST(ClusterJob, TheChiefRestoresOnlyIfVariablesWereLost) {
  test::Cluster cluster;
  const Scope s = SpreadVariables(Scope::NewRootScope(), cluster.spec);
  const Variable on_worker(s, "stride", int64_t{1}, {.local = true});
  const Operation step = GetOrCreateGlobalStep(s).AssignAdd(s, on_worker);
  Supervisor chief(s, {.logdir = test::NewFolder(),
                       .hooks = {StopAtStepHook(20)},
                       .save_every = {.steps = 5},
                       .log = [](const std::string&) {}});
  std::vector<int64_t> starts;
  const auto train = [&](ManagedSession& session) {
    starts.push_back(session.step());
    for (int i = 0; i < 7; ++i) RUNNEL_RETURN_IF_ERROR(session.Run({.targets = {step}}).status());
    if (starts.size() == 1) {
      cluster.workers.clear();
      cluster.workers.push_back(cluster.Start("worker", 0));
    } else if (starts.size() == 2) {
      cluster.ps.clear();
      cluster.ps.push_back(cluster.Start("ps", 0));
    }
    return session.RunUntilStopped({.targets = {step}});
  };
  ASSERT_OK(chief.Manage(train, std::string(cluster.workers[0].target())));
  EXPECT_THAT(starts, testing::ElementsAre(0, 7, 10));
}

TEST(ClusterJob, AnOutageThatLastsIsAnError) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 0);
  for (const bool is_chief : {false, true}) {
    Supervisor supervisor(s, {.is_chief = is_chief, .max_outage = std::chrono::milliseconds(200)});
    EXPECT_ERROR(kUnavailable, "cannot reach",
                 supervisor.Manage([](ManagedSession&) { return OkStatus(); },
                                   "grpc://" + test::ReservedAddress()));
  }
}

}  // namespace
}  // namespace runnel::training
