#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::NewSession;

class SessionTest : public testing::Test {
 protected:
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s.WithName("x"), DType::kFloat, {.shape = {-1, 2}});
  const Output scale = ops::PlaceholderWithDefault(s.WithName("scale"), 2.0, {});
  const Output scaled = ops::Mul(s.WithName("scaled"), x, scale);
  const Output total = ops::Sum(s.WithName("total"), scaled, {0, 1});
  const Session session = NewSession(s);
};

TEST_F(SessionTest, FeedsAndFetchesByValueOrName) {
  EXPECT_TRUE(Holds(session.Fetch(total, {{x, {{1, 2}, {3, 4}}}}), 20));
  EXPECT_TRUE(Holds(session.Fetch("total:0", {{"x", {{1, 2}}}, {"scale", 10}}), 30));
  const auto repeated =
      session.Run({.feeds = {{x, {{1, 2}}}}, .fetches = {total, x, total}, .targets = {x}});
  EXPECT_TRUE(Holds(repeated->at(1), {{1, 2}}));
  EXPECT_TRUE(Holds(repeated->at(2), 6));
  EXPECT_TRUE(session.Run({})->empty());
}

TEST_F(SessionTest, FeedingAValueCutsOffWhatItCameFrom) {
  EXPECT_TRUE(Holds(session.Fetch(total, {{scaled, {{5, 6}}}}), 11));
}

TEST_F(SessionTest, OneOutputOfANodeCanBeFedWhileAnotherIsComputed) {
  const auto [loss, backprop] = ops::SparseSoftmaxCrossEntropyWithLogits(s, x, {0});
  const auto results =
      session.Run({.feeds = {{x, {{0, 0}}}, {loss, {9}}}, .fetches = {loss, backprop}});
  EXPECT_TRUE(Holds(results->at(0), {9}));
  EXPECT_TRUE(Holds(results->at(1), {{-0.5, 0.5}}));
}

TEST_F(SessionTest, ExplainsWrongFeeds) {
  const Output y = ops::Placeholder(s.WithName("y"), DType::kInt64);
  EXPECT_ERROR(kInvalidArgument, "must feed a value for 'x' (float[?,2]), 'y' (int64<unknown>)",
               session.Run({.fetches = {total, y}}));
  EXPECT_ERROR(kInvalidArgument, "the feed for 'x': expected float, but got int32",
               session.Fetch(total, {{x, Tensor::Zeros(DType::kInt32, {1, 2})}}));
  EXPECT_ERROR(kInvalidArgument, "the feed for 'x': expected the shape [?,2], but got [3]",
               session.Fetch(total, {{x, {1, 2, 3}}}));
  EXPECT_ERROR(kInvalidArgument, "has no value", session.Fetch(total, {{x, Tensor()}}));
  EXPECT_ERROR(kInvalidArgument, "'x' is fed twice",
               session.Fetch(total, {{x, {{1, 2}}}, {"x", {{1, 2}}}}));
  EXPECT_ERROR(kInvalidArgument, "cannot be fed", session.Fetch(total, {{Variable(s, "v", 1), 2}}));
}

TEST_F(SessionTest, AMismatchThatOnlyTheFeedsShowNamesTheLineThatBuiltTheNode) {
  const int line = __LINE__ + 1;
  const Output product = ops::MatMul(s.WithName("product"), x, x);
  EXPECT_ERROR(kInvalidArgument, "session_test.cc:" + std::to_string(line) + ": node 'product'",
               session.Fetch(product, {{x, {{1, 2}}}}));
}

TEST_F(SessionTest, ExplainsWrongNames) {
  ops::NoOp(s.WithName("nothing"));
  EXPECT_ERROR(kNotFound, "no node named 'totl'", session.Fetch("totl"));
  EXPECT_ERROR(kNotFound, "no node named 'y'", session.Fetch(total, {{"y:0", 1}}));
  EXPECT_ERROR(kNotFound, "no node named 'train'", session.RunTarget("train"));
  EXPECT_ERROR(kInvalidArgument, "'total:1' is not a value", session.Fetch("total:1"));
  EXPECT_ERROR(kInvalidArgument, "has 0 outputs", session.Fetch("nothing"));
  EXPECT_ERROR(kInvalidArgument, "is empty", session.Fetch(Output()));
  EXPECT_ERROR(kInvalidArgument, "is empty", session.RunTarget(Operation()));
  EXPECT_ERROR(kInvalidArgument, "another graph",
               session.Fetch(ops::Const(Scope::NewRootScope(), 1)));
}

TEST_F(SessionTest, RefusesAGraphWhoseScopeHasFailed) {
  const Output bad = ops::Sum(s, x, 5);
  EXPECT_ERROR(kInvalidArgument, "but is 5", session.Fetch(scale));
  EXPECT_ERROR(kInvalidArgument, "but is 5", Session::Create(s));
  s.TakeStatus().IgnoreError();
  EXPECT_OK(session.Fetch(scale));
  EXPECT_ERROR(kInvalidArgument, "but is 5", session.Fetch(bad));
}

TEST_F(SessionTest, ExplainsWrongOptions) {
  EXPECT_ERROR(kInvalidArgument, "threads must be", Session::Create(s, {.threads = -1}));
  EXPECT_ERROR(kInvalidArgument, "not a session target",
               Session::Create(s, {.target = "localhost"}));
  const std::string gone = Server::CreateLocal().target();
  EXPECT_ERROR(kUnavailable, "no server", Session::Create(s, {.target = gone}));
}

TEST_F(SessionTest, ATypeWithoutAKernelIsUnimplemented) {
  EXPECT_ERROR(kUnimplemented, "(Relu): the op has no kernel for uint64",
               session.Fetch(ops::Relu(s, ops::Const(s, 1, DType::kUInt64))));
}

TEST(Session, OutlivesItsScope) {
  const auto [session, value] = [] {
    const Scope s = Scope::NewRootScope();
    const Variable v(s, "v", {"a", "b"});
    return std::pair(test::InitializedSession(s), v.value());
  }();
  EXPECT_TRUE(Holds(session.Fetch(value), {"a", "b"}));
}

}  // namespace
}  // namespace runnel
