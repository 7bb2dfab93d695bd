#include <cmath>

#include "runnel/testing/graphs.h"

namespace runnel::nn {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

class LayerTest : public test::BothModes {};
RUNNEL_IN_BOTH_MODES(LayerTest);

TEST_P(LayerTest, SequentialListsEachWeightOnce) {
  const Dense shared(s.WithName("shared"), {.units = 4, .use_bias = false});
  const Sequential model = {Flatten, shared, Relu, shared, Dense(s, {.units = 1})};
  EXPECT_EQ(model(s, ops::Fill(s, {3, 2, 2}, 1.0)).shape(), Shape({3, 1}));
  std::vector<std::string> names;
  for (const Variable& variable : model.variables()) names.push_back(variable.name());
  EXPECT_EQ(names, (std::vector<std::string>{"shared/kernel", "dense/kernel", "dense/bias"}));
}

TEST_P(LayerTest, VariablesListsAllThatALayerUses) {
  const Dense inner(s.WithName("inner"), {.units = 2, .use_bias = false});
  const Variable gain(s, "gain", 2.0), slope(s, "slope", 0.5), shift(s, "shift", 1.0);
  const Variable unused(s, "unused", 1.0);
  const Function shifted([&](const Scope&, const Outputs& x) { return Outputs{x[0] + shift}; });
  const Output input = ops::Fill(s, {1, 2}, 1.0);
  ASSERT_OK(shifted(s, {input})[0]);
  const Sequential model = {
      Dense(s, {.units = 2,
                .activation = [&](const Scope&, const Output& x) { return x * slope; },
                .use_bias = false}),
      Layer([&](const Scope& in, const Output& x) {
        const Output residual = x + inner(in, x);
        return shifted(in, {residual * gain.value()})[0];
      })};
  ASSERT_OK(model(s, input));
  std::vector<std::string> names;
  for (const Variable& variable : model.variables()) names.push_back(variable.name());
  EXPECT_EQ(names,
            (std::vector<std::string>{"dense/kernel", "slope", "inner/kernel", "gain", "shift"}));
}

TEST_P(LayerTest, ASeedDecidesTheWeightsAndTheDropout) {
  const auto draw = [](const Scope& scope) {
    return Sequential({Dense(scope, {.units = 50}), Dropout(scope, {})})(scope, {{1.0, 2.0}},
                                                                         {.training = true});
  };
  const Tensor ours = *ValueOf(draw(s));
  EXPECT_TRUE(Holds(draw(Scope::NewEagerScope()), ours));
  EXPECT_FALSE(Holds(draw(Scope::NewEagerScope({.seed = 1})), ours));
}

TEST_P(LayerTest, DropoutDrawsAnewAndKeepsTheMean) {
  const Dropout dropout(s, {.rate = 0.75});
  const Output ones = ops::Fill(s, {20000}, 1.0);
  EXPECT_TRUE(Holds(ValueOf(dropout(s, ones)), ValueOf(ones)));
  const Output dropped = dropout(s, ones, {.training = true});
  EXPECT_TRUE(Holds(ValueOf(ops::Pack(s, {ops::Mean(s, dropped, 0), ops::Max(s, dropped, 0)})),
                    {1, 4}, 0.05));
  EXPECT_FALSE(Holds(ValueOf(dropout(s, ones, {.training = true})), ValueOf(dropped)));
}

TEST_P(LayerTest, InitializersHaveTheirVariance) {
  const auto variance = [&](const Initializer& initializer) {
    return ValueOf(ops::Mean(s, ops::Square(s, initializer(s, {2, 50, 150}, DType::kFloat, {1, 2})),
                             {0, 1, 2}) *
                   100);
  };
  for (const Initializer& glorot : {GlorotUniform(), GlorotNormal()})
    EXPECT_TRUE(Holds(variance(glorot), 0.5, 0.02));
  for (const Initializer& he : {HeUniform(), HeNormal()}) EXPECT_TRUE(Holds(variance(he), 2, 0.04));
  for (const Initializer& unit : {LecunNormal(), RandomNormal(0.1), Constant(0.1)})
    EXPECT_TRUE(Holds(variance(unit), 1, 0.04));
  for (const Shape& shape : {Shape{3, 7}, Shape{7, 3}, Shape{3, 3}}) {
    const Output q = Orthogonal()(s, shape, DType::kFloat, {1, 2});
    const bool is_tall = shape.dim(0) > 3;
    EXPECT_TRUE(
        Holds(ValueOf(ops::MatMul(s, q, q, {.transpose_a = is_tall, .transpose_b = !is_tall})),
              {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, 1e-6));
  }
}

TEST_P(LayerTest, AttentionIgnoresWhatIsMasked) {
  const MultiHeadAttention attention(s, {.heads = 2});
  const Output x = s.AsOutput(test::RandomTensor(DType::kFloat, {1, 2, 4}, 1));
  const Output memory = s.AsOutput(test::RandomTensor(DType::kFloat, {1, 3, 5}, 2));
  EXPECT_TRUE(Holds(ValueOf(attention.Attend(s, x, memory, s.AsOutput({true, true, false}))),
                    ValueOf(attention.Attend(s, x, memory[{Slice{}, Slice{.end = 2}}])), 1e-6));
}

TEST_P(LayerTest, ARecurrentModelLearnsToRememberTheFirstToken) {
  const Sequential model = {
      Embedding(s, {.vocabulary = 2, .units = 4, .initializer = RandomNormal(1)}),
      LSTM(s, {.units = 8, .return_sequences = true}), GRU(s, {.units = 8}),
      Dense(s, {.units = 2})};
  const Output tokens = s.AsOutput(test::RandomTensor(DType::kInt32, {32, 4}, 1, 0, 2));
  training::Adam adam({.learning_rate = 0.05});
  const auto step = [&] {
    const GradientTape tape(s);
    return adam.Minimize(s, SparseCrossEntropy(s, model(s, tokens), tokens[{Slice{}, 0}]));
  };
  const Operation train = step();
  for (int i = 0; i < 40; ++i) ASSERT_OK(Run(s.is_eager() ? step() : train));
  EXPECT_TRUE(Holds(ValueOf(Accuracy(s, model(s, tokens), tokens[{Slice{}, 0}]).Mean(s)), 1));
}

TEST_P(LayerTest, MetricsAddUpOverBatches) {
  const Output logits = s.AsOutput({{3.0, 2.0, -1.0}, {0.0, 0.0, 5.0}});
  const Input targets = {{1, 0, 1}, {0, 0, 1}};
  const auto mean = [&](const Score& score) { return ValueOf(score.Mean(s)); };
  EXPECT_TRUE(Holds(mean(Accuracy(s, logits, {1, 1}, 2)), 0.5));
  EXPECT_TRUE(Holds(mean(BinaryAccuracy(s, logits, targets)), 4.0 / 6));
  EXPECT_TRUE(Holds(mean(Precision(s, logits, targets)), 2.0 / 3));
  EXPECT_TRUE(Holds(mean(Recall(s, logits, {{1, 1, 1}, {1, 0, 0}})), 0.5));

  const RunningScore running(s);
  ASSERT_OK(Run(running.Add(s, MeanOf(s, {1, 2, 3}))));
  ASSERT_OK(Run(running.Add(s, MeanOf(s, 10))));
  EXPECT_TRUE(Holds(ValueOf(running.Mean(s)), 4));
  ASSERT_OK(Run(running.Reset(s)));
  EXPECT_TRUE(Holds(ValueOf(running.Mean(s)), 0));
}

TEST_P(LayerTest, ExplainMistakes) {
  const Dense dense(s, {.units = 2});
  ASSERT_OK(dense(s, {{1.0, 2.0}}));
  EXPECT_ERROR(kInvalidArgument, "'dense/kernel' is float[2,2], but this call needs float[3,2]",
               dense(s, {{1.0, 2.0, 3.0}}));
  EXPECT_ERROR(kInvalidArgument, "layers_test.cc", dense(s, {{1, 2}}));
  EXPECT_ERROR(kInvalidArgument, "set the layer's sizes", Dense(s, {})(s, {{1.0}}));
  EXPECT_ERROR(kInvalidArgument, "set the layer's sizes", LSTM(s, {})(s, {{{1.0}}}));
  EXPECT_ERROR(kInvalidArgument, "among 2 heads",
               MultiHeadAttention(s, {.heads = 2})(s, {{{1.0}}}));
  EXPECT_ERROR(kInvalidArgument, "[0, 1)", Dropout(s, {.rate = 1})(s, 1.0));
  EXPECT_ERROR(kInvalidArgument, "must have the shape [2,1], not [2]",
               MeanSquaredError(s, s.AsOutput({{1.0}, {2.0}}), {1, 2}));
}

TEST(Losses, RefuseToBroadcastShapesThatOnlyARunKnows) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output loss = MeanSquaredError(s, x, {1, 2});
  EXPECT_TRUE(Holds(test::NewSession(s).Fetch(loss, {{x, {1, 4}}}), 2));
  EXPECT_ERROR(kInvalidArgument, "must have the shape",
               test::NewSession(s).Fetch(loss, {{x, {{1}, {2}}}}));
}

}  // namespace
}  // namespace runnel::nn
