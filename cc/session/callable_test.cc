#include <thread>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::TensorOf;

class CallableTest : public testing::Test {
 protected:
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s.WithName("x"), DType::kFloat, {.shape = {-1}});
  const Variable total{s, "total", 0.0};
  const Output doubled = ops::Mul(s.WithName("doubled"), x, 2);
  const Operation add = total.AssignAdd(s, ops::Sum(s, x, 0));
  const Session session = test::NewSession(s, {.auto_initialize = true});
  const Tensor input = TensorOf({1.0, 0.0, 3.0});
};

TEST_F(CallableTest, RunsItsFetchesAndTargetsButWarmsUpWithNoEffect) {
  const Callable callable =
      *Callable::Create(session, {.feeds = {"x"}, .fetches = {doubled}, .targets = {add}});
  ASSERT_OK(callable.WarmUp({{3}}));
  EXPECT_TRUE(Holds(session.Fetch(total), 0));
  EXPECT_TRUE(Holds(callable.Run({&input, 1})->at(0), {2, 0, 6}));
  EXPECT_TRUE(Holds(session.Fetch(total), 4));
}

TEST_F(CallableTest, WritesResultsOfEveryKindIntoTheCallersBuffers) {
  const Callable callable = *Callable::Create(
      session,
      {.feeds = {x}, .fetches = {doubled, x, ops::ExpandDims(s, doubled, 0), ops::Where(s, x)}});
  std::array<std::array<float, 4>, 3> floats = {};
  std::array<int64_t, 3> positions = {};
  std::array buffers = {OutputBuffer(std::span(floats[0])), OutputBuffer(std::span(floats[1])),
                        OutputBuffer(std::span(floats[2])), OutputBuffer(std::span(positions))};
  ASSERT_OK(callable.RunInto({&input, 1}, buffers));
  EXPECT_EQ(floats, (decltype(floats){{{2, 0, 6, 0}, {1, 0, 3, 0}, {2, 0, 6, 0}}}));
  EXPECT_EQ(positions, (std::array<int64_t, 3>{0, 2, 0}));
  EXPECT_EQ(buffers[2].shape(), Shape({1, 3}));
  EXPECT_EQ(buffers[3].shape(), Shape({2, 1}));
  const Tensor other = TensorOf({5.0, 5.0, 5.0});
  EXPECT_TRUE(Holds(callable.Run({&other, 1})->at(0), {10, 10, 10}));
  EXPECT_EQ(floats[2][0], 2);
}

TEST_F(CallableTest, NamesWhatIsWrong) {
  EXPECT_ERROR(kNotFound, "'nothing'", Callable::Create(session, {.fetches = {"nothing"}}));
  EXPECT_ERROR(kInvalidArgument, "must feed a value for 'x'",
               Callable::Create(session, {.fetches = {doubled}}));
  const Callable callable = *Callable::Create(session, {.feeds = {x}, .fetches = {doubled}});
  const Tensor integers = TensorOf({1, 2});
  EXPECT_ERROR(kInvalidArgument, "has 1 feeds, but is given 0", callable.Run({}));
  EXPECT_ERROR(kInvalidArgument, "'x' must be float[?], but is int32[2]",
               callable.Run({&integers, 1}));
  EXPECT_ERROR(kInvalidArgument, "but is float[?]", callable.WarmUp({{-1}}));
  EXPECT_ERROR(kDeadlineExceeded, "deadline",
               callable.Run({&input, 1}, {.timeout = Duration::Seconds(0)}));
  std::array<float, 3> floats = {};
  std::array<double, 3> doubles = {};
  const auto into = [&](const Tensor& from, OutputBuffer buffer) {
    return callable.RunInto({&from, 1}, {&buffer, 1});
  };
  EXPECT_ERROR(kInvalidArgument, "its buffer holds 2 elements",
               into(input, OutputBuffer(std::span(floats).first(2))));
  EXPECT_ERROR(kInvalidArgument, "is float, but its buffer is double",
               into(input, OutputBuffer(std::span(doubles))));
  EXPECT_ERROR(kInvalidArgument, "overlaps",
               into(*Tensor::Borrow<float>({3}, floats), OutputBuffer(std::span(floats))));
}

class CompiledGraphTest : public testing::Test {
 protected:
  const Scope s = Scope::NewRootScope();
  const Argument pair = Argument::Parameter(DType::kFloat, {2});
  const Argument variable = Argument::Variable(DType::kFloat, {2});
};

TEST_F(CompiledGraphTest, BindsEachKindOfArgumentAndReportsWhatItUpdates) {
  const Output x = ops::Arg(s, DType::kFloat, 0);
  const Output shape = ops::Arg(s, DType::kInt32, 1);
  const Output only_read = ops::Arg(s, DType::kResource, 2);
  const Output written = ops::Arg(s, DType::kResource, 3);
  ops::AssignAddVariableOp(s, ops::Identity(s, written), x * 10);
  ops::Retval(s, shape, 1);
  ops::Retval(s, ops::Reshape(s, x + ops::ReadVariableOp(s, only_read, DType::kFloat), shape), 0);
  const CompiledGraph f =
      *CompiledGraph::Compile(s, {pair, Argument::Constant(TensorOf({2, 1})), variable, variable});
  EXPECT_EQ(f.updated_arguments(), std::vector{3});
  const std::vector<Tensor> inputs = {TensorOf({1.0, 2.0}), TensorOf({3.0, 4.0}),
                                      TensorOf({5.0, 6.0})};
  const CompiledResults results = *f.Run(inputs);
  EXPECT_TRUE(Holds(results.values.at(0), *Tensor::FromValues<float>({2, 1}, {4, 6})));
  EXPECT_TRUE(Holds(results.values.at(1), {2, 1}));
  ASSERT_EQ(results.updates.size(), 1);
  EXPECT_EQ(results.updates[0].argument, 3);
  EXPECT_TRUE(Holds(results.updates[0].value, {15, 26}));
  EXPECT_TRUE(Holds(inputs[2], {5, 6}));
  EXPECT_ERROR(kFailedPrecondition, "'argument 2' is uninitialized",
               f.Run(std::vector{inputs[0], Tensor(), inputs[2]}));
}

TEST_F(CompiledGraphTest, KeepsSendsThatNoResultDependsOn) {
  const Output x = ops::Arg(s, DType::kFloat, 0);
  ops::Send(s, x * 2, "doubled");
  ops::HostSend(s, -x, "negated");
  ops::Retval(s, x + ops::Recv(s, DType::kFloat, "reply"), 0);
  const CompiledGraph f = *CompiledGraph::Compile(s, {pair});
  const Tensor input = TensorOf({1.0, 2.0});
  const Rendezvous rendezvous;
  const std::jthread peer([&] {
    while (!rendezvous.TryReceive("negated").ok()) std::this_thread::yield();
    EXPECT_OK(rendezvous.Send("reply", TensorOf({10.0, 20.0})));
  });
  EXPECT_TRUE(Holds(f.Run({&input, 1}, {.rendezvous = &rendezvous})->values.at(0), {11, 22}));
  EXPECT_TRUE(Holds(rendezvous.TryReceive("doubled"), {2, 4}));
  EXPECT_ERROR(kNotFound, "'doubled'", rendezvous.TryReceive("doubled"));
  EXPECT_ERROR(kFailedPrecondition, "no rendezvous", f.Run({&input, 1}));
  EXPECT_ERROR(kDeadlineExceeded, "deadline",
               f.Run({&input, 1}, {.timeout = Duration::Seconds(0.01), .rendezvous = &rendezvous}));
}

TEST_F(CompiledGraphTest, ReturnsAFailureToBindAVariable) {
  ops::Retval(s, ops::ReadVariableOp(s, ops::Arg(s, DType::kResource, 0), DType::kFloat), 0);
  EXPECT_ERROR(kInvalidArgument, "argument 0: it is float, but its _Arg node is resource",
               CompiledGraph::Compile(s, {pair}));
  EXPECT_ERROR(kInvalidArgument, "wrong dtype",
               CompiledGraph::Compile(s, {Argument::Variable(DType::kInt32, {2})}));
  EXPECT_ERROR(kInvalidArgument, "argument 0: it cannot be of type",
               CompiledGraph::Compile(s, {Argument::Variable(DType::kInvalid, {2})}));
  EXPECT_ERROR(kInvalidArgument, "1 _Arg nodes, but 2 arguments",
               CompiledGraph::Compile(s, {variable, variable}));
  const Tensor longer = TensorOf({1.0, 2.0, 3.0});
  EXPECT_ERROR(kInvalidArgument, "argument 0 must be float[2], but is float[3]",
               CompiledGraph::Compile(s, {variable})->Run({&longer, 1}));
  ops::Arg(s, DType::kFloat, 2);
  EXPECT_ERROR(kInvalidArgument, "no _Arg node has the index 1",
               CompiledGraph::Compile(s, {variable, pair}));
}

}  // namespace
}  // namespace runnel
