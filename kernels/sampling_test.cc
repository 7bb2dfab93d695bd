// The image ops that TensorFlow lacks. cc/onnx's cases compare them with ONNX Runtime.

#include <cmath>

#include <gmock/gmock.h>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using testing::HasSubstr;
using Integers = std::vector<int64_t>;

TEST(Sampling, ResizingAgreesWithTensorFlowsOp) {
  const Scope s = Scope::NewEagerScope();
  // Large enough to be split among threads.
  const Output x = s.AsOutput(test::RandomTensor(DType::kFloat, {2, 40, 64, 19}, 1));
  const Output dy = s.AsOutput(test::RandomTensor(DType::kFloat, {2, 80, 48, 19}, 2));
  const Input scales = {1.0, 2.0, 0.75, 1.0}, window = {{0, 0, 0, 0}, {1, 1, 1, 1}};
  EXPECT_TRUE(Holds(ops::Resize(s, x, Integers{2, 80, 48, 19}, scales, window, "linear"),
                    ops::ResizeBilinear(s, x, {80, 48}, {.half_pixel_centers = true}).tensor(),
                    1e-4));
  EXPECT_TRUE(Holds(ops::ResizeGrad(s, dy, Integers{2, 40, 64, 19}, scales, window, "linear"),
                    ops::ResizeBilinearGrad(s, dy, x, {.half_pixel_centers = true}).tensor(),
                    1e-4));
}

TEST(Sampling, AScaleMustAgreeWithItsSizes) {
  const Scope s = Scope::NewEagerScope();
  for (const float scale : {1e-30F, -1.0F, 5.0F, NAN}) {
    const Output y = ops::Resize(s, {1.0, 2.0}, Integers{1}, std::vector{scale},
                                 ops::Reshape(s, {0.0, 1.0}, {2, 1}), "cubic", {.antialias = true});
    EXPECT_THAT(y.status().message(), HasSubstr("does not take the size 2 to 1"));
  }
}

TEST(Sampling, PointsOutsideAnImageReadAsAsked) {
  const Scope s = Scope::NewEagerScope();
  const auto read = [&](const char* outside) {
    const Output samples =
        ops::SamplePoints(s, ops::Reshape(s, {1.0, 2.0, 4.0}, {1, 3, 1}),
                          ops::Reshape(s, {-2.0, 0.5, 2.5}, {1, 3, 1}), {.outside = outside});
    return ops::Squeeze(s, samples);
  };
  EXPECT_TRUE(Holds(read("zeros"), {0.0, 1.5, 2.0}));
  EXPECT_TRUE(Holds(read("border"), {1.0, 1.5, 4.0}));
  EXPECT_TRUE(Holds(read("reflect"), {4.0, 1.5, 3.0}));
  EXPECT_TRUE(Holds(read("symmetric"), {2.0, 1.5, 4.0}));
}

TEST(Sampling, APointsGradientIsTheImagesSlope) {
  const Scope s = Scope::NewEagerScope();
  const auto gradients =
      ops::SamplePointsGrad(s, ops::Reshape(s, {1.0, 2.0, 4.0}, {1, 3, 1}),
                            ops::Fill(s, {1, 1, 1}, 1.25), ops::Fill(s, {1, 1, 1}, 4.0));
  EXPECT_TRUE(Holds(ops::Squeeze(s, gradients.images_backprop), {0, 3, 1}));
  EXPECT_TRUE(Holds(ops::Squeeze(s, gradients.points_backprop), 8));
}

TEST(Sampling, ACellPoolsWhatItCovers) {
  const Scope s = Scope::NewEagerScope();
  const Output image = ops::Reshape(s, {1.0, 2.0, 7.0, 6.0}, {1, 2, 2, 1});
  const Output box = ops::Reshape(s, {-0.5, -0.5, 2.0, 2.0}, {1, 4});
  EXPECT_TRUE(
      Holds(ops::Squeeze(s, ops::PoolRegions(s, image, box, Integers{0}, 2, 1)), {1.5, 6.5}));
  const Output routed = ops::PoolRegionsGrad(
      s, image, box, Integers{0}, ops::Fill(s, {1, 1, 1, 1}, 3.0), 1, 1, {.method = "max_term"});
  EXPECT_TRUE(Holds(ops::Squeeze(s, routed), {{0, 0}, {3, 0}}));
}

TEST(Sampling, EachClassKeepsItsOwnBoxes) {
  const Scope s = Scope::NewEagerScope();
  const Output boxes =
      s.AsOutput({{0.0, 0.0, 1.0, 1.0}, {0.0, 0.0, 1.0, 0.9}, {2.0, 2.0, 3.0, 3.0}});
  const Output scores = s.AsOutput({{0.5, 0.4, 0.9}, {0.3, 0.8, 0.1}});
  EXPECT_TRUE(
      Holds(ops::NonMaxSuppressionByClass(s, boxes[kNewAxis], scores[kNewAxis], 5, 0.5, 0.2),
            {{0, 0, 2}, {0, 0, 0}, {0, 1, 1}}));
}

}  // namespace
}  // namespace runnel
