#include <cmath>

#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;
using test::InitializedSession;
using test::RandomTensor;

// Takes a weight, its gradient, the step's number and two slots, and changes the weight.
using Rule = void (*)(double& w, double g, int t, std::array<double, 2>& slots);

// The loss is sum(w^2) / 2, whose gradient is w itself.
void ExpectFollows(Optimizer&& optimizer, Rule rule, DType dtype) {
  const Scope s = Scope::NewRootScope();
  const Tensor initial = RandomTensor(dtype, {70001}, 0);
  const Variable w(s, "w", initial);
  const Variable step = GetOrCreateGlobalStep(s);
  const Operation train = optimizer.Minimize(s, ops::L2Loss(s, w), {.global_step = step});
  const Session session = InitializedSession(s, {.threads = 3});
  for (int t = 1; t <= 5; ++t) ASSERT_OK(session.RunTarget(train));

  std::vector<double> expected = test::Numbers(initial);
  for (double& weight : expected) {
    std::array<double, 2> slots = {};
    for (int t = 1; t <= 5; ++t) rule(weight, weight, t, slots);
  }
  EXPECT_TRUE(Holds(session.Fetch(w), test::FromNumbers(dtype, initial.shape(), expected), 1e-5));
  EXPECT_TRUE(Holds(session.Fetch(step), 5));
}

class OptimizerRule : public testing::TestWithParam<DType> {};

TEST_P(OptimizerRule, Sgd) {
  ExpectFollows(
      Sgd({.learning_rate = 0.1}), [](double& w, double g, int, auto&) { w -= 0.1 * g; },
      GetParam());
}

TEST_P(OptimizerRule, Momentum) {
  ExpectFollows(
      Momentum({.learning_rate = 0.1, .momentum = 0.8}),
      [](double& w, double g, int, auto& slots) { w -= 0.1 * (slots[0] = 0.8 * slots[0] + g); },
      GetParam());
}

TEST_P(OptimizerRule, Nesterov) {
  ExpectFollows(
      Momentum({.learning_rate = 0.1, .nesterov = true}),
      [](double& w, double g, int, auto& slots) {
        w -= 0.1 * (g + 0.9 * (slots[0] = 0.9 * slots[0] + g));
      },
      GetParam());
}

TEST_P(OptimizerRule, Adam) {
  ExpectFollows(
      Adam({.learning_rate = 0.01, .epsilon = 1e-3}),
      [](double& w, double g, int t, auto& slots) {
        auto& [m, v] = slots;
        m = 0.9 * m + 0.1 * g;
        v = 0.999 * v + 0.001 * g * g;
        w -= 0.01 * std::sqrt(1 - std::pow(0.999, t)) / (1 - std::pow(0.9, t)) * m /
             (std::sqrt(v) + 1e-3);
      },
      GetParam());
}

TEST_P(OptimizerRule, Adagrad) {
  ExpectFollows(
      Adagrad({.learning_rate = 0.1, .initial_accumulator = 0.3, .epsilon = 0.05}),
      [](double& w, double g, int, auto& slots) {
        slots[0] += g * g;
        w -= 0.1 * g / (std::sqrt(0.3 + slots[0]) + 0.05);
      },
      GetParam());
}

INSTANTIATE_TEST_SUITE_P(Types, OptimizerRule, testing::Values(DType::kFloat, DType::kDouble),
                         testing::PrintToStringParamName());

TEST(Optimizer, AWarmStepCopiesNoVariable) {
  const Scope s = Scope::NewRootScope();
  const Variable first(s, "first", RandomTensor(DType::kFloat, {64}, 1));
  const Variable second(s, "second", RandomTensor(DType::kFloat, {8, 8}, 2));
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output view = ops::Reshape(s, first, {8, 8});
  const Output loss = ops::L2Loss(s, ops::MatMul(s, ops::Tanh(s, ops::MatMul(s, x, view)), second));
  const Operation train = Adam().Minimize(s, loss, {.global_step = GetOrCreateGlobalStep(s)});
  // Created after the update, but it uses an earlier read, so the update must wait for it.
  const Output norm = ops::L2Loss(s, view);

  const Session session = InitializedSession(s);
  const std::vector<Variable> variables = GlobalVariables(s);
  const auto step_and_find_buffers = [&] {
    EXPECT_OK(session.Run({.feeds = {{x, RandomTensor(DType::kFloat, {4, 8}, 3)}},
                           .fetches = {loss, norm},
                           .targets = {train}}));
    std::vector<const void*> buffers;
    for (const Tensor& value : *session.Run({.fetches = {variables.begin(), variables.end()}}))
      buffers.push_back(value.data());
    return buffers;
  };
  // A copy is made while the original is alive, so it would have another address.
  const std::vector<const void*> warm = step_and_find_buffers();
  EXPECT_EQ(warm.size(), 9U);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(step_and_find_buffers(), warm);

  const Tensor held = *session.Fetch(first);
  const std::vector<double> before = test::Numbers(held);
  EXPECT_NE(step_and_find_buffers()[0], warm[0]);
  EXPECT_EQ(test::Numbers(held), before);
}

TEST(Optimizer, EveryGradientSeesTheWeightsFromBeforeTheStep) {
  const Scope s = Scope::NewRootScope();
  const Variable a(s, "a", 2.0);
  const Variable b(s, "b", 3.0);
  const Variable unused(s, "unused", 7.0);
  const Variable rate(s, "rate", 1.0, {.trainable = false, .dtype = DType::kDouble});
  const Output loss = ops::Mul(s, a, b);
  const Operation train = Sgd({.learning_rate = rate}).Minimize(s, loss);
  const Session session = InitializedSession(s);
  EXPECT_TRUE(Holds(session.Run({.fetches = {loss}, .targets = {train}})->at(0), 6));
  EXPECT_TRUE(Holds(session.Fetch(ops::Pack(s, {a, b, unused})), {-1, 1, 7}));
}

TEST(Optimizer, ReusesItsSlots) {
  const Scope s = Scope::NewRootScope();
  const Variable w(s.NewSubScope("layer"), "w", 1.0);
  Adam adam;
  adam.Minimize(s, ops::Square(s, w));
  adam.Minimize(s.NewSubScope("again"), ops::Exp(s, w));
  std::vector<std::string> names;
  for (const Variable& variable : GlobalVariables(s)) names.push_back(variable.name());
  EXPECT_EQ(names, (std::vector<std::string>{"layer/w", "layer/w/Adam", "layer/w/Adam_1",
                                             "beta1_power", "beta2_power"}));
}

TEST(Optimizer, AddsNothingAfterAMistake) {
  const Scope s = Scope::NewRootScope();
  const Variable w(s, "w", 1.0);
  const Output one = ops::Const(s, 1.0);
  EXPECT_ERROR(kInvalidArgument, "cannot reshape", Adam().Minimize(s, ops::Reshape(s, w, {2})));
  EXPECT_ERROR(kInvalidArgument, "none of the variables has a gradient", Adam().Minimize(s, one));
  EXPECT_ERROR(kInvalidArgument, "given twice", Adam().Apply(s, {{one, w}, {one, w}}));
  EXPECT_EQ(GlobalVariables(s).size(), 1U);
  EXPECT_ERROR(kInvalidArgument, "must be in [0, 1)", Adam({.beta2 = 1}).Apply(s, {{one, w}}));
  EXPECT_ERROR(kInvalidArgument, "the learning rate must be a scalar",
               Sgd({.learning_rate = Input({1, 2})}).Apply(s, {{one, w}}));
}

}  // namespace
}  // namespace runnel::training
