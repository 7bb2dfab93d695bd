#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "runnel/cc/session/session_access.h"
#include "runnel/core/io/events/event_reader.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;
using Names = std::vector<std::string>;
using Numbers = std::vector<int64_t>;

// As each start of a program would build it. `w` is the sum of all that was fed.
struct Job {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = Shape()});
  const Variable w{s, "w", 0.0};
  const Output loss = ops::Neg(s, ops::Mul(s, w, x));
  const Operation train =
      Sgd({.learning_rate = 1}).Minimize(s, loss, {.global_step = GetOrCreateGlobalStep(s)});

  std::shared_ptr<Hook> Ones() const {
    return FeedHook(data::FromTensors({test::TensorOf({1.0F})}).Repeat(), {x});
  }

  StatusOr<Session> Train(Supervisor& supervisor, const std::string& master = "") const {
    return supervisor.Manage(
        [&](ManagedSession& session) { return session.RunUntilStopped({.targets = {train}}); },
        master);
  }

  StatusOr<Session> Train(const SupervisorOptions& options) const {
    Supervisor supervisor(s, options);
    return Train(supervisor);
  }
};

// Calls `action` after the given step.
class At : public Hook {
 public:
  At(int64_t step, std::function<Status(ManagedSession&)> action)
      : step_(step), action_(std::move(action)) {}

  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    return session.step() == step_ ? action_(session) : OkStatus();
  }

 private:
  int64_t step_;
  std::function<Status(ManagedSession&)> action_;
};

std::shared_ptr<Hook> CrashAt(int64_t step) {
  return std::make_shared<At>(
      step, [](ManagedSession&) { return Status(StatusCode::kAborted, "crash"); });
}

Numbers SavedSteps(const std::string& folder) {
  Numbers steps;
  for (const std::string& name : test::FilesIn(folder)) {
    if (name.ends_with(".index")) steps.push_back(std::stoll(name.substr(name.find('-') + 1)));
  }
  std::ranges::sort(steps);
  return steps;
}

Numbers StepsOf(const std::string& folder, const std::string& tag) {
  Numbers steps;
  EventLog log = *ReadEvents(*EventFilesIn(folder));
  for (const ScalarPoint& point : log.scalars[tag]) steps.push_back(point.step);
  return steps;
}

TEST(Supervisor, SavesStepZeroPeriodicallyAndAtTheEndAndResumes) {
  const std::string logdir = test::NewFolder() + "/logs";
  const Job first;
  EXPECT_ERROR(
      kAborted, "crash",
      first.Train(
          {.logdir = logdir, .hooks = {first.Ones(), CrashAt(8)}, .save_every = {.steps = 3}}));
  EXPECT_EQ(SavedSteps(logdir), (Numbers{0, 3, 6}));
  EXPECT_NE(test::ReadBytes(logdir + "/graph.pbtxt").find("name: \"global_step\""),
            std::string::npos);

  const Job job;
  Supervisor supervisor(
      job.s,
      {.logdir = logdir, .hooks = {job.Ones(), StopAtStepHook(8)}, .save_every = {.steps = 3}});
  EXPECT_TRUE(Holds(job.Train(supervisor)->Fetch(job.w), 8));
  EXPECT_TRUE(supervisor.restored());
  EXPECT_EQ(SavedSteps(logdir), (Numbers{0, 3, 6, 8}));
}

TEST(Supervisor, EachBackgroundCheckpointHoldsOneStep) {
  const std::string logdir = test::NewFolder();
  const Job job;
  const Variable wide(job.s, "wide", ops::Fill(job.s, {1 << 18}, 0.0F));
  const Operation count = wide.AssignAdd(job.s, ops::Fill(job.s, {1 << 18}, 1.0F));
  Supervisor supervisor(job.s, {.logdir = logdir,
                                .hooks = {job.Ones(), StopAtStepHook(40)},
                                .saver = {.max_to_keep = 0},
                                .save_every = {.steps = 5}});
  const Session session = *supervisor.Manage([&](ManagedSession& managed) {
    return managed.RunUntilStopped({.targets = {job.train, count}});
  });
  const Saver saver(job.s);
  const Output extremes = ops::Pack(
      job.s, {ops::Min(job.s, wide.value(), 0), ops::Max(job.s, wide.value(), 0), job.w.value()});
  ASSERT_EQ(SavedSteps(logdir).size(), 9U);
  for (const int64_t step : SavedSteps(logdir)) {
    ASSERT_OK(saver.Restore(session, logdir + "/model.ckpt-" + std::to_string(step)));
    EXPECT_TRUE(Holds(session.Fetch(extremes), {step, step, step}));
  }
}

TEST(Supervisor, ResumesWithTheNextItemAndStopsAtTheEndOfTheData) {
  const std::string logdir = test::NewFolder();
  const data::Dataset powers = data::FromTensors({test::TensorOf({1.0F, 10.0F, 100.0F, 1000.0F})})
                                   .Shuffle(4, 1)
                                   .Repeat(3)
                                   .Prefetch(5);
  for (const int64_t crash : {3, 5, 6, 11}) {
    const Job job;
    // An init op and a list to save that know nothing of the hook's variable.
    EXPECT_ERROR(kAborted, "crash",
                 job.Train({.logdir = logdir,
                            .hooks = {FeedHook(powers, {job.x}), CrashAt(crash)},
                            .saver = {.variables = GlobalVariables(job.s)},
                            .save_every = {.steps = 2},
                            .init_op = Init(job.s)}));
  }
  for (int again = 0; again < 2; ++again) {
    const Job job;
    EXPECT_TRUE(Holds(
        job.Train({.logdir = logdir, .hooks = {FeedHook(powers, {job.x})}})->Fetch(job.w), 3333));
  }
}

TEST(Supervisor, CurvesDoNotDoubleBackAfterAResume) {
  const std::string logdir = test::NewFolder();
  const auto train = [&](const std::shared_ptr<Hook>& end) {
    const Job job;
    return job.Train(
        {.logdir = logdir,
         .hooks = {job.Ones(), end},
         .save_every = {.steps = 4},
         .summaries = {ScalarSummary("loss", job.loss), HistogramSummary("w", job.w.value()),
                       TextSummary("note", ops::Const(job.s, "hello"))},
         .summary_every_steps = 2,
         .step_rate_every = {.steps = 5}});
  };
  EXPECT_ERROR(kAborted, "crash", train(CrashAt(7)));
  EXPECT_EQ(StepsOf(logdir, "loss"), (Numbers{1, 2, 4, 6}));
  ASSERT_OK(train(StopAtStepHook(5)));
  EXPECT_EQ(StepsOf(logdir, "loss"), (Numbers{1, 2, 4}));
  ASSERT_OK(train(StopAtStepHook(10)));
  EXPECT_EQ(StepsOf(logdir, "loss"), (Numbers{1, 2, 4, 6, 8, 10}));
  EXPECT_EQ(StepsOf(logdir, "global_step/sec"), (Numbers{5, 10}));
  const EventLog log = *ReadEvents(*EventFilesIn(logdir));
  EXPECT_EQ(log.scalars.at("loss").back().value, -9);
  EXPECT_EQ(log.others,
            (std::map<std::string, std::string>{{"note", "text"}, {"w", "histograms"}}));
  EXPECT_TRUE(log.has_graph);
}

TEST(Supervisor, FallsBackFromDamagedCheckpointsButNeverStartsAfresh) {
  const std::string logdir = test::NewFolder();
  const auto train = [&](int64_t last_step) {
    const Job job;
    return job
        .Train({.logdir = logdir,
                .hooks = {job.Ones(), StopAtStepHook(last_step)},
                .save_every = {.steps = 2}})
        .status();
  };
  const auto damage = [&](int step) {
    test::WriteBytes(logdir + "/model.ckpt-" + std::to_string(step) + ".data-00000-of-00001", "x");
  };
  const auto warning_of = [&](int64_t last_step) {
    testing::internal::CaptureStderr();
    EXPECT_OK(train(last_step));
    return testing::internal::GetCapturedStderr();
  };
  ASSERT_OK(train(4));
  damage(4);
  const std::string warning = warning_of(4);
  EXPECT_NE(warning.find("model.ckpt-4 is damaged"), std::string::npos) << warning;
  EXPECT_NE(warning.find("restored " + logdir + "/model.ckpt-2"), std::string::npos) << warning;
  EXPECT_EQ(warning_of(4), "");

  std::filesystem::remove(logdir + "/checkpoint");
  EXPECT_NE(warning_of(4).find("has no state file; restored " + logdir + "/model.ckpt-4"),
            std::string::npos);
  for (const int step : {0, 2, 4}) damage(step);
  const Names before = test::FilesIn(logdir);
  EXPECT_ERROR(kDataLoss, "no checkpoint in " + logdir + " can be restored", train(6));
  EXPECT_EQ(test::FilesIn(logdir), before);
}

TEST(Supervisor, RefusesASecondChiefUntilTheFirstIsDone) {
  const std::string logdir = test::NewFolder();
  const Job job;
  Supervisor first(job.s, {.logdir = logdir});
  Supervisor second(job.s, {.logdir = logdir + "/."});
  EXPECT_OK(first.Manage([&](ManagedSession&) {
    EXPECT_ERROR(kAlreadyExists, "another chief", second.PrepareOrWaitForSession());
    return OkStatus();
  }));
  EXPECT_OK(second.PrepareOrWaitForSession());
}

TEST(Supervisor, ASignalFinishesTheStepAndSaves) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const std::string logdir = test::NewFolder();
    const Job job;
    const auto send = std::make_shared<At>(3, [&](ManagedSession&) {
      std::raise(signal);
      return OkStatus();
    });
    Supervisor supervisor(job.s,
                          {.logdir = logdir, .hooks = {job.Ones(), send}, .stop_on_signals = true});
    ASSERT_OK(job.Train(supervisor));
    EXPECT_TRUE(supervisor.interrupted());
    EXPECT_EQ(SavedSteps(logdir), (Numbers{0, 3}));
  }
}

TEST(Supervisor, AFailedBackgroundSaveStopsTheJob) {
  const std::string logdir = test::NewFolder();
  std::filesystem::create_directories(logdir + "/model.ckpt-2.data-00000-of-00001/in_the_way");
  const Job job;
  const StatusOr<Session> result =
      job.Train({.logdir = logdir, .hooks = {job.Ones()}, .save_every = {.steps = 2}});
  EXPECT_NE(result.status().message().find("model.ckpt-2"), std::string::npos);
  EXPECT_EQ(*LatestCheckpoint(logdir), logdir + "/model.ckpt-0");
}

// Writes down its calls.
struct Diary : Hook {
  Status Note(const std::string& call) {
    calls.push_back(call);
    return OkStatus();
  }
  Status Begin(const Scope& s) override {
    seven = ops::Const(s, 7);
    return Note("begin");
  }
  Status AfterCreateSession(ManagedSession& /*session*/) override { return Note("created"); }
  Status BeforeRun(ManagedSession& /*session*/, RunExtras& extras) override {
    extras.fetches = {seven};
    return Note("before");
  }
  Status AfterRun(ManagedSession& /*session*/, std::span<const Tensor> fetched) override {
    return Note("after " + std::to_string(*fetched[0].scalar<int32_t>()));
  }
  Status End(ManagedSession& session) override {
    return Note("end " + session.status().ToString());
  }

  Output seven;
  Names calls;
};

TEST(Hooks, AreCalledAroundEachRunAndEndEvenAfterAnException) {
  const Job job;
  const auto diary = std::make_shared<Diary>();
  Supervisor supervisor(job.s, {.hooks = {diary, job.Ones()}});
  EXPECT_ERROR(kInternal, "oops", supervisor.Manage([&](ManagedSession& session) -> Status {
    const std::vector<Tensor> fetched =
        *session.Run({.fetches = {job.x, diary->seven, job.x}, .targets = {job.train}});
    EXPECT_TRUE(fetched.size() == 3 && Holds(fetched[1], 7) && Holds(fetched[2], 1));
    throw std::runtime_error("oops");
  }));
  EXPECT_EQ(diary->calls,
            (Names{"begin", "created", "before", "after 7", "end INTERNAL: exception: oops"}));
}

TEST(Hooks, CannotTakeAStepThemselves) {
  const Job job;
  const auto nested =
      std::make_shared<At>(1, [](ManagedSession& session) { return session.Run({}).status(); });
  EXPECT_ERROR(kFailedPrecondition, "raw()", job.Train({.hooks = {job.Ones(), nested}}));
}

TEST(Hooks, TheNanGuardKeepsTheBadStepOutOfCheckpoints) {
  const std::string logdir = test::NewFolder();
  const Job job;
  const data::Dataset values = data::FromTensors({test::TensorOf({1.0F, 1.0F, NAN, 1.0F})});
  EXPECT_ERROR(kFailedPrecondition, "nan in step 3",
               job.Train({.logdir = logdir,
                          .hooks = {FeedHook(values, {job.x}), NanGuardHook(job.loss)},
                          .save_every = {.steps = 1}}));
  EXPECT_EQ(SavedSteps(logdir), (Numbers{0, 1, 2}));
}

TEST(Hooks, EarlyStoppingEndsAtTheSameStepAfterACrash) {
  const std::string logdir = test::NewFolder();
  for (const int64_t crash : {9, -1, -1}) {
    const Job job;
    const auto distance = [&](const Session& session) {
      return StatusOr<double>(std::abs(*session.Fetch(job.w)->scalar<float>() - 6));
    };
    const StatusOr<Session> result = job.Train(
        {.logdir = logdir,
         .hooks = {job.Ones(),
                   EarlyStoppingHook({.measure = distance, .every_steps = 2, .patience = 3}),
                   CrashAt(crash)},
         .save_every = {.steps = 4}});
    EXPECT_EQ(result.ok(), crash < 0);
  }
  EXPECT_EQ(SavedSteps(logdir).back(), 12);
  EXPECT_EQ(StepsOf(logdir, "validation"), (Numbers{2, 4, 6, 8, 10, 12}));
}

TEST(Hooks, LogEverySoManySteps) {
  const Job job;
  Names lines;
  const auto log = LoggingHook({{"loss", job.loss}, {"x", job.x}}, {.steps = 2},
                               [&](const std::string& line) { lines.push_back(line); });
  ASSERT_OK(job.Train({.hooks = {job.Ones(), log, StopAtStepHook(5)}}));
  EXPECT_EQ(lines, (Names{"step 2: loss = -1, x = 1", "step 4: loss = -3, x = 1"}));
}

// Counts the runs that it passes on to another backend.
class CountingBackend : public SessionBackend {
 public:
  CountingBackend(const Session& session, int& runs)
      : SessionBackend(internal::SessionAccess::GraphOf(session)),
        inner_(internal::SessionAccess::BackendOf(session)),
        runs_(runs) {}

  StatusOr<std::shared_ptr<const Runnable>> CompileFunction(FunctionBody function) override {
    RUNNEL_ASSIGN_OR_RETURN(const auto compiled, inner_.CompileFunction(std::move(function)));
    return std::shared_ptr<const Runnable>(std::make_shared<Counted>(compiled, runs_));
  }

 private:
  struct Counted : Runnable {
    Counted(std::shared_ptr<const Runnable> compiled, int& count)
        : inner(std::move(compiled)), runs(count) {}

    Status RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                   std::span<const std::span<std::byte>> destinations,
                   const RunControl& control) const override {
      ++runs;
      return inner->RunInto(arguments, results, destinations, control);
    }
    Status WarmUp(std::span<const Shape> shapes) const override { return inner->WarmUp(shapes); }

    std::shared_ptr<const Runnable> inner;
    int& runs;
  };

  SessionBackend& inner_;
  int& runs_;
};

TEST(ManagedSession, TakesAStepInOneRunAndAddsOneNodeForAll) {
  const Job job;
  Supervisor supervisor(job.s, {.hooks = {job.Ones(), NanGuardHook(job.loss), StopAtStepHook(5)}});
  EXPECT_OK(supervisor.Manage([&](ManagedSession& session) {
    const Graph& graph = *internal::SessionAccess::GraphOf(session.raw());
    const size_t nodes = graph.nodes().size();
    int runs = 0;
    std::unique_ptr<SessionBackend> other = std::make_unique<CountingBackend>(session.raw(), runs);
    internal::SessionAccess::SwapBackend(session.raw(), other);
    Status status = session.RunUntilStopped({.targets = {job.train}});
    internal::SessionAccess::SwapBackend(session.raw(), other);
    EXPECT_EQ(session.step(), 5);
    EXPECT_EQ(runs, 5);
    EXPECT_EQ(graph.nodes().size(), nodes + 1);
    return status;
  }));
}

struct StepsSeen : Hook {
  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    steps.push_back(session.step());
    return OkStatus();
  }

  Numbers steps;
};

TEST(ManagedSession, HooksSeeTheStepAsTheRunLeftItWhoeverChangedIt) {
  using Outputs = std::vector<Output>;
  for (const bool optimize : {false, true}) {
    const Job job;
    const Scope& s = job.s;
    const Variable step = GetOrCreateGlobalStep(s);
    const Server server = Server::CreateLocal();
    const Session worker = test::NewSession(s, {.target = server.target()});
    const auto seen = std::make_shared<StepsSeen>();
    Supervisor supervisor(s, {.hooks = {job.Ones(), seen}, .session = {.optimize = optimize}});
    const auto body = [&](ManagedSession& session) {
      // Fetching the Variable gives its value before the run's writes.
      const auto before = session.Run({.fetches = {step}, .targets = {job.train}});
      EXPECT_TRUE(before.ok() && Holds(before->at(0), int64_t{0}));
      EXPECT_OK(session.Run({.fetches = {job.loss}}));
      EXPECT_OK(worker.RunTarget(job.train, {{job.x, 1}}));
      EXPECT_OK(session.Run({.fetches = {job.loss}}));
      EXPECT_OK(worker.RunTarget(job.train, {{job.x, 1}}));
      EXPECT_OK(session.Run({.targets = {job.train}}));

      // Writes that are newer than the first step: a target by name, and a fetched loop.
      step.AssignAdd(s.WithName("leap"), 10);
      EXPECT_OK(session.Run({.targets = {"leap"}}));
      const Outputs loop = ops::While(
          s, {0}, [](const Scope&, const Outputs& i) { return i[0] < 3; },
          [&](const Scope& inside, const Outputs& i) {
            step.AssignAdd(inside, 100);
            return Outputs{i[0] + 1};
          });
      EXPECT_OK(session.Run({.fetches = {loop[0]}}));
      return session.Run({.targets = {job.train}}).status();
    };
    EXPECT_OK(supervisor.Manage(body, server.target()));
    EXPECT_EQ(seen->steps, (Numbers{1, 1, 2, 4, 14, 314, 315}));
  }
}

TEST(Coordinator, StopsAllThreadsAndGivesTheFirstError) {
  Coordinator coordinator;
  std::atomic<int> rounds = 0;
  EXPECT_FALSE(coordinator.WaitForStop(Duration::Seconds(0)));
  coordinator.Start([&] {
    coordinator.WaitForStop();
    return Status(StatusCode::kCancelled, "second");
  });
  coordinator.Repeat(Duration::Seconds(0.001), [&] {
    return ++rounds < 3 ? OkStatus() : Status(StatusCode::kDataLoss, "first");
  });
  EXPECT_ERROR(kDataLoss, "first", coordinator.Join());
  EXPECT_EQ(rounds, 3);
}

TEST(Supervisor, ThreadsTakeTurnsAndAServiceGetsOneToo) {
  const Job job;
  const auto never_ends = job.Ones();
  Supervisor supervisor(job.s, {.hooks = {never_ends}});
  int64_t last_step = 0;
  const Session trained = *supervisor.Manage([&](ManagedSession& session) {
    session.StartService(Duration::Seconds(0.001), [&] {
      last_step = session.step();
      if (last_step > 50) session.RequestStop();
      return OkStatus();
    });
    session.coordinator().Start([&] { return session.RunUntilStopped({.targets = {job.train}}); });
    return session.RunUntilStopped({.targets = {job.train}});
  });
  EXPECT_TRUE(Holds(trained.Fetch(job.w), last_step));
}

TEST(Supervisor, SavesWithoutAGlobalStep) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 1);
  const std::string folder = test::NewFolder();
  ASSERT_OK(Supervisor(s, {.logdir = folder}).Manage([](ManagedSession&) { return OkStatus(); }));
  EXPECT_EQ(*LatestCheckpoint(folder), folder + "/model.ckpt");
  EXPECT_ERROR(kInvalidArgument, "needs a global step",
               Supervisor(s, {.save_every = {.steps = 5}}).PrepareOrWaitForSession());
}

TEST(Supervisor, AnIdleChiefSavesAWorkersStepsByTheClock) {
  const Server server = Server::CreateLocal();
  const std::string folder = test::NewFolder();
  const std::string workers_folder = test::NewFolder();
  auto worker = std::async(std::launch::async, [&] {
    const Job job;
    Supervisor supervisor(
        job.s,
        {.is_chief = false, .logdir = workers_folder, .hooks = {job.Ones(), StopAtStepHook(4)}});
    return job.Train(supervisor, server.target()).status();
  });
  const Job job;
  Supervisor chief(
      job.s,
      {.logdir = folder, .hooks = {job.Ones()}, .save_every = {.time = Duration::Seconds(0.02)}});
  const auto wait = [&](ManagedSession& session) {
    while (!session.coordinator().WaitForStop(Duration::Seconds(0.005))) {
      if (std::filesystem::exists(folder + "/model.ckpt-4.index")) break;
    }
    return OkStatus();
  };
  EXPECT_OK(chief.Manage(wait, server.target()));
  EXPECT_OK(worker.get());
  EXPECT_EQ(test::FilesIn(workers_folder), Names());
}

TEST(Supervisor, HoldsBackLocalInitializationUntilItIsReadyForIt) {
  const Job job;
  const Variable runs(job.s, "runs", 0);
  const Server server = Server::CreateLocal();
  const Session session = test::NewSession(job.s, {.target = server.target()});
  ASSERT_OK(session.RunTarget(runs.initializer()));
  Supervisor worker(job.s,
                    {.is_chief = false,
                     .local_init_op = runs.AssignAdd(job.s, 1),
                     .ready_op = ReadyOp(),
                     .ready_for_local_init_op = ReportUninitializedVariables(job.s, {job.w})});
  EXPECT_ERROR(kDeadlineExceeded, "Variables not initialized: w",
               worker.PrepareOrWaitForSession(server.target(), Duration::Seconds(0)));
  ASSERT_OK(session.RunTarget(job.w.initializer()));
  EXPECT_OK(worker.PrepareOrWaitForSession(server.target()));
  EXPECT_TRUE(Holds(session.Fetch(runs), 1));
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
