// What recorded answers cannot tell of quantized models: their gradients, which are no slopes of
// the rounded values, and what the compiler makes of them.

#include <cmath>

#include <gmock/gmock.h>

#include "runnel/cc/onnx/import.h"
#include "runnel/testing/graphs.h"

namespace runnel::onnx {
namespace {

using test::Holds;
using test::TensorOf;
using testing::ElementsAre;
using Integers = std::vector<int64_t>;

class QuantizedModels : public testing::Test {
 protected:
  void Store(const std::string& name, const Tensor& value) {
    model_.graph.initializers.push_back(*Encode(name, value));
  }

  // The nodes take "x" and give "y".
  void Import(const Tensor& x, std::vector<StoredNode> nodes) {
    model_.graph.inputs = {{"x", {.element = ElementTypeOf(x.dtype()), .shape = x.shape()}}};
    model_.graph.outputs = {{"y"}};
    model_.graph.nodes = std::move(nodes);
    const ImportedModel imported = *ImportModel(s, model_);
    x_ = imported.inputs.at("x");
    y_ = imported.outputs.at("y");
    fed_ = x;
  }

  StatusOr<Tensor> Result(const SessionOptions& options) const {
    return test::NewSession(s, options).Fetch(y_, {{x_, fed_}});
  }

  StatusOr<Tensor> Gradient() const {
    const Output gradient = Gradients(s, {y_}, {x_})[0];
    RUNNEL_RETURN_IF_ERROR(s.status());
    return test::NewSession(s).Fetch(gradient, {{x_, fed_}});
  }

  // The most elements that any step of a run gives.
  int64_t LargestOutput() const {
    std::vector<StepProfile> steps;
    EXPECT_OK(test::NewSession(s).Run({.feeds = {{x_, fed_}}, .fetches = {y_}, .profile = &steps}));
    int64_t largest = 0;
    for (const StepProfile& step : steps) {
      for (const Shape& shape : step.shapes) largest = std::max(largest, shape.num_elements());
    }
    return largest;
  }

  // The ops of a run's steps, without views. Its result must be the unoptimized one.
  std::vector<std::string> Steps() const {
    std::vector<StepProfile> profile;
    const StatusOr<std::vector<Tensor>> results =
        test::NewSession(s, {.compiler = {.kernels = "builtin"}})
            .Run({.feeds = {{x_, fed_}}, .fetches = {y_}, .profile = &profile});
    EXPECT_TRUE(Holds(results->front(), *Result({.optimize = false}), 1e-6));
    std::vector<std::string> ops;
    for (const StepProfile& step : profile) {
      if (step.kernel.op != "Reshape") ops.push_back(step.kernel.op);
    }
    return ops;
  }

  // Whole numbers that are stored under the name.
  void StoreIntegers(const std::string& name, DType dtype, const Shape& shape, double most) {
    std::vector<double> numbers =
        test::Numbers(test::RandomTensor(DType::kFloat, shape, name[0], -most, most));
    for (double& number : numbers) number = std::trunc(number);
    Store(name, test::FromNumbers(dtype, shape, numbers));
  }

  // A power of two, so that no order of the factors changes a rounding.
  void StoreLevels() {
    Store("s", TensorOf(0x1p-5F));
    Store("z", TensorOf(128, DType::kUInt8));
    Store("wz", TensorOf(0, DType::kInt8));
  }

  const Scope s = Scope::NewRootScope();

 private:
  StoredModel model_ = {.opsets = {{"", 23}, {kMicrosoftDomain, 1}}};
  Output x_;
  Output y_;
  Tensor fed_;
};

std::vector<StoredNode> DynamicMatMul() {
  return {{"DynamicQuantizeLinear", {"x"}, {"q", "scale", "zero"}},
          {"MatMulInteger", {"q", "w", "zero"}, {"sums"}},
          {"Cast", {"sums"}, {"floats"}, {{"to", int64_t{1}}}},
          {"Mul", {"floats", "scale"}, {"y"}}};
}

TEST_F(QuantizedModels, GradientsPassTheRoundingUnlessItSaturates) {
  Store("scale", TensorOf(0.5F));
  Import(TensorOf({-1.F, 0.1F, 3.3F, 127.6F, 200.F}),
         {{"QuantizeLinear", {"x", "scale"}, {"q"}}, {"DequantizeLinear", {"q", "scale"}, {"y"}}});
  EXPECT_TRUE(Holds(Gradient(), {0, 1, 1, 1, 0}));
}

TEST_F(QuantizedModels, GradientsPassDynamicQuantization) {
  Store("w", TensorOf({{1, 2}, {-30, 4}, {5, 6}}, DType::kInt8));
  Import(TensorOf({{-0.3F, 0.9F, 0.2F}}), DynamicMatMul());
  EXPECT_TRUE(Holds(Gradient(), {{3, -26, 11}}, 1e-5));
}

TEST_F(QuantizedModels, GradientsPassQuantizedConvolutions) {
  Store("scale", TensorOf(0.5F));
  Store("zero", TensorOf(0, DType::kInt8));
  Store("w", test::FromNumbers(DType::kInt8, {1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));
  Import(test::RandomTensor(DType::kFloat, {1, 1, 3, 3}, 1),
         {{"QuantizeLinear", {"x", "scale", "zero"}, {"q"}},
          {"QLinearConv", {"q", "scale", "zero", "w", "scale", "zero", "scale", "zero"}, {"c"}},
          {"DequantizeLinear", {"c", "scale"}, {"y"}}});
  EXPECT_THAT(test::Numbers(*Gradient()), ElementsAre(0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5));
}

TEST_F(QuantizedModels, AGradientThroughAnOpOnIntegersIsAnError) {
  Store("scale", TensorOf(0.5F));
  Import(TensorOf({{1.F, 2.F}, {3.F, 4.F}}), {{"QuantizeLinear", {"x", "scale"}, {"q"}},
                                              {"Transpose", {"q"}, {"t"}},
                                              {"DequantizeLinear", {"t", "scale"}, {"y"}}});
  EXPECT_TRUE(Holds(Result({}), {{1, 3}, {2, 4}}));
  EXPECT_THAT(Gradient().status().message(), testing::HasSubstr("an op that runs on integers"));
}

TEST_F(QuantizedModels, SumsAreExactAtAnyPrecision) {
  constexpr int64_t kDepth = 1001;
  Store("w", test::FromNumbers(DType::kUInt8, {kDepth, 1}, std::vector<double>(kDepth, 255)));
  Import(test::FromNumbers(DType::kUInt8, {1, kDepth}, std::vector<double>(kDepth, 253)),
         {{"MatMulInteger", {"x", "w"}, {"y"}}});
  const StatusOr<Tensor> sums =
      Result({.compiler = {.precision = Precision::kBf16, .emulate_precision = true}});
  EXPECT_THAT(test::Numbers(*sums), ElementsAre(kDepth * 255 * 253));
}

TEST_F(QuantizedModels, NoRunWidensEightBitWeights) {
  Store("w", *Tensor::Zeros(DType::kInt8, {1200, 64}));
  Import(test::RandomTensor(DType::kFloat, {2, 1200}, 1), DynamicMatMul());
  EXPECT_EQ(LargestOutput(), 2 * 1200);
}

TEST_F(QuantizedModels, ADynamicMatMulIsTwoSteps) {
  StoreIntegers("w", DType::kInt8, {40, 24}, 127);
  Import(test::RandomTensor(DType::kFloat, {2, 3, 40}, 1), DynamicMatMul());
  EXPECT_THAT(Steps(), ElementsAre("_QuantizeDynamically", "_Int8MatMul"));
}

TEST_F(QuantizedModels, ADynamicConvolutionTakesItsScaleAndItsBias) {
  StoreIntegers("w", DType::kInt8, {8, 1, 3, 3}, 127);
  Store("ws", TensorOf(0.01F));
  Store("bias", test::RandomTensor(DType::kFloat, {8, 1, 1}, 2));
  Import(test::RandomTensor(DType::kFloat, {2, 1, 6, 7}, 1),
         {{"DynamicQuantizeLinear", {"x"}, {"q", "scale", "zero"}},
          {"ConvInteger", {"q", "w", "zero"}, {"sums"}},
          {"Cast", {"sums"}, {"floats"}, {{"to", int64_t{1}}}},
          {"Mul", {"scale", "ws"}, {"both"}},
          {"Mul", {"floats", "both"}, {"scaled"}},
          {"Add", {"scaled", "bias"}, {"y"}}});
  EXPECT_THAT(Steps(), ElementsAre("_QuantizeDynamically", "_Int8Convolution", "Transpose"));
}

TEST_F(QuantizedModels, QuantizedOperatorsPassBytesOn) {
  StoreLevels();
  StoreIntegers("w", DType::kInt8, {8, 8, 3, 3}, 9);
  StoreIntegers("bias", DType::kInt32, {8}, 500);
  StoreIntegers("dense", DType::kInt8, {5, 8}, 9);
  const Attributes padded = {{"pads", Integers{1, 1, 1, 1}}};
  Import(test::RandomTensor(DType::kFloat, {2, 8, 4, 4}, 1),
         {{"QuantizeLinear", {"x", "s", "z"}, {"q"}},
          {"QLinearConv", {"q", "s", "z", "w", "s", "wz", "s", "z", "bias"}, {"a"}, padded},
          {"QLinearConv", {"a", "s", "z", "w", "s", "wz", "s", "z", "bias"}, {"b"}, padded},
          {"QLinearAdd", {"b", "s", "z", "a", "s", "z", "s", "z"}, {"c"}, {}, kMicrosoftDomain},
          {"QLinearSigmoid", {"c", "s", "z", "s", "z"}, {"d"}, {}, kMicrosoftDomain},
          {"MaxPool", {"d"}, {"e"}, {{"kernel_shape", Integers{4, 4}}}},
          {"Flatten", {"e"}, {"f"}},
          {"QGemm",
           {"f", "s", "z", "dense", "s", "wz"},
           {"y"},
           {{"transB", int64_t{1}}},
           kMicrosoftDomain}});
  EXPECT_THAT(Steps(), ElementsAre("_Quantize", "Transpose", "_Int8Convolution", "_Int8Convolution",
                                   "_LookUpBytes", "_IntegerMaxPool", "_Int8MatMul"));
}

TEST_F(QuantizedModels, SmallDequantizedWeightsAreNotFolded) {
  StoreLevels();
  StoreIntegers("w", DType::kInt8, {5, 8}, 99);
  StoreIntegers("bias", DType::kInt32, {5}, 50);
  Import(test::RandomTensor(DType::kFloat, {3, 8}, 1),
         {{"QuantizeLinear", {"x", "s", "z"}, {"q"}},
          {"DequantizeLinear", {"q", "s", "z"}, {"a"}},
          {"DequantizeLinear", {"w", "s", "wz"}, {"b"}},
          {"DequantizeLinear", {"bias", "s"}, {"c"}},
          {"Gemm", {"a", "b", "c"}, {"d"}, {{"transB", int64_t{1}}}},
          {"QuantizeLinear", {"d", "s", "z"}, {"y"}}});
  EXPECT_THAT(Steps(), ElementsAre("_Quantize", "_Int8MatMul"));
}

TEST_F(QuantizedModels, NoRunUnpacksFourBitWeights) {
  Store("w", *Tensor::Zeros(DType::kUInt8, {256, 4, 16}));
  Store("scales", test::RandomTensor(DType::kFloat, {256, 4}, 1));
  const Attributes sizes = {{"K", int64_t{120}}, {"N", int64_t{256}}, {"block_size", int64_t{32}}};
  Import(test::RandomTensor(DType::kFloat, {2, 120}, 2),
         {{"MatMulNBits", {"x", "w", "scales"}, {"y"}, sizes, kMicrosoftDomain}});
  EXPECT_EQ(LargestOutput(), 2 * 256);
}

}  // namespace
}  // namespace runnel::onnx
