// Each way through the fused convolutions and the gradients of weights, against the plain ops.

#include <algorithm>
#include <cmath>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::Holds;

class Convolutions : public test::CompilerFixture {
 protected:
  // In a Scope of its own, which spares each session the weights of the cases before.
  struct Case {
    Output Fed(const Tensor& value) {
      Output x = ops::Placeholder(s, DType::kFloat, {.shape = value.shape()});
      feeds.push_back({x, value});
      return x;
    }

    const Scope s = Scope::NewRootScope();
    std::vector<Feed> feeds = {};
  };

  Tensor Compute(const Case& c, const Output& y, const SessionOptions& options) {
    return (*test::InitializedSession(c.s, options)
                 .Run({.feeds = c.feeds, .fetches = {y}, .profile = &profile}))[0];
  }

  Tensor ExpectPlainResult(const Case& c, const Output& y, int threads, double tolerance) {
    const Tensor plain = Compute(c, y, {.use_plugins = false, .optimize = false});
    Tensor compiled = Compute(c, y, {.threads = threads, .use_plugins = false});
    EXPECT_TRUE(Holds(compiled, plain, tolerance));
    return compiled;
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Convolutions);

TEST_P(Convolutions, WinogradTransformsAFilterWholeOrInPieces) {
  struct Sizes {
    Shape images;
    int64_t out;
    int threads;
  };
  for (const auto& [images, out, threads] : std::initializer_list<Sizes>{
           // Whole, in several blocks, and with a row of more than 64 tiles.
           {{3, 21, 22, 16}, 16, 2},
           {{1, 4, 263, 21}, 37, 1},
           // In pieces for few tiles, with the channels shared out and a ragged last range.
           {{1, 7, 7, 70}, 133, 2},
           {{1, 8, 7, 270}, 20, 1},
           // In pieces for many.
           {{2, 14, 15, 135}, 75, 1},
           {{2, 13, 14, 49}, 150, 3}}) {
    SCOPED_TRACE(testing::Message() << images.ToString() << " to " << out);
    Case c;
    // Pixels that see the first must be repaired, in each range of channels.
    Tensor x = Random(images);
    (*x.mutable_values<float>())[images.dim(3)] = INFINITY;
    (*x.mutable_values<float>()).back() = NAN;
    const Tensor filter = Random({3, 3, images.dim(3), out});
    const Output w = threads == 1 ? c.Fed(filter) : Variable(c.s, "w", filter).Read(c.s);
    const Output sums = ops::Conv2D(c.s, c.Fed(x), w, {1, 1, 1, 1}, "SAME");
    const Output y = sums * 0.1 + Random({out}) + c.Fed(Random(sums.shape()));
    const Output z = y + ops::Sin(c.s, y) * 0.5;
    const Tensor actual = ExpectPlainResult(c, z, threads, 1e-4);
    EXPECT_EQ(StepsWith("_Convolution"), 1);
    // It rounds differently, which shows that it ran.
    EXPECT_FALSE(Holds(
        actual,
        Compute(c, z, {.use_plugins = false, .compiler = {.disabled_passes = {"winograd"}}}), 0));
  }
}

TEST_P(Convolutions, AFiltersGradientTakesAnyWindow) {
  constexpr std::array<int64_t, 6> kChannels = {1, 3, 9, 16, 45, 123};
  for (int round = 0; round < 36; ++round) {
    Case c;
    const int64_t in = kChannels[round % 6];
    const std::vector<int64_t> strides = {1, Between(1, 3), Between(1, 3), 1};
    const std::vector<int64_t> dilations = {1, Between(1, 2), round % 5 == 0 ? 2 : 1, 1};
    const std::vector<int64_t> filter = {Between(1, 4), Between(1, 4), in, Between(1, 50)};
    const char* const padding = std::array{"SAME", "VALID", "EXPLICIT", "SAME"}[round % 4];
    std::vector<int64_t> margins;
    if (round % 4 == 2)
      margins = {0, 0, Between(0, 4), Between(0, 4), Between(0, 4), Between(0, 4), 0, 0};
    const Output x = c.Fed(Random({Between(1, 3), Between(7, 16), Between(7, 16), in}));
    const Output y = ops::Conv2D(c.s, x, Random(Shape(filter)), strides, padding,
                                 {.explicit_paddings = margins, .dilations = dilations});
    SCOPED_TRACE(testing::Message() << "round " << round);
    const Output gradient =
        Gradients(c.s, {y}, {y.operation().input(1)}, {.upstream = {c.Fed(Random(y.shape()))}})[0];
    ExpectPlainResult(c, gradient, 1 + round % 3, 1e-4);
    EXPECT_EQ(StepsWith("_FilterGradient"), 1);
  }
}

TEST_P(Convolutions, APointwiseInputsGradientIsAMatMul) {
  for (const int64_t stride : {1, 2}) {
    const Output x = Fed({2, 6, 5, 24});
    const Output y = ops::Conv2D(s, x, Fed({1, 1, 24, 17}), {1, stride, 1, 1}, "SAME");
    StepsOf(Gradients(s, {y}, {x}, {.upstream = {Fed(y.shape())}}));
    EXPECT_EQ(StepsWith("_FusedMatMul"), stride == 1 ? 1 : 0);
  }
}

TEST_P(Convolutions, TheGradientsOfAReluAndABiasAreTakenBeforeThatOfAPool) {
  const auto large_steps = [&](const Shape& shape) {
    return std::ranges::count_if(profile, [&](const StepProfile& step) {
      return std::ranges::count(step.shapes, shape) > 0;
    });
  };
  // Whole numbers tie, and are 0 and 6.
  Tensor images =
      *test::RandomTensor(DType::kInt32, {2, 9, 8, 5}, 1, -6, 8).ConvertTo(DType::kFloat);
  (*images.mutable_values<float>())[77] = NAN;
  const Output x = Fed(images);
  for (const int64_t size : {2, 3}) {
    const std::vector<int64_t> window = {1, size, size, 1}, strides = {1, 2, 2, 1};
    const Output pooled = ops::MaxPool(s, x, window, strides, "SAME");
    const Output g = Fed(pooled.shape());
    const Output spread = ops::MaxPoolGrad(s, x, pooled, g, window, strides, "SAME");
    const Output dx = size == 2 ? ops::ReluGrad(s, spread, x) : ops::Relu6Grad(s, spread, x);
    StepsOf({dx, ops::BiasAddGrad(s, dx)});
    EXPECT_EQ(large_steps(x.shape()), 1);
    // Each misses one condition: the mask, the pool's input, its window, or the only use.
    const Output other = Fed(x.shape());
    const auto beside = [&](const Output& pool) {
      return ops::ReluGrad(s, ops::MaxPoolGrad(s, x, pool, g, window, strides, "SAME"), x);
    };
    for (const Outputs& values :
         {Outputs{ops::ReluGrad(s, spread, other)},
          Outputs{beside(ops::MaxPool(s, other, window, strides, "SAME"))},
          Outputs{beside(ops::MaxPool(s, x, {1, 1, 1, 1}, strides, "SAME"))},
          Outputs{dx, spread}}) {
      StepsOf(values);
      EXPECT_EQ(large_steps(x.shape()), 2);
    }
  }
}

TEST_P(Convolutions, ASmallDepthwiseBlockIsOneStepIfEachThreadGetsSomeLines) {
  const Output wide =
      ops::Conv2D(s, Fed({1, 7, 7, 8}), Weight({1, 1, 8, 400}), {1, 1, 1, 1}, "SAME");
  const Output y =
      ops::DepthwiseConv2dNative(s, wide, Weight({3, 3, 400, 1}), {1, 1, 1, 1}, "SAME");
  const Tensor expected = RunPlain({y})[0];
  for (const int threads : {1, 2, 3}) {
    EXPECT_TRUE(Holds(Run({y}, {.threads = threads, .use_plugins = false})[0], expected, 2e-5));
    EXPECT_EQ(StepsWith("_DepthwiseBlock"), threads == 2 ? 1 : 0);
  }
}

TEST_P(Convolutions, TheGradientOfDenseWeightsIsASumOfOuterProducts) {
  // Rows of both operands, columns of each, and threads. The last is summed in parts for precision.
  for (const auto [k, m, n, threads] :
       std::initializer_list<std::array<int64_t, 4>>{{128, 16, 32, 1},
                                                     {300, 341, 19, 2},
                                                     {129, 27, 208, 3},
                                                     {1000, 23, 48, 3},
                                                     {70'000, 8, 9, 1}}) {
    SCOPED_TRACE(testing::Message() << k << "x" << m << "x" << n);
    Case c;
    // Both are read in place, as slices of wider matrices.
    const auto operand = [&](int64_t columns) {
      return c.Fed(Random({k, columns + 3}))[{Slice{}, Slice{.begin = 3}}];
    };
    ExpectPlainResult(c, ops::MatMul(c.s, operand(m), operand(n), {.transpose_a = true}),
                      static_cast<int>(threads), 1e-3);
    EXPECT_EQ(StepsWith("_FusedMatMul"), 1);
  }
}

TEST_P(Convolutions, WeightsThatManyRowsReadArePackedInEachStep) {
  for (const int64_t rows : {1023, 1024}) {
    Case c;
    const Variable w(c.s, "w", Random({9, 20}));
    const Output y = ops::MatMul(c.s, c.Fed(Random({rows, 9})), w);
    const Operation update = w.AssignAdd(c.s, c.Fed(Random({9, 20})));
    const Session session = test::InitializedSession(c.s, {.use_plugins = false});
    const Session plain = test::InitializedSession(c.s, {.use_plugins = false, .optimize = false});
    const RunRequest step = {
        .feeds = c.feeds, .fetches = {y}, .targets = {update}, .profile = &profile};
    for (int i = 0; i < 2; ++i) {
      const Tensor expected = (*plain.Run(step))[0];
      EXPECT_TRUE(Holds((*session.Run(step))[0], expected, 1e-5));
      EXPECT_EQ(StepsWith("_Pack"), rows == 1024 ? 1 : 0);
    }
  }
}

}  // namespace
}  // namespace runnel
