#include "cc/gradients/cases/cases.h"

namespace runnel::test {
namespace {

using Cases = std::vector<GradientCase>;
constexpr auto kInFloat = GradientCase::kInFloat;

// Their second-order checks cover the ops of their gradients.
Cases Windows() {
  const Attrs plain = {{"strides", Ints{1, 2, 1, 1}}, {"padding", "SAME"}};
  const Attrs odd = {{"strides", Ints{1, 1, 1, 2}},
                     {"padding", "EXPLICIT"},
                     {"explicit_paddings", Ints{0, 0, 0, 0, 1, 0, 2, 1}},
                     {"dilations", Ints{1, 1, 2, 3}},
                     {"data_format", "NCHW"}};
  Cases cases = {OpCase("Conv2D", {{2, 3, 3, 2}, {3, 2, 2, 2}}, {}, plain),
                 OpCase("Conv2D", {{1, 2, 3, 4}, {2, 2, 1, 2}}, {}, odd),
                 OpCase("DepthwiseConv2dNative", {{1, 4, 3, 2}, {3, 2, 2, 2}}, {}, plain),
                 OpCase("ExtractImagePatches", {{1, 3, 3, 2}}, {},
                        {{"ksizes", Ints{1, 2, 2, 1}},
                         {"strides", Ints{1, 1, 2, 1}},
                         {"rates", Ints{1, 1, 1, 1}},
                         {"padding", "SAME"}})};
  // The second leaves part of the volume uncovered.
  for (const int64_t stride : {2, 4}) {
    Attrs volume = {{"strides", Ints{1, stride, 1, 1, 1}}, {"padding", "SAME"}};
    cases.push_back(OpCase("Conv3D", {{1, 8, 2, 1, 1}, {2, 2, 1, 1, 2}}, {}, volume));
    volume.Set("ksize", Ints{1, 2, 2, 1, 1});
    for (const char* op : {"MaxPool3D", "AvgPool3D"})
      cases.push_back(OpCase(op, {{1, 8, 2, 1, 2}}, {}, volume));
  }
  for (const char* op : {"MaxPool", "AvgPool"}) {
    Attrs pool = plain;
    pool.Set("ksize", Ints{1, 3, 2, 1});
    cases.push_back(OpCase(op, {{2, 4, 3, 2}}, {}, pool));
    // The window is longer than the image.
    cases.push_back(
        OpCase(op, {{1, 4, 2, 1}}, {},
               {{"strides", Ints{1, 1, 1, 1}}, {"ksize", Ints{1, 5, 1, 1}}, {"padding", "SAME"}}));
    cases.push_back(OpCase(op, {{1, 2, 3, 4}}, {},
                           {{"strides", Ints{1, 1, 1, 2}},
                            {"ksize", Ints{1, 1, 2, 2}},
                            {"padding", "VALID"},
                            {"data_format", "NCHW"}}));
  }
  cases.push_back(
      OpCase("MaxPoolWithArgmax", {{2, 3, 3, 2}}, {},
             {{"strides", Ints{1, 1, 2, 1}}, {"ksize", Ints{1, 2, 2, 1}}, {"padding", "SAME"}}));
  for (const std::string op : {"MaxPool", "MaxPool3D"}) {
    const Ints size = op == "MaxPool" ? Ints{1, 2, 1, 1} : Ints{1, 2, 1, 1, 1};
    const Shape shape = op == "MaxPool" ? Shape{1, 4, 1, 2} : Shape{1, 4, 1, 1, 2};
    cases.push_back(
        {op + "GradGrad", {shape, shape}, [=](S s, X x) {
           const Attrs attrs = {{"ksize", size}, {"strides", size}, {"padding", "VALID"}};
           return s.Call(op + "GradGrad", {x[0], s.Call(op, {x[0]}, attrs).output(0), x[1]}, attrs)
               .output(0);
         }});
  }
  return cases;
}

Cases Normalization() {
  Cases cases = {
      OpCase("BiasAdd", {{2, 2, 3}, {3}}),
      OpCase("BiasAdd", {{1, 2, 1, 3}, {2}}, {}, {{"data_format", "NCHW"}}),
      OpCase("Softmax", {{2, 3}}),
      OpCase("LogSoftmax", {{2, 3}}),
      OpCase("L2Loss", {{2, 3}}),
      OpCase("SoftmaxCrossEntropyWithLogits", {{2, 3}, {2, 3}}),
      OpCase("SparseSoftmaxCrossEntropyWithLogits", {{2, 4}}, {Input({3, 0})}),
      OpCase("LRN", {{1, 1, 2, 5}}, {}, {{"depth_radius", 1}, {"beta", 0.75}}, kInFloat)};
  const Shape images = {2, 2, 3, 2}, channels = {2};
  for (const bool trains : {false, true}) {
    const Attrs attrs = {{"is_training", trains}, {"epsilon", 0.1}};
    for (const char* op : {"FusedBatchNorm", "FusedBatchNormV2"})
      cases.push_back(
          OpCase(op, {images, channels, channels, channels, channels}, {}, attrs, kInFloat));
    cases.push_back(OpCase("FusedBatchNormGrad", {images, images, channels, channels, channels}, {},
                           attrs, kInFloat));
    cases.push_back(OpCase("FusedBatchNormGradV3",
                           {images, images, channels, channels, channels, channels}, {}, attrs,
                           kInFloat));
    cases.push_back({"FusedBatchNormV3",
                     {images, channels, channels},
                     [=](S s, X x) {
                       const auto narrow = [&](int i) { return ops::Cast(s, x[i], DType::kFloat); };
                       return s
                           .Call("FusedBatchNormV3",
                                 {narrow(0), narrow(1), narrow(2), {0.5, 1.0}, {1.0, 2.0}}, attrs)
                           .output(0);
                     },
                     kInFloat});
  }
  return cases;
}

Cases Images() {
  const Shape images = {2, 3, 4, 2};
  const Input size = {5, 3};
  const Input window = {{-0.2, 0.1}, {0.9, 0.8}};
  const Attrs centred = {{"half_pixel_centers", true}};
  return {
      OpCase("ResizeBilinear", {images}, {size}, centred, kInFloat),
      OpCase("ResizeBicubic", {images}, {size}, centred, kInFloat),
      OpCase("ResizeNearestNeighbor", {images}, {size}, {}, kInFloat),
      OpCase("ResizeBilinearGrad", {{2, 5, 3, 2}, images}, {}, {}, kInFloat),
      OpCase("ResizeBicubicGrad", {{2, 5, 3, 2}, images}, {}, {}, kInFloat),
      OpCase("ResizeNearestNeighborGrad", {images}, {size}, {}, kInFloat),
      OpCase("ScaleAndTranslate", {images}, {size, Input({1.5, 0.7}), Input({0.3, 0.0})}, {},
             kInFloat),
      OpCase("ImageProjectiveTransformV3", {images},
             {Input({{0.9, 0.2, 0.3, -0.1, 0.8, 0.4, 0.01, 0.0}}), size, 0},
             {{"interpolation", "BILINEAR"}}, kInFloat),
      {"CropAndResize",
       {{2, 2, 2, 2}, {2, 4}},
       [](S s, X x) {
         return ops::CropAndResize(s, x[0], ops::Cast(s, x[1] / 2, DType::kFloat), {1, 0}, {3, 1});
       },
       kInFloat},
      OpCase("RunnelResize", {{3, 4}}, {Ints{5, 2}, Input({1.7, 0.5}), window},
             {{"method", "cubic"}, {"antialias", true}}),
      OpCase("RunnelResizeGrad", {{5, 2}}, {Ints{3, 4}, Input({1.7, 0.5}), window},
             {{"method", "linear"},
              {"coordinates", "tf_crop_and_resize"},
              {"extrapolation_value", 2.0F}}),
      OpCase("RunnelSamplePoints", {images, {2, 3, 2}}, {}, {{"method", "cubic"}}, kInFloat),
      OpCase("RunnelPoolRegions", {images}, {Input({{0.2, 0.4, 2.1, 2.5}}), Ints{1}},
             {{"height", 2}, {"width", 2}}, kInFloat),
      OpCase("RGBToHSV", {{9, 3}}),
      OpCase("AdjustContrastv2", {images, {}}, {}, {}, kInFloat),
      OpCase("AdjustSaturation", {{1, 2, 3}, {}}, {}, {}, kInFloat),
  };
}

Cases Recurrent() {
  std::vector<Shape> lstm = {{2, 1}, {2, 1}, {2, 1}, {2, 4}, {1}, {1}, {1}, {4}};
  Cases cases = {OpCase("GRUBlockCell", {{2, 1}, {2, 1}, {2, 2}, {2, 1}, {2}, {1}}),
                 OpCase("LSTMBlockCell", lstm, {}, {{"use_peephole", true}})};
  lstm[0] = {3, 2, 1};
  for (const char* op : {"BlockLSTM", "BlockLSTMV2"}) {
    cases.push_back({op, lstm, [=](S s, X x) {
                       // The gates would saturate on positive weights alone.
                       const Operation all =
                           s.Call(op, {2, x[0], x[1], x[2], x[3] - 1, x[4], x[5], x[6], x[7] - 1});
                       return Joined(s, {all.output(1), all.output(6)});
                     }});
  }
  return cases;
}

// The levels are so close that finite differences see only the clipping.
Cases FakeQuantization() {
  const auto with_bounds = [](const char* op, const Shape& bounds) -> GradientCase {
    return {op,
            {{4, 2}, bounds, bounds},
            [=](S s, X x) {
              const auto near = [&](int i, double centre, double scale) {
                return ops::Cast(s, (x[i] - 1) * scale + centre, DType::kFloat);
              };
              return s
                  .Call(op, {near(0, 0, 0.2), near(1, -0.04, 0.04), near(2, 0.04, 0.04)},
                        {{"num_bits", 16}})
                  .output(0);
            },
            GradientCase::kInFloat};
  };
  return {with_bounds("FakeQuantWithMinMaxVars", {}),
          with_bounds("FakeQuantWithMinMaxVarsPerChannel", {2}),
          {"FakeQuantWithMinMaxArgs",
           {{8}},
           [](S s, X x) {
             return ops::FakeQuantWithMinMaxArgs(s, ops::Cast(s, (x[0] - 1) / 5, DType::kFloat),
                                                 {.min = -0.04, .max = 0.04, .num_bits = 16});
           },
           GradientCase::kInFloat}};
}

}  // namespace

Cases NetworkCases() {
  Cases cases;
  for (const Cases& part : {Windows(), Normalization(), Images(), Recurrent(), FakeQuantization()})
    cases.insert(cases.end(), part.begin(), part.end());
  return cases;
}

}  // namespace runnel::test
