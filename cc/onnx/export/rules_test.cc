// Each rule, through a file and back, at old and new opsets, with fixed and with open sizes.

#include "runnel/cc/onnx/export/rules.h"

#include <set>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/testing/onnx_round_trips.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;
using S = const Scope&;

struct Values {
  // Float [2, 3, 4], and the same with positive numbers.
  Output x, y;
  // Int32 [2, 3], from -4 to 5 without 0, and a scalar 2.
  Output i, n;
  // Float [2, 6, 7, 4].
  Output images;
};
using V = const Values&;

const std::vector<std::pair<std::string, Tensor>>& Inputs() {
  static const auto* const kInputs = new std::vector<std::pair<std::string, Tensor>>{
      {"x", test::RandomTensor(DType::kFloat, {2, 3, 4}, 1)},
      {"y", test::RandomTensor(DType::kFloat, {2, 3, 4}, 2, 0.25, 0.75)},
      {"i", test::TensorOf({{5, -4, 2}, {-3, 1, 2}})},
      {"n", test::TensorOf(2)},
      {"images", test::RandomTensor(DType::kFloat, {2, 6, 7, 4}, 3)}};
  return *kInputs;
}

struct Case {
  std::string name;
  // The first opset that it can be written in, and the same if only the last sizes are known.
  int since;
  Outputs (*build)(S, V);
  int since_if_open = since;
};

Outputs Each(S s, std::initializer_list<const char*> ops, std::initializer_list<Input> inputs) {
  Outputs results;
  for (const char* op : ops) results.push_back(s.Call(op, inputs).output(0));
  return results;
}

Outputs Joined(std::initializer_list<Outputs> lists) {
  Outputs all;
  for (const Outputs& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Tensor Random(const Shape& shape) { return test::RandomTensor(DType::kFloat, shape, 4); }

// With NaN and both infinities.
Output Odd(S s, V v) { return ops::Log(s, v.x) + v.x / ops::Floor(s, v.x + 0.5); }

const Case kCases[] = {
    {"unary", 7,
     [](S s, V v) {
       return Joined({Each(s,
                           {"Abs", "Acos", "Asin", "Atan", "Ceil", "Cos", "Exp", "Expm1", "Floor",
                            "Neg", "Sigmoid", "Sin", "Square", "Tan", "Tanh"},
                           {v.x}),
                      Each(s, {"Inv", "Log", "Log1p", "Reciprocal", "Rsqrt", "Sqrt"}, {v.y}),
                      Each(s, {"Abs", "Neg", "Square"}, {v.i})});
     }},
    {"newer_unary", 9,
     [](S s, V v) {
       return Joined({Each(s, {"Asinh", "Atanh", "Cosh", "Erf", "Erfc", "Sign", "Sinh"}, {v.x}),
                      {ops::Acosh(s, v.y + 1), nn::Gelu(s, v.x), ops::Relu(s, v.i)}});
     }},
    {"rounding", 11, [](S s, V v) { return Each(s, {"Round", "Rint"}, {v.x * 4}); }},
    {"activations", 7,
     [](S s, V v) {
       return Joined({Each(s,
                           {"Elu", "LeakyRelu", "LogSoftmax", "Relu", "Relu6", "Selu", "Softmax",
                            "Softplus", "Softsign"},
                           {v.x * 9}),
                      {nn::Silu(s, v.x)}});
     }},
    {"binary", 7,
     [](S s, V v) {
       return Joined({Each(s,
                           {"Add", "AddV2", "Div", "FloorDiv", "Mul", "Pow", "RealDiv",
                            "SquaredDifference", "Sub"},
                           {v.y, v.x[0]}),
                      Each(s, {"AddV2", "Div", "Mod", "Mul", "Sub", "TruncateDiv", "TruncateMod"},
                           {v.i, v.n}),
                      {ops::AddN(s, {v.x, v.y, v.x}), ops::BiasAdd(s, v.x, Random({4})),
                       ops::BiasAdd(s, v.images, Random({6}), {.data_format = "NCHW"})}});
     }},
    {"extremes", 8,
     [](S s, V v) {
       return Joined({Each(s, {"Maximum", "Minimum"}, {v.x, v.y[0]}),
                      Each(s, {"Maximum", "Minimum", "Pow"}, {v.i, v.n}),
                      {ops::ClipByValue(s, v.x, -0.5, 0.25)}});
     }},
    {"remainders", 10,
     [](S s, V v) {
       return Joined({Each(s, {"FloorMod", "TruncateDiv", "TruncateMod"}, {v.x * 3, v.y - 0.8}),
                      Each(s, {"FloorDiv", "FloorMod"}, {7, v.i}),
                      Each(s, {"FloorDiv", "FloorMod"}, {v.i, v.n})});
     }},
    {"comparisons", 7,
     [](S s, V v) {
       const std::initializer_list<const char*> all = {"Equal", "Greater",   "GreaterEqual",
                                                       "Less",  "LessEqual", "NotEqual"};
       return Joined(
           {Each(s, all, {ops::Floor(s, Odd(s, v)), -2}), Each(s, all, {v.i, v.n}),
            Each(s, {"IsFinite", "IsInf", "IsNan"}, {Odd(s, v)}),
            Each(s, {"LogicalAnd", "LogicalOr"}, {v.x > 0, ops::LogicalNot(s, v.y > 0.5)})});
     }},
    {"bits", 18,
     [](S s, V v) {
       return Joined(
           {Each(s, {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, {v.i, v.n}), {ops::Invert(s, v.i)}});
     }},
    {"choices", 9,
     [](S s, V v) -> Outputs {
       return {ops::SelectV2(s, v.x > 0, v.y, -1),
               ops::SelectV2(s, v.x > 0, v.y > 0.5, v.x < -0.5),
               ops::Select(s, v.i[{Slice{}, 0}] > 0, v.x, v.y),
               ops::DivNoNan(s, v.y, ops::Floor(s, v.x)),
               ops::Xlogy(s, ops::Floor(s, v.x), v.y),
               ops::OneHot(s, v.i, 3, 2.0, -1.0),
               ops::OneHot(s, v.i, 3, 1, 0, {.axis = 1})};
     }},
    {"types", 7,
     [](S s, V v) -> Outputs {
       const Output bytes = ops::Cast(s, v.y * 255, DType::kUInt8);
       const Output halves = ops::Cast(s, v.i, DType::kHalf);
       return {bytes + bytes, halves * halves, ops::Cast(s, v.x * 9, DType::kInt64),
               ops::Cast(s, v.i - 2, DType::kBool), ops::Cast(s, v.x, DType::kDouble) * 3};
     }},
    {"reductions", 7,
     [](S s, V v) {
       return Joined(
           {Each(s, {"EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum"}, {v.x, {0, -1}}),
            Each(s, {"Max", "Min", "Prod", "Sum", "ArgMax"}, {v.i, 1}),
            Each(s, {"All", "Any"}, {v.x > -0.5, 1}),
            Each(s, {"ArgMax", "ArgMin"}, {v.x, -2}),
            {ops::Sum(s, v.x, 1, {.keep_dims = true}), ops::Sum(s, v.x, std::vector<int>()),
             ops::ArgMax(s, v.x, 0, {.output_type = DType::kInt32})}});
     }},
    {"top_k", 7,
     [](S s, V v) -> Outputs {
       const auto [values, indices] = ops::TopKV2(s, v.x, 3);
       return {values, indices};
     }},
    {"matmuls", 7,
     [](S s, V v) -> Outputs {
       return {ops::MatMul(s, v.x[0], v.y[1], {.transpose_a = true}),
               ops::MatMul(s, v.i, v.i, {.transpose_b = true}),
               ops::BatchMatMul(s, v.x, v.y, {.adj_x = true}),
               ops::BatchMatMulV2(s, v.x, v.y[0], {.adj_y = true})};
     }},
    {"einsum", 12,
     [](S s, V v) -> Outputs { return {ops::Einsum(s, {v.x, v.y}, "bik,bjk->bij")}; }},
    {"shapes", 7,
     [](S s, V v) {
       return Joined({Each(s,
                           {"Identity", "PreventGradient", "Rank", "Shape", "Size", "Snapshot",
                            "StopGradient"},
                           {v.x}),
                      ops::ShapeN(s, {v.x, v.images}),
                      {ops::CheckNumerics(s, v.x, "x"), ops::EnsureShape(s, v.x, Shape{-1, 3, 4}),
                       nn::Flatten(s, v.images), ops::Reshape(s, v.x, {4, -1}),
                       ops::Squeeze(s, ops::ExpandDims(s, v.x, -2), {.squeeze_dims = {-2}}),
                       ops::Transpose(s, v.x, {2, 0, 1}), ops::Tile(s, v.i, {2, 3}),
                       ops::Pack(s, {v.x, v.y}, {.axis = -1}), ops::ConcatV2(s, {v.x, v.y}, -2),
                       ops::Concat(s, 0, {v.i, v.i})}});
     }},
    {"fills", 8,
     [](S s, V v) -> Outputs {
       return {ops::ZerosLike(s, v.x), ops::OnesLike(s, v.i), ops::Fill(s, ops::Shape(s, v.x), v.n),
               ops::BroadcastTo(s, v.i, {2, 2, 3})};
     }},
    {"empty", 14,
     [](S s, V v) -> Outputs { return {ops::Reshape(s, v.x[Slice{.end = 0}], {3, 0})}; }},
    {"pads", 7,
     [](S s, V v) -> Outputs {
       const Literal margins = {{0, 0}, {1, 2}, {3, 0}};
       return {ops::Pad(s, v.x, margins), ops::PadV2(s, v.x, margins, 7.0),
               ops::MirrorPad(s, v.x, margins, "REFLECT")};
     }},
    {"slices", 7,
     [](S s, V v) {
       return Joined(
           {ops::Split(s, -1, v.x, 2),
            ops::SplitV(s, v.images, {1, -1, 2, 0}, 2, 4),
            ops::Unpack(s, v.x, 3, {.axis = 1}),
            {v.x[{-1, kNewAxis, Slice{.begin = 1}}], v.images[{kEllipsis, Slice{1, -1}, 2}],
             ops::Slice(s, v.x, {1, 0, 1}, {1, -1, 2}), ops::ReverseV2(s, v.x, {-1}),
             ops::Gather(s, v.x, {1, 0, 1}), ops::GatherV2(s, v.x, v.i[1][2], -1)}});
     }},
    {"steps", 10,
     [](S s, V v) -> Outputs {
       return {
           v.images[{Slice{}, Slice{.step = -2}, Slice{5, 1, -1}, Slice{.begin = 1, .step = 2}}],
           v.x[{kEllipsis, Slice{.begin = -9, .step = -1}}], ops::ReverseV2(s, v.x, {0, 1})};
     }},
    {"computed_bounds", 11,
     [](S s, V v) -> Outputs {
       const Output bounds = ops::Pack(s, {v.n - 1, v.n});
       return {v.x[{Slice{}, v.n}],
               ops::StridedSlice(s, v.images, bounds, bounds + 2, {1, 1}, {.end_mask = 1}),
               ops::Slice(s, v.i, bounds - 1, ops::Pack(s, {v.n, -1})),
               ops::TopKV2(s, v.x, v.n).values,
               ops::Pad(s, v.i, ops::Pack(s, {bounds, bounds + 1})),
               ops::Range(s, 1, v.n * 4, v.n),
               ops::OneHot(s, v.i, v.n, 1.0, 0.0),
               ops::Cumsum(s, v.x, 1, {.exclusive = true, .reverse = true}),
               ops::GatherNd(s, v.x, {{1, 2}, {0, 1}})};
     }},
    {"batched_gather", 12,
     [](S s, V v) -> Outputs {
       return {ops::GatherV2(s, v.x, {{2, 0}, {1, 1}}, 1, {.batch_dims = 1})};
     }},
    {"convolutions", 7,
     [](S s, V v) -> Outputs {
       const Tensor filter = Random({3, 2, 4, 2});
       const Output volumes = ops::ExpandDims(s, v.images, 1);
       return {ops::Conv2D(s, v.images, filter, {1, 2, 2, 1}, "SAME"),
               ops::Conv2D(s, v.images, filter, {1, 1, 1, 1}, "SAME", {.dilations = {1, 2, 3, 1}}),
               ops::Conv2D(s, v.images, Random({2, 2, 2, 6}), {1, 1, 2, 1}, "VALID"),
               ops::Conv2D(s, ops::Transpose(s, v.images, {0, 3, 1, 2}), filter, {1, 1, 2, 1},
                           "EXPLICIT",
                           {.explicit_paddings = {0, 0, 0, 0, 1, 2, 0, 1}, .data_format = "NCHW"}),
               ops::DepthwiseConv2dNative(s, v.images, filter, {1, 2, 2, 1}, "SAME"),
               ops::Conv3D(s, volumes, Random({2, 3, 2, 4, 2}), {1, 1, 2, 1, 1}, "SAME")};
     }},
    {"pools", 7,
     [](S s, V v) -> Outputs {
       const Output volumes = ops::ExpandDims(s, v.images, 1);
       return {ops::MaxPool(s, v.images, {1, 3, 2, 1}, {1, 2, 2, 1}, "SAME"),
               ops::AvgPool(s, v.images, {1, 3, 2, 1}, {1, 2, 2, 1}, "SAME"),
               ops::MaxPool3D(s, volumes, {1, 1, 2, 2, 1}, {1, 1, 2, 3, 1}, "VALID"),
               ops::AvgPool3D(s, volumes, {1, 1, 3, 2, 1}, {1, 1, 1, 1, 1}, "SAME"),
               nn::MaxPool1D()(s, v.x),
               nn::GlobalAveragePool(s, v.images)};
     }},
    {"resizing", 11,
     [](S s, V v) -> Outputs {
       return {ops::ResizeBilinear(s, v.images, {9, 4}),
               ops::ResizeBilinear(s, v.images, {9, 4}, {.align_corners = true}),
               ops::ResizeBilinear(s, ops::Cast(s, v.images * 99, DType::kInt8), {9, 4},
                                   {.half_pixel_centers = true}),
               ops::ResizeNearestNeighbor(s, v.images, {12, 4}),
               ops::ResizeNearestNeighbor(s, v.images, {8, 4}, {.align_corners = true}),
               ops::ResizeNearestNeighbor(s, v.images, {8, 4}, {.half_pixel_centers = true})};
     }},
    {"variables", 11,
     [](S s, V v) -> Outputs {
       const Variable table(s, "table", Random({3, 4}));
       return {v.x + table, ops::VariableShape(s, table) * v.n,
               ops::ResourceGatherNd(s, table, ops::Pack(s, {v.n}), DType::kFloat)};
     }},
    {"layers", 7,
     [](S s, V v) -> Outputs {
       const nn::Sequential text = {nn::Embedding(s, {.vocabulary = 6, .units = 4}),
                                    nn::MultiHeadAttention(s, {.heads = 2}),
                                    nn::LayerNorm(s),
                                    nn::Conv1D(s, {.filters = 3, .padding = "SAME"}),
                                    nn::Dropout(s, {}),
                                    nn::Dense(s, {.units = 2, .activation = nn::Softmax})};
       const nn::Sequential vision = {nn::Conv2D(s, {.filters = 3}), nn::BatchNorm(s),
                                      nn::DepthwiseConv2D(s, {}), nn::AveragePool2D()};
       const Tensor scales = test::RandomTensor(DType::kFloat, {4}, 5, 1, 2);
       return {text(s, ops::Abs(s, v.i)), vision(s, v.images),
               ops::FusedBatchNormV3(s, v.images, scales, Random({4}), Random({4}), scales,
                                     {.is_training = false})
                   .y};
     }},
    {"causal_attention", 9,
     [](S s, V v) -> Outputs {
       return {nn::MultiHeadAttention(s, {.heads = 2, .causal = true})(s, v.x)};
     },
     11},
    {"transposed_convolutions", 7,
     [](S s, V v) -> Outputs {
       Outputs results;
       for (const char* padding : {"SAME", "VALID"}) {
         results.push_back(nn::Conv2DTranspose(
             s, {.filters = 2, .kernel_size = {5, 2}, .strides = {2, 3}, .padding = padding})(
             s, v.images));
       }
       return results;
     },
     10},
};

class Rules : public testing::TestWithParam<Case> {};

TEST_P(Rules, RoundTrip) {
  for (const bool is_open : {false, true}) {
    const Scope s = Scope::NewEagerScope();
    std::vector<InputSpec> specs;
    std::vector<Input> values;
    for (const auto& [name, tensor] : Inputs()) {
      Shape shape = tensor.shape();
      if (is_open && shape.rank() > 0)
        (shape = Shape::OfRank(shape.rank() - 1)).Append(tensor.shape().dim(-1));
      specs.push_back({name, tensor.dtype(), shape});
      values.emplace_back(tensor);
    }
    const Function function(
        [&](S in, const Outputs& v) {
          return GetParam().build(in, {v[0], v[1], v[2], v[3], v[4]});
        },
        {.inputs = specs});
    test::NamedTensors expected;
    for (const Output& result : function(s, values)) {
      ASSERT_OK(result);
      expected.emplace(absl::StrCat("output_", expected.size()), *result.tensor());
    }
    const int since = is_open ? GetParam().since_if_open : GetParam().since;
    for (const int opset : std::set{since, 10, 11, 13, 18, 25}) {
      if (opset < since) continue;
      const std::string label = absl::StrCat(is_open ? "open_" : "fixed_", opset);
      const std::string path = test::ExportPath(label);
      ASSERT_OK(ExportOnnx(s, function, path, {.opset = opset})) << label;
      ASSERT_TRUE(test::Answers(path, {Inputs().begin(), Inputs().end()}, expected)) << label;
    }
    if (since == 7) continue;
    EXPECT_ERROR(kUnimplemented, absl::StrCat("needs opset ", since),
                 ExportOnnx(s, function, test::ExportPath("refused"), {.opset = since - 1}));
  }
}

INSTANTIATE_TEST_SUITE_P(All, Rules, testing::ValuesIn(kCases),
                         [](const auto& each) { return each.param.name; });

TEST(EveryRule, HasACase) {
  const Scope s = Scope::NewRootScope();
  Outputs v;
  for (const auto& [name, tensor] : Inputs()) v.push_back(s.AsOutput(tensor));
  for (const Case& each : kCases) each.build(s, {v[0], v[1], v[2], v[3], v[4]});
  ASSERT_OK(s);
  std::set<std::string> used;
  for (const Node* node : internal::GraphAccess::NodeOf(v[0])->graph->nodes())
    used.insert(node->op().name);
  for (const std::string& op : onnx::OpsWithRules()) EXPECT_TRUE(used.contains(op)) << op;
}

TEST(OpsWithoutRules, AreAllNamed) {
  const Scope s = Scope::NewEagerScope();
  const nn::BatchNorm norm(s);
  const Function function(
      [&](S in, const Outputs& x) {
        return Outputs{ops::Digamma(in, ops::Erf(in, ops::Lgamma(in, x[0]))),
                       norm(in, x[0], {.training = true}), ops::Sum(in, x[0], x[1])};
      },
      {.inputs =
           std::vector<InputSpec>{{"x", DType::kFloat, {-1, 2}}, {"axis", DType::kInt32, {}}}});
  EXPECT_ERROR(kUnimplemented,
               "opset 8: AssignSubVariableOp (changes state, as layers do in training mode), "
               "Digamma, Erf (needs opset 9), Lgamma, Sum (unless 'reduction_indices' is constant)",
               ExportOnnx(s, function, test::ExportPath(), {.opset = 8}));
  EXPECT_ERROR(kInvalidArgument, "from 7 to 26",
               ExportOnnx(s, function, test::ExportPath(), {.opset = 6}));
}

}  // namespace
}  // namespace runnel
