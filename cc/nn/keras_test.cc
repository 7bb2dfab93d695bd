// The layers and the losses against Keras, with its weights, in value and in gradient.

#include "runnel/testing/keras.h"

#include <algorithm>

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

  // Of sum(sin(y)), for the input and then each weight, end to end.
  Output GradientsOf(const Layer& layer, const Output& x, const Mode& mode) {
    const GradientTape tape(s);
    const Output y = ops::Sin(s, layer(s, x, mode));
    std::vector<Input> sources = {x};
    std::ranges::copy_if(layer.variables(), std::back_inserter(sources), &Variable::is_trainable);
    std::vector<Output> parts;
    for (const Output& gradient : tape.Gradients({y}, sources)) {
      if (!gradient.empty()) parts.push_back(ops::Reshape(s, gradient, {-1}));
    }
    return parts.size() == 1 ? parts[0] : ops::ConcatV2(s, parts, 0);
  }

  void Check(const std::string& name, const Layer& layer, const Output& x, const Mode& mode = {}) {
    TakeWeights(layer, x);
    const Tensor expected = FromKeras(name + "/y");
    EXPECT_TRUE(Holds(ValueOf(layer(s, x, mode)), expected, 1e-5)) << name;
    EXPECT_EQ(layer(s, x, mode).shape(), expected.shape()) << name;
    EXPECT_TRUE(Holds(ValueOf(GradientsOf(layer, x, mode)), FromKeras(name + "/gradients"), 1e-4))
        << name;

    // With only the last dimension known.
    Shape open = Shape::OfRank(x.shape().rank() - 1);
    open.Append(x.shape().dim(-1));
    const Function traced([&](const Scope& in, const auto& v) {
      return std::vector{layer(in, ops::PlaceholderWithDefault(in, v[0], open), mode)};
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
  Check("group_norm", GroupNorm(s, {.groups = 2}), images);
  Check("group_norm_1", GroupNorm(s, {.groups = 2}), s.AsOutput(FromKeras("rows")));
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
  Check("batch_norm_1", BatchNorm(s), images, {.training = true});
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

// The examples are padded on the right, on the left, with holes, and altogether.
TEST_P(KerasTest, MaskedSequences) {
  const Output x = s.AsOutput(FromKeras("padded"));
  const Output mask = s.AsOutput(FromKeras("padding_mask"));
  const RecurrentOptions last = {.units = 2};
  const RecurrentOptions each = {.units = 2, .return_sequences = true};
  const auto check = [&]<typename Kind>(const std::string& name, const auto& options) {
    Check(name, Kind(s.WithName(name), options), x, {.mask = mask});
  };
  check.operator()<LSTM>("masked_lstm", each);
  check.operator()<LSTM>("masked_lstm_last", last);
  check.operator()<GRU>("masked_gru", each);
  check.operator()<Bidirectional<LSTM>>("both_lstm", each);
  check.operator()<Bidirectional<LSTM>>("both_lstm_last", last);
  check.operator()<Bidirectional<GRU>>("both_gru_last", last);
  Check("both_gru", Bidirectional<GRU>(s.WithName("both_gru"), each), x);
  const Scope inner = s.NewSubScope("stacked");
  Check("stacked", Sequential({Bidirectional<LSTM>(inner, each), GRU(inner, last)}), x,
        {.mask = mask});

  const LSTM lstm(s.WithName("continued"), last);
  const Layer continued([&](const Scope& in, const Output& all, const Mode& mode) {
    const auto part = [&](int step) { return all[{Slice{}, step, Slice{.end = 2}}]; };
    const auto [sequence, states] = lstm.Run(in, all, {part(0), part(1)}, mode.mask);
    return ops::ConcatV2(in, {sequence, ops::Pack(in, states, {.axis = 1})}, 1);
  });
  Check("continued", continued, x, {.mask = mask});

  const Slice not_empty = {.end = 3};
  Check("masked_pool", GlobalAveragePool1D(), x[not_empty], {.mask = mask[not_empty]});
  Check("masked_attention", MultiHeadAttention(s.WithName("masked_attention"), {.head_size = 2}),
        x[not_empty], {.mask = mask[not_empty]});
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
  const Tensor weights = FromKeras("example_weights");
  const Tensor by_class = FromKeras("class_weights");
  const Output flags = s.AsOutput(y) > 0.25;
  for (const auto& [reduction_name, reduction] :
       {std::pair("mean", Reduction::kMean),
        {"mean_with_sample_weight", Reduction::kWeightedMean},
        {"sum", Reduction::kSum},
        {"none", Reduction::kNone}}) {
    const LossOptions plain = {.reduction = reduction};
    const LossOptions weighted = {weights, reduction};
    const CrossEntropyOptions sharp = {.reduction = reduction};
    const CrossEntropyOptions smooth = {weights, by_class, {}, 0.2, reduction};
    const CrossEntropyOptions binary = {weights, {0.5, 3.0}, {}, 0.2, reduction};
    const CrossEntropyOptions ignoring = {weights, by_class, 1, 0.2, reduction};
    const Layer all = [&](const Scope& in, const Output& x) {
      const Output one_hot = ops::OneHot(in, ids, 4, 1.0, 0.0);
      return ops::Pack(
          in,
          {MeanSquaredError(in, x, y, plain), MeanAbsoluteError(in, x, y, plain),
           HuberLoss(in, x, y, 1.5, plain), BinaryCrossEntropy(in, x, y, sharp),
           CrossEntropy(in, x, y, sharp), SparseCrossEntropy(in, x, ids, sharp),
           MeanSquaredError(in, x, y, weighted), HuberLoss(in, x, y, 1.5, {{2.0, 0.5}, reduction}),
           BinaryCrossEntropy(in, x[{kEllipsis, Slice{.end = 1}}],
                              flags[{kEllipsis, Slice{.end = 1}}], binary),
           CrossEntropy(in, x, one_hot, smooth), SparseCrossEntropy(in, x, ids, smooth),
           SparseCrossEntropy(in, x, ids, {.ignore_label = 3, .reduction = reduction}),
           SparseCrossEntropy(in, x, ids, ignoring)});
    };
    Check(std::string("losses/") + reduction_name, all, logits);
  }
  EXPECT_TRUE(
      Holds(ValueOf(SparseCrossEntropy(s, logits[0], {-100, -100}, {.ignore_label = -100})), 0));
}

// With repeated labels, none at all, and as many as the steps allow.
TEST_P(KerasTest, Ctc) {
  const Output logits = s.AsOutput(FromKeras("ctc_logits"));
  const Layer all = [&](const Scope& in, const Output& x) {
    const Input labels = {{1, 1, 2}, {2, 0, 0}, {0, 0, 0}, {2, 1, 2}};
    const Input steps = {7, 5, 2, 3};
    return ops::Pack(
        in, {CtcLoss(in, x, labels, {.logit_lengths = steps, .reduction = Reduction::kNone}),
             CtcLoss(in, x, labels,
                     {.label_lengths = {2, 3, 1, 3}, .blank = 3, .reduction = Reduction::kNone})});
  };
  Check("ctc", all, logits);
}

}  // namespace
}  // namespace runnel::nn
