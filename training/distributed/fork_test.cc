// A forked child works, or gets an error.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <latch>
#include <optional>
#include <thread>

#include <gtest/gtest.h>

#include "runnel/core/base/cpu.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/runnel.h"
#include "runnel/testing/process.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

class Fork : public testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer ends a child that starts a thread";
#endif
  }

  // Fails if an expectation of the body does, or if the child hangs.
  static void InChild(const std::function<void()>& body) {
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      body();
      std::fflush(stdout);
      _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }

  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s.WithName("x"), DType::kFloat);
  // Large enough for several threads, and for the session's pool of memory.
  const Output y = ops::MatMul(s.WithName("y"), x, ops::Fill(s, {256, 256}, 1.0F));
  const Tensor zeros = *Tensor::Zeros(DType::kFloat, {256, 256});
};

TEST_F(Fork, TheChildOfAnIdleProcessRunsItsSessionsOnNewWorkers) {
  const Session session = *Session::Create(s);
  ASSERT_OK(session.Fetch(y, {{x, zeros}}));
  ThreadShare(2).Run(2, [](int) {});
  InChild([&] {
    EXPECT_OK(session.Fetch(y, {{x, zeros}}));
    if (AvailableCpus() < 2) return;
    // Neither task ends until both have begun.
    std::latch begun(2);
    ThreadShare(2).Run(2, [&](int) { begun.arrive_and_wait(); });
  });
}

TEST_F(Fork, TheChildFailsIfAnotherThreadHeldALock) {
  const Session session = *Session::Create(s);
  const Scope eager = Scope::NewEagerScope();
  std::latch is_tracing(1);
  std::latch has_forked(1);
  const Function negate([&](const Scope& in, const std::vector<Output>& inputs) {
    is_tracing.count_down();
    has_forked.wait();
    return std::vector{ops::Neg(in, inputs[0])};
  });
  const Output one = eager.AsOutput(1.0);
  const std::jthread tracer([&] { EXPECT_OK(negate(eager, {one})[0]); });
  is_tracing.wait();
  InChild([&] {
    EXPECT_ERROR(kFailedPrecondition, "forked", negate(eager, {one})[0]);
    EXPECT_ERROR(kFailedPrecondition, "forked", ops::Neg(eager, one));
    EXPECT_ERROR(kFailedPrecondition, "forked", session.Fetch(y, {{x, zeros}}));
    EXPECT_ERROR(kFailedPrecondition, "forked", Callable::Create(session, {{x}, {y}}));
    EXPECT_ERROR(kFailedPrecondition, "forked", Session::Create(s));
    EXPECT_ERROR(kFailedPrecondition, "forked", models::Model::Load("absent"));
  });
  has_forked.count_down();
}

TEST_F(Fork, NoChildOfABusyProcessHangs) {
  std::optional<Session> session = *Session::Create(s);
  const auto run = [&](int64_t rows) {
    return session.value().Fetch("y", {{"x", *Tensor::Zeros(DType::kFloat, {rows, 256})}}).status();
  };
  ASSERT_OK(run(1));
  std::atomic<int64_t> rows = 1;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_OK(run(rows));
  });
  for (int round = 0; round < 50 && !HasFailure(); ++round) {
    rows = 1 + 8 * round;
    std::this_thread::yield();
    InChild([&] {
      if (const Status ran = run(rows); !ran.ok()) {
        EXPECT_ERROR(kFailedPrecondition, "forked", ran);
      }
      session.reset();
    });
  }
}

TEST_F(Fork, APrefetchingPassFailsAndANewOneWorks) {
  const data::Dataset rows = data::FromTensors({zeros}).Prefetch(2);
  StatusOr<data::Iterator> pass = rows.Iterate();
  data::Item item;
  ASSERT_OK(pass->Next(item));
  InChild([&] {
    EXPECT_ERROR(kFailedPrecondition, "forked", pass->Next(item));
    pass = rows.Iterate();
    EXPECT_OK(pass->Next(item));
  });
  EXPECT_OK(pass->Next(item));
}

TEST_F(Fork, ServersAndTheirSessionsStayTheParents) {
  StatusOr<Server> server = Server::Start({});
  StatusOr<Session> session = Session::Create(s, {.target = server->target()});
  ASSERT_OK(session->Fetch(y, {{x, zeros}}));
  InChild([&] {
    EXPECT_ERROR(kFailedPrecondition, "forked", session->Fetch(y, {{x, zeros}}));
    session = Session::Create(s, {.target = server->target()});
    server = Server::Start({});
    EXPECT_ERROR(kFailedPrecondition, "forked", session);
    EXPECT_ERROR(kFailedPrecondition, "forked", server);
  });
  EXPECT_OK(session->Fetch(y, {{x, zeros}}));
}

constexpr const char* kRank = "training/distributed/own_mpi";

TEST_F(Fork, TheChildOfARankIsNoRank) {
  EXPECT_TRUE(test::Mpirun(1, {kRank}).Ends(0, "no rank of its parent's MPI job; main: OK"));
}

TEST(MpiThreadLevel, DecidesWhetherAnotherThreadMayRunACollective) {
  EXPECT_TRUE(test::Mpirun(1, {kRank, "serialized"}).Ends(0, "main: OK; other: OK"));
  EXPECT_TRUE(test::Mpirun(1, {kRank, "funneled"})
                  .Ends(0, "main: OK; other: UNAVAILABLE: MPI failed: its thread level"));
}

}  // namespace
}  // namespace runnel
