#include "runnel/cc/onnx/quantizer/quantize.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "runnel/cc/onnx/export/graph_writer.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/io/onnx/writer.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/process.h"

namespace runnel::onnx {
namespace {

using models::Activations;
using models::QuantizeOptions;
using models::QuantizeReport;
using models::Request;
using Requests = std::vector<Request>;
using Form = models::LayerReport::Form;

Tensor Floats(const Shape& shape, const std::vector<double>& numbers) {
  return test::FromNumbers(DType::kFloat, shape, numbers);
}

// Builds a float model whose input is "x" and whose output is "y".
class QuantizeTest : public testing::Test {
 protected:
  std::string Input(const Shape& shape, ElementType element = ElementType::kFloat) {
    input_shape_ = shape;
    ValueType type = {.element = element, .shape = Shape{kUnknownDim}, .dim_names = {"batch"}};
    for (const int64_t size : shape.dims().subspan(1)) type.shape.Append(size);
    return graph.inputs.emplace_back("x", type).name;
  }

  std::string Stored(const Tensor& value) {
    return graph.initializers.emplace_back(*Encode(names.Fresh("w"), value)).name;
  }
  std::string Weight(const Shape& shape, double low = -0.3, double high = 0.3) {
    return Stored(test::RandomTensor(DType::kFloat, shape, ++seed_, low, high));
  }

  std::string Op(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    return writer_.Add(op, inputs, attributes);
  }
  std::string Conv(const std::string& x, int inputs, int outputs, int64_t groups = 1) {
    return Op("Conv", {x, Weight({outputs, inputs / groups, 3, 3}), Weight({outputs})},
              {{"pads", Integers{1, 1, 1, 1}}, {"group", groups}});
  }
  std::string Dense(const std::string& x, int inputs = 32, int outputs = 32) {
    return Op("Add", {Op("MatMul", {x, Weight({inputs, outputs})}), Weight({outputs})});
  }
  // Names the node before the last, which is that of a Dense.
  void NameMatMul(const std::string& name) { graph.nodes.end()[-2].name = name; }

  // The last node gives the output.
  void Save(int64_t max_bytes = INT32_MAX) {
    graph.nodes.back().outputs = {"y"};
    graph.outputs = {{"y", {.element = ElementType::kFloat}}};
    ASSERT_OK(WriteModel(path, model, max_bytes));
  }

  Requests Samples(int count = 8) {
    Requests requests(count);
    for (Request& request : requests)
      request["x"] = test::RandomTensor(DType::kFloat, input_shape_, ++seed_);
    return requests;
  }

  StatusOr<QuantizeReport> Quantize(const Requests& requests, const QuantizeOptions& options = {}) {
    StatusOr<QuantizeReport> report = models::Quantize(path, requests, out, options);
    if (report.ok()) written = ReadModel(out)->graph;
    return report;
  }

  // The relative RMS error of the written model, found without the quantizer.
  double ErrorOn(const Request& request) const {
    const auto run = [&](const std::string& file) {
      return test::Numbers(models::Model::Load(file)->Run({{"x", request.at("x")}})->at("y"));
    };
    const std::vector<double> expected = run(path), actual = run(out);
    double errors = 0, squares = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      errors += std::pow(actual.at(i) - expected[i], 2);
      squares += expected[i] * expected[i];
    }
    return std::sqrt(errors / squares);
  }

  int64_t Count(const std::string& op) const {
    return std::ranges::count(written.nodes, op, &StoredNode::op);
  }
  std::string OpBefore(const std::string& value) const {
    return std::ranges::find(written.nodes, Names{value}, &StoredNode::outputs)->op;
  }
  std::vector<Tensor> WrittenMatrices() const {
    std::vector<Tensor> matrices;
    for (const StoredTensor& tensor : written.initializers) {
      if (tensor.shape.rank() > 1) matrices.push_back(*Decode(tensor));
    }
    return matrices;
  }

  const std::string folder = test::NewFolder();
  std::string path = folder + "/float.onnx";
  std::string out = folder + "/int8.onnx";
  StoredModel model = {.ir_version = 8, .opsets = {{"", 18}}};
  StoredGraph& graph = model.graph;
  ValueNames names;
  StoredGraph written;

 private:
  GraphWriter writer_{graph, names, 18};
  Shape input_shape_;
  uint64_t seed_ = 0;
};

TEST_F(QuantizeTest, BytesPassThroughAConvolutionalNetwork) {
  std::string x = Op("BatchNormalization", {Conv(Input({2, 3, 8, 8}), 3, 16), Weight({16}, -2, 2),
                                            Weight({16}), Weight({16}), Weight({16}, 0.5, 2)});
  x = Op("MaxPool", {Op("Relu", {x})}, {{"kernel_shape", Integers{2, 2}}});
  const std::string clipped = Op(
      "Clip",
      {Conv(x, 16, 16, /*groups=*/16), Stored(Tensor::Scalar(0.0F)), Stored(Tensor::Scalar(2.0F))});
  x = Op("Relu", {Op("Add", {Conv(clipped, 16, 16), x})});
  x = Op("Concat", {Conv(x, 16, 8), Conv(x, 16, 8, /*groups=*/2)}, {{"axis", int64_t{1}}});
  Conv(Op("AveragePool", {x}, {{"kernel_shape", Integers{2, 2}}}), 16, 8);
  Save();
  const QuantizeReport report = *Quantize(Samples());
  EXPECT_LT(ErrorOn(Samples(1)[0]), 0.04);
  EXPECT_EQ(std::ranges::count(report.layers, Form::kStatic, &models::LayerReport::form), 6);
  EXPECT_EQ(Count("BatchNormalization") + Count("Relu") + Count("Clip"), 0);
  for (const StoredNode& node : written.nodes) {
    if (node.op.ends_with("Linear")) continue;
    for (const std::string& input : node.inputs) EXPECT_EQ(OpBefore(input), "DequantizeLinear");
  }
  EXPECT_EQ(OpBefore("y"), "Conv");
  EXPECT_EQ(written.inputs[0].type.shape, (Shape{-1, 3, 8, 8}));
  EXPECT_EQ(written.inputs[0].type.dim_names[0], "batch");

  ASSERT_OK(Quantize(Samples(), {.activations = Activations::kDynamic}));
  EXPECT_EQ(Count("ConvInteger"), 6);
  EXPECT_LT(ErrorOn(Samples(1)[0]), 0.04);
}

TEST_F(QuantizeTest, ReportsTheErrorOfTheFileOnHeldOutRequests) {
  const std::string x = Op("Relu", {Dense(Input({16, 32}))});
  Op("Gemm", {x, Weight({40, 32}), Weight({1, 40})},
     {{"transB", int64_t{1}}, {"alpha", -2.0F}, {"beta", 3.0F}});
  Save();
  const Requests requests = Samples(5);
  for (const Activations activations : {Activations::kAuto, Activations::kStatic}) {
    const QuantizeReport report = *Quantize(requests, {.activations = activations});
    EXPECT_EQ(Count("MatMulInteger"), activations == Activations::kAuto ? 2 : 0);
    EXPECT_EQ(report.calibration_requests, 4);
    EXPECT_EQ(report.held_out_requests, 1);
    EXPECT_NEAR(report.outputs.at(0).relative_rms.value_or(0), ErrorOn(requests[3]), 1e-6);
    EXPECT_LT(report.error, 0.02);
    EXPECT_GT(report.outputs[0].agreement, 0.8);
    EXPECT_GT(report.layers.at(1).error, 0.001);
    EXPECT_EQ(report.bytes_after, std::ssize(test::ReadBytes(out)));
    const std::string first = test::ReadBytes(out);
    ASSERT_OK(Quantize(requests, {.activations = activations}));
    EXPECT_EQ(test::ReadBytes(out), first);
  }
  EXPECT_EQ(Quantize(Samples(3))->held_out_requests, 0);
}

TEST_F(QuantizeTest, NoPairOfWeightsCanSaturate) {
  Dense(Input({16, 32}));
  Save();
  for (const int bits : {7, 8}) {
    ASSERT_OK(Quantize(Samples(), {.weight_bits = bits}));
    const std::vector<double> weights = test::Numbers(WrittenMatrices().at(0));
    for (size_t i = 0; i < weights.size(); ++i)
      EXPECT_LE(std::abs(weights[i] + weights[i ^ 32]), 128);
    EXPECT_EQ(std::ranges::max(weights) > 64, bits == 8);
  }
}

TEST_F(QuantizeTest, MovesAnOutlyingChannelIntoTheWeights) {
  std::vector<double> gains(32, 1);
  std::vector<double> weights = test::Numbers(test::RandomTensor(DType::kFloat, {32, 32}, 1));
  gains[0] = 200;
  for (int n = 0; n < 32; ++n) weights[n] /= 200;
  Op("MatMul", {Op("Mul", {Input({16, 32}), Stored(Floats({32}, gains))}),
                Stored(Floats({32, 32}, weights))});
  Save();
  for (const Activations activations : {Activations::kDynamic, Activations::kStatic})
    EXPECT_LT(Quantize(Samples(), {.activations = activations})->error, 0.02);
}

TEST_F(QuantizeTest, EvensOutTheChannelsBetweenConvolutions) {
  std::vector<double> gains(16, 1);
  gains[0] = 200;
  const std::string x =
      Op("Mul", {Conv(Input({2, 4, 8, 8}), 4, 16), Stored(Floats({16, 1, 1}, gains))});
  Op("Div", {Conv(Op("Relu", {x}), 16, 16, /*groups=*/16), Stored(Floats({16, 1, 1}, gains))});
  Save();
  EXPECT_LT(Quantize(Samples())->error, 0.02);
  EXPECT_EQ(Count("Conv"), 2);
  EXPECT_EQ(Count("Mul") + Count("Div"), 0);
}

TEST_F(QuantizeTest, CorrectsTheBiasForTheMeanOfTheInput) {
  // The weights' rounding errors all have one sign, and the input's mean is far from 0.
  std::vector<double> weights(size_t{64} * 16, 0.4 / 127);
  std::fill_n(weights.begin(), 16, 1);
  Op("MatMul",
     {Op("Add", {Input({16, 64}), Weight({64}, 9, 10)}), Stored(Floats({64, 16}, weights))});
  Save();
  EXPECT_LT(Quantize(Samples())->error, 0.01);
}

TEST_F(QuantizeTest, IgnoresAnOutlyingRequest) {
  Conv(Op("Relu", {Conv(Input({1, 4, 8, 8}), 4, 8)}), 8, 8);
  Save();
  Requests requests = Samples();
  requests[0]["x"] = test::RandomTensor(DType::kFloat, {1, 4, 8, 8}, 1, 0, 1000);
  EXPECT_LT(Quantize(requests)->error, 0.03);
  EXPECT_EQ(Count("QuantizeLinear"), 2);
}

TEST_F(QuantizeTest, ALargeBiasDoesNotOverflow) {
  Op("Conv", {Input({1, 16, 4, 4}), Weight({8, 16, 1, 1}, -1e-7, 1e-7), Weight({8}, -1e4, 1e4)});
  Save();
  EXPECT_LT(Quantize(Samples())->error, 1e-5);
}

TEST_F(QuantizeTest, QuantizesTablesAndSharesWeights) {
  const std::string table = Weight({100, 32}), shared = Weight({32, 32});
  std::string x = Op("Gather", {table, Input({4, 6}, ElementType::kInt64)});
  x = Op("MatMul", {Op("Relu", {Op("MatMul", {x, shared})}), Op("Identity", {shared})});
  Op("MatMul", {x, Op("Transpose", {table})});
  Save(/*max_bytes=*/0);
  const Requests requests = {{{"x", test::RandomTensor(DType::kInt64, {4, 6}, 1, -100, 100)}}};
  const QuantizeReport report = *Quantize(requests);
  EXPECT_EQ(report.layers.at(0).form, Form::kTable);
  EXPECT_EQ(Count("MatMulInteger"), 3);
  EXPECT_EQ(std::ranges::count(WrittenMatrices(), DType::kInt8, &Tensor::dtype), 3);
  EXPECT_LT(ErrorOn(requests[0]), 0.03);
  EXPECT_GT(report.bytes_before, 132 * 32 * 4);
}

TEST_F(QuantizeTest, InlinesFunctionsAndLeavesBranches) {
  const std::string shared = Weight({32, 32});
  StoredGraph body = {.name = "Layer", .inputs = {{"x"}, {"w"}}, .outputs = {{"y"}}};
  body.nodes = {{"MatMul", {"x", "w"}, {"h"}},
                {"LeakyRelu", {"h"}, {"y"}, {{"alpha", AttributeReference{"slope", 1}}}}};
  model.functions = {{"local", "", body, model.opsets, {}, {{"slope", 0.5F}}}};
  model.opsets["local"] = 1;
  graph.nodes = {{"Layer", {Input({8, 32}), shared}, {"h"}, {{"slope", -1.0F}}, "local"},
                 {"Layer", {"h", shared}, {"g"}, {}, "local"}};
  const auto branch = std::make_shared<const StoredGraph>(
      StoredGraph{.outputs = {{"inner"}},
                  .nodes = {{"Layer", {"g", shared}, {"called"}, {}, "local"},
                            {"MatMul", {"called", shared}, {"inner"}}}});
  Op("If", {Stored(Tensor::Scalar(true))}, {{"then_branch", branch}, {"else_branch", branch}});
  Save();
  const QuantizeReport report = *Quantize(Samples());
  EXPECT_EQ(Count("MatMulInteger"), 2);
  EXPECT_EQ(report.layers.at(2).reason, "its layers are in a branch or a loop");
  EXPECT_LT(ErrorOn(Samples(1)[0]), 0.03);
}

TEST_F(QuantizeTest, UpgradesAnOldOpset) {
  model = {.ir_version = 3, .opsets = {{"", 7}}};
  std::string x = Op("Pad", {Input({2, 4, 4, 4})},
                     {{"pads", Integers{0, 0, 1, 0, 0, 0, 0, 1}}, {"value", 0.5F}});
  x = Op("Clip", {Conv(x, 4, 8)}, {{"max", 0.5F}});
  x = Op("Upsample", {Op("Dropout", {x}, {{"ratio", 0.5F}})},
         {{"scales", std::vector<float>{1, 1, 1.5, 2}}});
  x = Op("Slice", {x}, {{"starts", Integers{1}}, {"ends", Integers{6}}, {"axes", Integers{2}}});
  x = Op("Unsqueeze", {Op("Softmax", {x}, {{"axis", int64_t{2}}})}, {{"axes", Integers{0}}});
  Op("Softmax", {Op("ReduceSum", {x}, {{"axes", Integers{3}}})}, {{"axis", int64_t{4}}});
  for (const StoredTensor& tensor : graph.initializers)
    graph.inputs.push_back({tensor.name, {.element = tensor.type, .shape = tensor.shape}});
  Save();
  ASSERT_OK(Quantize(Samples()));
  EXPECT_EQ(ReadModel(out)->opsets.at(""), 13);
  EXPECT_EQ(written.inputs.size(), 1);
  EXPECT_EQ(Count("Flatten"), 1);
  EXPECT_LT(ErrorOn(Samples(1)[0]), 0.001);
  for (const StoredNode& node : written.nodes) {
    for (const char* old : {"axes", "max", "ratio", "scales", "starts", "value"})
      EXPECT_FALSE(node.attributes.contains(old)) << node.op;
  }
}

TEST_F(QuantizeTest, LeavesLayersInFloat) {
  const std::string x = Input({16, 32});
  const std::string loud = Dense(x);
  NameMatMul("block/loud");
  const std::string quiet = Op("Mul", {Dense(x), Stored(Tensor::Scalar(0.01F))});
  Dense(Op("Add", {loud, quiet}), 32, 2);
  Save();
  const auto reasons = [&](const QuantizeOptions& options) {
    Names all;
    for (const auto& layer : Quantize(Samples(), options).value().layers)
      all.push_back(layer.reason);
    return all;
  };
  const std::string small = "too small to gain";
  EXPECT_EQ(reasons({}), (Names{"", "", small}));
  EXPECT_EQ(reasons({.exclude = {"*/loud"}}), (Names{"excluded", "", small}));
  EXPECT_EQ(reasons({.exclude = {"w_2"}}), (Names{"", "excluded", small}));
  EXPECT_EQ(reasons({.max_error = 0.001}), (Names{"too sensitive for the error limit", "", small}));
  EXPECT_LT(ErrorOn(Samples(1)[0]), 0.001);
  EXPECT_ERROR(kFailedPrecondition, "alone gives", Quantize(Samples(), {.max_error = 1e-7}));
  EXPECT_ERROR(kNotFound, "matches 'nothing'", Quantize(Samples(), {.exclude = {"nothing"}}));
  EXPECT_ERROR(kFailedPrecondition, "nothing to quantize: excluded (3 layers)",
               Quantize(Samples(), {.exclude = {"MatMul"}}));
}

TEST_F(QuantizeTest, RefusesBadRequests) {
  Dense(Op("Reciprocal", {Input({2, 32})}));
  Save();
  const Tensor good = Samples(1)[0]["x"];
  const auto filled = [](double value) { return Floats({1, 32}, std::vector<double>(32, value)); };
  const std::pair<Request, const char*> cases[] = {
      {{{"z", good}}, "there is no input 'z'; the model's inputs are: x"},
      {{}, "input 'x' is missing"},
      {{{"x", Floats({1}, {1})}}, "input 'x' must be float[?,32], but is float[1]"},
      {{{"x", filled(NAN)}}, "has a NaN"},
      {{{"x", filled(0)}}, "has an infinity"},
  };
  for (const auto& [request, text] : cases) {
    const StatusOr<QuantizeReport> report = Quantize({{{"x", good}}, request});
    EXPECT_ERROR(kInvalidArgument, "request 1: ", report);
    EXPECT_ERROR(kInvalidArgument, text, report);
  }
  Requests requests = Samples(4);
  requests[3]["x"] = filled(NAN);
  EXPECT_ERROR(kInvalidArgument, "request 3: the float model's output 'y' has a NaN",
               Quantize(requests));
  EXPECT_ERROR(kInvalidArgument, "no request", Quantize({}));
  EXPECT_ERROR(kFailedPrecondition, "always zero", Quantize({{{"x", Floats({0, 32}, {})}}}));
  EXPECT_EQ(test::FilesIn(folder), Names{"float.onnx"});
}

TEST_F(QuantizeTest, OverwritesNothingByMistake) {
  Dense(Input({2, 32}));
  Save(/*max_bytes=*/0);
  ASSERT_OK(Quantize(Samples()));
  std::filesystem::create_symlink("float.onnx", folder + "/link.onnx");
  test::WriteBytes(folder + "/notes", "mine");
  for (const auto& [name, text] :
       std::map<std::string, const char*>{{"link.onnx", "the float model"},
                                          {"float.onnx.data", "external data"},
                                          {"notes", "no ONNX model"},
                                          {".", "is a folder"}}) {
    out = folder + "/" + name;
    EXPECT_ERROR(kInvalidArgument, text, Quantize(Samples()));
  }
  out = folder + "/absent/int8.onnx";
  EXPECT_ERROR(kNotFound, "absent/int8.onnx", Quantize(Samples()));
  path = folder + "/int8.onnx";
  EXPECT_ERROR(kFailedPrecondition, "already quantized", Quantize(Samples()));
}

TEST_F(QuantizeTest, ConvertsTensorFlowsModels) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 8, 8, 4}});
  const auto layer = [&](const Output& in, int64_t channels) {
    const Tensor filter = test::RandomTensor(DType::kFloat, {3, 3, channels, 8}, channels);
    const Output y = ops::Conv2D(s, in, filter, {1, 1, 1, 1}, "SAME");
    return ops::Relu(s, y * test::RandomTensor(DType::kFloat, {8}, 1) + 0.5F);
  };
  const Signature signature = {{{"x", x}}, {{"y", layer(layer(x, 4), 8)}}};
  const Signature refused = {{{"x", x}}, {{"y", ops::Lgamma(s, x)}}};
  const Session session = test::NewSession(s);
  const Requests requests = {{{"x", test::RandomTensor(DType::kFloat, {2, 8, 8, 4}, 1)}}};
  ASSERT_OK(ExportFrozenGraph(session, signature, folder + "/graph.pb"));
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, signature}, {"refused", refused}},
                             folder + "/saved"));
  for (const char* name : {"/graph.pb", "/saved"}) {
    path = folder + name;
    ASSERT_OK(Quantize(requests));
    EXPECT_EQ(Count("Mul"), 0);
    EXPECT_LT(ErrorOn(requests[0]), 0.03);
  }
  EXPECT_ERROR(kUnimplemented, "Lgamma", Quantize(requests, {.load = {.signatures = {"refused"}}}));
}

TEST_F(QuantizeTest, TheCommandPrintsAReport) {
  Dense(Dense(Input({4, 32})), 32, 2);
  NameMatMul("head");
  Save();
  const std::string requests = test::NewFolder();
  const auto run = [&](Names arguments) {
    arguments.insert(arguments.begin(), {"quantize", path, "--out", out});
    return test::Process("cli/runnel", arguments);
  };
  EXPECT_TRUE(run({}).Ends(2, "--requests or --input"));
  EXPECT_TRUE(run({"--requests", requests}).Ends(1, "no request"));
  for (int i = 0; i < 4; ++i) {
    const std::string request = requests + "/" + std::to_string(i);
    std::filesystem::create_directory(request);
    ASSERT_OK(WriteNpy(request + "/x.npy", test::RandomTensor(DType::kDouble, {i + 4, 32}, i)));
  }
  EXPECT_TRUE(run({"--requests", requests, "--max-error", "nan"}).Ends(2, "--max-error"));
  EXPECT_TRUE(run({"--requests", requests}).Ends(0, "Errors on 1 held-out request"));
  const test::Process process = run({"--input", "x=" + requests + "/0/x.npy", "--activations",
                                     "static", "--exclude", "head", "--json"});
  ASSERT_EQ(process.Wait(), 0) << process.output();
  const nlohmann::json report = nlohmann::json::parse(process.output());
  EXPECT_EQ(report["held_out_requests"], 0);
  EXPECT_EQ(report["layers"][0]["form"], "static");
  EXPECT_EQ(report["layers"][1]["reason"], "excluded");
  EXPECT_LT(report["outputs"]["y"]["relative_rms"], 0.03);
}

}  // namespace
}  // namespace runnel::onnx
