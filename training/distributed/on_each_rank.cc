// Tests that all the ranks of a job run together. ranks_test.cc starts them.

#include <chrono>
#include <thread>

#include <gtest/gtest.h>

#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/status.h"

namespace runnel::training {
namespace {

using test::Holds;

class Ranks : public test::BothModes {
 protected:
  const World world = *World::Join();
  const int rank = world.rank();
  const int size = world.size();
};
RUNNEL_IN_BOTH_MODES(Ranks);

TEST_P(Ranks, ReduceBroadcastAndGather) {
  const Output own = ops::Const(s, {1.0 * rank, -1.0 * rank});
  const double last = size - 1;
  EXPECT_TRUE(Holds(ValueOf(ops::AllReduce(s, int64_t{1} << 40)), int64_t{size} << 40));
  EXPECT_TRUE(Holds(ValueOf(ops::AllReduce(s, own, {"mean"})), {last / 2, -last / 2}, 1e-6));
  EXPECT_TRUE(Holds(ValueOf(ops::AllReduce(s, own, {"min"})), {0.0, -last}));
  EXPECT_TRUE(Holds(ValueOf(ops::AllReduceN(s, {5.0, own}, {"max"})[1]), {last, 0.0}));
  EXPECT_TRUE(Holds(ValueOf(ops::Broadcast(s, own, {.root = size - 1})), {last, -last}));
  std::vector<int> all;
  for (int each = 0; each < size; ++each) all.insert(all.end(), each, each);
  EXPECT_TRUE(Holds(ValueOf(ops::AllGather(s, ops::Fill(s, {rank}, rank))), all));
}

TEST_P(Ranks, ThatDisagreeAllGetAnErrorAndGoOn) {
  EXPECT_ERROR(kInvalidArgument, "the ranks disagree",
               ValueOf(ops::AllReduce(s, ops::Fill(s, {rank + 1}, 1.0))));
  s.TakeStatus().IgnoreError();
  EXPECT_TRUE(Holds(ValueOf(ops::AllReduce(s, 1)), size));
}

TEST_P(Ranks, WithAShareOfEachBatchMatchOneProcessWithAllOfIt) {
  const Tensor words = test::RandomTensor(DType::kInt32, {12, 3}, 1, 0, 20);
  const Tensor wanted = test::RandomTensor(DType::kFloat, {12, 2}, 2);
  const auto train = [&](Optimizer& optimizer, int first, int count) {
    const nn::Initializer same = [](const Scope& in, const Shape& shape, DType dtype,
                                    const Input&) {
      return in.AsOutput(test::RandomTensor(dtype, shape, 3));
    };
    const nn::Sequential model = {
        nn::Embedding(s, {.vocabulary = 30, .units = 4, .initializer = same}), nn::Flatten,
        nn::Dense(s, {.units = 16, .activation = nn::Tanh, .initializer = same}),
        nn::Dense(s, {.units = 2, .initializer = same})};
    const auto share = [&](const Tensor& all) {
      return ops::Slice(s, all, {first, 0}, {count, -1});
    };
    for (int step = 0; step < 5; ++step) {
      const GradientTape tape(s);
      const Output loss = nn::MeanSquaredError(s, model(s, share(words)), share(wanted));
      EXPECT_OK(Run(optimizer.Minimize(s, loss, {.clip_norm = 0.5})));
    }
    return *ValueOf(model(s, s.AsOutput(words)));
  };
  Momentum alone({.learning_rate = 0.1});
  DataParallel together(world, Momentum({.learning_rate = 0.1}), {.bucket_bytes = 200});
  const Tensor expected = train(alone, 0, 12);
  EXPECT_TRUE(Holds(train(together, rank * 12 / size, 12 / size), expected, 1e-5));
}

TEST(RanksJob, StartsFromTheChiefsVariablesAndStopsTogether) {
  const World world = *World::Join();
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 10 + world.rank());
  const Variable copy(s, "copy", v, {.local = true});
  const Operation add = v.AssignAdd(s, ops::AllReduce(s, 1, {"max"}));
  Supervisor supervisor(s, {.world = world});
  const auto session = supervisor.Manage([&](ManagedSession& job) {
    EXPECT_EQ(job.is_chief(), world.rank() == 0);
    while (!job.ShouldStop()) {
      RUNNEL_RETURN_IF_ERROR(job.Run({.targets = {add}}).status());
      if (world.rank() == 1 && job.step() == 3) job.RequestStop();
    }
    return OkStatus();
  });
  EXPECT_TRUE(Holds(session->Fetch(copy), 10));
  EXPECT_TRUE(Holds(session->Fetch(v), 14));
}

TEST(RanksJob, AllResumeWithTheChiefsTablesAndTheirOwnDraws) {
  const World world = *World::Join();
  const std::string folder = test::NewFolder();
  const auto run = [&](const std::string& logdir, int64_t last) {
    const Scope s = Scope::NewRootScope({.seed = world.rank()});
    const Variable step = GetOrCreateGlobalStep(s);
    const Output table = ops::MutableHashTableV2(s, DType::kString, DType::kFloat);
    const Output sum = ops::LookupTableFindV2(s, table, "sum", 0.0F);
    const Operation add = ops::LookupTableInsertV2(
        s, table, "sum", sum + ops::AllReduce(s, ops::RandomUniform(s, {})));
    const std::vector<NodeRef> train = {add, step.AssignAdd(s, 1)};
    Supervisor supervisor(
        s, {.logdir = folder + logdir, .hooks = {StopAtStepHook(last)}, .world = world});
    return *supervisor
                .Manage(
                    [&](ManagedSession& job) { return job.RunUntilStopped({.targets = train}); })
                ->Fetch(sum);
  };
  run("/halves", 2);
  const Tensor resumed = run("/halves", 4);
  EXPECT_TRUE(Holds(resumed, run("/whole", 4)));
}

// It must be the last to run.
TEST_P(Ranks, ThatHaveExitedFailTheOthers) {
  if (GetParam() && rank == 0) {
    EXPECT_ERROR(kAborted, "has exited", ValueOf(ops::AllReduce(s, 1)));
  }
}

}  // namespace
}  // namespace runnel::training
