// Runs the examples on several processes, and kills those.

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <gtest/gtest.h>

#include "examples/small_clothes.h"
#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/ports.h"
#include "runnel/testing/process.h"
#include "runnel/testing/status.h"

namespace examples {
namespace {

namespace test = runnel::test;
using Strings = std::vector<std::string>;

class Job : public testing::Test {
 protected:
  Strings Arguments(int steps) const {
    return {"--data-dir",         data_,
            "--logdir",           logdir_,
            "--threads",          "1",
            "--save-every-steps", "2",
            "--max-steps",        std::to_string(steps)};
  }

  // -1 before the first checkpoint.
  int SavedStep() const {
    const auto path = runnel::training::LatestCheckpoint(logdir_);
    return path.ok() ? std::stoi(path->substr(path->rfind('-') + 1)) : -1;
  }

  bool Advances() const {
    const int before = SavedStep();
    return test::Eventually([&] { return SavedStep() >= before + 3; });
  }

 private:
  const std::string data_ = SmallDataSet();
  const std::string logdir_ = test::NewFolder();
};

class ParameterServerJob : public Job {
 protected:
  using Task = std::unique_ptr<test::Process>;

  Task Start(const std::string& job, int index, int steps = 1'000'000) const {
    const std::string config = R"({"cluster": {"ps": [")" + ps + R"("], "worker": [")" + chief_ +
                               R"(", ")" + worker_ + R"("]}, "task": {"type": ")" + job +
                               R"(", "index": )" + std::to_string(index) + "}}";
    setenv("TF_CONFIG", config.c_str(), 1);
    Task task = job == "ps" ? std::make_unique<test::Process>("cli/runnel", Strings{"server"})
                            : std::make_unique<test::Process>(kProgram, Arguments(steps));
    unsetenv("TF_CONFIG");
    return task;
  }

  static constexpr const char* kProgram = "examples/fashion_mnist_ps";
  const std::string ps = test::ReservedAddress();

 private:
  const std::string chief_ = test::ReservedAddress();
  const std::string worker_ = test::ReservedAddress();
};

TEST_F(ParameterServerJob, FinishesAfterEachOfItsTasksIsKilled) {
  Task worker = Start("worker", 1);
  ASSERT_TRUE(worker->Prints("waiting for a server: cannot reach /job:ps/task:0"));
  Task server = Start("ps", 0);
  ASSERT_TRUE(worker->Prints("waiting for the model: Variables not initialized: "));
  Task chief = Start("worker", 0);
  ASSERT_TRUE(worker->Prints("joined at step"));
  ASSERT_TRUE(Advances());

  server.reset();
  ASSERT_TRUE(chief->Prints("lost a server"));
  ASSERT_TRUE(worker->Prints("lost a server"));
  const int saved = SavedStep();
  server = Start("ps", 0);
  // The worker may have added a step by then.
  const std::string resumed = "resumed from step ";
  ASSERT_TRUE(chief->Prints(resumed));
  EXPECT_GE(std::stoi(chief->output().substr(chief->output().find(resumed) + resumed.size())),
            saved);
  ASSERT_TRUE(Advances());

  chief.reset();
  chief = Start("worker", 0);
  ASSERT_TRUE(chief->Prints(resumed));
  ASSERT_TRUE(Advances());
  worker->Kill(SIGTERM);
  EXPECT_TRUE(worker->Ends(0, "joined at step"));

  worker = Start("worker", 1);
  ASSERT_TRUE(worker->Prints("joined at step"));
  worker.reset();
  ASSERT_TRUE(Advances());

  // So far the job had no end, which a slow test could have missed.
  chief.reset();
  const int last_step = SavedStep() + 10;
  chief = Start("worker", 0, last_step);
  worker = Start("worker", 1, last_step);
  EXPECT_TRUE(chief->Ends(0, "test accuracy"));
  EXPECT_TRUE(worker->Ends(0, "joined at step"));
  EXPECT_GE(SavedStep(), last_step);
  server->Kill(SIGTERM);
  EXPECT_TRUE(server->Ends(0, "stopped after receiving"));
}

TEST_F(ParameterServerJob, AServerThatFreezesIsUnavailable) {
  const test::Process server("cli/runnel", {"server", "--cluster", "ps=" + ps, "--job", "ps"});
  ASSERT_TRUE(server.Prints("serving at grpc://" + ps));
  const runnel::Scope s = runnel::Scope::NewRootScope();
  const runnel::Variable v(s, "v", 1);
  const runnel::SessionOptions options = {
      .target = "grpc://" + ps, .connection = {.peer_timeout = runnel::Duration::Seconds(3)}};
  const runnel::Session session = *runnel::Session::Create(s, options);
  ASSERT_OK(session.RunInit());
  server.Kill(SIGSTOP);
  EXPECT_ERROR(kUnavailable, "cannot reach", session.Fetch(v));
  EXPECT_ERROR(kUnavailable, "cannot reach", runnel::Session::Create(s, options));
  server.Kill(SIGCONT);
  EXPECT_EQ(*runnel::Session::Create(s, options)->Fetch(v)->scalar<int>(), 1);
}

TEST_F(ParameterServerJob, RunsByItselfWithoutAConfiguration) {
  EXPECT_TRUE(test::Process(kProgram, Arguments(6)).Ends(0, "test accuracy"));
}

TEST_F(Job, OfRanksResumesAfterAKillWithAnyNumberOfThem) {
  const std::string folder = test::NewFolder();
  const auto command = [&](int steps) {
    Strings words = Arguments(steps);
    words.insert(words.begin(), {"sh", "-c", R"(echo $$ >"$0/$OMPI_COMM_WORLD_RANK"; exec "$@")",
                                 folder, "examples/fashion_mnist_mpi"});
    return words;
  };
  for (const char* victim : {"/1", "/0"}) {
    const int saved = SavedStep();
    const test::Process job = test::Mpirun(2, command(1'000'000));
    ASSERT_TRUE(Advances()) << job.output();
    kill(std::stoi(test::ReadBytes(folder + victim)), SIGKILL);
    EXPECT_NE(job.Wait(), 0);
    EXPECT_EQ(job.output().find("resumed from step " + std::to_string(saved)) != std::string::npos,
              saved >= 0);
  }
  for (const int ranks : {4, 1}) {
    const int saved = SavedStep();
    EXPECT_TRUE(test::Mpirun(ranks, command(saved + 3))
                    .Ends(0, "resumed from step " + std::to_string(saved) + "\n"));
    EXPECT_EQ(SavedStep(), saved + 3);
  }
}

}  // namespace
}  // namespace examples
