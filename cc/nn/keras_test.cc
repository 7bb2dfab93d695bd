// The layers and the losses against Keras, with its weights.

#include "runnel/testing/keras.h"

#include "runnel/testing/graphs.h"

namespace runnel::nn {
namespace {

using test::FromKeras;
using test::Holds;

class KerasTest : public test::BothModes {
 protected:
  // The first call makes the weights.
  void TakeWeights(const Layer& layer, const Output& x) {
    ASSERT_OK(layer(s, x));
    for (const Variable& weight : layer.variables())
      ASSERT_OK(Run(weight.Assign(s, FromKeras(weight.name()))));
  }

  void Check(const std::string& name, const Layer& layer, const Output& x) {
    TakeWeights(layer, x);
    const Tensor expected = FromKeras(name + "/y");
    EXPECT_TRUE(Holds(ValueOf(layer(s, x)), expected, 1e-5)) << name;
    EXPECT_EQ(layer(s, x).shape(), expected.shape()) << name;

    // With only the last dimension known.
    Shape open = Shape::OfRank(x.shape().rank() - 1);
    open.Append(x.shape().dim(-1));
    const Function traced([&](const Scope& in, const auto& v) {
      return std::vector{layer(in, ops::PlaceholderWithDefault(in, v[0], open))};
    });
    EXPECT_TRUE(Holds(ValueOf(traced(s, {x})[0]), expected, 1e-5)) << name;
  }

  template <typename Kind>
  void Check(const std::string& name, const ConvolutionOptions& options, const Output& x) {
    Check(name, Kind(s.WithName(name), options), x);
  }

  const Output steps = s.AsOutput(FromKeras("steps"));
  const Output images = s.AsOutput(FromKeras("images"));
  const Output ids = s.AsOutput(FromKeras("ids"));
};
RUNNEL_IN_BOTH_MODES(KerasTest);

TEST_P(KerasTest, PlainLayers) {
  Check("dense", Dense(s, {.units = 3, .activation = Gelu}), steps);
  Check("embedding", Embedding(s, {.vocabulary = 4, .units = 3}), ids);
  Check("layer_norm", LayerNorm(s), steps);
}

TEST_P(KerasTest, Convolutions) {
  Check<Conv1D>("conv1d", {.filters = 3, .kernel_size = {2}, .dilations = {2}, .activation = Silu},
                steps);
  Check<Conv2D>(
      "conv2d",
      {.filters = 6, .kernel_size = {3, 2}, .strides = {2}, .padding = "SAME", .groups = 2},
      images);
  Check<DepthwiseConv2D>("depthwise", {.filters = 2, .kernel_size = {2}}, images);
  Check<Conv2DTranspose>("transpose", {.filters = 2, .strides = {2}}, images);
  Check<Conv2DTranspose>("transpose_same", {.filters = 2, .strides = {2}, .padding = "SAME"},
                         images);
}

TEST_P(KerasTest, Pools) {
  Check("max_pool1d", MaxPool1D(), steps);
  Check("max_pool2d", MaxPool2D({.size = {3}, .strides = {1}, .padding = "SAME"}), images);
  Check("average_pool1d", AveragePool1D({.size = {3}, .strides = {2}, .padding = "SAME"}), steps);
  Check("average_pool2d", AveragePool2D(), images);
  Check("global_pool", GlobalAveragePool, images);
}

TEST_P(KerasTest, BatchNormLearnsItsStatistics) {
  const BatchNorm layer(s, {.momentum = 0.5});
  Check("batch_norm", layer, images);
  EXPECT_TRUE(
      Holds(ValueOf(layer(s, images, {.training = true})), FromKeras("batch_norm/trained"), 1e-5));
  EXPECT_TRUE(Holds(ValueOf(layer(s, images)), FromKeras("batch_norm/afterwards"), 1e-5));
}

TEST_P(KerasTest, SequenceLayers) {
  Check("gru", GRU(s, {.units = 3}), steps);
  Check("attention", MultiHeadAttention(s, {.heads = 2, .head_size = 4, .causal = true}), steps);
  const LSTM lstm(s, {.units = 3, .return_sequences = true});
  Check("lstm", lstm, steps);

  const RecurrentResult first = lstm.Run(s, steps[{Slice{}, Slice{.end = 2}}]);
  const RecurrentResult rest = lstm.Run(s, steps[{Slice{}, Slice{.begin = 2}}], first.states);
  EXPECT_TRUE(Holds(ValueOf(ops::ConcatV2(s, {first.sequence, rest.sequence}, 1)),
                    FromKeras("lstm/y"), 1e-5));
}

class MaskTest : public KerasTest {
 protected:
  void CheckMasks(const std::string& name, const AttentionOptions& options) {
    const MultiHeadAttention layer(s, options);
    TakeWeights(layer, steps);
    const Output all = s.AsOutput(FromKeras("masked/" + name));
    for (int i = 0; i < all.shape().dim(0); ++i) {
      const Tensor expected = *ValueOf(all[i]);
      const Output mask = s.AsOutput(FromKeras("mask_" + std::to_string(i)));
      SCOPED_TRACE(mask.shape().ToString());
      EXPECT_TRUE(Holds(ValueOf(layer.Attend(s, steps, steps, mask)), expected, 1e-5));
      const Function of_any_rank([&](const Scope& in, const auto& v) {
        return std::vector{layer.Attend(
            in, steps, steps, ops::PlaceholderWithDefault(in, v[0], Shape::UnknownRank()))};
      });
      const Output numbers = ops::Cast(s, mask, DType::kInt32);
      EXPECT_TRUE(Holds(ValueOf(of_any_rank(s, {numbers})[0]), expected, 1e-5));
    }
    EXPECT_ERROR(kInvalidArgument, "the mask must broadcast",
                 layer.Attend(s, steps, steps, ops::Fill(s, {2, 5}, true)));
  }
};
RUNNEL_IN_BOTH_MODES(MaskTest);

TEST_P(MaskTest, OfEachRank) { CheckMasks("plain", {.heads = 2, .head_size = 4}); }
TEST_P(MaskTest, WithTheCausalOne) {
  CheckMasks("causal", {.heads = 2, .head_size = 4, .causal = true});
}
TEST_P(MaskTest, WithDropout) {
  CheckMasks("dropout", {.heads = 2, .head_size = 4, .dropout = 0.5});
}

TEST_P(KerasTest, Losses) {
  const Output logits = s.AsOutput(FromKeras("logits"));
  const Tensor y = FromKeras("targets");
  const Output all = ops::Pack(s, {MeanSquaredError(s, logits, y), MeanAbsoluteError(s, logits, y),
                                   HuberLoss(s, logits, y, 1.5), BinaryCrossEntropy(s, logits, y),
                                   CrossEntropy(s, logits, y), SparseCrossEntropy(s, logits, ids)});
  EXPECT_TRUE(Holds(ValueOf(all), FromKeras("losses"), 1e-5));
}

}  // namespace
}  // namespace runnel::nn
