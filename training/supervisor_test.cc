#include <future>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;
using Names = std::vector<std::string>;

// As each start of a program would build it.
struct Job {
  const Scope s = Scope::NewRootScope();
  const Variable w{s, "w", 0.0};
  const Operation train =
      Sgd({.learning_rate = 1})
          .Minimize(s, ops::Neg(s, w), {.global_step = GetOrCreateGlobalStep(s)});

  void Train(Supervisor& supervisor, const Session& session, int steps) const {
    for (int i = 0; i < steps; ++i) {
      ASSERT_OK(session.RunTarget(train));
      ASSERT_OK(supervisor.AfterStep(session));
    }
  }
};

Names CheckpointsIn(const std::string& folder) {
  Names names = test::FilesIn(folder);
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".index"); });
  return names;
}

TEST(Supervisor, SavesPeriodicallyAndAtTheEndAndResumes) {
  const SupervisorOptions options = {.logdir = test::NewFolder() + "/logs", .save_every_steps = 3};
  {
    const Job job;
    Supervisor supervisor(job.s, options);
    job.Train(supervisor, *supervisor.PrepareOrWaitForSession(), 7);
    EXPECT_FALSE(supervisor.restored());
  }
  EXPECT_EQ(CheckpointsIn(options.logdir), (Names{"model.ckpt-3.index", "model.ckpt-6.index"}));

  const Job job;
  Supervisor supervisor(job.s, options);
  const Session session = *supervisor.PrepareOrWaitForSession();
  EXPECT_TRUE(supervisor.restored());
  EXPECT_EQ(*supervisor.GlobalStep(session), 6);
  job.Train(supervisor, session, 2);
  ASSERT_OK(supervisor.Stop(session));
  EXPECT_TRUE(Holds(session.Fetch(job.w), 8));
  EXPECT_EQ(CheckpointsIn(options.logdir),
            (Names{"model.ckpt-3.index", "model.ckpt-6.index", "model.ckpt-8.index"}));
}

TEST(Supervisor, SavesByTheClockWithoutAGlobalStep) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 1);
  const std::string folder = test::NewFolder();
  Supervisor supervisor(s, {.logdir = folder, .save_every = Duration::Seconds(0)});
  const Session session = *supervisor.PrepareOrWaitForSession();
  ASSERT_OK(supervisor.AfterStep(session));
  EXPECT_EQ(CheckpointsIn(folder), Names{"model.ckpt.index"});
  EXPECT_ERROR(kFailedPrecondition, "no global step", supervisor.GlobalStep(session));
  EXPECT_ERROR(kInvalidArgument, "needs a global step",
               Supervisor(s, {.save_every_steps = 5}).PrepareOrWaitForSession());
}

TEST(Supervisor, AWorkerWaitsForTheChiefSharesItsStepAndSavesNothing) {
  const Server server = Server::CreateLocal();
  const std::string folder = test::NewFolder();
  auto worker = std::async(std::launch::async, [&] {
    const Job job;
    Supervisor supervisor(job.s, {.is_chief = false, .logdir = folder, .save_every_steps = 1});
    const Session session = *supervisor.PrepareOrWaitForSession(server.target());
    job.Train(supervisor, session, 4);
    return supervisor.Stop(session);
  });
  const Job job;
  Supervisor chief(job.s, {.logdir = folder});
  const Session session = *chief.PrepareOrWaitForSession(server.target());
  EXPECT_OK(worker.get());
  EXPECT_EQ(*chief.GlobalStep(session), 4);
  EXPECT_EQ(CheckpointsIn(folder), Names());
}

TEST(Supervisor, NamesAGlobalOrLocalVariableThatWasLeftOut) {
  for (const bool local : {false, true}) {
    const Scope s = Scope::NewRootScope();
    const Variable v(s, "v", 1.0);
    const Variable w(s, "w", 2.0, {.local = local});
    const Server server = Server::CreateLocal();
    Supervisor supervisor(s, {.init_op = v.initializer(), .local_init_op = Operation()});
    EXPECT_ERROR(kFailedPrecondition, "Variables not initialized: w",
                 supervisor.PrepareOrWaitForSession(server.target()));
    EXPECT_OK(Supervisor(s).PrepareOrWaitForSession(server.target()));
  }
}

TEST(Supervisor, TakesItsReadyOpFromTheCollectionOrAddsIt) {
  const Job job;
  const Output added = Supervisor(job.s).ready_op().output();
  ASSERT_EQ(job.s.GetCollection(kReadyOpCollection).size(), 1U);
  EXPECT_TRUE(job.s.GetCollection(kReadyOpCollection)[0].IsSameAs(added));
  EXPECT_TRUE(Supervisor(job.s).ready_op().output().IsSameAs(added));

  const Job custom;
  custom.s.AddToCollection(kReadyOpCollection, ops::Const(custom.s, {"mine"}));
  EXPECT_ERROR(kFailedPrecondition, "Variables not initialized: mine",
               Supervisor(custom.s).PrepareOrWaitForSession());
  EXPECT_OK(Supervisor(custom.s, {.ready_op = ReadyOp()}).PrepareOrWaitForSession());
}

}  // namespace
}  // namespace runnel::training
