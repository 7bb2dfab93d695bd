#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

TEST(If, RunsOnlyTheChosenBranchWithAllItsWrites) {
  const Scope s = Scope::NewRootScope();
  const Variable taken(s, "taken", 0);
  const Output choice = ops::Placeholder(s, DType::kBool);
  const Output y = ops::If(
      s, choice,
      [&](const Scope& in) {
        taken.AssignAdd(in, 1);
        return Outputs{ops::Const(in, {1, 2})};
      },
      [](const Scope& in) { return Outputs{ops::Const(in, {3})}; })[0];
  EXPECT_EQ(y.shape(), Shape({-1}));
  const Session session = test::InitializedSession(s);
  EXPECT_TRUE(Holds(session.Fetch(y, {{choice, true}}), {1, 2}));
  EXPECT_TRUE(Holds(session.Fetch(y, {{choice, false}}), {3}));
  EXPECT_TRUE(Holds(session.Fetch(taken), 1));
}

TEST(If, BranchesMustAgreeInType) {
  const Scope s = Scope::NewRootScope();
  const Outputs y = ops::If(
      s, true, [](const Scope& in) { return Outputs{ops::Const(in, 1)}; },
      [](const Scope& in) { return Outputs{ops::Const(in, 1.0)}; });
  EXPECT_ERROR(kInvalidArgument, "of the same types", y.at(0));
}

TEST(Case, AnIndexOutOfRangeTakesTheLastBranch) {
  const Scope s = Scope::NewRootScope();
  const Output index = ops::Placeholder(s, DType::kInt32);
  const auto times = [&](int factor) {
    return [&, factor](const Scope& in) { return Outputs{ops::Mul(in, index, factor)}; };
  };
  const Output y = ops::Case(s, index, {times(1), times(10), times(100)})[0];
  const Session session = test::NewSession(s);
  EXPECT_TRUE(Holds(session.Fetch(y, {{index, 1}}), 10));
  EXPECT_TRUE(Holds(session.Fetch(y, {{index, -3}}), -300));
}

TEST(Call, AnyResultRunsAllItsWrites) {
  const Scope s = Scope::NewRootScope();
  const Variable calls(s, "calls", 0);
  const Output before = ops::Call(s, [&](const Scope& in) {
    const Output old = calls.Read(in);
    calls.AssignAdd(in, 1);
    return Outputs{old};
  })[0];
  const Session session = test::InitializedSession(s);
  EXPECT_TRUE(Holds(session.Fetch(before), 0));
  EXPECT_TRUE(Holds(session.Fetch(before), 1));
}

}  // namespace
}  // namespace runnel
