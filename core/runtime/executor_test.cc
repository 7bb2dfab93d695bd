// Plans and the executor, seen through a session.

#include <atomic>

#include "runnel/extension.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::NewSession;
using test::RandomTensor;
using Outputs = std::vector<Output>;

std::atomic<int> times_prepared = 0;

RUNNEL_OP("CountPrepares").Input("x: float").Output("y: float").ShapeFn([](ShapeContext& c) {
  return c.SetOutputs({c.shape(0)});
});
RUNNEL_KERNEL("CountPrepares", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  ++times_prepared;
  ctx.ProvideOutputs();
  return [](KernelContext& run) { return run.SetOutput(0, run.input(0)); };
});

std::function<Status(KernelContext&)> on_callback;

RUNNEL_OP("Callback").Output("y: float").Trait(OpTrait::kSideEffect).ShapeFn([](ShapeContext&) {
  return OkStatus();
});
RUNNEL_KERNEL("Callback", [](PrepareContext&) -> StatusOr<Kernel> { return on_callback; });

Output Floats(const Scope& s) { return ops::Placeholder(s, DType::kFloat); }

Output Forever(const Scope& s, const std::function<void(const Scope&)>& each_time) {
  return ops::While(
      s, {0}, [](const Scope& inner, const Outputs&) { return ops::Const(inner, true); },
      [&](const Scope& inner, const Outputs& values) {
        each_time(inner);
        return values;
      })[0];
}

TEST(Executor, WhereFeedsMatMul) {
  const Scope s = Scope::NewRootScope();
  const Output mask = ops::Placeholder(s, DType::kBool, {.shape = {2, 2}});
  const Output positions = ops::Cast(s, ops::Where(s, mask), DType::kFloat);
  const Output product = ops::MatMul(s, positions, {{10}, {1}});
  EXPECT_EQ(product.shape(), Shape({kUnknownDim, 1}));
  for (const bool use_plugins : {false, true}) {
    const Session session = NewSession(s, {.use_plugins = use_plugins});
    EXPECT_TRUE(
        Holds(session.Fetch(product, {{mask, {{false, true}, {true, true}}}}), {{1}, {10}, {11}}));
    EXPECT_TRUE(Holds(session.Fetch(product, {{mask, {{false, false}, {true, false}}}}),
                      Tensor::FromValues<float>({1, 1}, {10})));
    EXPECT_TRUE(Holds(session.Fetch(product, {{mask, {{false, false}, {false, false}}}}),
                      Tensor::Zeros(DType::kFloat, {0, 1})));
  }
}

TEST(Executor, PreparesOncePerPlanAndBoundsItsPlans) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  const Output y = s.Call("CountPrepares", {x}).output(0);
  const Session session = NewSession(s);
  const auto prepares_for = [&](int64_t size) {
    const int before = times_prepared;
    EXPECT_OK(session.Fetch(y, {{x, RandomTensor(DType::kFloat, {size}, 0)}}));
    return times_prepared - before;
  };
  EXPECT_EQ(prepares_for(1), 1);
  EXPECT_EQ(prepares_for(2), 1);
  EXPECT_EQ(prepares_for(1), 0);
  for (int size = 3; size < 200; ++size) prepares_for(size);
  EXPECT_EQ(prepares_for(1), 0);
  EXPECT_EQ(prepares_for(2), 1);
}

TEST(Executor, ADynamicStepRemembersShapesAndTheValuesTheyDependOn) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  // Too many to be part of a plan's key.
  const Output axes = ops::Placeholder(s, DType::kInt32, {.shape = {100}});
  const auto all = [](double axis) {
    return test::FromNumbers(DType::kInt32, {100}, std::vector(100, axis));
  };
  const Output y = s.Call("CountPrepares", {ops::Sum(s, x, ops::Max(s, axes, 0))}).output(0);
  const Session session = NewSession(s);
  const int before = times_prepared;
  for (int round = 0; round < 3; ++round) {
    const Literal rows = {{1, 2}, {3, round}};
    EXPECT_TRUE(Holds(session.Fetch(y, {{x, rows}, {axes, all(0)}}), {4, 2 + round}));
    EXPECT_TRUE(Holds(session.Fetch(y, {{x, rows}, {axes, all(1)}}), {3, 3 + round}));
  }
  EXPECT_EQ(times_prepared - before, 1);
}

TEST(Executor, ArithmeticOnShapesIsSettledByThePlan) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  const Output doubled = ops::Fill(s, ops::Mul(s.WithName("sizes"), ops::Shape(s, x), 2), 1.5);
  const Output sum = ops::AddV2(s.WithName("sum"), doubled, ops::Sum(s, x, 0));
  std::vector<KernelUse> uses;
  const auto results =
      NewSession(s).Run({.feeds = {{x, {1, 2}}}, .fetches = {sum}, .kernels_used = &uses});
  EXPECT_TRUE(Holds(results->at(0), {4.5, 4.5, 4.5, 4.5}));
  EXPECT_EQ(test::ProviderOf(uses, "sizes"), "");
  EXPECT_EQ(test::ProviderOf(uses, "sum"), "portable");
}

TEST(Executor, ResultsAndVariablesNeverPointIntoTheArena) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  const Output shape = ops::Placeholder(s, DType::kInt32);
  const Variable v(s, "v", {0.0, 0.0});
  const Output view = ops::Identity(s, ops::Reshape(s, ops::Neg(s, x), shape));
  const Operation store = v.Assign(s, ops::Identity(s, ops::Square(s, x)));
  const Session session = NewSession(s);
  const Tensor first =
      session.Run({.feeds = {{x, {1, 2}}, {shape, {2}}}, .fetches = {view}, .targets = {store}})
          ->at(0);
  const Tensor stored = *session.Fetch(v);
  ASSERT_OK(
      session.Run({.feeds = {{x, {3, 4}}, {shape, {2}}}, .fetches = {view}, .targets = {store}}));
  EXPECT_TRUE(Holds(first, {-1, -2}));
  EXPECT_TRUE(Holds(stored, {1, 4}));
  EXPECT_TRUE(Holds(session.Fetch(v), {9, 16}));
}

TEST(Executor, AViewKeepsItsMemoryAlive) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  // Scans do not fuse, so each has a buffer in the arena.
  const Output view = ops::Reshape(s, ops::Cumsum(s, x, 0), {1, 2});
  const Output others = ops::Cumprod(s, ops::Cumprod(s, ops::Cumprod(s, x, 0), 0), 0);
  const Output joined = ops::ConcatV2(s, {view, ops::Reshape(s, others, {1, 2})}, 0);
  EXPECT_TRUE(Holds(NewSession(s).Fetch(joined, {{x, {2, 3}}}), {{2, 5}, {2, 24}}));
}

TEST(Executor, ADeepChainOverflowsNoStack) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  Output y = x;
  for (int i = 0; i < 50000; ++i) y = ops::AddV2(s, y, x);
  EXPECT_TRUE(Holds(NewSession(s).Fetch(y, {{x, 1}}), 50001));
}

// Otherwise the write would have to copy the variable.
TEST(Schedule, AWriteWaitsForTheUsersOfTheOldValue) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", {1.0, 2.0});
  const Output old = v.Read(s);
  const Operation write = v.AssignAdd(s, {10.0, 10.0});
  const Output sums = ops::Cumsum(s, old, 0);
  std::vector<KernelUse> uses;
  const auto results = test::InitializedSession(s).Run(
      {.fetches = {sums}, .targets = {write}, .kernels_used = &uses});
  EXPECT_TRUE(Holds(results->at(0), {1, 3}));
  EXPECT_EQ(uses.back().op, "AssignAddVariableOp");
}

TEST(Schedule, AReadThroughAHandleThatIsChosenLaterWaitsForEveryWrite) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", {1.0, 2.0}), w(s, "w", {0.0, 0.0});
  const Output choice = ops::Placeholder(s, DType::kBool, {.shape = {}});
  const Output chosen = ops::If(
      s, choice, [&](const Scope&) { return Outputs{v.handle()}; },
      [&](const Scope&) { return Outputs{w.handle()}; })[0];
  const Output old = v.Read(s);
  const Operation write = v.AssignAdd(s, {10.0, 10.0});
  const Output read = ops::ReadVariableOp(s, chosen, DType::kFloat);
  // The write would rather wait for this.
  const Output sums = ops::Cumsum(s, old, 0);
  const auto results = test::InitializedSession(s).Run(
      {.feeds = {{choice, true}}, .fetches = {read, sums}, .targets = {write}});
  EXPECT_TRUE(Holds(results->at(0), {11, 12}));
  EXPECT_TRUE(Holds(results->at(1), {1, 3}));
}

TEST(While, ATensorMayGrow) {
  const Scope s = Scope::NewRootScope();
  const Output count = ops::Placeholder(s, DType::kInt32, {.shape = {}});
  const Outputs result = ops::While(
      s, {0, Tensor::Zeros(DType::kInt32, {0, 2})},
      [&](const Scope& inner, const Outputs& v) { return ops::Less(inner, v[0], count); },
      [](const Scope& inner, const Outputs& v) -> Outputs {
        const Output row =
            ops::Reshape(inner, ops::Pack(inner, {v[0], ops::Square(inner, v[0])}), {1, 2});
        return {ops::AddV2(inner, v[0], 1), ops::ConcatV2(inner, {v[1], row}, 0)};
      });
  EXPECT_EQ(result[0].shape(), Shape());
  EXPECT_EQ(result[1].shape(), Shape({kUnknownDim, 2}));
  const Session session = NewSession(s);
  EXPECT_TRUE(Holds(session.Fetch(result[1], {{count, 3}}), {{0, 0}, {1, 1}, {2, 4}}));
  EXPECT_EQ(session.Fetch(result[1], {{count, 0}})->shape(), Shape({0, 2}));
  EXPECT_TRUE(Holds(session.Fetch(ops::Sum(s, result[1], 0), {{count, 100}}), {4950, 328350}));
}

TEST(While, NestsAndKeepsTheOrderOfEffects) {
  const Scope s = Scope::NewRootScope();
  const Variable total(s, "total", 0);
  const Output step = ops::Placeholder(s, DType::kInt32);
  const auto repeat = [](const Scope& outer, int times,
                         const std::function<void(const Scope&)>& body) {
    return ops::While(
        outer, {0},
        [&](const Scope& inner, const Outputs& v) { return ops::Less(inner, v[0], times); },
        [&](const Scope& inner, const Outputs& v) -> Outputs {
          body(inner);
          return {ops::AddV2(inner, v[0], 1)};
        })[0];
  };
  const Output before = total.Read(s);
  const Output loop = repeat(s, 3, [&](const Scope& middle) {
    repeat(middle, 4, [&](const Scope& inner) { total.AssignAdd(inner, step); });
  });
  const Output after = total.Read(s);
  const auto results =
      test::InitializedSession(s).Run({.feeds = {{step, 10}}, .fetches = {after, loop, before}});
  EXPECT_TRUE(Holds(results->at(0), 120));
  EXPECT_TRUE(Holds(results->at(2), 0));
}

TEST(While, ReportsMistakes) {
  const auto loop = [](const ops::LoopCondition& condition, const ops::LoopBody& body) {
    const Scope s = Scope::NewRootScope();
    EXPECT_FALSE(ops::While(s, {0}, condition, body)[0].ok());
    return s.status();
  };
  const auto below_3 = [](const Scope& s, const Outputs& v) { return ops::Less(s, v[0], 3); };
  EXPECT_ERROR(
      kInvalidArgument, "is int32, but the body returns float",
      loop(below_3, [](const Scope& s, const Outputs&) { return Outputs{ops::Const(s, 1.0)}; }));
  EXPECT_ERROR(kInvalidArgument, "its body returns 0",
               loop(below_3, [](const Scope&, const Outputs&) { return Outputs(); }));
  EXPECT_ERROR(kInvalidArgument, "must return bool[], but returns int32[]",
               loop([](const Scope&, const Outputs& v) { return v[0]; },
                    [](const Scope&, const Outputs& v) { return v; }));
  EXPECT_ERROR(kInvalidArgument, "outside the loop",
               loop(below_3, [](const Scope& s, const Outputs&) {
                 return Outputs{Variable(s, "v", 1).value()};
               }));
}

TEST(Executor, ADeadlineEndsAnEndlessLoop) {
  const Scope s = Scope::NewRootScope();
  const Output endless = Forever(s, [](const Scope&) {});
  const Output quick = ops::Const(s, 1);
  const Session session = NewSession(s);
  EXPECT_ERROR(kDeadlineExceeded, "deadline",
               session.Run({.fetches = {endless}, .timeout = std::chrono::milliseconds(20)}));
  EXPECT_ERROR(kDeadlineExceeded, "deadline",
               session.Run({.fetches = {quick}, .timeout = Duration::Seconds(0)}));
  EXPECT_OK(session.Run({.fetches = {quick}, .timeout = std::chrono::hours::max()}));
}

TEST(Executor, CancellationStopsBetweenSteps) {
  const Scope s = Scope::NewRootScope();
  const Variable iterations(s, "iterations", 0);
  std::stop_source stop;
  on_callback = [&, calls = std::make_shared<int>()](KernelContext& ctx) {
    if (++*calls == 5) stop.request_stop();
    return ctx.AllocateOutput(0, {});
  };
  const Output endless = Forever(s, [&](const Scope& inner) {
    inner.Call("Callback", {});
    iterations.AssignAdd(inner, 1);
  });
  const Session session = test::InitializedSession(s);
  EXPECT_ERROR(kCancelled, "cancelled",
               session.Run({.fetches = {endless}, .cancellation = stop.get_token()}));
  EXPECT_TRUE(Holds(session.Fetch(iterations), 4));
}

TEST(Executor, AFaultyKernelFailsItsNode) {
  const auto run = [](const Kernel& kernel) {
    on_callback = kernel;
    const Scope s = Scope::NewRootScope();
    return NewSession(s).RunTarget(s.WithName("faulty").Call("Callback", {}));
  };
  EXPECT_ERROR(kInternal, "node 'faulty' (Callback): the kernel did not allocate output 0",
               run([](KernelContext&) { return OkStatus(); }));
  EXPECT_ERROR(kInternal, "exception: oops",
               run([](KernelContext&) -> Status { throw std::runtime_error("oops"); }));
  EXPECT_ERROR(kInternal, "input or output 2",
               run([](KernelContext& ctx) { return ctx.SetOutput(0, ctx.input(2)); }));
  EXPECT_ERROR(kInvalidArgument, "must be float",
               run([](KernelContext& ctx) { return ctx.SetOutput(0, Tensor::Scalar(1)); }));
}

TEST(Executor, AnArenaPastTheMachinesMemoryIsAnError) {
  const Scope s = Scope::NewRootScope();
  const Output x = Floats(s);
  const Output sum = ops::Sum(s, ops::Fill(s, {int64_t{1} << 44}, x), 0);
  EXPECT_ERROR(kResourceExhausted, "cannot allocate", NewSession(s).Fetch(sum, {{x, 1}}));
}

}  // namespace
}  // namespace runnel
