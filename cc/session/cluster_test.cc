// Graphs that are split among servers.

#include "runnel/testing/cluster.h"

#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using test::Holds;
using Outputs = std::vector<Output>;

// Each test runs with the worker in the session's process, and across the network.
class OnCluster : public testing::TestWithParam<bool> {
 protected:
  SessionOptions Options(int worker = 0) const {
    return {.target = GetParam() ? cluster.RemoteTarget(worker) : cluster.workers[worker].target()};
  }

  test::Cluster cluster;
  const Scope s = Scope::NewRootScope();
  const Scope ps0 = s.WithDevice("/job:ps/task:0");
  const Scope ps1 = s.WithDevice("/job:ps/replica:0/task:1/device:CPU:0");
};
INSTANTIATE_TEST_SUITE_P(Worker, OnCluster, testing::Bool(),
                         [](const auto& each) { return each.param ? "Remote" : "InProcess"; });

TEST_P(OnCluster, GlobalVariablesAreSharedAndOutliveSessionsButLocalOnesDoNot) {
  const Variable shared(ps1, "shared", 1);
  const Variable own(ps1, "own", 10, {.local = true});
  const RunRequest add = {.targets = {shared.AssignAdd(s, 1), own.AssignAdd(s, 1)}};
  {
    const Session first = test::InitializedSession(s, Options(0));
    ASSERT_OK(first.Run(add));
    EXPECT_TRUE(Holds(first.Fetch(own), 11));
  }
  for (const int worker : {0, 1}) {
    const Session later = test::NewSession(s, Options(worker));
    EXPECT_TRUE(Holds(later.Fetch(shared), 2));
    EXPECT_ERROR(kFailedPrecondition, "own", later.Fetch(own));
  }
}

// Reads, writes, control edges and branches on random tasks, in a random order.
RunRequest RandomRequest(const Scope& root, uint32_t seed) {
  std::mt19937 random(seed);
  const auto pick = [&](const auto& items) { return items[random() % items.size()]; };
  std::vector<Scope> tasks = {root};
  for (const char* device : {"/job:ps/task:0", "/job:ps/task:1", "/job:worker/task:1"})
    tasks.push_back(root.WithDevice(device));
  std::vector<Variable> variables;
  variables.reserve(4);
  for (int i = 0; i < 4; ++i) variables.push_back(Variable(pick(tasks), "v", {1.0 * i, 0.5}));
  const Output x = ops::Placeholder(pick(tasks), DType::kFloat, {.shape = {-1}});
  Outputs values = {x, ops::Const(root, {2.0, -1.0})};
  std::vector<Operation> effects = {ops::NoOp(pick(tasks))};
  for (int i = 0; i < 30; ++i) {
    Scope s = pick(tasks);
    if (random() % 3 == 0) s = s.WithControlDependencies({pick(effects), pick(effects)});
    const Variable v = pick(variables);
    const Variable w = pick(variables);
    const Output a = pick(values);
    switch (random() % 6) {
      case 0:
        effects.push_back(v.AssignAdd(s, a));
        break;
      case 1:
        effects.push_back(ops::NoOp(s));
        break;
      case 2:
        values.push_back(v.Read(s));
        break;
      case 3:
        values.push_back(ops::If(
            s, ops::Greater(s, ops::Sum(s, a, 0), 0.25),
            [&](const Scope& in) { return Outputs{ops::Sub(in, v, w)}; },
            [&](const Scope& in) { return Outputs{ops::Neg(in, a)}; })[0]);
        break;
      default:
        values.push_back(ops::Tanh(s, ops::Sub(s, a, pick(values))));
    }
  }
  RunRequest request = {.feeds = {{x, {0.25, 3.0}}},
                        .fetches = {x, values[1], pick(values), values.back()},
                        .targets = {pick(effects), effects.back()}};
  for (const Variable& variable : variables) request.fetches.emplace_back(variable.Read(root));
  return request;
}

TEST_P(OnCluster, RandomGraphsGiveWhatOneProcessGives) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const Scope root = Scope::NewRootScope();
    const RunRequest request = RandomRequest(root, seed);
    const Session alone = test::InitializedSession(root);
    const Session spread = test::InitializedSession(root, Options());
    for (int step = 0; step < 2; ++step) {
      const std::vector<Tensor> expected = *alone.Run(request);
      const auto actual = spread.Run(request);
      ASSERT_OK(actual) << seed;
      for (size_t i = 0; i < expected.size(); ++i)
        ASSERT_TRUE(Holds((*actual)[i], expected[i], 1e-5)) << seed;
    }
  }
}

TEST_P(OnCluster, ARecurrentModelTrainsAndExportsAsInOneProcess) {
  const Scope spread = SpreadVariables(s, cluster.spec);
  const Output x = ops::Placeholder(spread, DType::kInt64, {.shape = {-1, 3}});
  const nn::Sequential model = {nn::Embedding(spread, {.vocabulary = 9, .units = 4}),
                                nn::LSTM(spread, {.units = 5}), nn::Dropout(spread, {.rate = 0.25}),
                                nn::Dense(spread, {.units = 2})};
  const Output y = model(spread, x);
  const Output loss = nn::MeanSquaredError(spread, model(spread, x, {.training = true}), y * 0 + 1);
  const Operation train =
      training::AdamW({.learning_rate = training::CosineDecay(0.1, 10)}).Minimize(spread, loss);
  std::set<std::string> devices;
  for (const Variable& variable : GlobalVariables(s)) devices.insert(variable.device());
  EXPECT_EQ(devices, (std::set<std::string>{"/job:ps/task:0", "/job:ps/task:1"}));

  const Literal batch = {{1, 2, 3}, {8, 2, 0}};
  const Session alone = test::InitializedSession(s);
  const Session session = test::InitializedSession(s, Options());
  for (int step = 0; step < 4; ++step) {
    ASSERT_OK(alone.RunTarget(train, {{x, batch}}));
    ASSERT_OK(session.RunTarget(train, {{x, batch}}));
  }
  const Tensor expected = *alone.Fetch(y, {{x, batch}});
  EXPECT_TRUE(Holds(session.Fetch(y, {{x, batch}}), expected, 1e-4));

  const std::string folder = test::NewFolder() + "/model";
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, {{{"x", x}}, {{"y", y}}}}}, folder));
  const Server reader = *Server::Start({.readable_folders = {folder}});
  const SavedModel loaded = *SavedModel::Load(folder, {.session = {.target = reader.target()}});
  EXPECT_TRUE(Holds(loaded.Run({{"x", batch}})->at("y"), expected, 1e-4));
  EXPECT_ERROR(kFailedPrecondition, "not called as a Function", loaded.function());
  EXPECT_ERROR(kPermissionDenied, "may not read", SavedModel::Load(folder, {.session = Options()}));
}

TEST_P(OnCluster, SparseUpdatesSendOnlyTheirRows) {
  const Variable table(ps0, "table", ops::Fill(ps0, {100'000, 16}, 1.0));
  const Output ids = ops::Placeholder(s, DType::kInt32, {.shape = {-1}});
  const Output rows = ops::GatherV2(s, table, ids, 0);
  const Operation train =
      training::Adam({.learning_rate = 0.5}).Minimize(s, ops::Sum(s, rows, {0, 1}));
  const Session session = test::InitializedSession(s, Options());
  ASSERT_OK(session.RunTarget(train, {{ids, {7, 7, 99'999}}}));
  EXPECT_TRUE(Holds(session.Fetch(ops::Mean(s, rows, 1), {{ids, {7, 8}}}), {0.5, 1.0}, 1e-4));
  EXPECT_GT(cluster.ps[0].bytes_sent(), 0);
  EXPECT_LT(cluster.ps[0].bytes_received() + cluster.ps[0].bytes_sent(), 30'000);
}

TEST_P(OnCluster, LargeEmptyAndTextTensorsCross) {
  const Session session = test::NewSession(s, Options());
  const std::vector<std::string> texts = {"", std::string("a\0b", 3), std::string(5'000'000, 'x')};
  for (const Tensor& value :
       {test::RandomTensor(DType::kDouble, {3, 400'001}, 1), *Tensor::Zeros(DType::kInt64, {0, 3}),
        test::TensorOf({true, false}), test::TensorOf(texts)}) {
    const Output x = ops::Placeholder(s, value.dtype());
    const Output back = ops::Identity(s, ops::Identity(ps1, ops::Identity(ps0, x)));
    EXPECT_TRUE(Holds(session.Fetch(back, {{x, value}}), value));
  }
}

TEST_P(OnCluster, AFailingPartStopsThoseThatWaitForIt) {
  const Output index = ops::Placeholder(s, DType::kInt32);
  const Output y = ops::Neg(s, ops::Neg(ps1, ops::GatherV2(ps0, {1, 2}, index, 0)));
  const Session session = test::NewSession(s, Options());
  EXPECT_ERROR(kInvalidArgument, "on /job:ps/task:0 at", session.Fetch(y, {{index, 5}}));
  EXPECT_TRUE(Holds(session.Fetch(y, {{index, 1}}), 2));
}

TEST_P(OnCluster, DeadlinesAndCancellationEndALoopOnAServer) {
  const Variable count(ps0, "count", 0.0);
  const Output endless = ops::Neg(
      s, ops::While(
             s, {0.0}, [](const Scope& in, const Outputs& v) { return ops::Less(in, v[0], 1); },
             [&](const Scope& in, const Outputs& v) {
               count.AssignAdd(in, 1);
               return v;
             })[0]);
  SessionOptions options = Options();
  options.connection.run_timeout = 2s;
  const Session session = test::InitializedSession(s, options);
  EXPECT_ERROR(kDeadlineExceeded, "", session.Run({.fetches = {endless}, .timeout = 50ms}));
  if (GetParam()) {
    EXPECT_ERROR(kDeadlineExceeded, "", session.Fetch(endless));
  }
  std::stop_source stop;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(50ms);
    stop.request_stop();
  });
  EXPECT_ERROR(
      kCancelled, "",
      session.Run({.fetches = {endless}, .timeout = 1h, .cancellation = stop.get_token()}));
  cluster.ps.clear();  // It would wait for a loop that still ran.
}

TEST_P(OnCluster, ADeadServerIsUnavailableAndARestartedOneAborts) {
  const Variable v(ps1, "v", 3);
  const Session session = test::InitializedSession(s, Options());
  EXPECT_TRUE(Holds(session.Fetch(v), 3));
  cluster.ps.pop_back();
  EXPECT_ERROR(kUnavailable, "cannot reach /job:ps/task:1", session.Fetch(v));
  cluster.ps.push_back(cluster.Start("ps", 1));
  while (session.Fetch(v).status().code() == StatusCode::kUnavailable)
    std::this_thread::sleep_for(20ms);
  EXPECT_ERROR(kAborted, "has restarted", session.Fetch(v));
  EXPECT_ERROR(kFailedPrecondition, "uninitialized", test::NewSession(s, Options()).Fetch(v));

  const Output one = ops::Const(s, 1);
  cluster.workers.clear();
  EXPECT_ERROR(kUnavailable, "", session.Fetch(one));
}

TEST_P(OnCluster, ThreadsShareASessionAndItsCallables) {
  const Variable count(ps0, "count", 0);
  const Output step = ops::Placeholder(s, DType::kInt32, {.shape = Shape()});
  const Operation add = count.AssignAdd(s, ops::Abs(ps1, step));
  const Session session = test::InitializedSession(s, Options());
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 25; ++i) EXPECT_OK(session.RunTarget(add, {{step, -2}}));
    });
  }
  threads.clear();
  const Callable read = *Callable::Create(session, {.fetches = {count}});
  EXPECT_TRUE(Holds(read.Run({})->at(0), 200));
}

TEST_P(OnCluster, TheChoiceOfKernelsReachesTheServer) {
  SessionOptions options = Options();
  options.compiler.kernels = "fast";
  const auto connect_and_run = [&]() -> StatusOr<Tensor> {
    const Output y = ops::Neg(ps0, 1);
    RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, options));
    return session.Fetch(y);
  };
  EXPECT_ERROR(kInvalidArgument, "not 'fast'", connect_and_run());
  options.compiler.kernels = "builtin";
  EXPECT_TRUE(Holds(connect_and_run(), -1));
}

TEST_P(OnCluster, WhatCannotBePlacedIsExplained) {
  const Variable a(ps0, "a", 1);
  const Variable b(ps1, "b", 1);
  const Output both = ops::If(
      s, ops::Less(s, a, 5),
      [&](const Scope& in) {
        return Outputs{a.Read(in.WithControlDependencies({b.Assign(in, 2)}))};
      },
      [](const Scope& in) { return Outputs{ops::Const(in, 0)}; })[0];
  const Session session = test::InitializedSession(s, Options());
  EXPECT_ERROR(kInvalidArgument, "of /job:ps/task:0 and /job:ps/task:1 at once",
               session.Fetch(both));
  EXPECT_ERROR(kInvalidArgument, "asks for /job:ps/task:2, but the cluster has /job:ps/task:0,",
               session.Fetch(ops::Neg(s.WithDevice("/job:ps/task:2"), a)));
  EXPECT_ERROR(kInvalidArgument, "neither feed nor fetch", session.Fetch(a.handle()));
  s.WithDevice("/gpu:0");
  EXPECT_ERROR(kInvalidArgument, "'/gpu:0' is not a device", s.TakeStatus());
  SpreadVariables(s, cluster.spec, "sp");
  EXPECT_ERROR(kInvalidArgument, "no job 'sp'", s.TakeStatus());
}

TEST(ClusterTask, ReadsTfConfig) {
  const ClusterTask task = *ClusterTask::FromJson(
      "\xEF\xBB\xBF"
      R"({"cluster": {"chief": ["a:1"], "worker": ["b:1", "c:1"]}, "environment": "cloud",
          "task": {"type": "worker", "index": "1"}})");
  EXPECT_EQ(task.cluster.at(task.job).at(task.index), "c:1");
  EXPECT_FALSE((ClusterTask{task.cluster, "worker", 0}.is_chief()));
  EXPECT_TRUE((ClusterTask{task.cluster, "chief", 0}.is_chief()));
  for (const char* wrong :
       {"", "[]", R"({"cluster": {"a": "b:1"}, "task": {"type": "a"}})", R"({"cluster": {}})",
        R"({"cluster": {}, "task": {"type": "a", "index": 0.5}})"})
    EXPECT_ERROR(kInvalidArgument, "", ClusterTask::FromJson(wrong));
  EXPECT_ERROR(kInvalidArgument, "too deeply", ClusterTask::FromJson(std::string(100'000, '[')));
}

}  // namespace
}  // namespace runnel
