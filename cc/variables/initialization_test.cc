#include <latch>
#include <thread>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::NewSession;

// The reads are older than the initializers that they must wait for.
class InitializationTest : public testing::Test {
 protected:
  InitializationTest() {
    InitAdd(s, v.Assign(s, 5));
    InitAdd(s, ops::LookupTableImportV2(s, table, {5}, {50}));
  }

  const Scope s = Scope::NewRootScope();
  const Variable v = Variable(s, "v", 1);
  const Output table = ops::HashTableV2(s, DType::kInt32, DType::kInt32);
  const Output y = ops::LookupTableFindV2(s, table, v, -1);
};

TEST_F(InitializationTest, WhatAFunctionReturnsTakesTheScopesName) {
  using Outputs = std::vector<Output>;
  const Scope in = s.NewSubScope("in");
  EXPECT_EQ(Init(in).name(), "in/init");
  EXPECT_EQ(Init(in.WithName("a")).name(), "in/a");
  EXPECT_EQ(GlobalVariablesInitializer(s.WithName("b")).name(), "b");
  EXPECT_EQ(LocalVariablesInitializer(s.WithName("c")).name(), "c");
  EXPECT_EQ(IsVariableInitialized(s.WithName("d"), v).name(), "d");
  EXPECT_EQ(AssertVariablesInitialized(s.WithName("e")).name(), "e");
  EXPECT_EQ(ReportUninitializedVariables(s.WithName("f"), std::vector<Variable>()).name(), "f");
  EXPECT_EQ(ops::Const(s.WithName("g"), 1).name(), "g");
  const ops::Branch read = [&](const Scope& inside) { return Outputs{inside.AsOutput(v)}; };
  EXPECT_EQ(ops::If(s.WithName("h"), v > 0, read, read)[0].name(), "h");
  EXPECT_EQ(ops::Case(s.WithName("i"), 0, {read})[0].name(), "i");
  EXPECT_EQ(ops::Call(s.WithName("j"), read)[0].name(), "j");
  const Outputs counted = ops::While(
      s.WithName("k"), {0}, [](const Scope&, const Outputs& x) { return x[0] < 2; },
      [](const Scope&, const Outputs& x) { return Outputs{x[0] + 1}; });
  EXPECT_EQ(counted[0].name(), "k");
  EXPECT_EQ(ReportUninitializedVariables(s.WithName("ready")).name(), "ready");
  EXPECT_TRUE(Holds(NewSession(s).Fetch("ready"), {"v"}));
}

TEST_F(InitializationTest, InitGroupsThemAll) {
  const Session session = NewSession(s);
  ASSERT_OK(session.RunTarget(Init(s)));
  EXPECT_TRUE(Holds(session.Fetch(y), 50));
}

TEST_F(InitializationTest, RunInitAddsNoNode) {
  const Session session = NewSession(s);
  const auto count_nodes = [&] {
    return internal::ScopeState::Of(s).builder->graph()->nodes().size();
  };
  const size_t before = count_nodes();
  for (int i = 0; i < 3; ++i) ASSERT_OK(session.RunInit());
  EXPECT_EQ(count_nodes(), before);
  EXPECT_TRUE(Holds(session.Fetch(y), 50));
}

TEST_F(InitializationTest, ARunnerFinishesThemBeforeAnyRead) {
  const Output x = ops::Placeholder(s, DType::kInt32);
  const Operation raise = v.AssignAdd(s, x);
  const Variable fed(s, "fed", x);
  for (const bool optimize : {false, true}) {
    const Session session = NewSession(s, {.optimize = optimize});
    const auto results = Session::Runner(session)
                             .Fetch(y)
                             .Fetch(fed)
                             .AddTarget(raise)
                             .Feed(x, 2)
                             .DoInitialization()
                             .Run();
    EXPECT_TRUE(Holds(results->at(0), 50));
    EXPECT_TRUE(Holds(results->at(1), 2));
    EXPECT_TRUE(Holds(session.Fetch(v), 7));
  }
}

TEST_F(InitializationTest, TheOptionDoesItOnceWhenThreadsRace) {
  const Operation raise = v.AssignAdd(s, 1);
  const Session session = NewSession(s, {.auto_initialize = true});
  std::latch ready(8);
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      ready.arrive_and_wait();
      EXPECT_OK(session.RunTarget(raise));
    });
  }
  threads.clear();
  EXPECT_TRUE(Holds(session.Fetch(Variable(s, "later", v * 2)), 26));
}

TEST_F(InitializationTest, TheOptionKeepsWhatWasRestoredOrShared) {
  const Server server = Server::CreateLocal();
  const Session first = NewSession(s, {.target = server.target(), .auto_initialize = true});
  ASSERT_OK(first.RunTarget(v.Assign(s, 8)));
  EXPECT_TRUE(
      Holds(NewSession(s, {.target = server.target(), .auto_initialize = true}).Fetch(v), 8));

  const training::Saver saver(s);
  const std::string path = *saver.Save(first, test::NewFolder() + "/model");
  const Variable unsaved(s, "unsaved", v + 1);
  const Session restored = NewSession(s, {.auto_initialize = true});
  ASSERT_OK(saver.Restore(restored, path));
  EXPECT_TRUE(Holds(restored.Fetch(unsaved), 9));
  EXPECT_TRUE(Holds(restored.Fetch(ops::LookupTableSizeV2(s, table)), 1));
}

TEST_F(InitializationTest, ASupervisorFillsTablesAfterARestoreToo) {
  const std::string logdir = test::NewFolder();
  for (const bool restores : {false, true}) {
    training::Supervisor supervisor(s, {.logdir = logdir});
    const Session session =
        *supervisor.Manage([](training::ManagedSession&) { return OkStatus(); });
    EXPECT_EQ(supervisor.restored(), restores);
    EXPECT_TRUE(Holds(session.Fetch(y), 50));
  }
}

TEST(InitAdd, DoesNothingEagerly) {
  const Scope s = Scope::NewEagerScope();
  const Variable v(s, "v", 1);
  InitAdd(s, v.AssignAdd(s, 1));
  EXPECT_OK(Init(s));
  EXPECT_TRUE(Holds(v.value(), 2));
}

}  // namespace
}  // namespace runnel
