#include <atomic>
#include <latch>
#include <thread>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

class FunctionTest : public testing::Test {
 protected:
  const Scope s = Scope::NewEagerScope();
  std::atomic<int> traces = 0;
};

TEST_F(FunctionTest, TracesOnceForEachSignature) {
  const Function twice([&](const Scope&, const Outputs& x) {
    ++traces;
    return Outputs{x[0] * 2};
  });
  EXPECT_TRUE(Holds(twice(s, {1})[0], 2));
  EXPECT_TRUE(Holds(twice(s, {3})[0], 6));
  EXPECT_EQ(traces, 1);
  EXPECT_TRUE(Holds(twice(s, {0.25})[0], 0.5));
  EXPECT_TRUE(Holds(twice(s, {{1, 2}})[0], {2, 4}));
  EXPECT_EQ(traces, 3);
}

TEST_F(FunctionTest, DeclaredInputsShareOneTrace) {
  const Function sum(
      [&](const Scope& in, const Outputs& x) {
        ++traces;
        return Outputs{ops::Sum(in, x[0], 0), x[0]};
      },
      {.inputs = {{{"x", DType::kDouble, {-1}}}}});
  EXPECT_ERROR(kInvalidArgument, "input 'x' must be double[?], but is double[]", sum(s, {1}).at(1));
  EXPECT_ERROR(kInvalidArgument, "takes 1 inputs", sum(s).at(1));
  traces = 0;
  EXPECT_TRUE(Holds(sum(s, {{1, 2}})[0], 3));
  EXPECT_TRUE(Holds(sum(s, {{1, 2, 3}})[0], 6));
  EXPECT_EQ(traces, 1);
}

TEST_F(FunctionTest, SeesAndWritesEagerVariables) {
  const Variable v(s, "v", 1);
  const Output ten = s.AsOutput(10);
  const Function next([&](const Scope& in, const Outputs&) {
    const Output before = v * ten;
    v.AssignAdd(in, 1);
    return Outputs{before};
  });
  EXPECT_TRUE(Holds(next(s)[0], 10));
  EXPECT_TRUE(Holds(next(s)[0], 20));
  v.Assign(s, 7);
  EXPECT_TRUE(Holds(next(s)[0], 70));
}

TEST_F(FunctionTest, StateIsUsedAtEachCallThroughTheOuterScopeToo) {
  const Variable v(s, "v", 1.0);
  const Output table = ops::MutableHashTableV2(s, DType::kInt32, DType::kInt32);
  const Function increment([&](const Scope& in, const Outputs&) {
    v.AssignAdd(in, 1);
    return Outputs();
  });
  const Function f([&](const Scope&, const Outputs& x) {
    const Variable copy(s, "copy", v.value() * 3);
    v.Assign(s, ops::Mul(s, v.value(), 2));
    increment(s);
    ops::LookupTableInsertV2(s, table, x[0], 0);
    return Outputs{v.value() + copy, ops::LookupTableSizeV2(s, table), ops::RandomUniform(s, {})};
  });
  const Outputs first = f(s, {1}), second = f(s, {2});
  EXPECT_TRUE(Holds(first[0], 6));
  EXPECT_TRUE(Holds(second[0], 10));
  EXPECT_TRUE(Holds(second[1], 2));
  EXPECT_FALSE(Holds(first[2], second[2].tensor()));
}

TEST(Function, InAGraphUsesStateAtEachCallThroughTheOuterScopeToo) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 1);
  const Function twice([&](const Scope&, const Outputs&) {
    v.Assign(s, v.value() * 2);
    return Outputs{v.value()};
  });
  const Output first = twice(s)[0];
  const Output second = twice(s)[0];
  EXPECT_TRUE(Holds(test::InitializedSession(s).Fetch(ops::Pack(s, {first, second})), {2, 4}));
}

TEST_F(FunctionTest, InitializesItsVariablesOnceWhenThreadsRace) {
  const Function count([&](const Scope& in, const Outputs& x) {
    const Variable start(in, "start", ops::Size(in, x[0]) * 0 + 100);
    const Variable calls(in.NewSubScope("inner"), "calls", start + 1000);
    calls.AssignAdd(in, 1);
    return Outputs{calls.Read(in)};
  });
  std::latch ready(8);
  std::vector<std::jthread> threads(8);
  for (int i = 0; i < 8; ++i) {
    threads[i] = std::jthread([&, i] {
      ready.arrive_and_wait();
      for (int call = 0; call < 10; ++call) count(s, {ops::Fill(s, {i % 3}, 0)});
    });
  }
  threads.clear();
  EXPECT_TRUE(Holds(count(s, {0})[0], 1181));
  EXPECT_EQ(GlobalVariables(s).size(), 2U);
}

TEST_F(FunctionTest, ALayerMadeInsideIsTheSameInEveryTrace) {
  const Function layer([](const Scope& in, const Outputs& x) {
    return Outputs{nn::Dense(in, {.units = 1})(in, x[0])};
  });
  const Output one = layer(s, {{{1.0, 2.0}}})[0];
  EXPECT_TRUE(Holds(layer(s, {{{1.0, 2.0}, {1.0, 2.0}}})[0][Slice{.begin = 1}], one.tensor()));
  EXPECT_EQ(GlobalVariables(s).size(), 2U);
}

TEST_F(FunctionTest, IsDifferentiatedByItsInputsAndWhatItCaptured) {
  const Variable v(s, "v", 2.0);
  const Output c = s.AsOutput(3.0);
  const Function inner([&](const Scope&, const Outputs& x) { return Outputs{x[0] * v}; });
  const Function outer(
      [&](const Scope& in, const Outputs& x) { return Outputs{inner(in, x)[0] * c}; });
  const Output x = s.AsOutput(5.0);
  const GradientTape tape(s);
  EXPECT_TRUE(Holds(ops::Pack(s, tape.Gradients(outer(s, {x}), {x, v, c})), {6, 15, 10}));
}

TEST_F(FunctionTest, AFailureLeavesItUsable) {
  const Function pick([](const Scope& in, const Outputs& x) {
    return Outputs{x[0], ops::GatherV2(in, {5, 6}, x[0], 0)};
  });
  EXPECT_ERROR(kInvalidArgument, "cannot reshape", pick(s, {ops::Reshape(s, 1, {2})}).at(1));
  EXPECT_ERROR(kInvalidArgument, "float", pick(s, {1.5}).at(1));
  EXPECT_ERROR(kInvalidArgument, "is not in [0, 2)", pick(s, {2}).at(1));
  EXPECT_TRUE(Holds(pick(s, {1})[1], 6));
}

TEST_F(FunctionTest, RefusesToCallItself) {
  for (const bool eagerly : {false, true}) {
    const Function endless(
        [&](const Scope& in, const Outputs&) -> Outputs { return endless(eagerly ? s : in); });
    EXPECT_NE(endless(s).at(0).status().ToString().find("itself"), std::string::npos);
  }
}

TEST(Function, InAGraphIsOneNodeWithTheSameVariables) {
  const Scope s = Scope::NewRootScope();
  const Function add([](const Scope& in, const Outputs& x) {
    const Variable total(in, "total", x[0] * 100);
    total.AssignAdd(in, x[0]);
    return Outputs{total.Read(in)};
  });
  const Output first = add(s, {1})[0];
  const Output second = add(s, {2})[0];
  const Session session = test::NewSession(s, {.auto_initialize = true});
  EXPECT_TRUE(Holds(session.Fetch(first), 101));
  EXPECT_TRUE(Holds(session.Fetch(second), 103));
}

}  // namespace
}  // namespace runnel
