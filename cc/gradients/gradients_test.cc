#include "runnel/extension.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

class GradientTest : public test::BothModes {
 protected:
  const GradientTape tape{s, {.persistent = true}};
};
RUNNEL_IN_BOTH_MODES(GradientTest);

TEST_P(GradientTest, ProductsAreRightWhereAnInputIsZero) {
  const auto of_cumprod = [&](const Input& values, const ops::CumprodOptions& options = {}) {
    const Output x = s.AsOutput(values, DType::kFloat);
    return ValueOf(tape.Gradients({ops::Cumprod(s, x, 0, options)}, {x})[0]);
  };
  EXPECT_TRUE(Holds(of_cumprod({0, 2, 3}), {9, 0, 0}));
  EXPECT_TRUE(Holds(of_cumprod({2, 3, 0}), {4, 2, 6}));
  EXPECT_TRUE(Holds(of_cumprod({2, 0, 3, 0}), {1, 8, 0, 0}));
  EXPECT_TRUE(Holds(of_cumprod({5, 2, 0, 3}, {.exclusive = true, .reverse = true}), {0, 0, 9, 1}));

  const Output x = s.AsOutput({0.0, 2.0});
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients({ops::Prod(s, x, 0)}, {x})[0]), {2, 0}));
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients({ops::SegmentProd(s, x, {0, 0})}, {x})[0]), {2, 0}));
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients({ops::Pow(s, x, {0, 2})}, {x})[0]), {0, 4}));
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients({ops::Xdivy(s, x, 4)}, {x})[0]), {0.25, 0.25}));
}

// Finite differences cannot tell, since there is no slope at a tie.
TEST_P(GradientTest, TiesShareAReductionsGradientAndFavourTheFirstOperand) {
  const Output x = s.AsOutput({1.0, 3.0, 3.0, 1.0});
  const auto of = [&](const Output& y) { return ValueOf(tape.Gradients({y}, {x})[0]); };
  EXPECT_TRUE(Holds(of(ops::Max(s, x, 0)), {0.0, 0.5, 0.5, 0.0}));
  EXPECT_TRUE(Holds(of(ops::Min(s, x, 0)), {0.5, 0.0, 0.0, 0.5}));
  EXPECT_TRUE(Holds(of(ops::Maximum(s, x, 3)), {0, 1, 1, 0}));
  EXPECT_TRUE(Holds(of(ops::Minimum(s, 3, x)), {1, 0, 0, 1}));
}

TEST_P(GradientTest, AddUpOverEveryUseOfAVariable) {
  const Variable v(s, "v", {1.0, 2.0, 3.0});
  const Output widened =
      ops::Cast(s, v * ops::internal::UnsafeReadVariable(s, v, DType::kFloat), DType::kDouble);
  const Outputs ys = {widened, ops::ResourceGather(s, v, {2, 2, 0}, DType::kFloat),
                      10 * ops::ResourceGatherNd(s, v, {{1}}, DType::kFloat)};
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients(ys, {v})[0]), {3, 14, 8}));

  const Variable m(s, "m", {{1.0, 2.0}, {3.0, 4.0}});
  EXPECT_TRUE(Holds(
      ValueOf(tape.Gradients(
          {ops::ResourceGather(s, m, {{1, 1}, {0, 1}}, DType::kFloat, {.batch_dims = 1})}, {m})[0]),
      {{0, 2}, {1, 1}}));
}

TEST_P(GradientTest, PassThroughBranchesOfDifferentRanks) {
  const Output x = s.AsOutput({1.0, 2.0});
  const Output y = ops::If(
      s, x[0] < 0, [&](const Scope& in) { return Outputs{ops::Sum(in, x, 0)}; },
      [&](const Scope& in) { return Outputs{ops::Square(in, x)}; })[0];
  const Outputs upstream = {s.AsOutput({1.0, 10.0})};
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients({y}, {x}, {upstream})[0]), {2, 40}));
}

TEST_P(GradientTest, GoOnPastASourceToTheSourcesBehindIt) {
  const Output x = s.AsOutput(3.0);
  const Output square = x * x;
  const Outputs gradients = tape.Gradients({square * 5}, {square, x});
  EXPECT_TRUE(Holds(ValueOf(gradients[0]), 5));
  EXPECT_TRUE(Holds(ValueOf(gradients[1]), 30));
}

TEST_P(GradientTest, StayInRowsThroughCallsAndLoops) {
  const Variable table(s, "table", ops::Fill(s, {100, 2}, 1.0));
  const Function look_up([&](const Scope& in, const Outputs& ids) {
    return Outputs{ops::GatherV2(in, table, ids[0], 0)};
  });
  const Outputs last = ops::While(
      s, {0, look_up(s, {{7, 7}})[0]}, [](const Scope&, const Outputs& v) { return v[0] < 3; },
      [&](const Scope& in, const Outputs& v) {
        return Outputs{v[0] + 1,
                       v[1] + ops::ResourceGather(in, table, 7 + v[0] / 2, DType::kFloat)};
      });
  const std::vector<GradientAndVariable> gradients = tape.Gradients(last[1]);
  ASSERT_EQ(gradients.size(), 1U);
  EXPECT_TRUE(gradients[0].variable.IsSameAs(table));
  EXPECT_TRUE(Holds(ValueOf(gradients[0].rows), {8, 7}));
  EXPECT_TRUE(Holds(ValueOf(gradients[0].gradient), {{2, 2}, {6, 6}}));
}

// Running the loop again for its gradient would count twice, and draw other numbers.
TEST_P(GradientTest, UseTheValuesThatALoopWithEffectsHad) {
  const Variable count(s, "count", 0);
  const Output x = s.AsOutput(1.0);
  const Output y = ops::While(
      s, {0, x}, [](const Scope&, const Outputs& v) { return v[0] < 3; },
      [&](const Scope& in, const Outputs& v) {
        count.AssignAdd(in, 1);
        return Outputs{v[0] + 1,
                       v[1] * (ops::RandomUniform(in, {}) + ops::Cast(in, count, DType::kFloat))};
      })[1];
  EXPECT_TRUE(Holds(ValueOf(tape.Gradients({y}, {x})[0] / y), 1, 1e-6));
  EXPECT_TRUE(Holds(ValueOf(count), 3));
}

TEST_P(GradientTest, GoToAnyOrder) {
  const Output x = s.AsOutput(2.0);
  Output y = x * x * x * x;
  for (const int expected : {32, 48, 48, 24}) {
    y = tape.Gradients({y}, {x})[0];
    EXPECT_TRUE(Holds(ValueOf(y), expected));
  }
}

TEST_P(GradientTest, AUsersGradientReplacesThatOfTheOps) {
  const Variable v(s, "v", 1.25);
  const Output x = s.AsOutput(3.0);
  const Output straight =
      WithGradient(s, {ops::Round(s, v * x)}, {v, x},
                   [](const Scope&, const Outputs& dy) { return Outputs{dy[0] * 5, {}}; })[0];
  EXPECT_TRUE(Holds(ValueOf(straight), 4));
  const Outputs gradients = tape.Gradients({straight * 2}, {v, x});
  EXPECT_TRUE(Holds(ValueOf(gradients[0]), 10));
  EXPECT_TRUE(gradients[1].empty());
}

TEST_P(GradientTest, AreEmptyWithoutAFloatingPointPath) {
  const Output x = s.AsOutput(1.5);
  const Output rounded = ops::Cast(s, ops::Cast(s, x, DType::kInt32), DType::kFloat);
  EXPECT_TRUE(
      tape.Gradients({rounded, ops::StopGradient(s, x), ops::Floor(s, x), s.AsOutput(2.0)}, {x})[0]
          .empty());
  EXPECT_OK(s);
}

// It is an op of integers, so no other test minds.
RUNNEL_GRADIENT("BitwiseAnd", NoGradients);
RUNNEL_GRADIENT("BitwiseAnd", NoGradients);

TEST(GradientRegistry, TwoGradientsForOneOpAreAnError) {
  EXPECT_ERROR(kAlreadyExists, "two gradients", internal::FindGradient("BitwiseAnd"));
}

TEST_P(GradientTest, ExplainMistakes) {
  const Output x = s.AsOutput({{1.0, 2.0}});
  EXPECT_ERROR(kUnimplemented, "op PreventGradient has no gradient",
               tape.Gradients({ops::PreventGradient(s, x)}, {x})[0]);
  EXPECT_ERROR(kInvalidArgument, "is int32, so it cannot be differentiated",
               tape.Gradients({ops::Size(s, x)}, {x})[0]);
  EXPECT_ERROR(kInvalidArgument, "must be float[1,2], but is float[]",
               tape.Gradients({-x}, {x}, {.upstream = {s.AsOutput(1.0)}})[0]);
  EXPECT_ERROR(kInvalidArgument, "must be float[1,2], but is double[1,2]",
               tape.Gradients({-x}, {x}, {.upstream = {ops::Cast(s, x, DType::kDouble)}})[0]);
  EXPECT_ERROR(kInvalidArgument, "an Output or a Variable", tape.Gradients({-x}, {1.0})[0]);
  EXPECT_ERROR(kInvalidArgument, "graph",
               tape.Gradients({-x}, {ops::Const(Scope::NewRootScope(), 1.0)})[0]);
  EXPECT_ERROR(kInvalidArgument, "is empty", tape.Gradients({Output()}, {x})[0]);
}

TEST(GradientTape, ServesOnceUnlessItIsPersistent) {
  const Scope s = Scope::NewEagerScope();
  const Output x = s.AsOutput(3.0);
  EXPECT_ERROR(kFailedPrecondition, "needs a GradientTape", Gradients(s, {x * x}, {x})[0]);
  const GradientTape tape(s);
  const Output y = x * x;
  EXPECT_TRUE(Holds(tape.Gradients({y}, {x})[0], 6));
  EXPECT_ERROR(kFailedPrecondition, "only once", tape.Gradients({y}, {x})[0]);
}

TEST(GradientTape, UsesTheValueThatAVariableHadWhenItWasRead) {
  const Scope s = Scope::NewEagerScope();
  const Variable v(s, "v", 3.0);
  const GradientTape tape(s);
  const Output y = v * v;
  v.Assign(s, 100);
  EXPECT_TRUE(Holds(tape.Gradients(y).at(0).gradient, 6));
}

}  // namespace
}  // namespace runnel
