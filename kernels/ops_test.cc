// Known answers for each op, on each path through the runtime.

#include <cmath>

#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/lower.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::TensorOf;

constexpr double kInf = INFINITY;
constexpr double kNaN = NAN;

struct Case {
  const char* op;
  std::vector<Literal> inputs;
  Literal expected;
  Attrs attrs = {};
  // How many of the first inputs are one list.
  int list_size = 0;
};

Tensor Int64(const Literal& value) { return TensorOf(value, DType::kInt64); }
Tensor Double(const Literal& value) { return TensorOf(value, DType::kDouble); }
Tensor Empty(const Shape& shape, DType dtype = DType::kFloat) {
  return *Tensor::Zeros(dtype, shape);
}

std::vector<Case> Cases() {
  const Literal matrix = {{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}};
  const Literal seed = {7, -3};
  return {
      {"Identity", {{"a", "b"}}, {"a", "b"}},
      {"StopGradient", {matrix}, matrix},
      {"Shape", {matrix}, Int64({2, 3}), {{"out_type", DType::kInt64}}},
      {"Size", {matrix}, 6},
      {"Rank", {matrix}, 2},
      {"Reshape", {matrix, {3, -1}}, {{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}}},
      {"Reshape", {Empty({0, 4}), {-1, 2}}, Empty({0, 2})},
      {"ExpandDims", {{1, 2}, -1}, {{1}, {2}}},
      {"Fill", {{3}, "x"}, {"x", "x", "x"}},
      {"ZerosLike", {{"a", "b"}}, {"", ""}},
      {"OnesLike", {{false, false}}, {true, true}},
      {"BroadcastTo", {{{1}, {2}}, {2, 2, 2}}, {{{1, 1}, {2, 2}}, {{1, 1}, {2, 2}}}},
      {"BroadcastGradientArgs", {{3, 1}, {2, 3, 4}}, {0, 2}},
      {"Pack", {{1, 2}, {3, 4}}, {{1, 3}, {2, 4}}, {{"axis", -1}}, 2},
      {"ConcatV2",
       {{{"a"}, {"b"}}, Empty({2, 0}, DType::kString), {{"c", "d"}, {"e", "f"}}, 1},
       {{"a", "c", "d"}, {"b", "e", "f"}},
       {},
       3},
      {"GatherV2", {matrix, Int64({2, 0}), 1}, {{3.0, 1.0}, {6.0, 4.0}}},
      {"Where", {{{0.0, 2.0}, {kNaN, 0.0}}}, Int64({{0, 1}, {1, 0}})},
      {"Where", {true}, Empty({1, 0}, DType::kInt64)},
      {"Neg", {{1, -2}}, {-1, 2}},
      {"Square", {Int64(1 << 20)}, Int64(int64_t{1} << 40)},
      {"Sqrt", {{4.0, -1.0}}, {2.0, kNaN}},
      {"Exp",
       {{0.0, 1.0, 88.5, 89.0, 1e30, kInf, -200.0, -kInf, kNaN}},
       {1.0, 2.7182818, 2.7230878e38, kInf, kInf, kInf, 0.0, 0.0, kNaN}},
      {"Exp",
       {Double({709.5, 710.0, 1e300, -800.0})},
       Double({1.3549863193146328e308, kInf, kInf, 0.0})},
      {"Log", {{1.0, 10.0, 0.0, -1.0, kInf, kNaN}}, {0.0, 2.3025851, -kInf, kNaN, kInf, kNaN}},
      {"Tanh", {{0.5, 100.0, -kInf, kNaN}}, {0.46211716, 1.0, -1.0, kNaN}},
      {"Sigmoid", {{0.0, 2.0, kInf, -kInf, kNaN}}, {0.5, 0.88079708, 1.0, 0.0, kNaN}},
      {"TanhGrad", {0.5, 2.0}, 1.5},
      {"SigmoidGrad", {0.25, 2.0}, 0.375},
      {"AddV2", {matrix, {{10.0}, {20.0}}}, {{11.0, 12.0, 13.0}, {24.0, 25.0, 26.0}}},
      {"AddV2", {Empty({0, 3}), {1.0, 2.0, 3.0}}, Empty({0, 3})},
      {"Sub", {10, {1, 2}}, {9, 8}},
      {"Mul", {{2, 3}, {4, 5}}, {8, 15}},
      {"RealDiv", {{1.0, -1.0, 0.0}, 0.0}, {kInf, -kInf, kNaN}},
      {"Maximum", {{1.0, kNaN, 3.0}, {2.0, 0.0, kNaN}}, {2.0, kNaN, kNaN}},
      {"Minimum", {{1.0, kNaN, 3.0}, {2.0, 0.0, kNaN}}, {1.0, kNaN, kNaN}},
      {"SquaredDifference", {{1, 5}, 2}, {1, 9}},
      {"Less", {{1.0, 2.0, kNaN}, 2.0}, {true, false, false}},
      {"LessEqual", {2, {1, 2, 3}}, {false, true, true}},
      {"Greater", {{1, 2}, {2, 1}}, {false, true}},
      {"GreaterEqual", {{1, 2}, 2}, {false, true}},
      {"Equal", {{true, false}, true}, {true, false}},
      {"NotEqual", {{1.0, kNaN}, {1.0, kNaN}}, {false, true}},
      {"LogicalAnd", {{true, false}, {{true}, {false}}}, {{true, false}, {false, false}}},
      {"LogicalOr", {{true, false}, false}, {true, false}},
      {"LogicalNot", {{true, false}}, {false, true}},
      {"SelectV2", {{{true}, {false}}, {1, 2}, 9}, {{1, 2}, {9, 9}}},
      {"SelectV2", {{true, false}, Double(1), Double({2, 3})}, Double({1, 3})},
      {"Cast",
       {{-1.9, 1.9, 1e20, -kInf, kNaN}},
       {-1, 1, INT32_MAX, INT32_MIN, 0},
       {{"DstT", DType::kInt32}}},
      {"Cast", {{0.0, 0.5}}, {false, true}, {{"DstT", DType::kBool}}},
      {"AddN", {{1, 2}, {10, 20}, {100, 200}}, {111, 222}, {}, 3},
      {"AddN", {{1, 2}}, {1, 2}, {}, 1},
      {"Sum", {matrix, -1}, {{6.0}, {15.0}}, {{"keep_dims", true}}},
      {"Sum", {matrix, Literal()}, matrix},
      {"Sum", {Empty({0, 2}), 0}, {0.0, 0.0}},
      {"Mean", {matrix, {0, 1}}, 3.5},
      {"Mean", {Empty({0}), 0}, kNaN},
      {"Max", {{{1.0, kNaN}, {-5.0, -6.0}}, 1}, {kNaN, -5.0}},
      {"Max", {Empty({1, 0}), 1}, {-kInf}},
      {"ArgMax", {{{1, 7, 7}, {9, 2, 3}}, 1}, Int64({1, 0})},
      {"ArgMax", {{{1, 7, 7}, {9, 2, 3}}, 0}, {1, 0, 0}, {{"output_type", DType::kInt32}}},
      {"UnsortedSegmentSum", {{1, 2, 4, 8}, {2, -1, 0, 2}, 3}, {4, 0, 9}},
      {"MatMul", {{{1, 2}}, {{3, 4}, {5, 6}}}, {{11, 17}}, {{"transpose_b", true}}},
      {"MatMul", {Empty({2, 0}), Empty({0, 2})}, Empty({2, 2})},
      {"BiasAdd", {matrix, {1.0, 0.0, -1.0}}, {{2.0, 2.0, 2.0}, {5.0, 5.0, 5.0}}},
      {"BiasAddGrad", {matrix}, {5.0, 7.0, 9.0}},
      {"Relu", {{-1.0, 2.0, kNaN}}, {0.0, 2.0, kNaN}},
      {"MaxPool",
       {test::FromNumbers(DType::kFloat, {1, 1, 2, 4}, {kNaN, -kInf, 1, kInf, 2, -kInf, kNaN, 3})},
       test::FromNumbers(DType::kFloat, {1, 1, 1, 4}, {kNaN, -kInf, kNaN, kInf}),
       {{"ksize", std::vector<int64_t>{1, 1, 2, 1}},
        {"strides", std::vector<int64_t>{1, 1, 1, 1}},
        {"padding", "VALID"}}},
      {"ReluGrad", {{5.0, 6.0, 7.0}, {-1.0, 0.0, 1.0}}, {0.0, 0.0, 7.0}},
      {"Softmax",
       {{{1000.0, 1000.0, -kInf}, {0.0, 1.0, kNaN}}},
       {{0.5, 0.5, 0.0}, {kNaN, kNaN, kNaN}}},
      {"SparseSoftmaxCrossEntropyWithLogits",
       {{{1.0, 1.0}, {1e8, 0.0}}, {0, 1}},
       {0.69314718, 1e8}},
      {"L2Loss", {matrix}, 45.5},
      // From TensorFlow 2.19.
      {"StatelessRandomUniform",
       {{5}, seed},
       {0.43464220, 0.06527591, 0.74761295, 0.14876413, 0.58978641}},
      {"StatelessRandomNormal",
       {{5}, seed},
       {0.51473767, 1.18385363, 0.61355257, 0.45309275, 0.93150365}},
      {"StatelessRandomUniform",
       {{3}, seed},
       Double({0.477137782, 0.980904106, 0.718291594}),
       {{"dtype", DType::kDouble}}},
      {"StatelessRandomNormal",
       {{3}, seed},
       Double({-0.145610778, 1.207765482, 0.360995453}),
       {{"dtype", DType::kDouble}}},
  };
}

enum class Path { kFolded, kStatic, kDynamic };

Output InputFor(const Scope& s, const Tensor& value, Path path, std::vector<Feed>& feeds) {
  if (path == Path::kFolded) return ops::Const(s, value);
  Output fed = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
  feeds.push_back({fed, value});
  if (path == Path::kStatic) return fed;
  // A shape that is fed hides even the rank from the plan.
  const Output shape = ops::Placeholder(s, DType::kInt64);
  feeds.push_back({shape, std::vector(value.shape().dims().begin(), value.shape().dims().end())});
  return ops::Reshape(s, fed, shape);
}

Output AddCase(const Scope& s, const Case& c, const std::vector<Input>& in) {
  const std::span<const Input> all = in;
  const auto one = [&](size_t i) { return all.subspan(i, 1); };
  if (c.list_size == std::ssize(in)) return s.AddOp(c.op, {all}, c.attrs).output(0);
  if (c.list_size > 0)
    return s.AddOp(c.op, {all.first(c.list_size), one(c.list_size)}, c.attrs).output(0);
  if (in.size() == 1) return s.AddOp(c.op, {one(0)}, c.attrs).output(0);
  if (in.size() == 2) return s.AddOp(c.op, {one(0), one(1)}, c.attrs).output(0);
  return s.AddOp(c.op, {one(0), one(1), one(2)}, c.attrs).output(0);
}

class OpTest : public testing::TestWithParam<Case> {};

TEST_P(OpTest, GivesTheKnownAnswerAndAShapeThatWasInferred) {
  for (const Path path : {Path::kFolded, Path::kStatic, Path::kDynamic}) {
    SCOPED_TRACE(static_cast<int>(path));
    const Scope s = Scope::NewRootScope();
    std::vector<Feed> feeds;
    std::vector<Input> inputs;
    for (const Literal& input : GetParam().inputs)
      inputs.emplace_back(InputFor(s, TensorOf(input), path, feeds));
    const Output output = AddCase(s, GetParam(), inputs);
    const Tensor expected = TensorOf(GetParam().expected);
    EXPECT_TRUE(test::Holds(test::NewSession(s, {.use_plugins = false}).Fetch(output, feeds),
                            expected, 1e-6));
    EXPECT_TRUE(output.shape().IsCompatibleWith(expected.shape())) << output.shape();
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, OpTest, testing::ValuesIn(Cases()), [](const auto& each) {
  return each.param.op + std::to_string(each.index);
});

TEST(Ops, AnIndexOutOfRangeIsAnError) {
  const Scope s = Scope::NewRootScope();
  const Session session = test::NewSession(s);
  EXPECT_ERROR(kInvalidArgument, "indices[1] = 2 is not in [0, 2)",
               session.Fetch(ops::GatherV2(s, {1, 2}, {0, 2}, 0)));
  EXPECT_ERROR(kInvalidArgument, "labels[0] = -1 is not in [0, 2)",
               session.Fetch(ops::SparseSoftmaxCrossEntropyWithLogits(s, {{1, 2}}, {-1}).loss));
  EXPECT_ERROR(kInvalidArgument, "segment_ids[0] = 3",
               session.Fetch(ops::UnsortedSegmentSum(s, {1}, {3}, 3)));
}

// TensorFlow infers one loss here, and then computes two.
TEST(Ops, OneRowOfLogitsIsBroadcastToLabelsOfUnknownSize) {
  const Scope s = Scope::NewRootScope();
  const Output labels = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 2}});
  const Output loss = ops::SoftmaxCrossEntropyWithLogits(s, {{0.0, 0.0}}, labels).loss;
  EXPECT_EQ(loss.shape(), Shape({kUnknownDim}));
  const StatusOr<Tensor> losses =
      test::NewSession(s).Fetch(loss, {{labels, TensorOf({{1.0, 0.0}, {0.5, 0.5}})}});
  ASSERT_TRUE(losses.ok()) << losses.status();
  EXPECT_TRUE(test::Holds(*losses, TensorOf({std::log(2.0), std::log(2.0)}), 1e-6));
}

TEST(Ops, TheGradientOfAPoolMustHaveTheTypeOfItsInput) {
  const Scope s = Scope::NewRootScope();
  const Tensor x = Empty({1, 1, 1, 1, 1}, DType::kDouble);
  const std::vector<int64_t> ones(5, 1);
  ops::MaxPool3DGrad(s, x, x, Empty(x.shape()), ones, ones, "SAME");
  EXPECT_ERROR(kInvalidArgument, "but `grad` is", s.status());
}

TEST(Ops, TheRowSplitsOfARaggedFeatureMustBeIntegers) {
  const Scope s = Scope::NewRootScope();
  const Output texts = ops::Placeholder(s, DType::kString, {.shape = {-1}});
  ops::ParseExampleV2(s, texts, texts, texts, texts, texts, std::vector<Output>(), 0, {}, {},
                      {DType::kFloat}, {DType::kString});
  EXPECT_ERROR(kInvalidArgument, "one of int32, int64, but is string", s.status());
}

TEST(Ops, EachIsDocumentedAndRunsWithoutPlugins) {
  for (const OpDef* op : *AllOps()) {
    EXPECT_FALSE(op->doc.empty()) << op->name;
    EXPECT_TRUE(op->shape_function) << op->name;
    const bool is_replaced = op->Has(OpTrait::kFed) || op->Has(OpTrait::kCall) ||
                             op->Has(OpTrait::kLegacy) || op->Has(OpTrait::kCompilerOnly);
    EXPECT_NE(is_replaced, HasPortableKernel(*op) || HasLowering(*op)) << op->name;
  }
}

TEST(Ops, WindowsThatSkipMuchOfAVolumeAreCentred) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Reshape(s, ops::Range(s, 0.0, 8, 1), {1, 8, 1, 1, 1});
  const std::vector<int64_t> size = {1, 2, 1, 1, 1};
  const std::vector<int64_t> strides = {1, 4, 1, 1, 1};
  const auto flat = [&](const Output& y) {
    return test::NewSession(s).Fetch(ops::Reshape(s, y, {-1}));
  };
  EXPECT_TRUE(test::Holds(flat(ops::AvgPool3D(s, x, size, strides, "SAME")), {1.5, 5.5}));
  EXPECT_TRUE(test::Holds(flat(ops::MaxPool3D(s, x, size, strides, "SAME")), {2, 6}));
  EXPECT_TRUE(test::Holds(
      flat(ops::Conv3D(s, x, ops::Fill(s, {2, 1, 1, 1, 1}, 1.0), strides, "SAME")), {3, 11}));
}

TEST(Ops, UniqueAlongAnAxisKeepsTheRank) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kInt32, {.shape = {2, 2}});
  const Output rows = ops::UniqueV2(s, x, {0}).y;
  EXPECT_EQ(rows.shape(), Shape({-1, 2}));
  const Session session = test::NewSession(s);
  EXPECT_TRUE(test::Holds(session.Fetch(rows, {{x, {{1, 1}, {1, 1}}}}), {{1, 1}}));
  EXPECT_TRUE(test::Holds(session.Fetch(ops::Rank(s, rows), {{x, {{1, 1}, {1, 1}}}}), 2));
}

}  // namespace
}  // namespace runnel
