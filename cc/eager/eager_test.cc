#include <malloc.h>

#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

class EagerTest : public testing::Test {
 protected:
  const Scope s = Scope::NewEagerScope();
};

TEST_F(EagerTest, RunsKernelsLoweringsAndNarrowTypes) {
  EXPECT_TRUE(Holds(ops::MatMul(s, {{1.0, 2.0}}, {{3.0, 4.0}}, {.transpose_b = true}), {{11}}));
  EXPECT_TRUE(Holds(ops::L2Loss(s, {3.0, 4.0}), 12.5));
  EXPECT_TRUE(Holds(s.AsOutput(100, DType::kInt8) + 100, -56));
  EXPECT_TRUE(Holds(ops::Where(s, {true, false, true}), {{0}, {2}}));
}

TEST_F(EagerTest, CallsThatDifferInAnythingDoNotShareAKernel) {
  const Output x = s.AsOutput({{1, 2}, {3, 4}});
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(Holds(ops::Sum(s, x, 0), {4, 6}));
    EXPECT_TRUE(Holds(ops::Sum(s, x, 1), {3, 7}));
    EXPECT_TRUE(Holds(ops::Sum(s, x, 1, {.keep_dims = true}), {{3}, {7}}));
    EXPECT_TRUE(Holds(ops::LeakyRelu(s, -1.0, {.alpha = 0.5}), -0.5));
    EXPECT_TRUE(Holds(ops::LeakyRelu(s, -1.0, {.alpha = 0.25}), -0.25));
    EXPECT_TRUE(Holds(
        s.Call("Const", {}, {{"value", Tensor::Scalar(round)}, {"dtype", DType::kInt32}}).output(0),
        round));
    EXPECT_ERROR(kInvalidArgument, "expected int32, but got float", x + 0.5);
    EXPECT_ERROR(kInvalidArgument, "does not fit in int32", x + (int64_t{1} << 40));
  }
}

TEST_F(EagerTest, AFailureHindersOnlyWhatUsesIt) {
  const Variable v(s, "v", 1.0);
  const Output bad = ops::Reshape(s, {1.0, 2.0}, {3});
  EXPECT_ERROR(kInvalidArgument, "eager_test.cc", bad);
  EXPECT_EQ(v.Assign(s, bad + 1).status().ToString(), bad.status().ToString());
  EXPECT_TRUE(Holds(v + 1, 2));
  EXPECT_ERROR(kInvalidArgument, "cannot reshape", s.TakeStatus());
  EXPECT_OK(s);
  EXPECT_ERROR(kInvalidArgument, "nothing can be fed", ops::Placeholder(s, DType::kFloat));
  EXPECT_ERROR(kInvalidArgument, "this Scope is eager",
               ops::Neg(s, ops::Const(Scope::NewRootScope(), 1)));
  EXPECT_ERROR(kInvalidArgument, "needs no Session", Session::Create(Scope::NewEagerScope()));
  EXPECT_ERROR(kInvalidArgument, "threads", Scope::NewEagerScope({.threads = -1}));
}

TEST_F(EagerTest, AValueKeepsWhatItHad) {
  const Variable v(s, "v", {1.0, 2.0});
  const Output before = v.value();
  v.AssignAdd(s, {1, 1});
  EXPECT_TRUE(Holds(before, {1, 2}));
  EXPECT_TRUE(Holds(v.value(), {2, 3}));

  std::vector<float> lent = {1, 2};
  const Output view = ops::Reshape(s, Tensor::Borrow<float>({2}, lent), {2, 1});
  lent[0] = 9;
  EXPECT_TRUE(Holds(view, {{1}, {2}}));
}

TEST_F(EagerTest, EachTableIsItsOwn) {
  const Output first = ops::MutableHashTableV2(s, DType::kInt32, DType::kInt32);
  const Output second = ops::MutableHashTableV2(s, DType::kInt32, DType::kInt32);
  ops::LookupTableInsertV2(s, first, {1}, {2});
  EXPECT_TRUE(Holds(ops::LookupTableSizeV2(s, first), 1));
  EXPECT_TRUE(Holds(ops::LookupTableSizeV2(s, second), 0));
}

TEST_F(EagerTest, AFailedConditionGivesAFailureForEachResult) {
  const auto pair = [](const Scope& in) { return Outputs{in.AsOutput(1), in.AsOutput(2)}; };
  EXPECT_ERROR(kInvalidArgument, "cannot reshape",
               ops::If(s, ops::Reshape(s, true, {2}), pair, pair).at(1));
}

TEST_F(EagerTest, ThreadsShareAScope) {
  const Variable total(s, "total", 0);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 500; ++i)
        total.AssignAdd(s, ops::Sum(s, ops::Fill(s, {i % 20}, 1), 0) - i % 20 + 1);
    });
  }
  threads.clear();
  EXPECT_TRUE(Holds(total.value(), 2000));
}

int64_t BytesInUse() { return static_cast<int64_t>(mallinfo2().uordblks); }

TEST_F(EagerTest, MemoryStaysFlat) {
  const Variable w(s, "w", {1.0, 2.0});
  training::Adam adam;
  Output chain = s.AsOutput(0.0);
  const auto run = [&](int first) {
    for (int step = first; step < first + 5000; ++step) {
      const GradientTape tape(s);
      chain = chain + ops::Sum(s.NewSubScope("a").NewSubScope("b"), ops::Fill(s, {step}, 0.0), 0);
      adam.Minimize(s, ops::L2Loss(s, w * chain));
    }
    return BytesInUse();
  };
  const int64_t warm = run(0);
  // The prepared ops come and go by the thousand.
  EXPECT_LT(run(5000) - warm, 3 << 20);
  EXPECT_OK(s);
}

template <typename T>
void ExpectPrints(const T& value, const std::string& expected) {
  EXPECT_EQ((std::ostringstream() << value).str(), expected);
  EXPECT_EQ(absl::StrCat(value), expected);
  EXPECT_EQ(testing::PrintToString(value), expected);
}

TEST_F(EagerTest, ValuesAndVariablesPrint) {
  const Variable v(s, "v", {1.0, 2.0});
  ExpectPrints(v, "<runnel.Variable 'v' shape=(2,) dtype=float32, value=[1. 2.]>");
  ExpectPrints(v.value(), "runnel.Tensor([1. 2.], shape=(2,), dtype=float32)");
  ExpectPrints(v.handle(), "runnel.Tensor(<unprintable>, shape=(), dtype=resource)");
  ExpectPrints(Variable(s, "m", {{1}, {20}}),
               "<runnel.Variable 'm' shape=(2, 1) dtype=int32, value=\n[[ 1]\n [20]]>");
  ExpectPrints(Variable(s, "list", ops::EmptyTensorList(s, -1, -1, DType::kFloat)),
               "<runnel.Variable 'list' shape=() dtype=variant, value=<unprintable>>");

  const Scope graph = Scope::NewRootScope();
  ExpectPrints(Variable(graph, "v", {1.0, 2.0}), "<runnel.Variable 'v' shape=(2,) dtype=float32>");
  ExpectPrints(ops::Placeholder(graph.WithName("x"), DType::kDouble, {.shape = {-1, 3}}),
               "runnel.Output(\"x\", shape=(None, 3), dtype=float64)");
}

}  // namespace
}  // namespace runnel
