#include <future>
#include <thread>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using test::Holds;

class SessionManagerTest : public testing::Test {
 protected:
  SessionManager Manager(const ReadyOp& ready_op, const Operation& local_init_op = {}) const {
    return SessionManager(
        s,
        {.ready_op = ready_op, .local_init_op = local_init_op, .recovery_wait = milliseconds(5)});
  }
  SessionManager Manager() const { return Manager(ReportUninitializedVariables(s)); }

  void SaveWithV(int value) const {
    const Session session = test::InitializedSession(s);
    ASSERT_OK(session.RunTarget(v.Assign(s, value)));
    ASSERT_OK(saver.Save(session, folder + "/model"));
  }

  // What a worker reads as soon as it is let in.
  std::future<StatusOr<Tensor>> StartWorker(const SessionManager& manager, const ValueRef& value,
                                            Duration max_wait) const {
    return std::async(std::launch::async, [=, this]() -> StatusOr<Tensor> {
      RUNNEL_ASSIGN_OR_RETURN(const Session session,
                              manager.WaitForSession(server.target(), max_wait));
      return session.Fetch(value);
    });
  }

  const Scope s = Scope::NewRootScope();
  const Variable v{s, "v", 0};
  const Variable w{s, "w", 2};
  const Operation init = GlobalVariablesInitializer(s);
  const Saver saver{s};
  const std::string folder = test::NewFolder();
  const Server server = Server::CreateLocal();
};

TEST_F(SessionManagerTest, InitializesWithTheOpItsFeedsAndThenTheFunction) {
  const Output fed = ops::Placeholder(s, DType::kInt32);
  const Session session = *Manager().PrepareSession(
      "", {.init_op = v.Assign(s, fed),
           .init_feeds = {{fed, 4}},
           .init_fn =
               [&](const Session& prepared) {
                 return prepared.RunTarget(w.Assign(s, ops::Mul(s, v, 10)));
               },
           .saver = saver,
           .checkpoint_dir = folder});
  EXPECT_TRUE(Holds(session.Fetch(w), 40));
  EXPECT_OK(Manager().PrepareSession(
      "", {.init_fn = [&](const Session& prepared) { return prepared.RunTarget(init); }}));
}

TEST_F(SessionManagerTest, PrefersACheckpointAndStillInitializesLocals) {
  SaveWithV(7);
  const Variable local(s, "local", ops::AddV2(s, v, 1), {.local = true});
  const Session session =
      *Manager(ReportUninitializedVariables(s), LocalVariablesInitializer(s))
           .PrepareSession(
               "",
               {.init_op = init,
                .init_fn = [](const Session&) { return Status(StatusCode::kInternal, "called"); },
                .saver = saver,
                .checkpoint_dir = folder});
  EXPECT_TRUE(Holds(session.Fetch(local), 8));
}

TEST_F(SessionManagerTest, WaitsForACheckpointUpToMaxWait) {
  PrepareOptions options = {.saver = saver,
                            .checkpoint_dir = folder,
                            .wait_for_checkpoint = true,
                            .max_wait = milliseconds(20)};
  const SessionManager manager = Manager();
  EXPECT_ERROR(kFailedPrecondition, "no init_op or init_fn was given",
               manager.PrepareSession("", options));

  options.max_wait = seconds(30);
  auto waiting =
      std::async(std::launch::async, [&] { return manager.PrepareSession("", options); });
  std::this_thread::sleep_for(milliseconds(30));
  SaveWithV(7);
  EXPECT_TRUE(Holds(waiting.get()->Fetch(v), 7));
}

TEST_F(SessionManagerTest, NeverStartsAfreshOverADamagedCheckpoint) {
  SaveWithV(7);
  const PrepareOptions options = {.init_op = init, .saver = saver, .checkpoint_dir = folder};
  EXPECT_ERROR(kInvalidArgument, "no saver",
               Manager().PrepareSession("", {.init_op = init, .checkpoint_dir = folder}));
  test::WriteBytes(folder + "/model.data-00000-of-00001", "12345678");
  EXPECT_ERROR(kDataLoss, "checksum", Manager().PrepareSession("", options));
  test::WriteBytes(folder + "/checkpoint", "garbage");
  EXPECT_ERROR(kDataLoss, "damaged", Manager().PrepareSession("", options));
}

TEST_F(SessionManagerTest, NamesWhatInitializationLeftOut) {
  EXPECT_ERROR(kFailedPrecondition, "Variables not initialized: v, w",
               Manager().PrepareSession("", {.init_op = ops::NoOp(s)}));
  EXPECT_ERROR(
      kFailedPrecondition, "'w' is uninitialized",
      Manager(AssertVariablesInitialized(s)).PrepareSession("", {.init_op = v.initializer()}));
  const Variable local(s, "local", 1, {.local = true});
  EXPECT_ERROR(kFailedPrecondition, "Variables not initialized: local",
               Manager().PrepareSession("", {.init_op = init}));
}

TEST_F(SessionManagerTest, KnowsEachWayOfSayingReady) {
  const auto wait = [&](const ReadyOp& ready_op) {
    return Manager(ready_op).WaitForSession("", Duration::Seconds(0));
  };
  EXPECT_OK(wait({}));
  EXPECT_OK(wait(ops::NoOp(s)));
  EXPECT_OK(wait(ops::Const(s, {1, 2})));
  EXPECT_OK(wait(ops::Const(s, Tensor::Zeros(DType::kFloat, {0}))));
  EXPECT_ERROR(kDeadlineExceeded, "float[], which is not empty", wait(ops::Const(s, 1.0)));
  EXPECT_ERROR(kDeadlineExceeded, "'v' is uninitialized", wait(AssertVariablesInitialized(s)));
}

TEST_F(SessionManagerTest, AnyOtherErrorEndsTheWaitAtOnce) {
  EXPECT_ERROR(kInvalidArgument, "must feed",
               Manager(ops::Placeholder(s, DType::kString)).WaitForSession(server.target()));
}

TEST_F(SessionManagerTest, RecoverSaysWhetherItInitialized) {
  const RecoverOptions options = {.saver = saver, .checkpoint_dir = folder};
  const RecoveredSession fresh = *Manager().RecoverSession("", options);
  EXPECT_FALSE(fresh.initialized);
  EXPECT_TRUE(Holds(fresh.session.Fetch(IsVariableInitialized(s, v)), false));

  SaveWithV(7);
  const RecoveredSession restored = *Manager().RecoverSession(server.target(), options);
  EXPECT_TRUE(restored.initialized);
  EXPECT_TRUE(Holds(restored.session.Fetch(v), 7));
  EXPECT_OK(Manager().WaitForSession(server.target(), Duration::Seconds(0)));

  const Variable added(s, "added", 1);
  EXPECT_FALSE(Manager().RecoverSession("", options)->initialized);
}

// It looks again after each recovery_wait, so the default bounds how late it can be.
TEST_F(SessionManagerTest, AWorkerGoesOnSoonAfterTheChiefInitializes) {
  EXPECT_LE(SessionManagerOptions().recovery_wait, milliseconds(500));
  const SessionManager manager(s, {.ready_op = ReportUninitializedVariables(s)});
  auto worker = StartWorker(manager, w, kForever);
  EXPECT_EQ(worker.wait_for(milliseconds(200)), std::future_status::timeout);
  ASSERT_OK(manager.PrepareSession(server.target(), {.init_op = init}));
  EXPECT_TRUE(Holds(worker.get(), 2));
}

TEST_F(SessionManagerTest, WithoutAChiefTheWaitEndsAtItsDeadlineWithTheReason) {
  // The pause is cut short at the deadline, or this test would take an hour.
  const SessionManager manager(
      s, {.ready_op = ReportUninitializedVariables(s), .recovery_wait = std::chrono::hours(1)});
  EXPECT_ERROR(kDeadlineExceeded, "after 1 s: Variables not initialized: v, w",
               manager.WaitForSession(server.target(), seconds(1)));
}

TEST_F(SessionManagerTest, ReadyMeansThatTheChiefHasFinished) {
  const Variable local(s, "local", v, {.local = true});
  const SessionManager manager =
      Manager(ReportUninitializedVariables(s), LocalVariablesInitializer(s));
  auto worker = StartWorker(manager, ops::Pack(s, {v, local}), kForever);
  ASSERT_OK(manager.PrepareSession(
      server.target(), {.init_op = init, .init_fn = [&](const Session& session) {
                          EXPECT_ERROR(kDeadlineExceeded, "the chief has not finished",
                                       manager.WaitForSession(server.target(), milliseconds(100)));
                          return session.RunTarget(v.Assign(s, 5));
                        }}));
  EXPECT_TRUE(Holds(worker.get(), {5, 5}));
}

TEST_F(SessionManagerTest, AChiefThatFailsKeepsWorkersOutUntilAnotherSucceeds) {
  const auto fail = [](const Session&) { return Status(StatusCode::kNotFound, "no weights"); };
  EXPECT_ERROR(kNotFound, "no weights",
               Manager().PrepareSession(server.target(), {.init_op = init, .init_fn = fail}));
  EXPECT_ERROR(kDeadlineExceeded, "has not finished",
               Manager().WaitForSession(server.target(), Duration::Seconds(0)));
  ASSERT_OK(Manager().PrepareSession(server.target(), {.init_op = init}));
  EXPECT_OK(Manager().WaitForSession(server.target(), Duration::Seconds(0)));
}

}  // namespace
}  // namespace runnel::training
