#include "runnel/cc/models/sequences.h"

#include <algorithm>

#include <gmock/gmock.h>

#include "runnel/testing/graphs.h"
#include "runnel/testing/onnx_text.h"

namespace runnel {
namespace {

using models::Model;
using test::Holds;
using testing::HasSubstr;

Tensor Floats(const Literal& value) { return test::TensorOf(value, DType::kFloat); }

TEST(Sequences, GoIntoAModelAndComeOutOfIt) {
  const Model model = *Model::Load(test::OnnxFile(R"(
      input { name: "s" type { sequence_type { elem_type { tensor_type { elem_type: 1
          shape { dim { dim_value: 1 } dim { dim_value: 1 } } } } } } }
      node { op_type: "SequenceMap" input: "s" output: "t" attribute { name: "body" type: 5 g {
          input { name: "a" } node { op_type: "Transpose" input: "a" output: "b" }
          output { name: "b" } } } }
      output { name: "t" })"));
  const auto run = [&](DType dtype, const std::vector<Tensor>& items) {
    return model.Run({{"s", *MakeSequence(dtype, items)}});
  };
  const Tensor result = run(DType::kFloat, {Floats({{1, 2}}), Floats({{3}, {4}, {5}})})->at("t");
  EXPECT_FALSE(IsOptional(result));
  const std::vector<Tensor> items = *ItemsOf(result);
  ASSERT_EQ(items.size(), 2);
  EXPECT_TRUE(Holds(items[0], {{1}, {2}}));
  EXPECT_TRUE(Holds(items[1], {{3, 4, 5}}));
  EXPECT_TRUE(ItemsOf(run(DType::kFloat, {})->at("t"))->empty());

  EXPECT_THAT(run(DType::kFloat, {Floats({1, 2})}).status().message(), HasSubstr("float[2]"));
  EXPECT_THAT(run(DType::kInt32, {test::TensorOf({{1, 2}}, DType::kInt32)}).status().message(),
              HasSubstr("int32"));
  EXPECT_FALSE(MakeSequence(DType::kInt32, {Floats(1)}).ok());
  EXPECT_FALSE(MakeSequence(DType::kFloat, {Tensor()}).ok());
  EXPECT_FALSE(ItemsOf(Floats(1)).ok());
}

TEST(Optionals, AreEmptyUnlessTheyAreFed) {
  const Model model = *Model::Load(test::OnnxFile(R"(
      input { name: "o" type { optional_type { elem_type { tensor_type { elem_type: 1 } } } } }
      node { op_type: "Identity" input: "o" output: "same" }
      node { op_type: "OptionalGetElement" input: "same" output: "x" }
      output { name: "same" } output { name: "x" })"));
  const auto outputs = *model.Run({{"o", *MakeOptional(Floats({1, 2}))}});
  EXPECT_TRUE(Holds(outputs.at("x"), {1, 2}));
  EXPECT_TRUE(IsOptional(outputs.at("same")));
  EXPECT_TRUE(Holds(ItemsOf(outputs.at("same"))->at(0), {1, 2}));
  EXPECT_TRUE(ItemsOf(model.Run({}, {.outputs = {"same"}})->at("same"))->empty());
  EXPECT_THAT(model.Run({}).status().message(), HasSubstr("the optional is empty"));
}

TEST(Loops, PrepareTheirWeightsOnce) {
  const Model model = *Model::Load(test::OnnxFile(R"(
      input { name: "n" type { tensor_type { elem_type: 7 shape {} } } }
      input { name: "x" type { tensor_type { elem_type: 1
          shape { dim { dim_value: 1 } dim { dim_value: 80 } } } } }
      initializer { name: "w" data_type: 1 dims: [80, 80] raw_data: ")" +
                                                  std::string(size_t{80} * 80 * 4, '0') + R"(" }
      node { op_type: "Sin" input: "w" output: "v" }
      node { op_type: "Loop" input: ["n", "", "x"] output: "y" attribute { name: "body" type: 5 g {
          input { name: "i" } input { name: "c" } input { name: "h" }
          node { op_type: "MatMul" input: ["h", "v"] output: "next" }
          output { name: "c" } output { name: "next" } } } }
      output { name: "y" })"));
  std::vector<StepProfile> steps;
  ASSERT_OK(
      model.Run({{"n", 3}, {"x", *Tensor::Zeros(DType::kFloat, {1, 80})}}, {.profile = &steps}));
  const auto count = [&](std::string_view op) {
    return std::ranges::count(steps, op, [](const StepProfile& step) { return step.kernel.op; });
  };
  EXPECT_EQ(count("_FusedMatMul"), 3);
  EXPECT_EQ(count("Sin") + count("_Pack") + count("Bitcast"), 0);
}

}  // namespace
}  // namespace runnel
