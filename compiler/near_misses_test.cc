// Graphs that nearly match a pass's pattern. Their shapes are square where that lets a wrong
// rewrite get as far as a wrong result. StepsOf compares each with the unoptimized run.

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

class NearMisses : public test::CompilerFixture {
 protected:
  Output Convolve(const Output& x, const Shape& filter, int64_t stride = 1) {
    return ops::Conv2D(s, x, Weight(filter), {1, stride, stride, 1}, "SAME");
  }
  Output Depthwise(const Output& x, int64_t height = 3) {
    return ops::DepthwiseConv2dNative(
        s, x, Weight({height, int64_t{3}, x.shape().dim(3), int64_t{1}}), {1, 1, 1, 1}, "SAME");
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(NearMisses);

TEST_P(NearMisses, AttentionNeedsItsWeightsAsTheyStand) {
  const Output v = Fed({3, 20, 8});
  const Output scores = ops::BatchMatMulV2(s, Fed({3, 20, 8}), Fed({3, 8, 20}));
  const Output weights = ops::Softmax(s, scores);
  const Output attended = ops::BatchMatMulV2(s, weights, v);
  EXPECT_EQ(StepsOf({attended}), Steps({"_Attention"}));
  EXPECT_EQ(StepsOf({attended, scores}), Steps(2, "_FusedMatMul"));
  EXPECT_EQ(StepsOf({ops::BatchMatMulV2(s, weights, v, {.adj_x = true})}),
            Steps(2, "_FusedMatMul"));
  EXPECT_EQ(StepsOf({ops::BatchMatMulV2(s, weights[Slice{.end = 1}], v)}),
            Steps(2, "_FusedMatMul"));
}

TEST_P(NearMisses, SlicesAreBatchedOnlyIfTheirMatMulsAreAlike) {
  const Output x = Fed({2, 8, 8});
  const Outputs steps = ops::Unpack(s, x, 2);
  const Output w = Fed({8, 8});
  const Output first = ops::MatMul(s, steps[0], w);
  EXPECT_EQ(StepsOf({first, ops::MatMul(s, steps[1], w)}), Steps({"_FusedMatMul", "Unpack"}));
  for (const Output& second :
       {ops::MatMul(s, steps[1], Fed({8, 8})), ops::MatMul(s, steps[1], w, {.transpose_a = true}),
        ops::MatMul(s, steps[1], w, {.transpose_b = true})}) {
    EXPECT_EQ(StepsOf({first, second}), Steps(2, "_FusedMatMul")) << second.name();
  }
  const Outputs inner = ops::Unpack(s, Fed({2, 2, 8}), 2, {.axis = 1});
  EXPECT_EQ(StepsOf({ops::MatMul(s, inner[0], w), ops::MatMul(s, inner[1], w)}),
            Steps(2, "_FusedMatMul"));
}

TEST_P(NearMisses, ADepthwiseBlockLeavesOutWhatItCannotRunInBands) {
  const Output x = Fed({1, 64, 64, 32});
  const Output wide = Convolve(x, {1, 1, 32, 32});
  const Output filtered = Depthwise(wide);
  EXPECT_EQ(StepsOf({filtered}), Steps({"_DepthwiseBlock"}));
  EXPECT_EQ(StepsOf({filtered, wide}), Steps(2, "_Convolution"));
  // The first is strided, and the second takes Winograd's method.
  for (const Output& y :
       {Convolve(Depthwise(x), {1, 1, 32, 32}, 2), Depthwise(Convolve(x, {3, 3, 32, 32}))}) {
    EXPECT_EQ(StepsOf({y}), Steps(2, "_Convolution")) << y.name();
  }
}

TEST_P(NearMisses, SomeConvolutionsKeepTheDirectMethodOrTheirOwnKernel) {
  const Output x = Fed({1, 32, 32, 64});
  EXPECT_EQ(StepsOf({Convolve(x, {3, 3, 64, 64}, 2)}), Steps({"_Convolution"}));
  EXPECT_EQ(StepsOf({Convolve(x, {3, 3, 32, 64})}), Steps({"ReadVariableOp", "Conv2D"}));
  EXPECT_EQ(StepsOf({Depthwise(x, 17)}), Steps({"DepthwiseConv2dNative"}));
}

TEST_P(NearMisses, PaddingIsNotMergedWithAWindowsOwn) {
  const Output padded = ops::Pad(s, Fed({1, 6, 6, 3}), {{0, 0}, {1, 1}, {1, 1}, {0, 0}});
  EXPECT_EQ(StepsOf({Convolve(padded, {3, 3, 3, 4})}), Steps({"Pad", "_Convolution"}));
}

TEST_P(NearMisses, NoMatMulIsComputedTwiceToBeFused) {
  const Output sums = ops::MatMul(s, Fed({20, 20}), Weight({20, 20}));
  const Output scanned = ops::Cumsum(s, sums, 0);
  EXPECT_EQ(StepsOf({scanned, ops::Sin(s, sums)}),
            Steps({"_FusedMatMul", "Cumsum", "_Elementwise"}));
  EXPECT_EQ(StepsOf({ops::MatMul(s, ops::Transpose(s, sums, {1, 0}), Weight({20, 20}))}),
            Steps(2, "_FusedMatMul"));
}

TEST_P(NearMisses, APostOpsOperandRunsAlongTheRows) {
  const auto sums = [&] { return ops::MatMul(s, Fed({20, 12}), Weight({12, 20})); };
  EXPECT_EQ(StepsOf({sums() + Weight({20, 1})}), Steps({"_FusedMatMul"}));
  EXPECT_EQ(StepsOf({sums() + ops::Slice(s, Fed({20, 40}), {0, 3}, {20, 20})}),
            Steps({"Slice", "_FusedMatMul"}));
}

TEST_P(NearMisses, RearrangementsThatDifferDoNotCancel) {
  const Output x = Fed({3, 3, 3});
  const Outputs slices = ops::Unpack(s, x, 3);
  EXPECT_EQ(StepsOf({ops::Pack(s, {slices[1], slices[0], slices[2]})}), Steps({"Unpack", "Pack"}));
  EXPECT_EQ(StepsOf({ops::Transpose(s, x, {1, 0, 2}) - ops::Transpose(s, x, {0, 2, 1})}),
            Steps({"Transpose", "Transpose", "Sub"}));
}

TEST_P(NearMisses, AGatherIsAViewOnlyOfConsecutiveIndices) {
  const Output x = Fed({4, 16});
  EXPECT_EQ(StepsOf({ops::Cumsum(s, ops::GatherV2(s, x, {0, 1, 2, 3}, 0), 1)}), Steps({"Cumsum"}));
  EXPECT_EQ(StepsOf({ops::Sin(s, ops::GatherV2(s, x, {1, 2}, 0))}), Steps({"_Elementwise"}));
  EXPECT_EQ(StepsOf({ops::Sin(s, ops::GatherV2(s, x, {0, 2, 1, 3}, 0))}),
            Steps({"GatherV2", "Sin"}));
}

TEST_P(NearMisses, ADrawThatIsOnlyWaitedForStillAdvancesItsStream) {
  const Output draw = ops::RandomUniform(s, {4}, {.seed = 3});
  const Output after = ops::Neg(s.WithControlDependencies({draw}), Fed({2}));
  const Session session = test::NewSession(s);
  const Tensor first = *session.Fetch(draw);
  const Tensor second = *session.Fetch(draw);
  ASSERT_NE(test::Numbers(first), test::Numbers(second));
  const Session other = test::NewSession(s);
  ASSERT_OK(other.Fetch(after, feeds));
  EXPECT_TRUE(test::Holds(other.Fetch(draw), second));
}

}  // namespace
}  // namespace runnel
