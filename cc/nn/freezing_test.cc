// Freezing, summaries, and where an error in a weight is blamed.

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::nn {
namespace {

using test::Holds;
using Names = std::vector<std::string>;
using Outputs = std::vector<Output>;

// The variables that get a gradient.
Names Trained(const Scope& s, const Layer& model, bool lists_them = false) {
  const GradientTape tape(s);
  const Output loss = ops::L2Loss(s, model(s, {{1.0}, {3.0}}, {.training = true}));
  Names names;
  for (const GradientAndVariable& each :
       VariableGradients(s, loss, lists_them ? std::optional(model.variables()) : std::nullopt)) {
    if (each.gradient.ok()) names.push_back(each.variable.name());
  }
  return names;
}

Layer Scale(const Scope& s, const char* name) {
  return Dense(s.WithName(name), {.units = 1, .use_bias = false, .initializer = Constant(2)});
}

using FreezingTest = test::BothModes;

TEST_P(FreezingTest, GradientsPassThroughAFrozenLayerButNotToIt) {
  const Layer middle = Scale(s, "b");
  const Sequential model = {Scale(s, "a"), middle, Scale(s, "c")};
  middle.Freeze();
  EXPECT_EQ(Trained(s, model), (Names{"a/kernel", "c/kernel"}));
  EXPECT_EQ(Trained(s, model, /*lists_them=*/true), (Names{"a/kernel", "c/kernel"}));
  EXPECT_EQ(TrainableVariables(s).size(), 2U);
  middle.Unfreeze();
  EXPECT_EQ(Trained(s, model), (Names{"a/kernel", "b/kernel", "c/kernel"}));
}

TEST_P(FreezingTest, TheLatestCallHoldsEvenBeforeThereAreWeights) {
  const Layer first = Scale(s, "a");
  const Layer second = Scale(s, "b");
  const Layer model = [=](const Scope& in, const Output& x) { return second(in, first(in, x)); };
  first.Unfreeze();
  model.Freeze();
  second.Unfreeze();
  EXPECT_EQ(Trained(s, model), Names{"b/kernel"});
  model.Unfreeze();
  EXPECT_EQ(Trained(s, model), (Names{"a/kernel", "b/kernel"}));
}

// As in Keras, where dropout goes on too.
TEST_P(FreezingTest, AFrozenBatchNormWorksAsInInference) {
  const BatchNorm norm(s, {.momentum = 0.5, .epsilon = 0});
  const Layer model(
      [=](const Scope& in, const Output& x, const Mode& mode) { return norm(in, x, mode); });
  model.Freeze();
  EXPECT_TRUE(Holds(ValueOf(model(s, {{1.0}, {3.0}}, {.training = true})), {{1}, {3}}, 1e-6));
  const Variable moving_mean = norm.variables()[2];
  EXPECT_TRUE(Holds(ValueOf(moving_mean.Read(s)), {0}));
  model.Unfreeze();
  EXPECT_TRUE(Holds(ValueOf(model(s, {{1.0}, {3.0}}, {.training = true})), {{-1}, {1}}, 1e-6));
  EXPECT_TRUE(Holds(ValueOf(moving_mean.Read(s)), {1}));

  const Dropout dropout(s, {.rate = 0.5});
  dropout.Freeze();
  const Output dropped = dropout(s, ops::Fill(s, {100}, 1.0), {.training = true});
  EXPECT_TRUE(Holds(ValueOf(ops::Min(s, dropped, 0)), 0));
}

TEST_P(FreezingTest, ASummaryHasEachLayerWithItsShapeAndWeights) {
  const Sequential base = {Conv2D(s, {.filters = 4}), BatchNorm(s)};
  const Sequential model = {base, MaxPool2D(), Flatten, Dense(s.WithName("head"), {.units = 3})};
  const Output images = ops::Fill(s, {2, 6, 6, 1}, 1.0);
  model.Freeze();
  base.Unfreeze();
  EXPECT_EQ(*model.Summary(s, images), R"(Layer           Output     Parameters  Trainable  Weights
layers          [2,3]             107         48
  layers        [2,4,4,4]          56         48
    conv2d      [2,4,4,4]          40         40  kernel[3,3,1,4], bias[4]
    batch_norm  [2,4,4,4]          16          8  gamma[4], beta[4], moving_mean[4], moving_variance[4]
  MaxPool2D     [2,2,2,4]           0          0
  Flatten       [2,16]              0          0
  head          [2,3]              51          0  kernel[16,3], bias[3]
)");
  EXPECT_ERROR(kInvalidArgument, "freezing_test.cc", model.Summary(s, 1.0));
}

RUNNEL_IN_BOTH_MODES(FreezingTest);

TEST(Freezing, AFunctionIsTracedOnceForEachChoice) {
  const Scope s = Scope::NewEagerScope();
  const Layer last = Scale(s, "b");
  const Sequential model = {Scale(s, "a"), last};
  training::Sgd sgd({.learning_rate = 0.25});
  int traces = 0;
  const Function step([&](const Scope& in, const Outputs& x) {
    ++traces;
    sgd.Minimize(in, ops::Sum(in, model(in, x[0]), {0, 1}));
    return x;
  });
  const Tensor one = test::TensorOf({{1.0}});
  ASSERT_OK(step(s, {one})[0]);
  last.Freeze();
  ASSERT_OK(step(s, {one})[0]);
  EXPECT_TRUE(Holds(model.variables()[0].value(), {{1.125}}));
  EXPECT_TRUE(Holds(model.variables()[1].value(), {{1.5}}));
  last.Unfreeze();
  ASSERT_OK(step(s, {one})[0]);
  EXPECT_TRUE(Holds(model.variables()[1].value(), {{1.21875}}));
  EXPECT_EQ(traces, 2);
}

TEST(Weights, ARestoredOneThatIsWrongOrMissingIsBlamedOnTheCall) {
  const std::string folder = test::NewFolder();
  const Scope before = Scope::NewEagerScope();
  ASSERT_OK(Dense(before, {.units = 2})(before, {{1.0}}));
  ASSERT_OK(training::Saver(before).Save(folder + "/model"));

  const Scope s = Scope::NewEagerScope();
  ASSERT_OK(training::Saver(s).Restore(folder));
  for (const Layer& layer : std::vector<Layer>{Dense(s, {.units = 3}), LayerNorm(s)}) {
    const std::string here = "freezing_test.cc:" + std::to_string(__LINE__ + 1);
    const Status status = layer(s, {{1.0}}).status();
    EXPECT_NE(status.message().find(here), std::string::npos) << status;
    EXPECT_NE(status.message().find("checkpoint"), std::string::npos) << status;
  }
}

}  // namespace
}  // namespace runnel::nn
