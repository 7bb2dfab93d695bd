// A model of realistic size from each of vision, text and recommendation, with generated weights.
//
// Each runs op by op in doubles, whose matmuls and convolutions share no inner loop with those of
// floats. The float model must agree with that, both op by op and compiled for each instruction
// set.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::CountSteps;
using test::IsClose;
using Doubles = std::vector<double>;
using Outputs = std::vector<Output>;
using Tensors = std::vector<Tensor>;

const SessionOptions kOpByOp = {.threads = 2, .use_plugins = false, .optimize = false};
const SessionOptions kCompiled = {.threads = 2, .compiler = {.kernels = "builtin"}};

// Its variables and feeds are the same floats, whatever type it computes in.
class Network {
 public:
  explicit Network(DType dtype) : dtype_(dtype) {}

  Tensors Run(const Session& session, const Outputs& values) {
    return *session.Run(
        {.feeds = feeds, .fetches = {values.begin(), values.end()}, .profile = &profile});
  }

  const Scope s = Scope::NewRootScope();
  // In the order of their creation.
  std::vector<Variable> variables;
  std::vector<Feed> feeds;
  // Of the last run.
  std::vector<StepProfile> profile;

 protected:
  Output Widened(const Output& x) const {
    return x.dtype() == DType::kFloat && dtype_ != DType::kFloat ? ops::Cast(s, x, dtype_) : x;
  }

  Output Fed(const Tensor& value) {
    const Output x = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
    feeds.push_back({x, value});
    return Widened(x);
  }

  Variable Uniform(const std::vector<int64_t>& sizes, double low, double high) {
    const Output draws =
        ops::StatelessRandomUniform(s, sizes, {std::ssize(variables), int64_t{17}});
    return variables.emplace_back(s, "w", draws * (high - low) + low);
  }
  Output Weight(const std::vector<int64_t>& sizes, double low, double high) {
    return Widened(Uniform(sizes, low, high).Read(s));
  }

  // Multiplies the mean square of its input by `gain`, which is 2 to make up for a ReLU.
  Output Kernel(const std::vector<int64_t>& sizes, double gain) {
    const int64_t terms = Shape(sizes).num_elements() / sizes.back();
    const double bound = std::sqrt(3 * gain / static_cast<double>(terms));
    return Weight(sizes, -bound, bound);
  }

  Output Dense(const Output& x, int64_t units, double gain = 1) {
    const Output sums = ops::BatchMatMulV2(s, x, Kernel({x.shape().dim(-1), units}, gain));
    return ops::BiasAdd(s, sums, Weight({units}, -0.1, 0.1));
  }

  Output Embedding(const Output& ids, int64_t rows, int64_t units) {
    return Widened(ops::ResourceGather(s, Uniform({rows, units}, -0.5, 0.5), ids, DType::kFloat));
  }

 private:
  DType dtype_;
};

// Calls `check(session, is_compiled)` op by op, and then compiled for each instruction set.
template <typename Check>
void InEachWay(const Network& network, const Check& check) {
  {
    SCOPED_TRACE("op by op");
    check(test::InitializedSession(network.s, kOpByOp), false);
  }
  for (const test::InstructionSet& set : test::SupportedInstructionSets()) {
    SCOPED_TRACE(set.name);
    const test::ScopedInstructionSet chosen(set);
    check(test::InitializedSession(network.s, kCompiled), true);
  }
}

// Fails for values that have died out, blown up or become all alike.
testing::AssertionResult IsSpread(const Tensor& tensor) {
  Doubles numbers = test::Numbers(tensor);
  const double mean =
      std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(numbers.size());
  for (double& number : numbers) number -= mean;
  const double deviation = test::RootMeanSquare(numbers);
  return testing::AssertionResult(deviation > 0.2 && deviation < 20)
         << "the standard deviation is " << deviation;
}

// He et al., "Deep Residual Learning for Image Recognition", on one image of 224 x 224.
class ResNet50 : public Network {
 public:
  explicit ResNet50(DType dtype) : Network(dtype) {
    const Output image = Fed(test::RandomTensor(DType::kFloat, {1, 224, 224, 3}, 1));
    Output x = ops::MaxPool(s, ops::Relu(s, Normalized(image, 7, 64, 2)), {1, 3, 3, 1},
                            {1, 2, 2, 1}, "SAME");
    for (int64_t width = 64; const int blocks : {3, 4, 6, 3}) {
      for (int block = 0; block < blocks; ++block)
        x = Bottleneck(x, width, block == 0 && width > 64 ? 2 : 1);
      width *= 2;
    }
    features = x;
    logits = Dense(ops::Mean(s, x, {1, 2}), 1000);
  }

  Output features;
  Output logits;

 private:
  // A convolution and its batch norm.
  Output Normalized(const Output& x, int64_t size, int64_t channels, int64_t stride,
                    double gain = 2) {
    const Output y = ops::Conv2D(s, x, Kernel({size, size, x.shape().dim(3), channels}, gain),
                                 {1, stride, stride, 1}, "SAME");
    const Output scale = Weight({channels}, 0.8, 1.2), offset = Weight({channels}, -0.1, 0.1);
    const Output mean = Weight({channels}, -0.1, 0.1), variance = Weight({channels}, 0.8, 1.2);
    return ops::FusedBatchNorm(s, y, scale, offset, mean, variance, {.is_training = false}).y;
  }

  Output Bottleneck(const Output& x, int64_t width, int64_t stride) {
    const Output shortcut = x.shape().dim(3) == 4 * width ? x : Normalized(x, 1, 4 * width, stride);
    Output y = ops::Relu(s, Normalized(x, 1, width, 1));
    y = ops::Relu(s, Normalized(y, 3, width, stride));
    // At full gain, each block would double the variance.
    return ops::Relu(s, shortcut + Normalized(y, 1, 4 * width, 1, 0.2));
  }
};

TEST(Models, ResNet50) {
  ResNet50 exact(DType::kDouble);
  const Tensors expected =
      exact.Run(test::InitializedSession(exact.s, kOpByOp), {exact.features, exact.logits});
  ASSERT_EQ(expected[0].shape(), Shape({1, 7, 7, 2048}));
  for (const Tensor& values : expected) EXPECT_TRUE(IsSpread(values));

  ResNet50 net(DType::kFloat);
  InEachWay(net, [&](const Session& session, bool is_compiled) {
    const Tensors actual = net.Run(session, {net.features, net.logits});
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(IsClose(actual[i], expected[i], 5e-5));
    if (!is_compiled) return;
    EXPECT_EQ(CountSteps(net.profile, "_Convolution"), 53);
    EXPECT_EQ(CountSteps(net.profile, "_FusedMatMul"), 1);
    // The two pools. No batch norm, addition or ReLU is a step of its own.
    EXPECT_EQ(std::ssize(net.profile) - CountSteps(net.profile, "Reshape"), 53 + 1 + 2);
  });
}

// Devlin et al., "BERT", at the width of BERT-base, on two sequences of which one is padded.
class Bert : public Network {
 public:
  static constexpr int64_t kBatch = 2, kTokens = 128, kWidth = 768, kHeads = 12;
  static constexpr int64_t kVocabulary = 30522, kLayers = 3;
  // Of the first sequence.
  static constexpr int64_t kLength = 77;

  explicit Bert(DType dtype) : Network(dtype) {
    const Output ids = Fed(test::RandomTensor(DType::kInt32, {kBatch, kTokens}, 1, 0, kVocabulary));
    Doubles is_token(kBatch * kTokens, 1);
    std::fill(is_token.begin() + kLength, is_token.begin() + kTokens, 0);
    const Output mask = Fed(test::FromNumbers(DType::kFloat, {kBatch, 1, 1, kTokens}, is_token));
    const Output penalty = (1 - mask) * -10000;
    const Output words = Embedding(ids, kVocabulary, kWidth);
    const Variable positions = Uniform({kTokens, kWidth}, -0.5, 0.5);
    Output x = LayerNorm(words + Widened(positions.Read(s)));
    const size_t first_query = variables.size();
    for (int layer = 0; layer < kLayers; ++layer) {
      x = LayerNorm(x + Attention(x, penalty));
      x = LayerNorm(x + Dense(nn::Gelu(s, Dense(x, 4 * kWidth)), kWidth));
    }
    encoded = x;
    // These two lie behind every layer.
    gradients = Gradients(s, {x}, {positions, variables[first_query]},
                          {.upstream = {Fed(test::RandomTensor(DType::kFloat, x.shape(), 2))}});
  }

  Output encoded;
  Outputs gradients;

 private:
  Output LayerNorm(const Output& x) {
    const Output centred = x - ops::Mean(s, x, -1, {.keep_dims = true});
    const Output variance = ops::Mean(s, ops::Square(s, centred), -1, {.keep_dims = true});
    const Output scaled = centred * ops::Rsqrt(s, variance + 1e-12) * Weight({kWidth}, 0.8, 1.2);
    return scaled + Weight({kWidth}, -0.1, 0.1);
  }

  Output Attention(const Output& x, const Output& penalty) {
    const auto by_head = [&](double gain) {
      const Output split =
          ops::Reshape(s, Dense(x, kWidth, gain), {kBatch, kTokens, kHeads, kWidth / kHeads});
      return ops::Transpose(s, split, {0, 2, 1, 3});
    };
    // The scores get a deviation of 2, so that attention is far from an even average.
    const Output queries = by_head(4), keys = by_head(1), values = by_head(1);
    const Output scores = ops::BatchMatMulV2(s, queries, keys, {.adj_y = true}) * 0.125 + penalty;
    const Output heads = ops::BatchMatMulV2(s, ops::Softmax(s, scores), values);
    return Dense(ops::Reshape(s, ops::Transpose(s, heads, {0, 2, 1, 3}), {kBatch, kTokens, kWidth}),
                 kWidth);
  }
};

TEST(Models, BertAndItsGradients) {
  Bert exact(DType::kDouble);
  const Tensors expected = exact.Run(test::InitializedSession(exact.s, kOpByOp),
                                     {exact.gradients[0], exact.gradients[1], exact.encoded});
  EXPECT_TRUE(IsSpread(expected[2]));

  Bert net(DType::kFloat);
  InEachWay(net, [&](const Session& session, bool is_compiled) {
    const Tensors gradients = net.Run(session, net.gradients);
    for (size_t i = 0; i < gradients.size(); ++i)
      EXPECT_TRUE(IsClose(gradients[i], expected[i], 1e-4));
    const Tensor encoded = net.Run(session, {net.encoded})[0];
    EXPECT_TRUE(IsClose(encoded, expected[2], 5e-5));
    if (!is_compiled) return;
    EXPECT_EQ(CountSteps(net.profile, "_Attention"), Bert::kLayers);
    EXPECT_EQ(CountSteps(net.profile, "_FusedMatMul"), 6 * Bert::kLayers);
    EXPECT_EQ(CountSteps(net.profile, "Transpose"), 0);
    // The layer norms, and the mask's penalty. GELU is part of its matmul.
    EXPECT_EQ(CountSteps(net.profile, "_Elementwise"), 2 * Bert::kLayers + 2);
  });
}

TEST(Models, BertIgnoresItsPadding) {
  Bert net(DType::kFloat);
  const Session session = test::InitializedSession(net.s, kCompiled);
  const Doubles before = test::Numbers(net.Run(session, {net.encoded})[0]);
  Tensor ids = test::TensorOf(net.feeds[0].value);
  std::ranges::fill(
      ids.mutable_values<int32_t>()->subspan(Bert::kLength, Bert::kTokens - Bert::kLength), 5);
  net.feeds[0].value = ids;
  const Doubles after = test::Numbers(net.Run(session, {net.encoded})[0]);
  for (int64_t token = 0; token < Bert::kBatch * Bert::kTokens; ++token) {
    const auto row = [&](const Doubles& all) {
      return std::span(all).subspan(token * Bert::kWidth, Bert::kWidth);
    };
    EXPECT_EQ(std::ranges::equal(row(before), row(after)),
              token < Bert::kLength || token >= Bert::kTokens)
        << token;
  }
}

// Naumov et al., "Deep Learning Recommendation Model", with the layers that they use for Criteo's
// terabyte of clicks. The tables have a million rows in all, and as there, most are in a few.
class Dlrm : public Network {
 public:
  static constexpr int64_t kBatch = 512, kCounts = 13, kTables = 26, kUnits = 64;
  static constexpr double kLearningRate = 1e-4;

  explicit Dlrm(DType dtype) : Network(dtype) {
    Output bottom = Fed(test::RandomTensor(DType::kFloat, {kBatch, kCounts}, 0));
    for (const int64_t units : {512, 256, 64}) bottom = ops::Relu(s, Dense(bottom, units, 2));
    Outputs vectors = {bottom};
    for (int table = 0; table < kTables; ++table) {
      const int rows = 3 + (500'000 >> table);
      vectors.push_back(Embedding(
          Fed(test::RandomTensor(DType::kInt32, {kBatch}, 1 + table, 0, rows)), rows, kUnits));
    }
    const Output all = ops::Pack(s, vectors, {.axis = 1});
    const Output dots =
        ops::Reshape(s, ops::BatchMatMulV2(s, all, all, {.adj_y = true}), {kBatch, int64_t{-1}});
    std::vector<int64_t> below_diagonal;
    for (int64_t i = 0; i <= kTables; ++i) {
      for (int64_t j = 0; j < i; ++j) below_diagonal.push_back(i * (kTables + 1) + j);
    }
    Output top = ops::ConcatV2(s, {bottom, ops::GatherV2(s, dots, below_diagonal, 1)}, 1);
    for (const int64_t units : {512, 512, 256}) top = ops::Relu(s, Dense(top, units, 2));
    logits = Dense(top, 1);

    const Output clicks =
        Fed(*test::RandomTensor(DType::kInt32, {kBatch, 1}, 99, 0, 2).ConvertTo(DType::kFloat));
    loss = nn::BinaryCrossEntropy(s, logits, clicks);
    const std::vector<GradientAndVariable> gradients = VariableGradients(s, loss);
    Outputs halved_squares;
    for (const GradientAndVariable& each : gradients)
      halved_squares.push_back(ops::L2Loss(s, each.gradient));
    squared_gradient = 2 * ops::AddN(s, halved_squares);
    step = training::Sgd({.learning_rate = kLearningRate}).Apply(s, gradients);
  }

  Output logits;
  Output loss;
  Output squared_gradient;
  Operation step;
};

// The logit of one example by plain loops, from the session's weights.
double DlrmByLoops(const Dlrm& net, const Session& session, int64_t example) {
  auto variable = net.variables.begin();
  const auto dense = [&](const Doubles& x, bool has_relu) {
    const Doubles kernel = test::Numbers(*session.Fetch(*variable++));
    Doubles y = test::Numbers(*session.Fetch(*variable++));
    for (size_t j = 0; j < y.size(); ++j) {
      for (size_t i = 0; i < x.size(); ++i) y[j] += x[i] * kernel[i * y.size() + j];
      if (has_relu) y[j] = std::max(y[j], 0.0);
    }
    return y;
  };
  const auto row_of = [](const Tensor& matrix, int64_t row) {
    const int64_t columns = matrix.shape().dim(1);
    const std::span<const float> values = matrix.values<float>()->subspan(row * columns, columns);
    return Doubles(values.begin(), values.end());
  };
  Doubles x = row_of(test::TensorOf(net.feeds[0].value), example);
  for (int layer = 0; layer < 3; ++layer) x = dense(x, true);
  std::vector<Doubles> vectors = {x};
  for (int table = 0; table < Dlrm::kTables; ++table) {
    const Tensor ids = test::TensorOf(net.feeds[1 + table].value);
    const Doubles row = row_of(*session.Fetch(*variable++), (*ids.values<int32_t>())[example]);
    for (const Doubles& earlier : vectors)
      x.push_back(std::inner_product(row.begin(), row.end(), earlier.begin(), 0.0));
    vectors.push_back(row);
  }
  for (int layer = 0; layer < 4; ++layer) x = dense(x, layer < 3);
  return x[0];
}

TEST(Models, DlrmAndItsTrainingStep) {
  struct Outcome {
    Tensor logits;
    // What one step does to the logits, which every weight that it changes takes part in.
    Tensor change;
    // How far the loss falls, as a share of what the gradient's norm predicts.
    double descent;
  };
  const auto train = [](Dlrm& net, const Session& session) {
    const Tensors before = net.Run(session, {net.logits, net.loss, net.squared_gradient});
    EXPECT_OK(session.RunTarget(net.step, net.feeds));
    const Tensors after = net.Run(session, {net.logits, net.loss});
    const Scope s = Scope::NewEagerScope();
    return Outcome{before[0], *ops::Sub(s, after[0], before[0]).tensor(),
                   (test::Numbers(before[1])[0] - test::Numbers(after[1])[0]) /
                       (Dlrm::kLearningRate * test::Numbers(before[2])[0])};
  };
  Dlrm exact(DType::kDouble);
  const Outcome expected = train(exact, test::InitializedSession(exact.s, kOpByOp));
  EXPECT_TRUE(IsSpread(expected.logits));

  Dlrm net(DType::kFloat);
  InEachWay(net, [&](const Session& session, bool is_compiled) {
    constexpr int64_t kLast = Dlrm::kBatch - 1;
    const double by_loops = DlrmByLoops(net, session, kLast);
    const Outcome actual = train(net, session);
    EXPECT_TRUE(IsClose(actual.logits, expected.logits, 2e-5));
    EXPECT_NEAR(test::Numbers(actual.logits)[kLast], by_loops, 2e-5);
    EXPECT_LT(test::RelativeError(actual.change, expected.change), 2e-3);
    EXPECT_NEAR(actual.descent, 1, 0.05);
    if (!is_compiled) return;
    EXPECT_EQ(CountSteps(net.profile, "_FusedMatMul"), 8);
    EXPECT_EQ(CountSteps(net.profile, "ResourceGather"), Dlrm::kTables);
    EXPECT_EQ(CountSteps(net.profile, "Relu") + CountSteps(net.profile, "BiasAdd"), 0);
  });
}

}  // namespace
}  // namespace runnel
