// What each pass leaves to run.

#include <algorithm>
#include <random>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;
using Steps = std::vector<std::string>;

class Passes : public testing::Test {
 protected:
  Tensor Numbers(const Shape& shape) {
    return test::RandomTensor(DType::kFloat, shape, ++seed_, -0.5, 0.5);
  }
  Output Fed(const Tensor& value) {
    Output x = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
    feeds_.push_back({x, value});
    return x;
  }
  Output Fed(const Shape& shape) { return Fed(Numbers(shape)); }
  Variable Weight(const Shape& shape) { return {s, "w", Numbers(shape)}; }

  // The ops of the steps that compute the values, which must be those that no pass has touched.
  Steps StepsOf(const Outputs& values, const CompilerOptions& compiler = {},
                double tolerance = 1e-4) {
    const RunRequest request = {
        .feeds = feeds_, .fetches = {values.begin(), values.end()}, .profile = &profile};
    const std::vector<Tensor> expected =
        *test::InitializedSession(s, {.use_plugins = false, .optimize = false}).Run(request);
    const std::vector<Tensor> actual =
        *test::InitializedSession(s, {.threads = 3, .compiler = compiler}).Run(request);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(Holds(actual[i], expected[i], tolerance));
    Steps steps;
    for (const StepProfile& step : profile) {
      if (step.kernel.op != "Reshape") steps.push_back(step.kernel.op);
    }
    return steps;
  }

  Output RowMean(const Output& x) { return ops::Mean(s, x, -1, {.keep_dims = true}); }

  const Scope s = Scope::NewRootScope();
  // Of the last optimized run.
  std::vector<StepProfile> profile;

 private:
  uint64_t seed_ = 0;
  std::vector<Feed> feeds_;
};

TEST_F(Passes, AResidualBlockIsItsConvolutions) {
  const Output x = Fed({2, 9, 9, 16});
  const auto normalized = [&](const Output& y) {
    return ops::FusedBatchNormV3(s, y, Weight({16}), Weight({16}), Weight({16}),
                                 ops::Square(s, Weight({16})) + 1, {.is_training = false})
        .y;
  };
  const Output padded = ops::Pad(s, x, {{0, 0}, {1, 1}, {1, 1}, {0, 0}});
  Output y = ops::Relu6(
      s,
      normalized(ops::BiasAdd(
          s, ops::Conv2D(s, padded, Weight({3, 3, 16, 16}), {1, 1, 1, 1}, "VALID"), Weight({16}))));
  y = ops::Relu(s, x + normalized(ops::DepthwiseConv2dNative(s, y, Weight({3, 3, 16, 1}),
                                                             {1, 1, 1, 1}, "SAME")));
  y = nn::Silu(s, ops::Conv2D(s, y, Weight({1, 1, 16, 40}), {1, 2, 2, 1}, "SAME") + Weight({40}));
  EXPECT_EQ(StepsOf({y}), Steps(3, "_Convolution"));
}

TEST_F(Passes, TransposesBetweenConvolutionsCancel) {
  Output y = Fed({2, 5, 8, 8});
  for (int layer = 0; layer < 3; ++layer) {
    y = ops::Conv2D(s, y, Weight({3, 3, 5, 5}), {1, 1, 1, 1}, "SAME", {.data_format = "NCHW"});
    y = ops::Relu(s, ops::BiasAdd(s, y, Weight({5}), {.data_format = "NCHW"}));
  }
  EXPECT_EQ(StepsOf({y}),
            Steps({"Transpose", "_Convolution", "_Convolution", "_Convolution", "Transpose"}));
}

TEST_F(Passes, GeluIsPartOfItsProductHoweverItIsSpelled) {
  const auto dense = [&] {
    return ops::BiasAdd(s, ops::MatMul(s, Fed({50, 600}), Weight({600, 200})), Weight({200}));
  };
  const Output a = dense(), b = dense(), c = dense();
  EXPECT_EQ(
      StepsOf({nn::Gelu(s, a), 0.5 * b * ops::Erfc(s, -b * 0.70710678),
               0.5 * c * (1 + ops::Tanh(s, 0.79788456 * (c + 0.044715 * ops::Pow(s, c, 3))))}),
      Steps(3, "_FusedMatMul"));
}

TEST_F(Passes, LayerNormAndSoftmaxAreOneStepHoweverTheyAreSpelled) {
  const auto fresh = [&] { return Fed({7, 30, 200}); };
  const Output a = fresh(), b = fresh(), c = fresh();
  const Output mean = RowMean(a);
  const Output factor =
      ops::Rsqrt(s, RowMean(ops::SquaredDifference(s, a, ops::StopGradient(s, mean))) + 1e-3) *
      Weight({200});
  const Output by_moments =
      (b - RowMean(b)) / ops::Sqrt(s, RowMean(b * b) - ops::Square(s, RowMean(b)) + 1e-3);
  const Output exponentials = ops::Exp(s, c - ops::Max(s, c, -1, {.keep_dims = true}));
  for (const Output& y :
       {a * factor + (Weight({200}) - mean * factor), by_moments, nn::LayerNorm(s)(s, fresh()),
        exponentials / ops::Sum(s, exponentials, -1, {.keep_dims = true})}) {
    EXPECT_EQ(StepsOf({y}), Steps({"_Elementwise"})) << y.name();
  }
}

TEST_F(Passes, AttentionStoresNoScoresAndTransposesNoHeads) {
  const Output x = Fed({3, 70, 48});
  EXPECT_EQ(StepsOf({nn::MultiHeadAttention(s, {.heads = 4, .causal = true})(s, x) + x}),
            Steps({"_FusedMatMul", "_FusedMatMul", "_FusedMatMul", "_Attention", "_FusedMatMul"}));
  const Output q = Fed({2, 40, 3, 16}), k = Fed({2, 700, 3, 16}), v = Fed({2, 700, 3, 24});
  const Output scores =
      ops::Exp(s, ops::Einsum(s, {q, k}, "btnh,bsnh->bnts") / 4 + Fed({2, 1, 1, 700}));
  const Output weights = scores / ops::Sum(s, scores, -1, {.keep_dims = true});
  EXPECT_EQ(StepsOf({ops::Einsum(s, {weights, v}, "bnts,bsnh->btnh")}), Steps({"_Attention"}));
}

TEST_F(Passes, ARecurrentLayerMultipliesAllItsInputsAtOnce) {
  const Output inputs = ops::TensorListFromTensor(s, Fed({6, 4, 10}), {4, 10});
  const Variable w = Weight({10, 32}), u = Weight({16, 32});
  const Outputs last = ops::While(
      s, {0, Fed({4, 16})}, [](const Scope&, const Outputs& v) { return v[0] < 6; },
      [&](const Scope& in, const Outputs& v) {
        const Output x = ops::TensorListGetItem(in, inputs, v[0], {4, 10}, DType::kFloat);
        const Outputs gates =
            ops::Split(in, 1, ops::MatMul(in, x, w) + ops::MatMul(in, v[1], u), 2);
        return Outputs{v[0] + 1, ops::Sigmoid(in, gates[0]) * ops::Tanh(in, gates[1])};
      });
  Steps expected = {"_FusedMatMul"};
  for (int step = 0; step < 6; ++step)
    expected.insert(expected.end(), {"_FusedMatMul", "_Elementwise"});
  EXPECT_EQ(StepsOf({last[1]}), expected);
  EXPECT_EQ(std::ranges::count(StepsOf({last[1]}, {.disabled_passes = {"unroll"}}), "While"), 1);
  EXPECT_EQ(std::ranges::count(StepsOf(Gradients(s, {last[1]}, {w, u})), "While"), 0);
}

TEST_F(Passes, WhatIsTheSameInEveryIterationComesBeforeTheLoop) {
  const Output a = Fed({9, 9});
  const Output count = Fed(Tensor::Scalar(5));
  const Outputs last = ops::While(
      s, {0, Fed({9, 9})}, [&](const Scope&, const Outputs& v) { return v[0] < count; },
      [&](const Scope& in, const Outputs& v) {
        return Outputs{v[0] + 1, ops::Cumsum(in, v[1], 0) * ops::MatMul(in, a, a)};
      });
  EXPECT_EQ(std::ranges::count(StepsOf({last[1]}), "_FusedMatMul"), 1);
  EXPECT_EQ(std::ranges::count(StepsOf({last[1]}, {.disabled_passes = {"hoist"}}), "_FusedMatMul"),
            5);
}

TEST_F(Passes, ALoopThatDoesNotRunCannotFail) {
  const Output index = Fed(Tensor::Scalar(7));
  const Output table = Fed({3});
  const Outputs last = ops::While(
      s, {index, 0.0}, [](const Scope&, const Outputs& v) { return v[0] < 3; },
      [&](const Scope& in, const Outputs& v) {
        return Outputs{v[0] + index / (index - 7), v[1] + ops::GatherV2(in, table, index, 0)};
      });
  EXPECT_EQ(StepsOf({last[1]}), Steps({"Sub", "Less", "While"}));
}

TEST_F(Passes, ComputesOnceWhatIsWrittenTwice) {
  const Output x = Fed({5, 5});
  const Outputs sums = {ops::Cumsum(s, x, 0), ops::Cumsum(s, ops::Identity(s, x * 1), 0),
                        ops::Cumsum(s, x, 0, {.reverse = true}),
                        ops::Cumsum(s, x, 0, {.reverse = true})};
  EXPECT_EQ(StepsOf(sums), Steps(2, "Cumsum"));
  EXPECT_EQ(StepsOf(sums, {.disabled_passes = {"merge"}}), Steps(4, "Cumsum"));
  const Outputs draws = {ops::RandomUniform(s, {4}), ops::RandomUniform(s, {4})};
  const std::vector<Tensor> drawn = *test::NewSession(s).Run({.fetches = {draws[0], draws[1]}});
  EXPECT_NE(test::Numbers(drawn[0]), test::Numbers(drawn[1]));
}

TEST_F(Passes, AGradientRecomputesWhatIsCheap) {
  const Output x = Fed({400, 200});
  const Output y = ops::MatMul(s, ops::Sin(s, x * 3) * x, Fed({200, 4}));
  const Output dx = Gradients(s, {ops::Square(s, y)}, {x})[0];
  const auto stored = [&](const CompilerOptions& compiler) {
    StepsOf({dx}, compiler);
    return profile.front().shapes.size();
  };
  EXPECT_EQ(stored({}) + 1, stored({.disabled_passes = {"recompute"}}));
}

TEST_F(Passes, KeepsSignedZerosInfinitiesAndNaN) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Output x =
      Fed(test::FromNumbers(DType::kFloat, {4, 1}, {-0.0, kInfinity, -kInfinity, std::nan("")}));
  StepsOf(
      {1 / (x + 0), 1 / (x - 0), x * 0, x - x, ops::Relu6(s, ops::MatMul(s, x, Weight({1, 20})))});
}

TEST_F(Passes, AnOptimizerInElementwiseOpsMakesOnePassOverEachVariable) {
  const Output g = Fed({300, 70});
  const Variable w = Weight({300, 70}), m = Weight({300, 70});
  const Operation moved = m.AssignAdd(s, (g - m) * 0.1);
  const Operation stepped =
      w.Assign(s.WithControlDependencies({moved}), w * 0.99 - m / (ops::Abs(s, g) + 1));
  EXPECT_EQ(StepsOf({w.Read(s.WithControlDependencies({stepped}))}),
            Steps({"_Update", "ReadVariableOp", "_Update", "ReadVariableOp"}));
}

TEST_F(Passes, AnAssertionStillGuardsWhatWaitsForIt) {
  const Variable v(s, "v", 1.0);
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {}});
  const Output checked = ops::Identity(s.WithControlDependencies({ops::Assert(s, x > 0, {x})}), x);
  const Operation update = v.AssignAdd(s, checked * 2);
  const Session session = test::InitializedSession(s);
  EXPECT_FALSE(session.RunTarget(update, {{x, -1}}).ok());
  EXPECT_OK(session.RunTarget(update, {{x, 1}}));
  EXPECT_TRUE(Holds(session.Fetch(v), 3));
}

TEST_F(Passes, ProductsOfEverySizeMatchThePlainKernels) {
  std::mt19937 random(1);
  const auto size = [&](int64_t most) {
    return static_cast<int64_t>(1 + random() % (random() % 3 == 0 ? 7 : most));
  };
  for (int round = 0; round < 48; ++round) {
    const int64_t m = size(round % 8 == 0 ? 1500 : 90), n = size(300),
                  k = size(round % 3 == 0 ? 1300 : 60);
    const bool flip_a = round % 2 == 1, flip_b = round / 2 % 2 == 1;
    const Output a = Fed(flip_a ? Shape{k, m} : Shape{m, k});
    const Output b = round / 4 % 2 == 0 ? Fed(flip_b ? Shape{n, k} : Shape{k, n})
                                        : Weight(flip_b ? Shape{n, k} : Shape{k, n}).Read(s);
    const auto product = [&](DType dtype) {
      return ops::MatMul(s, ops::Cast(s, a, dtype), ops::Cast(s, b, dtype),
                         {.transpose_a = flip_a, .transpose_b = flip_b});
    };
    // Products of doubles have a kernel of their own.
    const Output bias = Weight({n}).Read(s);
    const Output difference =
        ops::Tanh(s, product(DType::kFloat) + bias) -
        ops::Tanh(s, ops::Cast(s, product(DType::kDouble), DType::kFloat) + bias);
    SCOPED_TRACE(testing::Message() << m << "x" << k << "x" << n);
    StepsOf({ops::CheckNumerics(s, ops::Sqrt(s, 1e-4 - ops::Abs(s, difference)),
                                "the products differ") *
             0});
  }
}

TEST_F(Passes, WinogradMatchesTheDirectMethodForwardAndBackward) {
  std::mt19937 random(2);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  int transformed = 0;
  for (int round = 0; round < 24; ++round) {
    const int64_t side = round % 3 == 0 ? 7 : 24;
    const int64_t channels = round % 3 == 0 ? 150 : 50;
    const Output x =
        Fed({between(1, 3), between(4, side), between(4, side), between(24, channels)});
    const Variable w = Weight({3, 3, x.shape().dim(3), between(24, channels)});
    ops::Conv2DOptions options;
    if (round % 4 == 0)
      options.explicit_paddings = {0, 0, between(0, 3), between(0, 3), between(0, 3), between(0, 3),
                                   0, 0};
    const Output y =
        ops::Conv2D(s, x, w, {1, 1, 1, 1},
                    std::array{"EXPLICIT", "VALID", "SAME", "SAME"}[round % 4], options) *
            0.1 +
        Weight({w.shape().dim(3)});
    Outputs values = Gradients(s, {y}, {x, w}, {.upstream = {Fed(y.shape())}});
    values.push_back(round % 2 == 0 ? ops::Relu(s, y + Fed(y.shape())) : nn::Silu(s, y));
    transformed += std::ranges::count(StepsOf(values), "_FilterGradient") > 0;
    if (round == 2) {
      EXPECT_EQ(
          std::ranges::count(StepsOf(values, {.disabled_passes = {"winograd"}}), "_FilterGradient"),
          0);
    }
  }
  EXPECT_GT(transformed, 12);
}

TEST_F(Passes, ADepthwiseBlockIsOneStep) {
  for (const auto& [batch, side, size, stride] : {std::array<int64_t, 4>{1, 61, 3, 1},
                                                  {2, 99, 3, 2},
                                                  {41, 9, 5, 1},
                                                  {3, 75, 5, 2},
                                                  {2, 40, 4, 1}}) {
    const Output x = Fed({batch, side, side + 1, int64_t{12}});
    const auto pointwise = [&](const Output& y, int64_t channels) {
      return ops::Conv2D(s, y, Weight({1, 1, y.shape().dim(3), channels}), {1, 1, 1, 1}, "SAME") +
             Weight({channels});
    };
    const Output wide = size == 4 ? ops::Conv2D(s, x, Weight({3, 3, 12, 44}), {1, 1, 1, 1}, "SAME")
                                  : ops::Relu6(s, pointwise(x, 44));
    const Output y = pointwise(
        nn::Silu(s,
                 ops::DepthwiseConv2dNative(s, wide, Weight({size, size, int64_t{44}, int64_t{1}}),
                                            {1, stride, stride, 1}, "SAME")),
        12);
    EXPECT_EQ(StepsOf({stride == 1 ? y + x : y}), Steps({"_DepthwiseBlock"})) << side;
  }
}

TEST_F(Passes, APoolPadsForItselfOnlyIfNothingIsNegative) {
  const Output x = Fed({1, 6, 6, 3});
  const auto pool = [&](const Output& y) {
    return ops::MaxPool(s, ops::Pad(s, y, {{0, 0}, {1, 1}, {1, 1}, {0, 0}}), {1, 3, 3, 1},
                        {1, 2, 2, 1}, "VALID");
  };
  EXPECT_EQ(StepsOf({pool(ops::Relu(s, x))}), Steps({"Relu", "MaxPool"}));
  EXPECT_EQ(StepsOf({pool(x)}), Steps({"Pad", "MaxPool"}));
}

class Precisions : public Passes {
 protected:
  // Relative to the largest element.
  double ErrorOf(const Output& y, const std::vector<Feed>& feeds, const CompilerOptions& compiler) {
    const std::vector<double> exact = test::Numbers(*test::InitializedSession(s).Fetch(y, feeds));
    const std::vector<double> rounded =
        test::Numbers(*test::InitializedSession(s, {.compiler = compiler}).Fetch(y, feeds));
    double error = 0, largest = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
      error = std::max(error, std::abs(exact[i] - rounded[i]));
      largest = std::max(largest, std::abs(exact[i]));
    }
    return error / largest;
  }
};

TEST_F(Precisions, EmulationRoundsEachFactorToTheNearestEven) {
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::MatMul(s, x, {{1 + 0x1p-9}});
  const auto in = [&](Precision precision) {
    return test::NewSession(s, {.compiler = {precision, true}})
        .Fetch(y, {{x, {{1 + 0x1p-8}, {1 + 0x3p-8}}}});
  };
  EXPECT_TRUE(Holds(in(Precision::kBf16), {{1}, {1 + 0x1p-6}}));
  EXPECT_TRUE(
      Holds(in(Precision::kBf16x3), {{1 + 0x1p-8 + 0x1p-9}, {1 + 0x3p-8 + 0x1p-9 + 0x1p-15}}));
}

TEST_F(Precisions, HaveTheirErrorsInProductsConvolutionsAndGradients) {
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {4, 12, 12, 16}});
  const std::vector<Feed> feeds = {{x, Numbers(x.shape())}};
  const Variable filter = Weight({3, 3, 16, 32});
  const Output convolved = ops::Conv2D(s, x, filter, {1, 1, 1, 1}, "SAME");
  Outputs values = Gradients(s, {ops::Sin(s, convolved)}, {x, filter});
  values.insert(values.end(), {convolved, ops::BatchMatMulV2(s, x, Weight({16, 24}))});
  for (const Output& y : values) {
    const double coarse = ErrorOf(y, feeds, {Precision::kBf16, true});
    const double fine = ErrorOf(y, feeds, {Precision::kBf16x3, true});
    EXPECT_TRUE(coarse > 3e-4 && coarse < 2e-2) << y.name() << ": " << coarse;
    EXPECT_TRUE(fine > 1e-6 && fine < 5e-5) << y.name() << ": " << fine;
    // With the CPU's own instructions, or as float if it has none.
    EXPECT_LT(ErrorOf(y, feeds, {Precision::kBf16}), 2e-2);
    EXPECT_LT(ErrorOf(y, feeds, {Precision::kBf16x3}), 5e-5);
  }
}

TEST_F(Precisions, MixedTrainingKeepsItsWeightsInFloat) {
  const Output x = s.AsOutput(Numbers({32, 8}));
  const Variable w = Weight({8, 4});
  const Output loss =
      nn::MeanSquaredError(s, ops::MatMul(s, x, w), ops::MatMul(s, x, Numbers({8, 4})));
  const Operation step = training::Sgd({.learning_rate = 4}).Minimize(s, loss);
  const Session session = test::InitializedSession(s, {.compiler = {Precision::kBf16, true}});
  for (int i = 0; i < 200; ++i) ASSERT_OK(session.RunTarget(step));
  EXPECT_LT(*session.Fetch(loss)->scalar<float>(), 1e-5);
  const Tensor weights = *session.Fetch(w);
  EXPECT_NE(test::Numbers(weights),
            test::Numbers(*weights.ConvertTo(DType::kBFloat16)->ConvertTo(DType::kFloat)));
}

}  // namespace
}  // namespace runnel
