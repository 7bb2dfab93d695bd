// The ops on 8-bit integers, each against its definition in scalar or in float ops.

#include <algorithm>
#include <cmath>
#include <limits>

#include <gmock/gmock.h>

#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"

namespace runnel {
namespace {

using test::Holds;
using test::TensorOf;
using Integers = std::vector<int64_t>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::array kByteTypes = {DType::kUInt8, DType::kInt8};

class QuantizedOps : public test::EachInstructionSet {
 protected:
  static double LowestOf(DType dtype) { return dtype == DType::kInt8 ? -128 : 0; }

  Output Floats(const Shape& shape, double low, double high) {
    return s.AsOutput(test::RandomTensor(DType::kFloat, shape, ++seed_, low, high));
  }
  Output Bytes(DType dtype, const Shape& shape) {
    const Output whole = ops::Floor(s, Floats(shape, LowestOf(dtype), LowestOf(dtype) + 255.9));
    return ops::Cast(s, whole, dtype);
  }
  Output Centred(const Output& values, const Output& zero_point) const {
    return ops::Cast(s, values, DType::kDouble) - ops::Cast(s, zero_point, DType::kDouble);
  }
  Output Call(std::string_view op, std::initializer_list<Input> inputs, Attrs attrs = {}) const {
    return s.Call(op, inputs, std::move(attrs)).output(0);
  }
  testing::AssertionResult Equal(const Output& actual, const Output& expected) const {
    return Holds(actual, *ops::Cast(s, expected, actual.dtype()).tensor());
  }

  const Scope s = Scope::NewEagerScope();

 private:
  uint64_t seed_ = 0;
};
RUNNEL_ON_EACH_INSTRUCTION_SET(QuantizedOps);

TEST_P(QuantizedOps, ScalesAndZeroPointsBroadcast) {
  for (const DType dtype : kByteTypes) {
    for (const Shape& shape : {Shape{}, Shape{5, 1}, Shape{77}, Shape{5, 77}}) {
      const Output x = Floats({5, 77}, -90, 90), scale = Floats(shape, 0.3, 0.7);
      const Output zero_point = Bytes(dtype, shape);
      const Output shift = ops::Cast(s, zero_point, DType::kFloat);
      const Output values = Call("_Quantize", {x, scale, zero_point});
      EXPECT_TRUE(Equal(values, ops::ClipByValue(s, ops::Round(s, x / scale) + shift,
                                                 LowestOf(dtype), LowestOf(dtype) + 255)));
      EXPECT_TRUE(Equal(Call("_Dequantize", {values, scale, zero_point}),
                        (ops::Cast(s, values, DType::kFloat) - shift) * scale));
    }
  }
}

TEST_P(QuantizedOps, HalvesGoToEvenAndNaNToTheLowest) {
  const Output x =
      ops::Tile(s, {0.5F, 1.5F, -2.5F, kNan, kInfinity, -kInfinity, 3e9F, -3e9F}, Integers{17});
  EXPECT_TRUE(Equal(Call("_Quantize", {x, 1.0F, TensorOf(3, DType::kInt8)}),
                    ops::Tile(s, {3, 5, 1, -128, 127, -128, 127, -128}, Integers{17})));
}

TEST_P(QuantizedOps, ADynamicRangeCoversZeroAndEveryElement) {
  for (const int64_t size : {1, 31, 200, 100'003}) {
    for (const auto& [low, high] : {std::pair(-1, 3), std::pair(2, 5), std::pair(-7, -6)}) {
      const Output x = Floats({size}, low, high);
      const Operation rounded = s.Call("_QuantizeDynamically", {x});
      const Output least = ops::Minimum(s, ops::Min(s, x, 0), 0);
      const Output scale = (ops::Maximum(s, ops::Max(s, x, 0), 0) - least) / 255;
      EXPECT_TRUE(Equal(rounded.output(1), scale));
      EXPECT_TRUE(Equal(rounded.output(2), ops::Round(s, (0 - least) / scale)));
      EXPECT_TRUE(Equal(rounded.output(0), Call("_Quantize", {x, scale, rounded.output(2)})));
    }
  }
  const auto scale_of = [&](const Input& x) {
    return s.Call("_QuantizeDynamically", {x}).output(1);
  };
  EXPECT_TRUE(Holds(scale_of(Floats({0, 3}, 0, 1)), 1));
  EXPECT_TRUE(Holds(scale_of({0.0F, 0.0F}), 1));
  for (const int at : {0, 70'000, 100'002}) {
    const Output x = ops::SelectV2(s, ops::Range(s, 0, 100'003, 1) == at, kNan, 1.0F);
    EXPECT_TRUE(Holds(scale_of(x), kNan)) << at;
  }
}

TEST_P(QuantizedOps, MatMulsBroadcastTheirBatches) {
  const std::vector<std::pair<Shape, Shape>> cases = {
      {{7, 33}, {33, 19}},       {{2, 3, 5, 9}, {9, 4}}, {{2, 3, 5, 9}, {2, 1, 9, 4}},
      {{2, 1, 5, 9}, {3, 9, 1}}, {{5, 9}, {2, 9, 4}},    {{3, 0}, {0, 2}},
      {{0, 5, 9}, {9, 4}}};
  for (int i = 0; const auto& [left, right] : cases) {
    const DType of_a = kByteTypes[i % 2], of_b = kByteTypes[i / 2 % 2];
    const Output a = Bytes(of_a, left), b = Bytes(of_b, right), a_zero = Bytes(of_a, {});
    const Output b_zero = Bytes(of_b, ++i % 3 == 0 ? Shape() : Shape{right.dim(-1)});
    EXPECT_TRUE(Equal(Call("_IntegerMatMul", {a, b, a_zero, b_zero}),
                      ops::BatchMatMulV2(s, Centred(a, a_zero), Centred(b, b_zero))))
        << left << right;
  }
}

TEST_P(QuantizedOps, ConvolutionsPadWithTheZeroPoint) {
  const Integers strides = {1, 2, 1, 1}, dilations = {1, 1, 2, 1};
  for (const Shape& shape : {Shape{3, 2, 6, 5}, Shape{3, 3, 1, 6}, Shape{1, 3, 2, 9}}) {
    const Output x = Bytes(DType::kUInt8, {2, 7, 8, 6}), x_zero = Bytes(DType::kUInt8, {});
    const Output w = Bytes(DType::kInt8, shape), w_zero = Bytes(DType::kInt8, {shape.dim(3)});
    EXPECT_TRUE(Equal(Call("_IntegerConv2D", {x, w, x_zero, w_zero},
                           {{"strides", strides}, {"padding", "SAME"}, {"dilations", dilations}}),
                      ops::Conv2D(s, Centred(x, x_zero), Centred(w, w_zero), strides, "SAME",
                                  {.dilations = dilations})))
        << shape;
  }
}

TEST_P(QuantizedOps, PoolsAndTablesTakeBothTypes) {
  const Integers size = {1, 3, 2, 1}, strides = {1, 2, 1, 1};
  for (const DType dtype : kByteTypes) {
    const Output x = Bytes(dtype, {2, 7, 5, 67}), table = Bytes(dtype, {256});
    const Output wide = ops::Cast(s, x, DType::kInt32);
    EXPECT_TRUE(Equal(
        Call("_IntegerMaxPool", {x}, {{"ksize", size}, {"strides", strides}, {"padding", "SAME"}}),
        ops::MaxPool(s, wide, size, strides, "SAME")));
    EXPECT_TRUE(Equal(Call("_LookUpBytes", {x, table}),
                      ops::GatherV2(s, table, ops::FloorMod(s, wide, 256), 0)));
  }
}

TEST_P(QuantizedOps, ShapesThatDoNotFitAreErrors) {
  const Output matrix = Bytes(DType::kInt8, {2, 3}), zero = Bytes(DType::kInt8, {});
  const Output square = Bytes(DType::kInt8, {3, 3}), two = Bytes(DType::kInt8, {2});
  const auto error = [&](std::string_view op, std::initializer_list<Input> inputs) {
    s.Call(op, inputs);
    return s.TakeStatus();
  };
  EXPECT_ERROR(kInvalidArgument, "inner sizes",
               error("_IntegerMatMul", {matrix, matrix, zero, zero}));
  EXPECT_ERROR(kInvalidArgument, "3 columns", error("_IntegerMatMul", {matrix, square, zero, two}));
  EXPECT_FALSE(error("_IntegerMatMul", {matrix, square, two, zero}).ok());
  EXPECT_FALSE(error("_LookUpBytes", {matrix, two}).ok());
  EXPECT_FALSE(error("_Dequantize", {matrix, 1.0F, two}).ok());
}

}  // namespace
}  // namespace runnel
