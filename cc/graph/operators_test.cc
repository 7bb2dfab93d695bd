#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

class OperatorTest : public test::BothModes {};
RUNNEL_IN_BOTH_MODES(OperatorTest);

TEST_P(OperatorTest, TakeOutputsVariablesAndLiterals) {
  const Output x = s.AsOutput({1.0, 2.0, 4.0});
  const Variable v(s, "v", 2.0);
  EXPECT_TRUE(Holds(ValueOf(-x + v * 3 - 8 / x), {-3, 0, 0}));
  EXPECT_TRUE(Holds(ValueOf((1 - x) * (2 + v) / std::vector{1, 2, 4}), {0, -2, -3}));
  EXPECT_TRUE(Holds(ValueOf(s.AsOutput({7, -7}) / 2), {3, -3}));
  EXPECT_TRUE(Holds(ValueOf(ops::Pack(s, {x<v, x <= 2, 2> x, v >= x, x == v, 2 != x})),
                    {{true, false, false},
                     {true, true, false},
                     {true, false, false},
                     {true, true, false},
                     {false, true, false},
                     {true, false, true}}));
}

TEST_P(OperatorTest, SliceAsPythonDoes) {
  const Variable m(s, "m", {{0, 1, 2}, {3, 4, 5}});
  const Output last = s.AsOutput(-1);
  EXPECT_TRUE(Holds(ValueOf(m[1]), {3, 4, 5}));
  EXPECT_TRUE(Holds(ValueOf(m[0][-1]), 2));
  EXPECT_TRUE(Holds(ValueOf(m[{Slice{}, Slice{.step = -2}}]), {{2, 0}, {5, 3}}));
  EXPECT_TRUE(Holds(ValueOf(m[{kEllipsis, kNewAxis, 1}]), {{1}, {4}}));
  EXPECT_TRUE(Holds(ValueOf(m[{last, Slice{1, 9}}]), {4, 5}));
  EXPECT_ERROR(kInvalidArgument, "operators_test.cc", m[2]);
}

TEST_P(OperatorTest, ReadAVariableInEachIterationOfALoop) {
  const Variable v(s, "v", 1);
  const auto last = ops::While(
      s, {0}, [&](const Scope&, const auto& total) { return total[0] < 20; },
      [&](const Scope& in, const auto& total) {
        v.Assign(in, v * 2);
        return std::vector{total[0] + (v + v)};
      });
  EXPECT_TRUE(Holds(ValueOf(last[0]), 28));
}

TEST_P(OperatorTest, BlameTheirCaller) {
  const Output x = s.AsOutput({1, 2});
  EXPECT_ERROR(kInvalidArgument, "operators_test.cc", x + Input({1, 2, 3}));
  EXPECT_ERROR(kInvalidArgument, "(AddV2)", s);
}

TEST(Operators, NeedTheScopeOfTheirOperands) {
  const Output orphan = Scope::NewEagerScope().AsOutput(1);
  EXPECT_ERROR(kFailedPrecondition, "no longer exists", orphan + 1);
  EXPECT_TRUE(Holds(orphan, 1));
}

}  // namespace
}  // namespace runnel
