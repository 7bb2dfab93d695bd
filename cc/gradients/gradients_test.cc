#include "runnel/extension.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::Numbers;
using X = const std::vector<Output>&;
using S = const Scope&;

struct Case {
  const char* name;
  std::vector<Shape> shapes;
  std::function<Output(S, X)> build;
};

std::vector<Case> Cases() {
  const auto unary = [](const char* op) {
    return Case{op, {{2, 3}}, [op](S s, X x) { return s.Call(op, {x[0]}).output(0); }};
  };
  const auto binary = [](const char* op) {
    return Case{
        op, {{2, 1, 3}, {4, 1}}, [op](S s, X x) { return s.Call(op, {x[0], x[1]}).output(0); }};
  };
  const auto matmul = [](const char* name, bool ta, bool tb) {
    return Case{
        name, {ta ? Shape{3, 2} : Shape{2, 3}, tb ? Shape{4, 3} : Shape{3, 4}}, [=](S s, X x) {
          return ops::MatMul(s, x[0], x[1], {.transpose_a = ta, .transpose_b = tb});
        }};
  };
  return {
      unary("Identity"),
      unary("Neg"),
      unary("Square"),
      unary("Sqrt"),
      unary("Exp"),
      unary("Log"),
      unary("Tanh"),
      unary("Sigmoid"),
      unary("Softmax"),
      unary("L2Loss"),
      binary("AddV2"),
      binary("Sub"),
      binary("Mul"),
      binary("RealDiv"),
      binary("Maximum"),
      binary("Minimum"),
      binary("SquaredDifference"),
      matmul("MatMul", false, false),
      matmul("MatMulTA", true, false),
      matmul("MatMulTB", false, true),
      matmul("MatMulTATB", true, true),
      {"Relu", {{7}}, [](S s, X x) { return ops::Relu(s, ops::Sub(s, x[0], 1)); }},
      {"AddN", {{2}, {2}}, [](S s, X x) { return ops::AddN(s, {x[0], x[1], x[0]}); }},
      {"SelectV2",
       {{2, 3}, {}},
       [](S s, X x) { return ops::SelectV2(s, {true, false, true}, x[0], x[1]); }},
      {"Reshape",
       {{2, 3}},
       [](S s, X x) { return ops::ExpandDims(s, ops::Reshape(s, x[0], {-1, 2}), 1); }},
      {"BroadcastTo", {{3, 1}}, [](S s, X x) { return ops::BroadcastTo(s, x[0], {2, 3, 4}); }},
      {"Fill", {{}}, [](S s, X x) { return ops::Fill(s, {2, 2}, x[0]); }},
      {"Default", {{2}}, [](S s, X x) { return ops::PlaceholderWithDefault(s, x[0], {2}); }},
      {"Sum", {{2, 3, 4}}, [](S s, X x) { return ops::Sum(s, x[0], {0, -1}); }},
      {"SumOfScalar", {{}}, [](S s, X x) { return ops::Sum(s, x[0], {}); }},
      {"Mean",
       {{2, 3, 4}},
       [](S s, X x) { return ops::Mean(s, x[0], int64_t{1}, {.keep_dims = true}); }},
      {"Max", {{3, 4}}, [](S s, X x) { return ops::Max(s, x[0], -2); }},
      {"BiasAdd", {{2, 2, 3}, {3}}, [](S s, X x) { return ops::BiasAdd(s, x[0], x[1]); }},
      {"Conv2D",
       {{2, 5, 4, 2}, {3, 2, 2, 3}},
       [](S s, X x) { return ops::Conv2D(s, x[0], x[1], {1, 2, 1, 1}, "SAME"); }},
      {"DilatedConv2D",
       {{1, 5, 5, 1}, {2, 2, 1, 2}},
       [](S s, X x) {
         return ops::Conv2D(
             s, x[0], x[1], {1, 1, 2, 1}, "EXPLICIT",
             {.explicit_paddings = {0, 0, 1, 0, 2, 1, 0, 0}, .dilations = {1, 2, 3, 1}});
       }},
      {"MaxPool",
       {{2, 5, 4, 2}},
       [](S s, X x) { return ops::MaxPool(s, x[0], {1, 3, 2, 1}, {1, 2, 1, 1}, "SAME"); }},
      {"AvgPool",
       {{2, 5, 4, 2}},
       [](S s, X x) { return ops::AvgPool(s, x[0], {1, 3, 2, 1}, {1, 2, 1, 1}, "SAME"); }},
      {"CrossEntropy",
       {{2, 4}},
       [](S s, X x) { return ops::SparseSoftmaxCrossEntropyWithLogits(s, x[0], {3, 0}).loss; }},
      {"SharedValue",
       {{3}},
       [](S s, X x) { return ops::Mul(s, ops::Exp(s, x[0]), ops::Sum(s, x[0], 0)); }},
      {"SecondOrder",
       {{3}},
       [](S s, X x) { return Gradients(s, {ops::Mul(s, x[0], ops::Exp(s, x[0]))}, {x[0]})[0]; }},
  };
}

class GradientTest : public testing::TestWithParam<std::tuple<Case, bool>> {};

// Weighs the outputs at random, so that a gradient which mixes them up does not pass.
TEST_P(GradientTest, MatchesFiniteDifferences) {
  const auto& [op, shapes_are_known] = GetParam();
  const Scope s = Scope::NewRootScope();
  std::vector<Output> xs;
  std::vector<Feed> feeds;
  for (const Shape& shape : op.shapes) {
    xs.push_back(ops::Placeholder(s, DType::kDouble,
                                  {.shape = shapes_are_known ? shape : Shape::UnknownRank()}));
    feeds.push_back({xs.back(), test::RandomTensor(DType::kDouble, shape, xs.size(), 0.5, 1.5)});
  }
  const Output y = op.build(s, xs);
  const Output weights =
      ops::StatelessRandomNormal(s, ops::Shape(s, y), {1, 2}, {.dtype = DType::kDouble});
  const Output weighed = ops::Sum(s, ops::Reshape(s, ops::Mul(s, y, weights), {-1}), 0);
  const std::vector<Output> gradients = Gradients(s, {y}, xs, {.upstream = {weights}});
  const Session session = test::NewSession(s);

  constexpr double kStep = 1e-6;
  for (size_t input = 0; input < xs.size(); ++input) {
    const std::vector<double> point = Numbers(test::TensorOf(feeds[input].value));
    const auto moved = [&](size_t element, double step) {
      std::vector<double> numbers = point;
      numbers[element] += step;
      std::vector<Feed> changed = feeds;
      changed[input].value = test::FromNumbers(DType::kDouble, op.shapes[input], numbers);
      return *session.Fetch(weighed, changed)->scalar<double>();
    };
    std::vector<double> slopes(point.size());
    for (size_t i = 0; i < point.size(); ++i)
      slopes[i] = (moved(i, kStep) - moved(i, -kStep)) / (2 * kStep);
    EXPECT_TRUE(Holds(session.Fetch(gradients[input], feeds),
                      test::FromNumbers(DType::kDouble, op.shapes[input], slopes), 1e-7))
        << "input " << input;
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, GradientTest,
                         testing::Combine(testing::ValuesIn(Cases()), testing::Bool()),
                         [](const auto& each) {
                           return std::get<0>(each.param).name +
                                  std::string(std::get<1>(each.param) ? "" : "OfUnknownShape");
                         });

TEST(Gradients, AddUpOverEveryReadOfAVariable) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", {1.0, 2.0, 3.0});
  const Output picked = ops::ResourceGather(s, v, {2, 2, 0}, DType::kFloat);
  const Output widened = ops::Cast(
      s, ops::Mul(s, v, ops::internal::UnsafeReadVariable(s, v, DType::kFloat)), DType::kDouble);
  const Output gradient = Gradients(s, {picked, widened}, {v})[0];
  EXPECT_TRUE(Holds(test::InitializedSession(s).Fetch(gradient), test::TensorOf({3.0, 4.0, 8.0})));
}

TEST(Gradients, AreEmptyWithoutAFloatingPointPath) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Const(s, 1.5);
  const Output rounded = ops::Cast(s, ops::Cast(s, x, DType::kInt32), DType::kFloat);
  EXPECT_TRUE(Gradients(s, {rounded, ops::StopGradient(s, x), ops::Const(s, 2.0)}, {x})[0].empty());
  EXPECT_OK(s);
}

RUNNEL_GRADIENT("TanhGrad", NoGradients);
RUNNEL_GRADIENT("TanhGrad", NoGradients);

TEST(Gradients, ExplainMistakes) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Const(s, {{1.0, 2.0}});
  const Output y = ops::Neg(s, x);
  EXPECT_ERROR(kUnimplemented, "cannot differentiate 'ReluGrad': op ReluGrad has no gradient",
               Gradients(s, {ops::ReluGrad(s, x, x)}, {x})[0]);
  EXPECT_ERROR(kAlreadyExists, "two gradients", Gradients(s, {ops::TanhGrad(s, x, x)}, {x})[0]);
  EXPECT_ERROR(
      kUnimplemented, "no second-order",
      Gradients(s, {ops::SparseSoftmaxCrossEntropyWithLogits(s, x, {0}).backprop}, {x})[0]);
  EXPECT_ERROR(kInvalidArgument, "is int32, so it cannot be differentiated",
               Gradients(s, {ops::Size(s, x)}, {x})[0]);
  EXPECT_ERROR(kInvalidArgument, "must be float[1,2], but is float[]",
               Gradients(s, {y}, {x}, {.upstream = {ops::Const(s, 1.0)}})[0]);
  EXPECT_ERROR(kInvalidArgument, "an Output or a Variable", Gradients(s, {y}, {1.0})[0]);
  EXPECT_ERROR(kInvalidArgument, "another graph",
               Gradients(s, {y}, {ops::Const(Scope::NewRootScope(), 1.0)})[0]);
  EXPECT_ERROR(kInvalidArgument, "is empty", Gradients(s, {Output()}, {x})[0]);
}

}  // namespace
}  // namespace runnel
