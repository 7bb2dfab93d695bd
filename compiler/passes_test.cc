// What each pass leaves to run.

#include <algorithm>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::Holds;

class Passes : public test::CompilerFixture {
 protected:
  Output RowMean(const Output& x) { return ops::Mean(s, x, -1, {.keep_dims = true}); }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Passes);

TEST_P(Passes, AResidualBlockIsItsConvolutions) {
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

TEST_P(Passes, TransposesBetweenConvolutionsCancel) {
  Output y = Fed({2, 5, 8, 8});
  for (int layer = 0; layer < 3; ++layer) {
    y = ops::Conv2D(s, y, Weight({3, 3, 5, 5}), {1, 1, 1, 1}, "SAME", {.data_format = "NCHW"});
    y = ops::Relu(s, ops::BiasAdd(s, y, Weight({5}), {.data_format = "NCHW"}));
  }
  EXPECT_EQ(StepsOf({y}),
            Steps({"Transpose", "_Convolution", "_Convolution", "_Convolution", "Transpose"}));
}

TEST_P(Passes, GeluIsPartOfItsMatMulHoweverItIsSpelled) {
  const auto dense = [&] {
    return ops::BiasAdd(s, ops::MatMul(s, Fed({50, 600}), Weight({600, 200})), Weight({200}));
  };
  const Output a = dense(), b = dense(), c = dense();
  EXPECT_EQ(
      StepsOf({nn::Gelu(s, a), 0.5 * b * ops::Erfc(s, -b * 0.70710678),
               0.5 * c * (1 + ops::Tanh(s, 0.79788456 * (c + 0.044715 * ops::Pow(s, c, 3))))}),
      Steps(3, "_FusedMatMul"));
}

TEST_P(Passes, LayerNormAndSoftmaxAreOneStepHoweverTheyAreSpelled) {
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

TEST_P(Passes, AttentionStoresNoScoresAndTransposesNoHeads) {
  const Output x = Fed({3, 70, 48});
  EXPECT_EQ(StepsOf({nn::MultiHeadAttention(s, {.heads = 4, .causal = true})(s, x) + x}),
            Steps({"_FusedMatMul", "_FusedMatMul", "_FusedMatMul", "_Attention", "_FusedMatMul"}));
  const Output q = Fed({2, 40, 3, 16}), k = Fed({2, 700, 3, 16}), v = Fed({2, 700, 3, 24});
  const Output scores =
      ops::Exp(s, ops::Einsum(s, {q, k}, "btnh,bsnh->bnts") / 4 + Fed({2, 1, 1, 700}));
  const Output weights = scores / ops::Sum(s, scores, -1, {.keep_dims = true});
  EXPECT_EQ(StepsOf({ops::Einsum(s, {weights, v}, "bnts,bsnh->btnh")}), Steps({"_Attention"}));
}

TEST_P(Passes, ARecurrentLayerMultipliesAllItsInputsAtOnce) {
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

TEST_P(Passes, WhatIsTheSameInEveryIterationComesBeforeTheLoop) {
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

TEST_P(Passes, ALoopThatDoesNotRunCannotFail) {
  const Output index = Fed(Tensor::Scalar(7));
  const Output table = Fed({3});
  const Outputs last = ops::While(
      s, {index, 2.0}, [](const Scope&, const Outputs& v) { return v[0] < 3; },
      [&](const Scope& in, const Outputs& v) {
        return Outputs{v[0] + index / (index - 7), v[1] + ops::GatherV2(in, table, index, 0)};
      });
  EXPECT_EQ(StepsOf({last[1]}), Steps({"Sub", "Less", "While"}));
}

TEST_P(Passes, ComputesOnceWhatIsWrittenTwice) {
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

TEST_P(Passes, AGradientRecomputesWhatIsCheap) {
  const Output x = Fed({400, 200});
  const Output y = ops::MatMul(s, ops::Sin(s, x * 3) * x, Fed({200, 4}));
  const Output dx = Gradients(s, {ops::Square(s, y)}, {x})[0];
  const auto stored = [&](const CompilerOptions& compiler) {
    StepsOf({dx}, compiler);
    return profile.front().shapes.size();
  };
  EXPECT_EQ(stored({}) + 1, stored({.disabled_passes = {"recompute"}}));
}

TEST_P(Passes, KeepsSignedZerosInfinitiesAndNaN) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Output x =
      Fed(test::FromNumbers(DType::kFloat, {4, 1}, {-0.0, kInfinity, -kInfinity, std::nan("")}));
  const Outputs values = {1 / (x + 0), 1 / (x - 0), 1 / (x * 0), x - x,
                          ops::Relu6(s, ops::MatMul(s, x, Weight({1, 20})))};
  const std::vector<Tensor> expected = RunPlain(values);
  const std::vector<Tensor> actual = Run(values);
  for (size_t i = 0; i < values.size(); ++i) EXPECT_TRUE(Holds(actual[i], expected[i])) << i;
  EXPECT_TRUE(Holds(actual[0], {{kInfinity}, {0.0}, {0.0}, {std::nan("")}}));
}

TEST_P(Passes, AnOptimizerInElementwiseOpsMakesOnePassOverEachVariable) {
  const Output g = Fed({300, 70});
  const Variable w = Weight({300, 70}), m = Weight({300, 70});
  const Operation moved = m.AssignAdd(s, (g - m) * 0.1);
  const Operation stepped =
      w.Assign(s.WithControlDependencies({moved}), w * 0.99 - m / (ops::Abs(s, g) + 1));
  EXPECT_EQ(StepsOf({w.Read(s.WithControlDependencies({stepped}))}),
            Steps({"_Update", "ReadVariableOp", "_Update", "ReadVariableOp"}));
}

TEST_P(Passes, AnAssertionStillGuardsWhatWaitsForIt) {
  const Variable v(s, "v", 1.0);
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {}});
  const Output checked = ops::Identity(s.WithControlDependencies({ops::Assert(s, x > 0, {x})}), x);
  const Operation update = v.AssignAdd(s, checked * 2);
  const Session session = test::InitializedSession(s);
  EXPECT_FALSE(session.RunTarget(update, {{x, -1}}).ok());
  EXPECT_OK(session.RunTarget(update, {{x, 1}}));
  EXPECT_TRUE(Holds(session.Fetch(v), 3));
}

TEST_P(Passes, APoolPadsForItselfOnlyIfNothingIsNegative) {
  const Output x = Fed({1, 6, 6, 3});
  const auto pool = [&](const Output& y) {
    return ops::MaxPool(s, ops::Pad(s, y, {{0, 0}, {1, 1}, {1, 1}, {0, 0}}), {1, 3, 3, 1},
                        {1, 2, 2, 1}, "VALID");
  };
  EXPECT_EQ(StepsOf({pool(ops::Relu(s, x))}), Steps({"Relu", "MaxPool"}));
  EXPECT_EQ(StepsOf({pool(x)}), Steps({"Pad", "MaxPool"}));
}

TEST_P(Passes, AWindowTakesOverOnlyThePaddingThatItCanExpress) {
  const Output x = Fed({1, 6, 6, 3});
  const Output deeper = ops::Pad(s, x, {{0, 0}, {1, 1}, {1, 1}, {0, 2}});
  EXPECT_EQ(StepsOf({ops::Conv2D(s, deeper, Weight({3, 3, 5, 4}), {1, 1, 1, 1}, "VALID")}),
            Steps({"Pad", "_Convolution"}));
  // The windows at the border hold no pixel.
  const Output wider = ops::Pad(s, ops::Relu(s, x), {{0, 0}, {2, 2}, {2, 2}, {0, 0}});
  EXPECT_EQ(StepsOf({ops::MaxPool(s, wider, {1, 2, 2, 1}, {1, 2, 2, 1}, "VALID")}),
            Steps({"Relu", "Pad", "MaxPool"}));
}

// In a cube, a wrong order of the axes still has the right shape.
TEST_P(Passes, RearrangementsCombineByTheirAxes) {
  const Output x = Fed({4, 4, 4});
  EXPECT_EQ(StepsOf({ops::Transpose(s, ops::Transpose(s, x, {1, 0, 2}), {0, 2, 1})}),
            Steps({"Transpose"}));
  const Outputs slices = ops::Unpack(s, x, 4);
  EXPECT_EQ(StepsOf({ops::Cumsum(s, ops::Pack(s, slices), 0)}), Steps({"Cumsum"}));
  StepsOf({ops::Pack(s, slices, {.axis = 1})});
}

TEST_P(Passes, WhatIsNoPostOpRunsInTheEpilogue) {
  const auto sums = [&] { return ops::MatMul(s, Fed({9, 12}), Weight({12, 20})); };
  for (const Output& y : {Weight({20}) - sums(), ops::Relu(s, sums()) + Weight({20}),
                          ops::Maximum(s, ops::Relu(s, sums()), -0.5),
                          ops::Minimum(s, ops::Minimum(s, sums(), 0.2), 0.4)}) {
    EXPECT_EQ(StepsOf({y}), Steps({"_FusedMatMul"})) << y.name();
  }
}

TEST_P(Passes, AMatMulWithAnotherUseIsComputedOnce) {
  const Output sums = ops::MatMul(s, Fed({40, 30}), Weight({30, 50}));
  EXPECT_EQ(StepsOf({sums, ops::Sin(s, sums)}), Steps({"_FusedMatMul"}));
  const Output weights = ops::Softmax(s, ops::MatMul(s, Fed({40, 30}), Fed({30, 50})));
  EXPECT_EQ(StepsOf({weights, ops::MatMul(s, weights, Fed({50, 8}))}), Steps(2, "_FusedMatMul"));
}

TEST_P(Passes, EachMatMulOfABatchHasItsOwnWeights) {
  EXPECT_EQ(StepsOf({ops::BatchMatMulV2(s, Fed({3, 8, 12}), Weight({3, 12, 20}))}),
            Steps({"_FusedMatMul"}));
}

TEST_P(Passes, AVariableThatIsPackedInPartKeepsTheRest) {
  for (const auto& [k, n] : {std::pair(256, 200), std::pair(200, 256)}) {
    const Tensor weights = Random({256, 256});
    const Variable w(s, "w", weights);
    const Output y = ops::MatMul(s, Fed({3, k}), ops::Slice(s, w, {0, 0}, {k, n}));
    const Tensor expected = RunPlain({y})[0];
    // A buffer that the test holds too would not be freed.
    const Operation negate = w.Assign(s, ops::Neg(s, Fed(weights)));
    const Session session = test::InitializedSession(s);
    ASSERT_OK(session.RunTarget(negate, feeds));
    EXPECT_TRUE(test::IsClose(*session.Fetch(-y, feeds), expected, 2e-5));
    EXPECT_TRUE(Holds(session.Fetch(ops::Neg(s, w)), weights));
  }
}

// Scans do not fuse, so the matmul's operand and its result are both in the arena.
TEST_P(Passes, AMatMulDoesNotOverwriteItsLeftOperand) {
  const Output x = ops::Cumsum(s, Fed({20, 200}), 0);
  const Output sums = ops::MatMul(s, x, Weight({200, 200}));
  for (const Output& y : {sums, sums + x})
    EXPECT_EQ(StepsOf({ops::Cumsum(s, y, 0)}), Steps({"Cumsum", "_FusedMatMul", "Cumsum"}));
}

TEST_P(Passes, AnUpdateReadsInPlaceOnlyTheCurrentValueInOrder) {
  const Output g = Fed({30, 20});
  const Variable v = Weight({30, 20}), w = Weight({30, 20});
  const Output stale = v.Read(s);
  const Operation first = v.Assign(s, g);
  const Operation second = v.Assign(s.WithControlDependencies({first}), stale * 2 + g);
  StepsOf({v.Read(s.WithControlDependencies({second}))});
  EXPECT_EQ(StepsWith("_Update"), 0);

  const Output current = w.Read(s);
  const Operation shifted = w.Assign(s, current * 2 - current[Slice{.end = 1}]);
  StepsOf({w.Read(s.WithControlDependencies({shifted}))});
  EXPECT_EQ(StepsWith("_Update"), 1);
}

}  // namespace
}  // namespace runnel
