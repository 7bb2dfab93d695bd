// The passes keep the answer, whatever the values.

#include <algorithm>
#include <cmath>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::Holds;

constexpr float kLowest = std::numeric_limits<float>::lowest();

class Exactness : public test::CompilerFixture {
 protected:
  // Sums of their products are exact in any order.
  Tensor WholeNumbers(const Shape& shape) {
    return *test::RandomTensor(DType::kInt32, shape, random(), -2, 3).ConvertTo(DType::kFloat);
  }

  // Sets some channels of a square of pixels.
  static void Paint(Tensor& images, std::array<int64_t, 2> corner, int64_t side, int64_t channels,
                    float value) {
    const Shape shape = images.shape();
    const std::span<float> elements = *images.mutable_values<float>();
    for (int64_t y = corner[0]; y < std::min(corner[0] + side, shape.dim(1)); ++y) {
      for (int64_t x = corner[1]; x < std::min(corner[1] + side, shape.dim(2)); ++x)
        std::ranges::fill(elements.subspan((y * shape.dim(2) + x) * shape.dim(3), channels), value);
    }
  }

  // A sum may be off by a share of the sizes of its own terms, or of ordinary ones.
  static testing::AssertionResult IsNear(const Tensor& actual, const Tensor& expected,
                                         const Tensor& sizes) {
    const std::span<const float> got = *actual.values<float>(), want = *expected.values<float>();
    const std::span<const float> scale = *sizes.values<float>();
    for (size_t i = 0; i < got.size(); ++i) {
      const bool is_near = std::isfinite(want[i])
                               ? std::abs(got[i] - want[i]) <= 1e-4 * (scale[i] + 0.2)
                               : got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
      if (!is_near)
        return testing::AssertionFailure()
               << "element " << i << " is " << got[i] << ", not " << want[i];
    }
    return testing::AssertionSuccess();
  }

  // With its gradients for the input and the filter.
  Outputs Convolved(const Output& x, const Output& w, const Output& dy, const char* padding) {
    const std::vector<int64_t> strides = {1, 1, 1, 1};
    return {ops::Conv2D(s, x, w, strides, padding),
            ops::Conv2DBackpropInput(s, ops::Shape(s, x), w, dy, strides, padding),
            ops::Conv2DBackpropFilter(s, x, ops::Shape(s, w), dy, strides, padding)};
  }

  void ExpectWinogradMatches(const Tensor& images, const Tensor& filter, const Tensor& gradient,
                             const char* padding = "SAME") {
    feeds.clear();
    const Output x = Fed(images), w = Fed(filter), dy = Fed(gradient);
    const Outputs values = Convolved(x, w, dy, padding);
    const std::vector<Tensor> expected = RunPlain(values);
    const std::vector<Tensor> sizes =
        RunPlain(Convolved(ops::Abs(s, x), ops::Abs(s, w) + 0.1, ops::Abs(s, dy), padding));
    const std::vector<Tensor> actual = Run(values, {.threads = 1 + static_cast<int>(random() % 3)});
    // An input's gradient is fused only for Winograd's method, which the other two then take too.
    EXPECT_EQ(StepsWith("_Convolution") + StepsWith("_FilterGradient"), 3);
    for (size_t i = 0; i < values.size(); ++i)
      EXPECT_TRUE(IsNear(actual[i], expected[i], sizes[i])) << values[i].name();
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Exactness);

TEST_P(Exactness, AnEpsilonAfterAMatMulSurvives) {
  const Output x = Fed(test::TensorOf({{1.0, 1.0}}));
  const Variable one(s, "one", {1.0, 1.0});
  const Output y = -ops::Log(s, (ops::MatMul(s, x, {{-1.0, 0.0}, {0.0, -1.0}}) + one) + 1e-9);
  EXPECT_TRUE(Holds(Run({y})[0], {{20.723266, 20.723266}}, 1e-6));
  EXPECT_EQ(StepsWith("_FusedMatMul"), 1);
}

TEST_P(Exactness, WhatFollowsAMatMulIsDoneInItsOrder) {
  constexpr std::array kConstants = {1.0F,  -1.0F,  1e-9F, 0.1F, -0.3F,   3.0F,     12582912.0F,
                                     1e30F, 1e-30F, 1e8F,  0.0F, kLowest, INFINITY, NAN};
  for (int round = 0; round < 150; ++round) {
    const int64_t columns = round % 2 == 0 ? 32 : 21;
    const Output x = Fed(WholeNumbers({1, 3, 8, columns}));
    Output y = round % 3 == 0 ? ops::BatchMatMulV2(s, x, WholeNumbers({columns, columns}))
               : round % 3 == 1
                   ? ops::Conv2D(s, x, WholeNumbers({1, 2, columns, columns}), {1, 1, 1, 1}, "SAME")
                   : ops::DepthwiseConv2dNative(s, x, WholeNumbers({3, 3, columns, 1}),
                                                {1, 1, 1, 1}, "SAME");
    for (int link = 0; link < 2 + round % 5; ++link) {
      std::vector<float> numbers(columns);
      for (float& number : numbers) number = kConstants[random() % kConstants.size()];
      const Tensor vector = *Tensor::FromValues<float>({columns}, numbers);
      const Output operand = random() % 4 == 0   ? s.AsOutput(numbers[0])
                             : random() % 2 == 0 ? Variable(s, "v", vector).Read(s)
                                                 : Fed(vector);
      const uint64_t kind = random() % 10;
      y = kind < 3   ? y * operand
          : kind < 5 ? y + operand
          : kind < 7 ? y - operand
          : kind < 9 ? Fed(y.shape()) + y
                     : ops::Maximum(s, y, operand);
    }
    const Output clamped = round % 4 == 0 ? ops::Relu6(s, y) : y;
    const Tensor expected = RunPlain({clamped})[0];
    EXPECT_TRUE(Holds(Run({clamped})[0], expected)) << round;
    EXPECT_EQ(StepsWith("_FusedMatMul") + StepsWith("_Convolution"), 1) << round;
    feeds.clear();
  }
}

TEST_P(Exactness, AnOddPixelChangesOnlyWhatSeesIt) {
  for (int round = 0; const float odd : {NAN, INFINITY, -1e9F, -9999.0F, 1e30F}) {
    for (const int64_t side : {1, 7}) {
      SCOPED_TRACE(testing::Message() << side << " pixels of " << odd);
      // The first has tiles of 4, and the second of 2.
      const bool is_large = ++round % 3 != 0;
      const int64_t size = is_large ? 18 : 6, in = is_large ? 24 : 128, out = is_large ? 40 : 144;
      const int64_t margin = is_large && round % 2 == 0 ? 2 : 0;
      Tensor images = Random({2, size, size, in});
      Tensor gradient = Random({2, size - margin, size - margin, out});
      const auto corner = [&] {
        return std::array{static_cast<int64_t>(random() % (size - 2)),
                          static_cast<int64_t>(random() % (size - 2))};
      };
      const Tensor clean = Random(images.shape());
      Paint(images, corner(), side, side == 1 ? 1 : in, odd);
      ExpectWinogradMatches(images, Random({3, 3, in, out}), gradient,
                            margin > 0 ? "VALID" : "SAME");
      Paint(gradient, side == 1 ? std::array<int64_t, 2>{} : corner(), side, 1, odd);
      ExpectWinogradMatches(clean, Random({3, 3, in, out}), gradient,
                            margin > 0 ? "VALID" : "SAME");
    }
  }
}

TEST_P(Exactness, PixelsThatTheLossMasksLeaveNoTraceInTheFiltersGradient) {
  for (const int64_t channels : {1, 32}) {
    Tensor images = Random({1, 24, 24, 32}), gradient = Random({1, 24, 24, 32});
    Paint(images, {6, 7}, 5, channels, -1e9F);
    Paint(gradient, {5, 6}, 7, 32, 0);
    ExpectWinogradMatches(images, Random({3, 3, 32, 32}), gradient);
  }
}

TEST_P(Exactness, AWeightThatIsNotFiniteActsAsInTheDirectMethod) {
  Tensor filter = Random({3, 3, 32, 32});
  (*filter.mutable_values<float>())[40] = INFINITY;
  ExpectWinogradMatches(Random({1, 24, 24, 32}), filter, Random({1, 24, 24, 32}));
}

TEST_P(Exactness, PixelsThatAreComputedAgainGetTheirEpilogueOnce) {
  Tensor images = Random({1, 21, 21, 40});
  Paint(images, {4, 4}, 9, 40, NAN);
  const Tensor filter = Random({3, 3, 40, 40});
  const Variable w(s, "w", filter);
  const Output sums = ops::Conv2D(s, Fed(images), w, {1, 1, 1, 1}, "SAME");
  const Output y = ops::Sin(s, sums * 0.1 + Random({40}) + Fed(sums.shape()));
  const Tensor expected = RunPlain({y})[0];
  const Session session = test::InitializedSession(s);
  EXPECT_TRUE(Holds(session.Fetch(y, feeds), expected, 1e-4));
  // The variable's own buffer was freed.
  EXPECT_TRUE(Holds(session.Fetch(w), filter));
}

TEST_P(Exactness, ThreeBfloat16ProductsKeepInfinitiesAndTheLargestFloats) {
  const Output x =
      Fed(*Tensor::FromValues<float>({4, 1}, std::array{INFINITY, -INFINITY, kLowest, NAN}));
  const Output y = ops::MatMul(s, x, {{0.5, -0.3, 0.0}});
  const Tensor expected = RunPlain({y})[0];
  EXPECT_TRUE(Holds(Run({y}, {.compiler = {Precision::kBf16x3, true}})[0], expected, 5e-5));
}

}  // namespace
}  // namespace runnel
