// Building graphs: names, literals, and the errors that mistakes give.

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

Output Value(const Scope& s, DType dtype, const Shape& shape) {
  return ops::Placeholder(s, dtype, {.shape = shape});
}
Output Floats(const Scope& s, const Shape& shape) { return Value(s, DType::kFloat, shape); }

TEST(Scope, AnErrorNamesTheNodeBothShapesAndTheLine) {
  const Scope s = Scope::NewRootScope();
  const Output a = Floats(s, {2, 3});
  const Output b = Floats(s, {4, 5});
  const int line = __LINE__ + 1;
  ops::MatMul(s.NewSubScope("dense"), a, b);
  EXPECT_EQ(s.status().ToString(),
            "INVALID_ARGUMENT: cc/graph/scope_test.cc:" + std::to_string(line) +
                ": node 'dense/MatMul' (MatMul): input 'b' must have shape [3,?], but "
                "has shape [4,5] (inputs: float[2,3], float[4,5])");
}

TEST(Scope, AHelperBlamesItsCaller) {
  const Scope s = Scope::NewRootScope();
  const int line = __LINE__ + 1;
  const Variable v(s, "v", 1.5, {.dtype = DType::kInt32});
  EXPECT_ERROR(kInvalidArgument,
               "cc/graph/scope_test.cc:" + std::to_string(line) + ": expected int32, but got float",
               s);
  EXPECT_FALSE(v.ok());
  EXPECT_TRUE(GlobalVariables(s).empty());
}

TEST(Scope, KeepsTheFirstErrorAndPassesItOn) {
  const Scope s = Scope::NewRootScope();
  const Output bad = ops::Sqrt(s, Value(s, DType::kInt32, {}));
  const Output downstream = ops::Neg(s, ops::Neg(s, bad));
  ops::Reshape(s, {1, 2}, {3});
  EXPECT_EQ(downstream.status().ToString(), bad.status().ToString());
  EXPECT_EQ(s.TakeStatus().ToString(), bad.status().ToString());
  EXPECT_OK(s);
  EXPECT_TRUE(Holds(test::NewSession(s).Fetch(ops::Neg(s, 2)), -2));
}

struct Mistake {
  const char* message;
  void (*make)(const Scope& s);
};

TEST(Scope, ExplainsMistakes) {
  const std::vector<Mistake> mistakes = {
      {"input 'y' must be float, but is int32",
       [](const Scope& s) { ops::AddV2(s, Floats(s, {}), Value(s, DType::kInt32, {})); }},
      {"input 'y': expected int32, but got float",
       [](const Scope& s) { ops::Mul(s, Value(s, DType::kInt32, {}), 0.5); }},
      {"300 does not fit in uint8", [](const Scope& s) { ops::Const(s, 300, DType::kUInt8); }},
      {"expected int32, but got string", [](const Scope& s) { ops::Const(s, {1, "two"}); }},
      {"must have one shape, but have [2] and [1]",
       [](const Scope& s) { ops::Neg(s, {{1, 2}, {3}}); }},
      {"needs 4 values", [](const Scope& s) { ops::Neg(s, Tensor::FromValues<float>({4}, {1})); }},
      {"the Tensor has no value", [](const Scope& s) { ops::Neg(s, Tensor()); }},
      {"is empty", [](const Scope& s) { ops::Neg(s, Output()); }},
      {"is empty", [](const Scope& s) { ops::Neg(s, Variable()); }},
      {"is empty", [](const Scope& s) { ops::NoOp(s.WithControlDependencies({Operation()})); }},
      {"must not be an empty list", [](const Scope& s) { ops::AddN(s, std::vector<Output>()); }},
      {"at least 2, but is 1", [](const Scope& s) { ops::ConcatV2(s, {Floats(s, {1})}, 0); }},
      {"belongs to another graph",
       [](const Scope& s) { ops::Neg(s, Floats(Scope::NewRootScope(), {})); }},
      {"has no output 1", [](const Scope& s) { ops::Neg(s, Floats(s, {}).operation().output(1)); }},
      {"not a valid name", [](const Scope& s) { s.WithName("a:0"); }},
      {"expected 2 inputs, but got 1", [](const Scope& s) { s.Call("AddV2", {1}); }},
      {"attribute 'dtype' is missing", [](const Scope& s) { s.Call("Placeholder", {}); }},
      {"[2,3] and [4] do not broadcast",
       [](const Scope& s) { ops::Sub(s, Floats(s, {2, 3}), Floats(s, {4})); }},
      {"cannot reshape 6 elements to the shape [4,?]",
       [](const Scope& s) { ops::Reshape(s, Floats(s, {6}), {4, -1}); }},
      {"only one size", [](const Scope& s) { ops::Reshape(s, Floats(s, {6}), {-1, -1}); }},
      {"no negative size", [](const Scope& s) { ops::Fill(s, {-1}, 0); }},
      {"limit of 2^48", [](const Scope& s) { ops::Fill(s, {1 << 30, 1 << 30}, 0); }},
      {"cannot broadcast the shape [3] to [1]",
       [](const Scope& s) { ops::BroadcastTo(s, Floats(s, {3}), {1}); }},
      {"must be in [-2, 2), but is 2", [](const Scope& s) { ops::Sum(s, Floats(s, {2, 2}), 2); }},
      {"axis 1 is given twice", [](const Scope& s) { ops::Sum(s, Floats(s, {2, 2}), {1, -1}); }},
      {"axis 0 is empty", [](const Scope& s) { ops::ArgMax(s, Floats(s, {0}), 0); }},
      {"must have shape [?,2]",
       [](const Scope& s) { ops::ConcatV2(s, {Floats(s, {1, 2}), Floats(s, {1, 3})}, 0); }},
      {"input 'bias' must have shape [3]",
       [](const Scope& s) { ops::BiasAdd(s, Floats(s, {1, 3}), {1, 2}); }},
      {"'strides' must have 4 numbers",
       [](const Scope& s) {
         ops::MaxPool(s, Floats(s, {1, 4, 4, 1}), {1, 2, 2, 1}, {2, 2}, "SAME");
       }},
      {"one of SAME, VALID, EXPLICIT, but is 'same'",
       [](const Scope& s) {
         ops::MaxPool(s, Floats(s, {1, 4, 4, 1}), {1, 2, 2, 1}, {1, 2, 2, 1}, "same");
       }},
      {"does not fit an input of size 2",
       [](const Scope& s) {
         ops::Conv2D(s, Floats(s, {1, 2, 2, 1}), Floats(s, {5, 5, 1, 1}), {1, 1, 1, 1}, "VALID");
       }},
      {"takes 2 channels, but the input has 3",
       [](const Scope& s) {
         ops::Conv2D(s, Floats(s, {1, 2, 2, 3}), Floats(s, {1, 1, 2, 1}), {1, 1, 1, 1}, "VALID");
       }},
  };
  for (const Mistake& mistake : mistakes) {
    const Scope s = Scope::NewRootScope();
    mistake.make(s);
    EXPECT_ERROR(kInvalidArgument, mistake.message, s);
  }
  EXPECT_ERROR(kNotFound, "no op named 'Frobnicate'", Scope::NewRootScope().Call("Frobnicate", {}));
}

TEST(Scope, InfersPartialShapes) {
  const Scope s = Scope::NewRootScope();
  const Output images = Floats(s, {-1, 28, -1, 3});
  const Output unknown = Floats(s, Shape::UnknownRank());
  const std::vector<std::pair<Output, const char*>> cases = {
      {ops::Conv2D(s, images, Floats(s, {3, 3, 3, 8}), {1, 2, 2, 1}, "VALID"), "[?,13,?,8]"},
      {ops::Conv2D(s, images, unknown, {1, 2, 2, 1}, "SAME"), "[?,14,?,?]"},
      {ops::MatMul(s, unknown, Floats(s, {5, 7}), {.transpose_b = true}), "[?,5]"},
      {ops::Reshape(s, unknown, ops::Shape(s, images)), "[?,28,?,3]"},
      {ops::Reshape(s, images, {-1, 10}), "[?,10]"},
      {ops::Sum(s, images, {0, -2}), "[28,3]"},
      {ops::Sum(s, images, Value(s, DType::kInt32, {}), {.keep_dims = true}), "[?,?,?,?]"},
      {ops::ConcatV2(s, {images, Floats(s, {2, -1, -1, 4})}, 3), "[2,28,?,7]"},
      {ops::GatherV2(s, images, Value(s, DType::kInt32, {5, 6}), 1), "[?,5,6,?,3]"},
      {ops::ArgMax(s, Floats(s, {4}), Value(s, DType::kInt32, {})), "[]"},
      {ops::ArgMax(s, unknown, 0), "<unknown>"},
      {ops::BiasAdd(s, unknown, {1, 2}), "<unknown>"},
      {ops::Where(s, images), "[?,4]"},
      {ops::AddV2(s, images, unknown), "<unknown>"},
  };
  ASSERT_OK(s);
  for (const auto& [output, shape] : cases)
    EXPECT_EQ(output.shape().ToString(), shape) << output.name();
}

TEST(Scope, LiteralsTakeTheTypeOfTheirPlace) {
  const Scope s = Scope::NewRootScope();
  EXPECT_EQ(ops::AddV2(s, 1, 2).dtype(), DType::kInt32);
  EXPECT_EQ(ops::AddV2(s, 1, 2.5).dtype(), DType::kFloat);
  EXPECT_EQ(ops::AddV2(s, 1, int64_t{2}).dtype(), DType::kInt64);
  EXPECT_EQ(ops::Sqrt(s, 2).dtype(), DType::kFloat);
  EXPECT_EQ(ops::Const(s, {{1, 2}, {3, 4.5}}).dtype(), DType::kFloat);
  EXPECT_EQ(ops::Const(s, {7}).shape(), Shape({1}));
  EXPECT_EQ(ops::Neg(s, {7}).shape(), Shape({1}));
  EXPECT_EQ(ops::Neg(s, {{7}}).shape(), Shape({1, 1}));
  const Output exact = ops::Mul(s, 0.1, ops::Const(s, 1, DType::kDouble));
  EXPECT_EQ(*test::NewSession(s).Fetch(exact)->scalar<double>(), 0.1);
}

TEST(Scope, NamesAreUnique) {
  const Scope s = Scope::NewRootScope();
  EXPECT_EQ(ops::Const(s.WithName("a_1"), 0).name(), "a_1");
  EXPECT_EQ(ops::Const(s.WithName("a"), 0).name(), "a");
  EXPECT_EQ(ops::Const(s.WithName("a"), 0).name(), "a_2");
  EXPECT_EQ(ops::Const(s.NewSubScope("layer"), 0).name(), "layer/Const");
  EXPECT_EQ(ops::Const(s.NewSubScope("layer").NewSubScope("in"), 0).name(), "layer_1/in/Const");
}

}  // namespace
}  // namespace runnel
