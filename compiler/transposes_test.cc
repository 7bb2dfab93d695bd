// Which transposes a network with its channels first is left with. StepsOf compares each graph with
// the unoptimized run.

#include <algorithm>
#include <functional>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using Ints = std::vector<int64_t>;
using Layer = std::function<Output(const Output&)>;

class Transposes : public test::CompilerFixture {
 protected:
  Output Convolve(const Output& x, int64_t channels = 4, int64_t size = 1) {
    return ops::Conv2D(s, x, Weight({size, size, x.shape().dim(1), channels}), {1, 1, 1, 1}, "SAME",
                       {.data_format = "NCHW"});
  }
  // All its sizes but the batch's are equal, so that a wrong axis gets as far as a wrong result.
  Output Features() { return Convolve(Fed({2, 4, 4, 4})); }

  int64_t TransposesFor(const Outputs& values) {
    const Steps steps = StepsOf(values, {}, 1e-4);
    return std::ranges::count(steps, "Transpose");
  }

  std::vector<Layer> Layers() {
    using X = const Output&;
    const Output margins = s.AsOutput({{0, 0}, {1, 0}, {2, 1}, {0, 3}});
    return {
        [this](X x) { return ops::ConcatV2(s, {x, Convolve(x, 1), Convolve(x, 3)}, 1); },
        [this](X x) { return ops::ConcatV2(s, {x, x * x}, -1); },
        [this](X x) { return ops::Split(s, 1, x, 2)[1]; },
        [this](X x) { return ops::SplitV(s, x, {1, -1}, 2, 2)[1]; },
        [this](X x) { return ops::Slice(s, x, Ints{0, 1, 0, 2}, Ints{-1, 2, 3, -1}); },
        [](X x) { return x[{Slice{}, Slice{1, 4}, Slice{.step = -1}, Slice{.step = 2}}]; },
        [](X x) { return x[{kEllipsis, 1, kNewAxis, Slice{}}]; },
        [this, margins](X x) { return ops::Pad(s, x, margins); },
        [this, margins](X x) { return ops::PadV2(s, x, margins, 0.5); },
        [this, margins](X x) { return ops::MirrorPad(s, x, margins, "REFLECT"); },
        [this](X x) { return ops::Tile(s, x, {1, 2, 1, 3}); },
        [this](X x) { return ops::ReverseV2(s, x, {1, -1}); },
        [this](X x) { return ops::Roll(s, x, {1, 2}, {1, 2}); },
        [this](X x) { return ops::Cumsum(s, x, 2); },
        [this](X x) { return ops::GatherV2(s, x, {3, 0, 0}, 2); },
        [this](X x) { return x - ops::Mean(s, x, 1, {.keep_dims = true}); },
        [this](X x) { return x * ops::Reshape(s, ops::Mean(s, x, {2, 3}), {2, 4, 1, 1}); },
        [this](X x) { return x + ops::ExpandDims(s, ops::Sum(s, x, -1), 2); },
        [this](X x) {
          return x + ops::Cast(s, ops::ExpandDims(s, ops::ArgMax(s, x, 2), 3), DType::kFloat);
        },
        [this](X x) {
          const Output groups = ops::Reshape(s, x, {2, 2, 2, 4, 4});
          const Output mean = ops::Mean(s, groups, {2, 3, 4}, {.keep_dims = true});
          return ops::Reshape(s, groups - mean, {2, 4, 4, 4});
        },
        [this](X x) {
          const Output pixels = ops::Reshape(s, x, {2, 4, 4, 1, 4, 1});
          return ops::Reshape(s, ops::BroadcastTo(s, pixels, {2, 4, 4, 2, 4, 2}), {2, 4, 8, 8});
        },
    };
  }

  Output Rearranged(const Output& x, const Ints& split, const Ints& order, const Ints& merged) {
    return ops::Reshape(s, ops::Transpose(s, ops::Reshape(s, x, split), order), merged);
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Transposes);

TEST_P(Transposes, NoneIsLeftBetweenTwoConvolutions) {
  for (int index = 0; const Layer& layer : Layers()) {
    SCOPED_TRACE(index++);
    EXPECT_EQ(TransposesFor({Convolve(layer(Features()))}), 2);
  }
}

TEST_P(Transposes, GradientsKeepTheirValues) {
  for (int index = 0; const Layer& layer : Layers()) {
    SCOPED_TRACE(index++);
    const Output x = Fed({2, 4, 4, 4});
    StepsOf(Gradients(s, {ops::Sin(s, Convolve(layer(Convolve(x))))}, {x}), {}, 1e-4);
  }
}

TEST_P(Transposes, RandomChainsKeepTheirValues) {
  const std::vector<Layer> layers = Layers();
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    feeds.clear();
    const Output x = Fed({2, 4, 4, 4});
    Outputs values = {x, Convolve(x)};
    const auto any = [&] { return values[Between(0, std::ssize(values) - 1)]; };
    for (int step = 0; step < 5; ++step) {
      // The layers take a whole cube.
      const Output y = layers[Between(0, std::ssize(layers) - 1)](values.back() + any());
      const Output tiled = ops::Tile(s, y, {1, 2, 4, 2});
      const Output cube = ops::Slice(s, tiled, {0, 0, 0, 0}, {2, 4, 4, 4});
      values.push_back(Between(0, 2) == 0 ? Convolve(cube) : ops::Sin(s, cube));
    }
    StepsOf({values.back(), any(), Gradients(s, {values.back()}, {x})[0]}, {}, 1e-3);
  }
}

TEST_P(Transposes, AShuffleIsOne) {
  const Output channels = Rearranged(Features(), {2, 2, 2, 4, 4}, {0, 2, 1, 3, 4}, {2, 4, 4, 4});
  const Output to_space = Rearranged(Convolve(Fed({2, 4, 4, 4}), 8), {2, 2, 2, 2, 4, 4},
                                     {0, 1, 4, 2, 5, 3}, {2, 2, 8, 8});
  const Output to_depth =
      Rearranged(Features(), {2, 4, 2, 2, 2, 2}, {0, 3, 5, 1, 2, 4}, {2, 16, 2, 2});
  for (const Output& y : {channels, to_space, to_depth})
    EXPECT_EQ(TransposesFor({Convolve(y)}), 3) << y.name();
}

TEST_P(Transposes, PoolingAndPatchesNeedNoneAtTheEnd) {
  const Output x = Features();
  const Output joined = ops::Relu(s, ops::ConcatV2(s, {x, Convolve(x)}, 1));
  EXPECT_EQ(TransposesFor({ops::Mean(s, joined, {2, 3})}), 1);
  EXPECT_EQ(TransposesFor({ops::Transpose(s, ops::Reshape(s, x, {2, 4, 16}), {0, 2, 1})}), 1);
}

TEST_P(Transposes, AResidualStreamFromTheInputIsTransposedOnce) {
  Output x = Fed({2, 4, 4, 4});
  for (int block = 0; block < 3; ++block) x = x + Convolve(x);
  EXPECT_EQ(TransposesFor({x}), 2);
}

TEST_P(Transposes, TrainingTransposesOnlyTheInput) {
  const auto normalized = [&](const Output& x) {
    const Output centered = x - ops::Reshape(s, ops::Mean(s, x, {0, 2, 3}), {-1, 1, 1});
    const Output variance = ops::Mean(s, ops::Square(s, centered), {0, 2, 3}, {.keep_dims = true});
    return centered * ops::Rsqrt(s, variance + 0.1) * Weight({x.shape().dim(1), 1, 1});
  };
  const Output first = Features();
  Output x = first + normalized(Convolve(ops::Relu(s, normalized(first)), 4, 3));
  x = ops::ConcatV2(s, {x[{Slice{}, Slice{0, 2}}], Convolve(x[{Slice{}, Slice{2, 4}}])}, 1);
  const Output pooled = ops::Mean(s, ops::Tanh(s, normalized(x)), {2, 3});
  const Output gradient = Gradients(s, {ops::Sin(s, pooled)}, {first})[0];
  EXPECT_EQ(TransposesFor({ops::Sum(s, ops::Square(s, gradient), {0, 2, 3})}), 1);
}

TEST_P(Transposes, WhatCannotChangeItsOrderLiesBetweenTwo) {
  const Output indices = s.AsOutput({{3, 0}, {1, 1}});
  const Output merged = ops::Reshape(s, Features(), {2, 2, 32});
  for (const Output& y : {ops::GatherV2(s, Features(), indices, 2, {.batch_dims = 1}),
                          ops::Reshape(s, ops::Cumsum(s, merged, 2), {2, 4, 4, 4})}) {
    EXPECT_EQ(TransposesFor({Convolve(y)}), 4) << y.name();
  }
}

TEST_P(Transposes, NoneMovesToWhereItCostsMore) {
  EXPECT_EQ(StepsOf({ops::Tile(s, Features(), {1, 1, 4, 4})}),
            Steps({"Transpose", "_Convolution", "Transpose", "Tile"}));
  const Output x = Features();
  EXPECT_EQ(TransposesFor({x[0], x[1], x[{kEllipsis, 0}], x[{kEllipsis, 1}]}), 2);
}

TEST_P(Transposes, TwoAreOneAcrossReshapesThatUndoEachOther) {
  for (const int64_t batch : {1, 3}) {
    const Output heads = ops::Transpose(s, Fed(Shape{batch, 3, 3, 3}), {0, 2, 1, 3});
    const Output keys = Rearranged(heads, {-1, 3, 3}, {0, 2, 1}, {batch, 3, 3, 3});
    EXPECT_EQ(TransposesFor({keys}), 1);
  }
  const Output x = ops::Transpose(s, Fed({4, 6}), {1, 0});
  EXPECT_EQ(TransposesFor({Rearranged(x, {4, 6}, {1, 0}, {6, 2, 2})}), 2);
  EXPECT_EQ(TransposesFor({Rearranged(x, {2, 3, 4}, {2, 1, 0}, {4, 6})}), 2);
}

TEST_P(Transposes, ThoseAmongMatMulsStay) {
  const Output tokens = ops::BatchMatMulV2(s, Features(), Weight({4, 4}));
  const Output heads = ops::Cumsum(s, ops::Transpose(s, tokens, {0, 2, 3, 1}), 1);
  const Output y = ops::Transpose(s, heads, {0, 3, 1, 2});
  EXPECT_EQ(StepsOf({y}), StepsOf({y}, {.disabled_passes = {"transposes"}}));
}

}  // namespace
}  // namespace runnel
