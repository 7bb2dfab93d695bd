// Model, on ONNX files and GraphDefs. saved_model_test.cc has SavedModels.

#include <fstream>
#include <numeric>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/onnx_text.h"

namespace runnel {
namespace {

using models::Model;
using test::Holds;
using testing::ElementsAre;

std::string InputOf(const std::string& name, const std::string& dims) {
  return absl::StrCat("input { name: '", name, "' type { tensor_type { elem_type: 1 shape { ", dims,
                      " } } } }");
}

// y = BatchNormalization(x @ w + b) * half, and z = Unheard(other)
const std::string kGraph = InputOf("x", "dim { dim_param: 'batch' } dim { dim_value: 2 }") +
                           InputOf("other", "") + InputOf("fc.bias", "dim { dim_value: 1 }") + R"(
    initializer { name: "val_7" data_type: 1 dims: [2, 1] float_data: [1, 2] }
    initializer { name: "fc.bias" data_type: 1 dims: 1 float_data: 10 }
    initializer { name: "bn.scale" data_type: 1 dims: 1 float_data: 4 }
    initializer { name: "bn.bias" data_type: 1 dims: 1 float_data: 0 }
    initializer { name: "bn.mean" data_type: 1 dims: 1 float_data: 1 }
    initializer { name: "bn.var" data_type: 1 dims: 1 float_data: 4 }
    initializer { name: "half" data_type: 1 float_data: 0.5 }
    node { op_type: "MatMul" name: "/fc/MatMul" input: ["x", "val_7"] output: "product" }
    node { op_type: "Add" name: "/fc/Add" input: ["product", "fc.bias"] output: "h" }
    node { op_type: "Identity" input: "bn.var" output: "shared_var" }
    node { op_type: "BatchNormalization" output: "normalized"
           input: ["h", "bn.scale", "bn.bias", "bn.mean", "shared_var"]
           attribute { name: "epsilon" type: 1 f: 0 } }
    node { op_type: "Mul" input: ["normalized", "half"] output: "y" }
    node { op_type: "Unheard" input: "other" output: "unheard" }
    node { op_type: "Relu" input: "unheard" output: "z" attribute { name: "slope" type: 1 } }
    value_info { name: "h" type { tensor_type { elem_type: 1 shape { dim {} dim {} } } } }
    output { name: "y" } output { name: "z" })";

StatusOr<Tensor> OnlyOutput(const StatusOr<Model>& model,
                            const std::map<std::string, Literal>& inputs) {
  RUNNEL_RETURN_IF_ERROR(model.status());
  RUNNEL_ASSIGN_OR_RETURN(const auto outputs, model->Run(inputs));
  EXPECT_EQ(outputs.size(), 1);
  return outputs.begin()->second;
}

TEST(OnnxModel, IsRefusedWithAllThatItLacks) {
  EXPECT_ERROR(kUnimplemented, "does not support: Relu with the attribute 'slope', Unheard",
               Model::Load(test::OnnxFile(kGraph)));
  EXPECT_ERROR(
      kUnimplemented, "opset 99 of ai.onnx",
      Model::Load(test::OnnxFile(kGraph, "opset_import { version: 99 }"), {.outputs = {"y"}}));
}

TEST(OnnxModel, IsCutAtAnyTensor) {
  const std::string path = test::OnnxFile(kGraph);
  const Literal x = {{1, 2}, {0, 0}};
  EXPECT_TRUE(Holds(OnlyOutput(Model::Load(path, {.outputs = {"y"}}), {{"x", x}}), {{14}, {9}}));
  EXPECT_TRUE(Holds(OnlyOutput(Model::Load(path, {.outputs = {"h"}}), {{"x", x}}), {{15}, {10}}));
  const Literal h = {{3.0}};
  EXPECT_TRUE(
      Holds(OnlyOutput(Model::Load(path, {.inputs = {"h"}, .outputs = {"y"}}), {{"h", h}}), {{2}}));
  EXPECT_TRUE(Holds(OnlyOutput(Model::Load(path, {.inputs = {"fc.bias"}, .outputs = {"h"}}),
                               {{"x", x}, {"fc.bias", std::vector{1.0F}}}),
                    {{6}, {1}}));
  EXPECT_ERROR(kNotFound, "'w'; the outputs are: y, z", Model::Load(path, {.outputs = {"w"}}));
  EXPECT_ERROR(kInvalidArgument, "input 'product': the file does not give its type",
               Model::Load(path, {.inputs = {"product"}, .outputs = {"y"}}));
  EXPECT_ERROR(kInvalidArgument, "input 'x': expected the shape [?,2]",
               OnlyOutput(Model::Load(path, {.outputs = {"y"}}), {{"x", {{1, 2, 3}}}}));
}

TEST(OnnxModel, BlamesTheFilesNodeAndNoLineOfRunnels) {
  const std::string path = test::OnnxFile(InputOf("a", "dim {}") + InputOf("b", "dim {}") + R"(
      node { op_type: "Add" name: "/block/Add" input: ["a", "b"] output: "y" }
      output { name: "y" })");
  const Status status = OnlyOutput(Model::Load(path), {{"a", {1, 2}}, {"b", {1, 2, 3}}}).status();
  EXPECT_THAT(status.message(), testing::StartsWith("node 'block/Add/"));
}

std::vector<std::string> Trainable(const std::vector<std::string>& patterns) {
  const Model model =
      *Model::Load(test::OnnxFile(kGraph), {.outputs = {"y"}, .trainable = patterns});
  std::vector<std::string> names;
  for (const Variable& variable : model.variables()) names.push_back(variable.name());
  return names;
}

TEST(OnnxModel, ChoosesTrainableWeightsByName) {
  EXPECT_THAT(Trainable({}), ElementsAre());
  EXPECT_THAT(Trainable({"*"}), ElementsAre("bn.bias", "bn.scale", "fc.bias", "val_7"));
  EXPECT_THAT(Trainable({"*", "!*.bias"}), ElementsAre("bn.scale", "val_7"));
  EXPECT_THAT(Trainable({"/fc/*"}), ElementsAre("fc.bias", "val_7"));
  EXPECT_THAT(Trainable({"half", "bn.mean"}), ElementsAre("bn.mean", "half"));
  EXPECT_ERROR(kNotFound, "matches 'head.*'; they use 4: val_7, fc.bias",
               Model::Load(test::OnnxFile(kGraph), {.outputs = {"y"}, .trainable = {"head.*"}}));
}

// The kilobytes of a file that are in this process's memory.
int64_t ResidentKilobytesOf(const std::string& name) {
  std::ifstream maps("/proc/self/smaps");
  int64_t total = 0;
  bool is_inside = false;
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(name)) is_inside = true;
    if (line.starts_with("Rss:") && std::exchange(is_inside, false))
      total += std::stoll(line.substr(4));
  }
  return total;
}

TEST(OnnxModel, HoldsAPackedWeightOnceAtAnyAlignment) {
  const std::vector<float> ones(size_t{512} * 512, 1.0F);
  for (const size_t offset : {0, 1}) {
    const std::string path = test::OnnxFile(
        InputOf("x", "dim {} dim { dim_value: 512 }") +
        absl::StrCat(
            "initializer { name: 'w' data_type: 1 dims: [512, 512] data_location: 1 ",
            "external_data { key: 'location' value: 'weights' } ",
            "external_data { key: 'offset' value: '", offset, "' } }",
            "node { op_type: 'MatMul' input: ['x', 'w'] output: 'y' } output { name: 'y' }"));
    const std::string data = path.substr(0, path.rfind('/')) + "/weights";
    test::WriteBytes(data,
                     std::string(offset, ' ')
                         .append(reinterpret_cast<const char*>(ones.data()), 4 * ones.size()));
    const Literal x = *Tensor::FromValues<float>({1, 512}, std::span(ones).first(512));
    const Literal y = *Tensor::FromValues<float>({1, 512}, std::vector(512, 512.0F));

    const StatusOr<Model> model = Model::Load(path);
    EXPECT_TRUE(Holds(OnlyOutput(model, {{"x", x}}), y));
    EXPECT_EQ(ResidentKilobytesOf(data), 0);
    // Op by op, the mapped bytes are the only copy.
    const StatusOr<Model> plain = Model::Load(path, {.session = {.optimize = false}});
    EXPECT_TRUE(Holds(OnlyOutput(plain, {{"x", x}}), y));
    EXPECT_GE(ResidentKilobytesOf(data), 1024);
  }
}

TEST(OnnxModel, ReadsRowsOfAnUnalignedTableFromItsFile) {
  std::vector<float> table(20000);
  std::iota(table.begin(), table.end(), 0);
  const std::string path = test::OnnxFile(R"(
      input { name: "ids" type { tensor_type { elem_type: 7 shape { dim {} } } } }
      initializer { name: "table" data_type: 1 dims: [10000, 2] data_location: 1
                    external_data { key: "location" value: "weights" }
                    external_data { key: "offset" value: "1" } }
      node { op_type: "Gather" input: ["table", "ids"] output: "y" } output { name: "y" })");
  const std::string data = path.substr(0, path.rfind('/')) + "/weights";
  test::WriteBytes(data, " " + std::string(reinterpret_cast<const char*>(table.data()), 80000));
  const StatusOr<Model> model = Model::Load(path);
  EXPECT_TRUE(Holds(OnlyOutput(model, {{"ids", {3, -1}}}), {{6, 7}, {19998, 19999}}));
  EXPECT_GT(ResidentKilobytesOf(data), 0);
}

TEST(GraphDefModel, RunsBetweenItsOwnEndsOrThoseGiven) {
  const std::string path = test::NewFolder() + "/graph.pbtxt";
  test::WriteBytes(path, R"(
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "h" op: "Square" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
      node { name: "y" op: "Neg" input: "h" attr { key: "T" value { type: DT_FLOAT } } })");
  EXPECT_TRUE(Holds(OnlyOutput(Model::Load(path), {{"x", 3}}), -9));
  EXPECT_TRUE(Holds(OnlyOutput(Model::Load(path, {.outputs = {"h"}}), {{"x", 3}}), 9));
  EXPECT_TRUE(
      Holds(OnlyOutput(Model::Load(path, {.inputs = {"h"}, .outputs = {"y"}}), {{"h", 3}}), -3));
  EXPECT_ERROR(kInvalidArgument, "is a GraphDef, which", Model::Load(path, {.trainable = {"*"}}));
}

TEST(Model, RefusesAnOptionOfAnotherFormat) {
  const std::string onnx = test::OnnxFile(kGraph);
  EXPECT_ERROR(kInvalidArgument, "has no tags", Model::Load(onnx, {.tags = {"serve"}}));
  EXPECT_ERROR(kNotFound, "no signature 'other'", Model::Load(onnx, {.signatures = {"other"}}));
  EXPECT_ERROR(kInvalidArgument, "says itself what is trainable",
               Model::Load("cc/models/testdata/keras_export", {.trainable = {"*"}}));
}

}  // namespace
}  // namespace runnel
