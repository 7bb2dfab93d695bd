// An argument of a wrong rank or type gets an error about the user's call, at the user's line.

#include "runnel/testing/graphs.h"

namespace runnel::nn {
namespace {

class ChecksTest : public test::BothModes {
 protected:
  // Each dimension is 4.
  Output OfRank(int rank, DType dtype = DType::kFloat) const {
    return s.AsOutput(*Tensor::Zeros(dtype, Shape(std::vector<int64_t>(rank, 4))));
  }

  static void Expect(const std::string& text, const Output& result) {
    EXPECT_ERROR(kInvalidArgument, text, result);
    EXPECT_ERROR(kInvalidArgument, "checks_test.cc", result);
  }
};
RUNNEL_IN_BOTH_MODES(ChecksTest);

TEST_P(ChecksTest, Layers) {
  struct Case {
    std::string name;
    Layer layer;
    int rank;
    std::vector<int> wrong_ranks;
  };
  const Case cases[] = {
      {"Dense", Dense(s, {.units = 2}), 2, {0, 1}},
      {"Dropout", Dropout(s, {}), 2, {}},
      {"Conv1D", Conv1D(s, {}), 3, {2, 4}},
      {"Conv2D", Conv2D(s, {}), 4, {3, 5}},
      {"DepthwiseConv2D", DepthwiseConv2D(s, {}), 4, {3, 5}},
      {"Conv2DTranspose", Conv2DTranspose(s, {}), 4, {3, 5}},
      {"MaxPool1D", MaxPool1D(), 3, {2, 4}},
      {"MaxPool2D", MaxPool2D(), 4, {3, 5}},
      {"AveragePool1D", AveragePool1D(), 3, {2, 4}},
      {"AveragePool2D", AveragePool2D(), 4, {3, 5}},
      {"GlobalAveragePool1D", GlobalAveragePool1D(), 3, {2, 4}},
      {"GlobalAveragePool", GlobalAveragePool, 4, {1}},
      {"BatchNorm", BatchNorm(s), 2, {0}},
      {"LayerNorm", LayerNorm(s), 2, {0}},
      {"GroupNorm", GroupNorm(s, {.groups = 2}), 2, {1}},
      {"LSTM", LSTM(s, {.units = 2}), 3, {2, 4}},
      {"GRU", GRU(s, {.units = 2}), 3, {2, 4}},
      {"Bidirectional", Bidirectional<GRU>(s, {.units = 2}), 3, {2, 4}},
      {"MultiHeadAttention", MultiHeadAttention(s, {}), 3, {2, 4}},
      {"Gelu", Gelu, 1, {}},
      {"Silu", Silu, 1, {}},
  };
  for (const auto& [name, layer, rank, wrong_ranks] : cases) {
    for (const int wrong : wrong_ranks) Expect(name + " needs [", layer(s, OfRank(wrong)));
    Expect(name + " needs floating-point numbers as its input, but got bool[",
           layer(s, OfRank(rank, DType::kBool), {.training = true}));
    // A wrong call leaves no weights behind.
    EXPECT_TRUE(layer.variables().empty()) << name;
    EXPECT_OK(layer(s, OfRank(rank))) << name;
  }
}

TEST_P(ChecksTest, OtherArgumentsOfLayers) {
  const LSTM lstm(s, {.units = 2});
  const MultiHeadAttention attention(s, {});
  const Output x = OfRank(3);
  Expect("LSTM needs [batch, steps, features] as its input, but got float[4,4]",
         lstm(s, OfRank(2)));
  Expect("LSTM got an empty Output", lstm(s, Output()));
  Expect("LSTM needs [batch, steps] as its mask", lstm(s, x, {.mask = x}));
  Expect("the mask of LSTM must have the shape [4,4], not [1,4]",
         lstm(s, x, {.mask = OfRank(2)[Slice{.end = 1}]}));
  Expect("LSTM has 2 states, but is given 1", lstm.Run(s, x, {x}).sequence);
  Expect("LSTM needs float[4,2] as its state", lstm.Run(s, x, {x, x}).states[1]);
  Expect("needs [batch, steps, features] as its memory", attention.Attend(s, x, OfRank(2)));
  Expect("needs float as its memory", attention.Attend(s, x, OfRank(3, DType::kDouble)));
  Expect("Embedding needs int32 or int64", Embedding(s, {.vocabulary = 2, .units = 2})(s, x));
  Expect("Dense needs [..., 3] as its input", Dense(s, {.inputs = 3, .units = 2})(s, x));
  Expect("Flatten needs [batch, ...]", Layer(Flatten)(s, 1.0));
  Expect("sizes of MaxPool1D must have 1 number", MaxPool1D({.size = {2, 2}})(s, x));
  Expect("4 channels cannot be shared out among 32 groups", GroupNorm(s)(s, x));
}

TEST_P(ChecksTest, Losses) {
  const Output x = OfRank(2);
  const Output ids = OfRank(2, DType::kInt32);
  const Output labels = OfRank(1, DType::kInt32);
  const std::string floats = " needs floating-point numbers as its ";
  Expect("MeanSquaredError" + floats + "predictions", MeanSquaredError(s, ids, x));
  Expect("MeanAbsoluteError" + floats + "predictions", MeanAbsoluteError(s, ids, x));
  Expect("HuberLoss needs real numbers as its targets", HuberLoss(s, x, "text"));
  Expect("BinaryCrossEntropy" + floats + "logits", BinaryCrossEntropy(s, ids, x));
  Expect("CrossEntropy needs [..., classes]", CrossEntropy(s, OfRank(0), 1));
  Expect("the targets of CrossEntropy must have the shape [4,4]", CrossEntropy(s, x, labels));
  Expect("SparseCrossEntropy" + floats + "logits", SparseCrossEntropy(s, ids, labels));
  Expect("SparseCrossEntropy needs integers as its labels", SparseCrossEntropy(s, x, OfRank(1)));
  Expect("one for each row of logits, must have the shape [4]", SparseCrossEntropy(s, x, ids));
  Expect("CtcLoss needs [batch, steps, classes]", CtcLoss(s, x, ids));
  Expect("CtcLoss needs [batch, labels]", CtcLoss(s, OfRank(3), labels));
  Expect("the labels of CtcLoss must have the shape [4,1]", CtcLoss(s, OfRank(3), {{1}, {2}}));
  Expect("the weights of CrossEntropy must have the shape [4], not [4,4]",
         CrossEntropy(s, x, x, {.weights = x}));
  Expect("the weights of MeanSquaredError must have the shape [4], not [1]",
         MeanSquaredError(s, x, x, {.weights = {2}}));
  Expect("the class weights of SparseCrossEntropy must have the shape [4]",
         SparseCrossEntropy(s, x, labels, {.class_weights = {1, 2}}));
  Expect("no labels to ignore", CrossEntropy(s, x, x, {.ignore_label = 0}));
  Expect("smoothing must be in [0, 1]", BinaryCrossEntropy(s, x, x, {.label_smoothing = 2}));
}

}  // namespace
}  // namespace runnel::nn
