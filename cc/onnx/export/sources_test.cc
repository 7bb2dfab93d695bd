// Loaded ONNX models that are fine-tuned, given new heads, and written back.

#include <algorithm>
#include <filesystem>

#include "runnel/core/base/file.h"
#include "runnel/core/io/onnx/dependencies.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/io/onnx/writer.h"
#include "runnel/testing/files.h"
#include "runnel/testing/onnx_round_trips.h"

namespace runnel::onnx {
namespace {

using models::Model;
using test::Answers;
using test::ExportPath;
using test::Holds;
using Names = std::vector<std::string>;
using Outputs = std::vector<Output>;

NamedValue Floats(const std::string& name, const Shape& shape) {
  return {name, {.element = ElementType::kFloat, .shape = shape, .dim_names = {"batch"}}};
}

StoredTensor Weight(const std::string& name, const Shape& shape, uint64_t seed) {
  return *Encode(name, test::RandomTensor(DType::kFloat, shape, seed));
}

std::shared_ptr<const StoredGraph> Branch(const std::string& op) {
  return std::make_shared<const StoredGraph>(StoredGraph{
      .outputs = {Floats("inner", {-1, 16})}, .nodes = {{op, {"scaled", "shift"}, {"inner"}}}});
}

// Two layers, with a local function and a branch that captures a weight between them.
StoredModel Network(int64_t opset = 17, uint64_t seed = 0) {
  const StoredFunction activation = {
      .domain = "local",
      .graph = {.name = "Activate",
                .inputs = {{"a"}},
                .outputs = {{"b"}},
                .nodes = {{seed == 0 ? "LeakyRelu" : "Elu",
                           {"a"},
                           {"b"},
                           {{"alpha", AttributeReference{"slope", 1}}}}}},
      .opsets = {{"", opset}},
      .required_attributes = {"slope"}};
  return {.ir_version = 8,
          .description = "Two layers.",
          .metadata = {{"author", "someone"}, {"classes", "old"}},
          .opsets = {{"", opset}, {"local", 1}},
          .graph = {.inputs = {Floats("x", {-1, 32})},
                    .outputs = {Floats("logits", {-1, 32}), Floats("features", {-1, 16})},
                    .declared = {Floats("hidden", {-1, 16})},
                    .initializers = {Weight("onnx::W1", {32, 16}, seed + 1),
                                     Weight("shift", {16}, seed + 2),
                                     Weight("fc.weight", {16, 32}, seed + 3),
                                     *Encode("flag", Tensor::Scalar(true))},
                    .nodes = {{"MatMul", {"x", "onnx::W1"}, {"hidden"}, {}, "", "layer1"},
                              {"Activate", {"hidden"}, {"scaled"}, {{"slope", 0.25F}}, "local"},
                              {"If",
                               {"flag"},
                               {"features"},
                               {{"then_branch", Branch("Add")}, {"else_branch", Branch("Sub")}}},
                              {"MatMul", {"features", "fc.weight"}, {"logits"}, {}, "", "fc"}}},
          .functions = {activation}};
}

std::string FileOf(const StoredModel& model) {
  std::string path = test::NewFolder() + "/source.onnx";
  EXPECT_OK(WriteModel(path, model));
  return path;
}

Model Backbone(const std::string& path = FileOf(Network())) {
  return *Model::Load(path, {.outputs = {"features"}, .trainable = {"*"}});
}

Tensor Batch() { return test::RandomTensor(DType::kFloat, {4, 32}, 9); }
Literal Labels() { return {0, 1, 2, 1}; }

FunctionOptions TakingX(const Names& outputs) {
  return {.inputs = std::vector<InputSpec>{{"x", DType::kFloat, {-1, 32}}}, .outputs = outputs};
}

Names WeightsIn(const std::string& path) {
  const StoredModel model = *ReadModel(path);
  Names names;
  for (const StoredTensor& tensor : model.graph.initializers) names.push_back(tensor.name);
  std::ranges::sort(names);
  return names;
}

TEST(LoadedModel, IsWrittenBackAsItWas) {
  const Model model = *Model::Load(FileOf(Network()), {.trainable = {"fc"}});
  const Scope s = Scope::NewEagerScope();
  ASSERT_OK(model.variables().at(0).Assign(s, test::RandomTensor(DType::kFloat, {16, 32}, 7)));
  const std::string path = ExportPath();
  ASSERT_OK(ExportOnnx(s, *model.function(), path, {.metadata = {{"classes", "new"}}}));
  EXPECT_TRUE(Answers(path, {{"x", Batch()}}, *model.Run({{"x", Batch()}})));

  const StoredModel written = *ReadModel(path);
  EXPECT_EQ(written.opsets, Network().opsets);
  EXPECT_EQ(written.description, "Two layers.");
  EXPECT_EQ(written.metadata,
            (decltype(written.metadata){{"author", "someone"}, {"classes", "new"}}));
  EXPECT_EQ(NamesOf(written.graph.outputs), (Names{"logits", "features"}));
  EXPECT_EQ(NamesOf(written.graph.declared), Names{"hidden"});
  EXPECT_EQ(written.graph.inputs.at(0).type.dim_names.at(0), "batch");
  EXPECT_EQ(written.graph.outputs.at(0).type.dim_names.at(0), "batch");
  EXPECT_EQ(WeightsIn(path), (Names{"fc.weight", "flag", "onnx::W1", "shift"}));
  Names ops;
  const std::vector<OnnxNodeInfo> nodes = *ListOnnxNodes(path);
  for (const OnnxNodeInfo& node : nodes) ops.push_back(node.op + " " + node.name);
  EXPECT_EQ(ops, (Names{"MatMul layer1", "local.Activate ", "If ", "MatMul fc"}));
}

TEST(LoadedModel, KeepsTypesThatRunnelLacks) {
  const NamedValue maps = {
      "maps",
      {.containers = {ValueType::Container::kSequence, ValueType::Container::kMap},
       .key = ElementType::kInt64,
       .element = ElementType::kFloat}};
  const StoredTensor nibbles = {
      "q", ElementType::kInt4, {2}, test::TensorOf(std::vector{0xF3}, DType::kUInt8)};
  const Model model = *Model::Load(
      FileOf({.ir_version = 10,
              .opsets = {{"", 21}, {kMlDomain, 1}},
              .graph = {.inputs = {Floats("x", {-1, 2})},
                        .outputs = {Floats("y", {-1, 2}), maps},
                        .initializers = {nibbles, *Encode("scale", Tensor::Scalar(0.5F))},
                        .nodes = {{"DequantizeLinear", {"q", "scale"}, {"w"}},
                                  {"Mul", {"x", "w"}, {"y"}},
                                  {"ZipMap",
                                   {"y"},
                                   {"maps"},
                                   {{"classlabels_int64s", std::vector<int64_t>{4, 5}}},
                                   kMlDomain}}}}));
  const Scope s = Scope::NewEagerScope();
  const std::string path = ExportPath();
  ASSERT_OK(ExportOnnx(s, *model.function(), path));
  EXPECT_TRUE(
      Answers(path, {{"x", test::TensorOf({{2.0, 4.0}})}}, {{"y", test::TensorOf({{3.0, -2.0}})}}));
  EXPECT_EQ(ReadModel(path)->graph.outputs.at(1).type.containers, maps.type.containers);

  const Function on_maps(
      [&](const Scope& in, const Outputs& x) { return Outputs{-(*model.function())(in, x)[0]}; },
      {.inputs = std::vector<InputSpec>{{"x", DType::kFloat, {-1, 2}}}});
  EXPECT_ERROR(kUnimplemented, "Neg (of a sequence, a map", ExportOnnx(s, on_maps, path));
}

TEST(LoadedModel, MayBeCalledTwiceAndBesideOthers) {
  const Function first = *Backbone().function();
  const Function other = *Model::Load(FileOf(Network(17, 10)))->function();
  const Function tail =
      *Model::Load(FileOf(Network()), {.inputs = {"hidden"}, .outputs = {"logits"}})->function();
  const Scope s = Scope::NewEagerScope();
  // Its outputs take the names of a weight, and of inner values.
  const Function all(
      [&](const Scope& in, const Outputs& x) {
        const Output features = first(in, x)[0];
        const Output again = first(in, {tail(in, {features})[0][Slice{.end = 2}]})[0];
        return Outputs{again, other(in, x)[1], features, features};
      },
      TakingX({"shift", "inner", "hidden", "same"}));
  const Outputs expected = all(s, {Batch()});
  const std::string path = ExportPath();
  ASSERT_OK(ExportOnnx(s, all, path));
  EXPECT_TRUE(Answers(path, {{"x", Batch()}},
                      {{"shift", *expected[0].tensor()},
                       {"inner", *expected[1].tensor()},
                       {"hidden", *expected[2].tensor()},
                       {"same", *expected[3].tensor()}}));
  // Three for the two calls of the first, four for the other, and three for the tail.
  EXPECT_EQ(WeightsIn(path).size(), 10);
}

TEST(LoadedModel, DecidesTheOpset) {
  const Function old = *Model::Load(FileOf(Network(16)))->function();
  const Function newer = *Model::Load(FileOf(Network(17)))->function();
  const Scope s = Scope::NewEagerScope();
  const Function both([&](const Scope& in, const Outputs& x) { return old(in, {newer(in, x)[1]}); },
                      TakingX({}));
  EXPECT_ERROR(kInvalidArgument, "both 17 and 16", ExportOnnx(s, both, ExportPath()));
  EXPECT_ERROR(kInvalidArgument, "both 18 and 16", ExportOnnx(s, old, ExportPath(), {.opset = 18}));
}

// Trains for 20 steps, and gives the last loss.
float TrainEagerly(const Scope& s, const Function& classify, bool is_traced) {
  training::Adam adam({.learning_rate = 0.05});
  const auto step = [&](const Scope& in, const Outputs& x) {
    const GradientTape tape(in);
    const Output loss = nn::SparseCrossEntropy(in, classify(in, x)[0], Labels());
    adam.Minimize(in, loss);
    return Outputs{loss};
  };
  const Function traced(step);
  Output loss;
  for (int i = 0; i < 20; ++i)
    loss = (is_traced ? traced(s, {Batch()}) : step(s, {s.AsOutput(Batch())}))[0];
  return *loss.tensor()->scalar<float>();
}

Function Classifier(const Scope& s, const Model& backbone) {
  return Function(
      [features = *backbone.function(), head = nn::Dense(s.WithName("head"), {.units = 3})](
          const Scope& in, const Outputs& x) { return Outputs{head(in, features(in, x)[0])}; },
      TakingX({"logits"}));
}

Tensor OnlyOutput(const Model& model) { return model.Run({{"x", Batch()}})->begin()->second; }

TEST(FineTuning, WorksEagerly) {
  for (const bool is_traced : {false, true}) {
    const Model backbone = Backbone();
    const Tensor features_before = OnlyOutput(backbone);
    const Scope s = Scope::NewEagerScope();
    const Function classify = Classifier(s, backbone);
    EXPECT_LT(TrainEagerly(s, classify, is_traced), 0.01);
    EXPECT_FALSE(Holds(OnlyOutput(backbone), features_before, 0.1));
    const Tensor logits = *classify(s, {Batch()})[0].tensor();

    const std::string path = ExportPath(is_traced ? "traced" : "tape");
    ASSERT_OK(ExportOnnx(s, classify, path));
    EXPECT_TRUE(Answers(path, {{"x", Batch()}}, {{"logits", logits}}));
    EXPECT_EQ(WeightsIn(path), (Names{"flag", "head/bias", "head/kernel", "onnx::W1", "shift"}));

    const std::string folder = test::NewFolder();
    ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, classify}}, folder));
    EXPECT_TRUE(Holds(OnlyOutput(*Model::Load(folder)), logits, 1e-5));

    const std::string checkpoint = *training::Saver(s).Save(test::NewFolder() + "/model");
    const Scope resumed = Scope::NewEagerScope();
    const Function restored = Classifier(resumed, Backbone());
    ASSERT_OK(training::Saver(resumed).Restore(checkpoint));
    EXPECT_TRUE(Holds(restored(resumed, {Batch()})[0], logits, 1e-5));
  }
}

struct TrainingGraph {
  const Model backbone = Backbone();
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 32}});
  const Output logits =
      nn::Dense(s.WithName("head"), {.units = 3})(s, (*backbone.function())(s, {x})[0]);
  const Output loss = nn::SparseCrossEntropy(s, logits, Labels());
  const Operation step = training::Adam({.learning_rate = 0.05}).Minimize(s, loss);
  const training::Saver saver{s};
  const Session session = test::InitializedSession(s);
};

TEST(FineTuning, WorksInAGraph) {
  const TrainingGraph g;
  const Tensor features_before = OnlyOutput(g.backbone);
  for (int i = 0; i < 20; ++i) ASSERT_OK(g.session.RunTarget(g.step, {{g.x, Batch()}}));
  EXPECT_TRUE(Holds(g.session.Fetch(g.loss, {{g.x, Batch()}}), 0, 0.01));
  EXPECT_FALSE(Holds(OnlyOutput(g.backbone), features_before, 0.1));
  const Tensor logits = *g.session.Fetch(g.logits, {{g.x, Batch()}});

  const Signature signature = {{{"x", g.x}}, {{"logits", g.logits}}};
  const std::string path = ExportPath();
  ASSERT_OK(ExportOnnx(g.session, signature, path));
  EXPECT_TRUE(Answers(path, {{"x", Batch()}}, {{"logits", logits}}));
  EXPECT_EQ(WeightsIn(path), (Names{"flag", "head/bias", "head/kernel", "onnx::W1", "shift"}));
  EXPECT_EQ(ListOnnxNodes(path)->at(1).op, "local.Activate");

  const std::string folder = test::NewFolder();
  ASSERT_OK(ExportSavedModel(g.session, {{kDefaultSignature, signature}}, folder));
  EXPECT_TRUE(Holds(OnlyOutput(*Model::Load(folder)), logits, 1e-5));

  const std::string checkpoint = *g.saver.Save(g.session, test::NewFolder() + "/model");
  const TrainingGraph resumed;
  ASSERT_OK(resumed.saver.Restore(resumed.session, checkpoint));
  EXPECT_TRUE(Holds(resumed.session.Fetch(resumed.logits, {{resumed.x, Batch()}}), logits, 1e-5));
}

TEST(Writer, ReplacesAModelThatIsMappedFromItsData) {
  const std::string path = ExportPath();
  const std::string folder = FolderOf(path);
  ASSERT_OK(WriteModel(path, Network(), /*max_bytes=*/0));
  EXPECT_EQ(test::FilesIn(folder), (Names{"model.onnx", "model.onnx.data"}));
  const StoredModel mapped = *ReadModel(path);
  EXPECT_FALSE(mapped.data_files.empty());
  EXPECT_TRUE(DecodesInPlace(mapped.graph.initializers[2]));
  const test::NamedTensors expected = *Model::Load(path)->Run({{"x", Batch()}});

  ASSERT_OK(WriteModel(path, Network(17, 10), 0));
  EXPECT_EQ(test::FilesIn(folder), (Names{"model.onnx", "model.onnx.1.data"}));
  std::filesystem::rename(path, folder + "/kept.onnx");
  for (int i = 0; i < 2; ++i) ASSERT_OK(WriteModel(path, mapped, 0));
  EXPECT_EQ(test::FilesIn(folder),
            (Names{"kept.onnx", "model.onnx", "model.onnx.1.data", "model.onnx.3.data"}));
  EXPECT_OK(Model::Load(folder + "/kept.onnx"));
  EXPECT_TRUE(Answers(path, {{"x", Batch()}}, expected));

  const std::string link = test::NewFolder() + "/link.onnx";
  std::filesystem::create_symlink(path, link);
  EXPECT_ERROR(kInvalidArgument, "not a plain file", WriteModel(link, mapped, 0));
}

TEST(Writer, ReplacesTheFileThatIsExported) {
  const std::string path = FileOf(Network());
  const Model model = *Model::Load(path, {.outputs = {"features"}});
  ASSERT_OK(ExportOnnx(Scope::NewEagerScope(), *model.function(), path));
  EXPECT_TRUE(Holds(OnlyOutput(*Model::Load(path)), OnlyOutput(model)));
  EXPECT_EQ(test::FilesIn(FolderOf(path)), Names{"source.onnx"});
}

}  // namespace
}  // namespace runnel::onnx
