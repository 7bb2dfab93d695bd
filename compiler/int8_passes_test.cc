// What the passes "integers" and "int8" make of quantized graphs. Scales are powers of two, so that
// nothing but quantizing rounds, and StepsOf can demand the unoptimized results exactly.

#include <cmath>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using Integers = std::vector<int64_t>;
using test::TensorOf;

struct Levels {
  float scale;
  int zero_point;
  DType dtype = DType::kUInt8;
};

constexpr Levels kFine = {0x1p-7F, 120};
constexpr Levels kCoarse = {0x1p-6F, -3, DType::kInt8};
constexpr Levels kRectified = {0x1p-7F, 0};

class Int8Passes : public test::CompilerFixture {
 protected:
  Output Quantize(const Output& x, Levels by) const {
    return s.Call("_Quantize", {x, by.scale, TensorOf(by.zero_point, by.dtype)}).output(0);
  }
  Output Dequantize(const Output& values, Levels by) const {
    return s.Call("_Dequantize", {values, by.scale, TensorOf(by.zero_point, by.dtype)}).output(0);
  }
  Output Round(const Output& x, Levels by) const { return Dequantize(Quantize(x, by), by); }

  Tensor Integral(DType dtype, const Shape& shape, int low, int high) {
    std::vector<double> numbers(shape.num_elements());
    for (double& number : numbers) number = static_cast<double>(Between(low, high));
    return test::FromNumbers(dtype, shape, numbers);
  }
  Output Activations(const Shape& shape) {
    return Dequantize(Fed(Integral(DType::kUInt8, shape, 0, 255)), kFine);
  }
  // With a scale for each position along the axis, at which sums over the others keep their size.
  Output Weights(const Shape& shape, int axis) {
    Integers along(shape.rank(), 1);
    along[axis] = shape.dim(axis);
    const int exponent = std::ilogb(shape.num_elements() / along[axis]) / 2 + 6;
    std::vector<double> scales(along[axis]);
    for (double& scale : scales) scale = std::ldexp(1, -exponent - static_cast<int>(Between(0, 1)));
    return s
        .Call("_Dequantize", {Integral(DType::kInt8, shape, -100, 100),
                              test::FromNumbers(DType::kFloat, Shape(along), scales),
                              Integral(DType::kInt8, Shape(along), -1, 1)})
        .output(0);
  }
  Output Bias(int64_t size) {
    return s.AsOutput(Integral(DType::kFloat, {size}, -64, 64)) * 0x1p-8F;
  }

  // As an imported one is, with the channels first.
  Output Convolve(const Output& x, int64_t channels, int64_t side, int64_t groups = 1) {
    const Output w = Weights({channels, x.shape().dim(1) / groups, side, side}, 0);
    const Output y = ops::Conv2D(s, ops::Transpose(s, x, {0, 2, 3, 1}),
                                 ops::Transpose(s, w, {2, 3, 1, 0}), {1, 1, 1, 1}, "SAME");
    return ops::Transpose(s, ops::BiasAdd(s, y, Bias(channels)), {0, 3, 1, 2});
  }
  Output Images() { return ops::Transpose(s, Activations({2, 6, 5, 16}), {0, 3, 1, 2}); }
  Output AsBytes(const Output& images) const {
    return ops::Transpose(s, Quantize(images, kFine), {0, 2, 3, 1});
  }
  Output Dense(const Output& x, int64_t units) {
    return ops::BatchMatMulV2(s, x, Weights({x.shape().dim(-1), units}, 1));
  }

  Steps ExactSteps(const Outputs& values) { return StepsOf(values, {}, 0); }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Int8Passes);

TEST_P(Int8Passes, AResidualNetworkPassesBytesFromStepToStep) {
  const Output stem = Round(ops::Relu(s, Convolve(Images(), 24, 3)), kRectified);
  const Output pooled =
      Round(ops::MaxPool(s, stem, {1, 1, 2, 2}, {1, 1, 1, 1}, "SAME", {.data_format = "NCHW"}),
            kRectified);
  const Output narrow = Round(ops::Relu6(s, Convolve(pooled, 24, 3, /*groups=*/24)), kFine);
  const Output first = Round(
      Round(Convolve(narrow, 20, 1), kCoarse) + Round(Convolve(pooled, 20, 1, /*groups=*/2), kFine),
      kCoarse);
  const Output second = ops::Relu(s, Round(Convolve(first, 20, 3), kFine) + first);
  Steps expected(6, "_Int8Convolution");
  expected[1] = "_IntegerMaxPool";
  EXPECT_EQ(ExactSteps({AsBytes(second)}), expected);
  EXPECT_EQ(ExactSteps({ops::Transpose(s, second, {0, 2, 3, 1})}), expected);
}

TEST_P(Int8Passes, AMatMulTakesWhatFollowsIt) {
  const Output x = Activations({2, 9, 40});
  const Output flipped = ops::MatMul(s, Activations({40, 9}), Weights({33, 40}, 0),
                                     {.transpose_a = true, .transpose_b = true});
  const Output biased = Dense(x, 40) + Bias(40);
  for (const Output& y :
       {flipped, Quantize(biased, kCoarse), biased + x,
        biased + Fed(Integral(DType::kFloat, {2, 9, 40}, -3, 3)),
        Quantize(Round(Dense(x, 21), kFine) + Bias(21), kFine),
        Quantize(ops::Relu(s, Round(biased, kCoarse)), kRectified),
        Quantize(biased * ops::Sigmoid(s, biased), kFine), Quantize(Dense(x, 1), kFine),
        Dense(ops::Reshape(s, Round(ops::Reshape(s, x, {-1}), kFine), {18, 40}), 5)}) {
    EXPECT_EQ(ExactSteps({y}), Steps({"_Int8MatMul"})) << y.name();
  }
}

TEST_P(Int8Passes, WeightsArePackedOnceAndStayBytes) {
  const Output y = Dense(Activations({3, 200}), 96);
  EXPECT_EQ(ExactSteps({y}), Steps({"_Int8MatMul"}));
  EXPECT_EQ(StepsWith("_PackInt8"), 0);
  EXPECT_EQ(StepsOf({y}, {.disabled_passes = {"weights"}}, 0).back(), "_Int8MatMul");
  EXPECT_EQ(StepsWith("_PackInt8"), 1);
  EXPECT_EQ(StepsWith("_Dequantize"), 0);
}

TEST_P(Int8Passes, ProjectionsShareOneDynamicQuantization) {
  const Operation x = s.Call("_QuantizeDynamically", {Fed({2, 7, 48})});
  Outputs projections;
  for (int i = 0; i < 3; ++i) {
    const Output sums =
        s.Call("_IntegerMatMul", {x.output(0), Integral(DType::kInt8, {48, 20}, -128, 127),
                                  x.output(2), TensorOf(0, DType::kInt8)})
            .output(0);
    projections.push_back(ops::Cast(s, sums, DType::kFloat) * (x.output(1) * Random({20})) +
                          Bias(20));
  }
  EXPECT_EQ(StepsOf(projections),
            Steps({"_QuantizeDynamically", "_Int8MatMul", "_Int8MatMul", "_Int8MatMul"}));
}

TEST_P(Int8Passes, ElementsMoveAsBytes) {
  const Output x = Activations({4, 6}), other = Activations({4, 2});
  const auto steps = [&](const Output& y) { return ExactSteps({Quantize(y, kFine)}); };
  EXPECT_EQ(steps(ops::Transpose(s, x, {1, 0})), Steps({"Transpose"}));
  EXPECT_EQ(steps(ops::Pad(s, x, {{1, 0}, {2, 1}})), Steps({"PadV2"}));
  EXPECT_EQ(steps(ops::Split(s, 1, x, 2)[1]), Steps({"Split"}));
  EXPECT_EQ(steps(ops::ConcatV2(s, {x, other}, 1)), Steps({"ConcatV2"}));
  EXPECT_EQ(steps(ops::ConcatV2(s, {x, Dense(other, 3)}, 1)), Steps({"_Int8MatMul", "ConcatV2"}));
  EXPECT_EQ(ExactSteps({Dense(ops::ConcatV2(s, {x, other}, 1), 3)}),
            Steps({"ConcatV2", "_Int8MatMul"}));
}

TEST_P(Int8Passes, PaddingGoesIntoTheWindow) {
  const auto pad = [&](const Output& x, int channels = 0) {
    return ops::PadV2(s, x, {{0, 0}, {0, channels}, {0, 1}, {2, 1}},
                      Round(s.AsOutput(0.0F), kFine));
  };
  const Output first = Convolve(Round(pad(Images()), kFine), 8, 3);
  const Output second = Convolve(Round(pad(ops::Relu(s, first)), kCoarse), 8, 1);
  EXPECT_EQ(ExactSteps({AsBytes(second)}), Steps(2, "_Int8Convolution"));
  EXPECT_EQ(ExactSteps({AsBytes(Convolve(pad(Images(), 4), 8, 3))}),
            Steps({"PadV2", "_Int8Convolution"}));
}

TEST_P(Int8Passes, DynamicQuantizationTakesAnyOrderOfAxes) {
  const auto convolve = [&](const Output& x) {
    const Operation q = s.Call("_QuantizeDynamically", {x});
    const Operation sums = s.Call(
        "_IntegerConv2D",
        {ops::Transpose(s, q.output(0), {0, 2, 3, 1}),
         Integral(DType::kInt8, {3, 3, 16, 16}, -9, 9), q.output(2), TensorOf(0, DType::kInt8)},
        {{"strides", Integers{1, 1, 1, 1}}, {"padding", "VALID"}});
    return ops::Cast(s, ops::Transpose(s, sums.output(0), {0, 3, 1, 2}), DType::kFloat) *
           q.output(1);
  };
  const Output first = convolve(ops::Transpose(s, Fed({2, 7, 6, 16}), {0, 3, 1, 2}));
  const Output second = convolve(ops::Pad(s, first, {{0, 0}, {0, 0}, {1, 1}, {0, 2}}));
  EXPECT_EQ(ExactSteps({ops::Transpose(s, second, {0, 2, 3, 1})}),
            Steps({"_QuantizeDynamically", "_Int8Convolution", "_QuantizeDynamically",
                   "_Int8Convolution"}));
}

TEST_P(Int8Passes, AttentionBetweenRoundingsIsOneStep) {
  const Output scores = ops::BatchMatMulV2(s, Activations({3, 20, 8}), Activations({3, 8, 20}));
  const Output scaled = Round(Round(scores, kCoarse) * 0.5F, kFine);
  StepsOf({ops::BatchMatMulV2(s, ops::Softmax(s, scaled), Activations({3, 20, 8}))});
  EXPECT_EQ(StepsWith("_Attention"), 1);
}

TEST_P(Int8Passes, LargeWeightsOfAFloatMatMulStayBytes) {
  const Output x = Fed({7, 515});
  const Output y = ops::MatMul(s, x, Weights({523, 515}, 0), {.transpose_b = true});
  EXPECT_EQ(StepsOf({ops::Tanh(s, Dense(x, 515) + Bias(515) + x), y}),
            Steps(2, "_DequantizingMatMul"));
  EXPECT_EQ(StepsOf({y}, {.disabled_passes = {"weights"}}),
            Steps({"_PackBytes", "_DequantizingMatMul"}));
  EXPECT_EQ(StepsOf({ops::MatMul(s, x, Weights({515, 515}, 0))}), Steps({"_FusedMatMul"}));
}

TEST_P(Int8Passes, ATableIsGatheredBeforeItIsDequantized) {
  const Output ids = Fed(Integral(DType::kInt64, {2, 3}, 0, 299));
  EXPECT_EQ(ExactSteps({ops::GatherV2(s, Weights({300, 40}, 1), ids, 0)}),
            Steps({"GatherV2", "_Elementwise"}));
  EXPECT_EQ(ExactSteps({ops::GatherV2(s, Weights({300, 40}, 0), ids, 0)}),
            Steps({"GatherV2", "GatherV2", "GatherV2", "_Elementwise"}));
}

TEST_P(Int8Passes, AFunctionOfOneByteIsLookedUp) {
  const Output x = Round(Dense(Activations({9, 40}), 37), kCoarse);
  EXPECT_EQ(ExactSteps({Quantize(x * Round(ops::Sigmoid(s, x), kRectified), kFine)}),
            Steps({"_Int8MatMul", "_LookUpBytes"}));
  for (const Output& other : {Activations({9, 37}), Bias(37), Fed(Shape()), x[Slice{.end = 1}]}) {
    ExactSteps({Quantize(ops::Sigmoid(s, x) * other, kFine)});
    EXPECT_EQ(StepsWith("_LookUpBytes"), 0) << other.name();
  }
}

TEST_P(Int8Passes, OnlyWeightsWithAScaleForEachColumnAreMultipliedAsIntegers) {
  const Output x = Activations({8, 8});
  for (const Output& y : {ops::MatMul(s, x, Weights({8, 8}, 0)),
                          ops::MatMul(s, x, Weights({8, 8}, 1), {.transpose_b = true}),
                          ops::MatMul(s, x, Activations({8, 8})), Dense(Fed({8, 8}), 8),
                          // Its sums could overflow.
                          Dense(Activations({1, 33'100}), 2)}) {
    StepsOf({y});
    EXPECT_EQ(StepsWith("_Int8MatMul"), 0) << y.name();
  }
}

TEST_P(Int8Passes, NearMissesKeepTheirResults) {
  const Output x = Activations({8, 8}), y = Dense(x, 8);
  const Output bytes = Quantize(y, kFine),
               images = Fed(Integral(DType::kUInt8, {1, 4, 4, 2}, 0, 255));
  const Levels reversed = {-0x1p-7F, 120};
  const std::vector<Outputs> cases = {
      {Quantize(ops::Transpose(s, x, {1, 0}), {0x1p-7F, 100})},
      {Quantize(ops::Transpose(s, x, {1, 0}), {0x1p-6F, 120})},
      {Quantize(Dequantize(bytes, {0, 7}), {0, 7}), Dequantize(bytes, {0x1p-7F, 100}) + x},
      {Dequantize(bytes, {0x1p-5F, 120}) + x},
      {bytes, Dequantize(bytes, kFine) + x},
      {y, Quantize(ops::Square(s, y), kFine)},
      {Round(ops::Relu(s, y), kCoarse) + x},
      {Round(y + x, kCoarse) + x},
      {Round(y, kFine) + Bias(8) + x},
      {y + ops::Transpose(s, x, {1, 0})},
      {y + Weights({8, 8}, 1)},
      {y * ops::Reshape(s, Bias(8), {8, 1})},
      {ops::ConcatV2(s, {x, Round(y, kCoarse)}, 0)[Slice{.begin = 3}]},
      {ops::MaxPool(s, Dequantize(images, reversed), {1, 2, 2, 1}, {1, 1, 1, 1}, "VALID")}};
  for (const Outputs& values : cases) {
    SCOPED_TRACE(values.back().name());
    Outputs floats;
    for (const Output& value : values) floats.push_back(ops::Cast(s, value, DType::kDouble) + 0.5);
    ExactSteps(floats);
  }
}

}  // namespace
}  // namespace runnel
