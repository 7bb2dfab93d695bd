#include <algorithm>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::InitializedSession;
using test::NewSession;
using Variables = std::vector<Variable>;
using Names = std::vector<std::string>;

TEST(Variable, IsReadAndWrittenInOrderOfCreation) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", {1.0, 2.0});
  const Output first = v.Read(s);
  const Operation add = v.AssignAdd(s, {10, 10});
  const Output second = ops::internal::UnsafeReadVariable(s, v, DType::kFloat);
  const Operation subtract = v.AssignSub(s, first);
  const Output third = ops::Identity(s, v);
  const auto results =
      InitializedSession(s).Run({.fetches = {third, second, first}, .targets = {subtract, add}});
  EXPECT_TRUE(Holds(results->at(2), {1, 2}));
  EXPECT_TRUE(Holds(results->at(1), {11, 12}));
  EXPECT_TRUE(Holds(results->at(0), {10, 10}));
}

TEST(Variable, ControlDependenciesRunWhatTheyName) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 0);
  const Scope after = s.WithControlDependencies({v.AssignAdd(s, 1)});
  const Session session = InitializedSession(s);
  EXPECT_TRUE(Holds(session.Fetch(ops::Neg(after, v)), -1));
  // Also when the dependent op folds away, or is lowered.
  EXPECT_TRUE(Holds(session.Fetch(ops::Size(s, ops::Identity(after, {1, 2}))), 2));
  EXPECT_TRUE(Holds(session.Fetch(ops::ZerosLike(after, 5)), 0));
  EXPECT_TRUE(Holds(session.Fetch(v), 3));
}

TEST(Variable, NeverSharesStorageByAccident) {
  const Scope s = Scope::NewRootScope();
  const Output same = ops::Const(s, {1, 2});
  const Variable a(s, "v", same);
  const Variable b(s, "v", same);
  const Variable copy(s, "copy", a);
  EXPECT_EQ(b.name(), "v_1");
  const Session session = InitializedSession(s);
  ASSERT_OK(session.RunTarget(a.AssignAdd(s, {5, 5})));
  Tensor fetched = *session.Fetch(b);
  (*fetched.mutable_values<int32_t>())[0] = 99;
  for (const Output& unchanged : {b.value(), copy.value(), same})
    EXPECT_TRUE(Holds(session.Fetch(unchanged), {1, 2}));

  Tensor fed = test::TensorOf({7, 8});
  ASSERT_OK(session.RunTarget(b.initializer(), {{same, fed}}));
  (*fed.mutable_values<int32_t>())[0] = 99;
  EXPECT_TRUE(Holds(session.Fetch(b), {7, 8}));

  const Output unnamed = ops::VarHandleOp(s, DType::kInt32, {});
  ASSERT_OK(session.RunTarget(ops::AssignVariableOp(s, unnamed, 1)));
  EXPECT_TRUE(Holds(
      session.Fetch(ops::VarIsInitializedOp(s, ops::VarHandleOp(s, DType::kInt32, {}))), false));
}

TEST(Variable, HasCollections) {
  const Scope s = Scope::NewRootScope();
  const Variable weight(s, "weight", 1.0);
  const Variable frozen(s, "frozen", 1.0, {.trainable = false});
  const Variable local(s, "local", 1.0, {.local = true});
  const Variable count(s.NewSubScope("inner"), "count", 1);
  const auto are = [](const Variables& a, const Variables& b) {
    return std::ranges::equal(a, b, &Variable::IsSameAs);
  };
  EXPECT_TRUE(are(GlobalVariables(s), {weight, frozen, count}));
  EXPECT_TRUE(are(LocalVariables(s), {local}));
  EXPECT_TRUE(are(TrainableVariables(s), {weight}));
}

TEST(Variable, ReadingAnUninitializedOneSaysWhatToDo) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s.NewSubScope("dense"), "bias", 1.0);
  const Session session = NewSession(s);
  EXPECT_ERROR(kFailedPrecondition,
               "variable 'dense/bias' is uninitialized: first run its initializer()",
               session.Fetch(v));
  EXPECT_ERROR(kFailedPrecondition, "uninitialized", session.RunTarget(v.AssignAdd(s, 1)));
}

TEST(Variable, AnInitializerMayReadAPlaceholder) {
  const Scope s = Scope::NewRootScope();
  const Output initial = ops::Placeholder(s.WithName("initial"), DType::kFloat);
  const Variable v(s, "v", initial);
  const Session session = NewSession(s);
  EXPECT_ERROR(kInvalidArgument, "must feed a value for 'initial'",
               session.RunTarget(v.initializer()));
  const Output doubled = ops::AddV2(s, v, v);
  for (const Literal& value : {Literal({1, 2}), Literal({{1}, {2}, {3}})}) {
    ASSERT_OK(session.RunTarget(v.initializer(), {{initial, value}}));
    EXPECT_TRUE(Holds(session.Fetch(ops::Sub(s, doubled, v)), value));
  }
}

TEST(Variable, InitializersRunInTheOrderThatTheirValuesNeed) {
  const Scope s = Scope::NewRootScope();
  const Variable a(s, "a", 3.0);
  const Variable b(s, "b", ops::Mul(s, 2, a));
  const Variable c(s, "c", ops::AddV2(s, a, b));
  const Output seed = ops::Placeholder(s, DType::kInt32);
  const Variable random(s, "random", ops::StatelessRandomUniform(s, {}, seed));
  const Variable twice(s, "twice", ops::Mul(s, random, 2));
  const Operation init = VariablesInitializer(s, {twice, c, b, random, a});
  for (int i = 0; i < 1000; ++i) {
    const Session session = NewSession(s, {.threads = 1 + i % 4});
    ASSERT_OK(session.RunTarget(init, {{seed, {i, 0}}}));
    const std::vector<Tensor> values = *session.Run({.fetches = {a, b, c, random, twice}});
    ASSERT_TRUE(Holds(values[0], 3) && Holds(values[1], 6) && Holds(values[2], 9));
    ASSERT_TRUE(Holds(values[4], 2 * *values[3].scalar<float>()));
  }
}

TEST(Variable, ReportsThoseThatAreUninitialized) {
  const Scope s = Scope::NewRootScope();
  const Output with_none = ReportUninitializedVariables(s);
  EXPECT_TRUE(AssertVariablesInitialized(s).empty());
  const Variable w(s, "w", 2, {.local = true});
  const Variable v(s, "v", {1.0, 2.0});
  const Output report = ReportUninitializedVariables(s);
  const Operation assertion = AssertVariablesInitialized(s);
  const Session session = NewSession(s);

  EXPECT_TRUE(Holds(session.Fetch(with_none), Tensor::Zeros(DType::kString, {0})));
  EXPECT_TRUE(Holds(session.Fetch(report), {"v", "w"}));
  EXPECT_TRUE(Holds(session.Fetch(ReportUninitializedVariables(s, {w})), {"w"}));
  ASSERT_OK(session.RunTarget(w.initializer()));
  EXPECT_TRUE(Holds(session.Fetch(report), {"v"}));
  EXPECT_TRUE(Holds(session.Fetch(IsVariableInitialized(s, w)), true));
  EXPECT_ERROR(kFailedPrecondition, "'v' is uninitialized", session.RunTarget(assertion));
  EXPECT_OK(session.RunTarget(AssertVariablesInitialized(s, {w})));
  ASSERT_OK(session.RunTarget(v.initializer()));
  EXPECT_TRUE(Holds(session.Fetch(report), Names()));
  EXPECT_OK(session.RunTarget(assertion));
}

TEST(VariableOps, ShapeFunctionsKnowTheTypeBehindTheHandle) {
  const Scope s = Scope::NewRootScope();
  const Output handle = ops::Identity(s, ops::VarHandleOp(s, DType::kFloat, {3, 2}));
  const Output integer = ops::Const(s, 1);
  EXPECT_EQ(ops::ReadVariableOp(s, handle, DType::kFloat).shape(), Shape({3, 2}));
  EXPECT_EQ(ops::ResourceGather(s, handle, {0}, DType::kFloat).shape(), Shape({1, 2}));

  constexpr const char* kRead =
      "Trying to read variable with wrong dtype. Expected float got int32";
  EXPECT_ERROR(kInvalidArgument, kRead, ops::ReadVariableOp(s, handle, DType::kInt32));
  EXPECT_ERROR(kInvalidArgument, kRead,
               ops::internal::UnsafeReadVariable(s, handle, DType::kInt32));
  EXPECT_ERROR(kInvalidArgument, kRead, ops::ResourceGather(s, handle, 0, DType::kInt32));
  constexpr const char* kWrite =
      "Trying to initialize handle for variable with wrong dtype. Expected float got int32";
  EXPECT_ERROR(kInvalidArgument, kWrite, ops::AssignVariableOp(s, handle, integer));
  EXPECT_ERROR(kInvalidArgument, kWrite, ops::AssignAddVariableOp(s, handle, integer));
  EXPECT_ERROR(kInvalidArgument, kWrite, ops::AssignSubVariableOp(s, handle, integer));
  EXPECT_ERROR(kInvalidArgument, "Expected float got int32",
               ops::ResourceScatterAdd(s, handle, 0, integer));
  EXPECT_ERROR(kInvalidArgument, "must have shape [3,2], but has shape [2]",
               ops::AssignVariableOp(s, handle, {1, 2}));
}

TEST(VariableOps, KernelsCheckAgainWhatAnotherGraphStored) {
  const Server server = Server::CreateLocal();
  const Scope first = Scope::NewRootScope();
  const Variable stored(first, "v", {1.0, 2.0});
  const Session owner = InitializedSession(first, {.target = server.target()});

  const Scope s = Scope::NewRootScope();
  const Variable as_int(s, "v", {1, 2});
  const Output as_longer = ops::VarHandleOp(s, DType::kFloat, {3}, {.shared_name = "v"});
  const Session session = NewSession(s, {.target = server.target()});
  EXPECT_ERROR(kInvalidArgument,
               "Trying to read variable with wrong dtype. Expected float got int32",
               session.Fetch(as_int));
  EXPECT_ERROR(kInvalidArgument, "Expected float got int32",
               session.RunTarget(as_int.initializer()));
  EXPECT_ERROR(kInvalidArgument, "Expected float got int32",
               session.RunTarget(as_int.AssignAdd(s, {1, 1})));
  EXPECT_ERROR(kInvalidArgument, "declared with shape [3], but holds shape [2]",
               session.Fetch(ops::ReadVariableOp(s, as_longer, DType::kFloat)));
  EXPECT_ERROR(kInvalidArgument, "has shape [2], but its update has shape [3]",
               session.RunTarget(ops::AssignAddVariableOp(s, as_longer, {1, 1, 1})));
  EXPECT_ERROR(kInvalidArgument, "is not in [0, 2)",
               session.Fetch(ops::ResourceGather(s, as_longer, 2, DType::kFloat)));
  EXPECT_TRUE(Holds(owner.Fetch(stored), {1, 2}));
}

TEST(VariableOps, AFedHandleIsCheckedAndOrderedAtRunTime) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 1.0);
  const Output fed = ops::Placeholder(s, DType::kResource);
  const Session session = InitializedSession(s);
  const std::vector<Feed> feeds = {{fed, session.Fetch(v.handle())}};
  EXPECT_ERROR(kInvalidArgument, "Expected float got int32",
               session.Fetch(ops::ReadVariableOp(s, fed, DType::kInt32), feeds));
  EXPECT_ERROR(
      kInvalidArgument, "does not refer to one variable",
      session.Fetch(ops::VarIsInitializedOp(s, fed), {{fed, Tensor::Zeros(DType::kResource, {})}}));

  const Output before = v.Read(s);
  const Operation write = ops::AssignVariableOp(s, fed, 5.0);
  const Output difference = ops::Sub(s, v, before);
  EXPECT_TRUE(
      Holds(session.Run({.feeds = feeds, .fetches = {difference}, .targets = {write}})->at(0), 4));
}

TEST(VariableOps, GatherAndScatterAdd) {
  const Scope s = Scope::NewRootScope();
  const Variable table(s, "table", {{0, 1}, {10, 11}, {20, 21}});
  const Session session = InitializedSession(s);
  ASSERT_OK(
      session.RunTarget(ops::ResourceScatterAdd(s, table, {2, 0, 2}, {{1, 1}, {2, 2}, {3, 3}})));
  ASSERT_OK(session.RunTarget(ops::ResourceScatterAdd(s, table, {1}, 100)));
  EXPECT_ERROR(kInvalidArgument, "indices[1] = 3 is not in [0, 3)",
               session.RunTarget(ops::ResourceScatterAdd(s, table, {0, 3}, 1)));
  EXPECT_TRUE(Holds(session.Fetch(ops::ResourceGather(s, table, {{2, 0, 1}}, DType::kInt32)),
                    {{{24, 25}, {2, 3}, {110, 111}}}));
  EXPECT_ERROR(kInvalidArgument, "indices[0] = -1",
               session.Fetch(ops::ResourceGather(s, table, -1, DType::kInt32)));
}

TEST(VariableOps, DestroyLeavesItUninitialized) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 1);
  const Operation strict = ops::DestroyResourceOp(s, v, {.ignore_lookup_error = false});
  const Session session = InitializedSession(s);
  ASSERT_OK(session.RunTarget(strict));
  EXPECT_ERROR(kFailedPrecondition, "uninitialized", session.Fetch(v));
  EXPECT_ERROR(kNotFound, "'v' has no value", session.RunTarget(strict));
  EXPECT_OK(session.RunTarget(ops::DestroyResourceOp(s, v)));
  ASSERT_OK(session.RunTarget(v.initializer()));
  EXPECT_TRUE(Holds(session.Fetch(v), 1));
}

TEST(Server, SessionsShareGlobalVariablesByNameAndNothingElse) {
  const Scope s = Scope::NewRootScope();
  const Variable global(s, "global", 1);
  const Variable local(s, "local", 2, {.local = true});
  const Output report = ReportUninitializedVariables(s);
  const Server server = Server::CreateLocal();
  const Server other = Server::CreateLocal();
  InitializedSession(s, {.target = server.target()});
  InitializedSession(s);
  EXPECT_TRUE(Holds(NewSession(s, {.target = server.target()}).Fetch(report), {"local"}));
  EXPECT_TRUE(Holds(NewSession(s, {.target = other.target()}).Fetch(report), {"global", "local"}));
  EXPECT_TRUE(Holds(NewSession(s).Fetch(report), {"global", "local"}));
}

}  // namespace
}  // namespace runnel
