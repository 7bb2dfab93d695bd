// That the compiler fuses what the translators of attention and of layer norms emit.

#include <gmock/gmock.h>

#include "runnel/cc/onnx/import.h"
#include "runnel/testing/graphs.h"

namespace runnel::onnx {
namespace {

using testing::Contains;
using testing::ElementsAre;

class TransformerFusion : public testing::Test {
 protected:
  // An input that declares only its rank.
  std::string Fed(const Shape& shape, DType dtype = DType::kFloat) {
    std::string name = "x" + std::to_string(inputs_.size());
    model_.graph.inputs.push_back(
        {name, {.element = ElementTypeOf(dtype), .shape = Shape::OfRank(shape.rank())}});
    inputs_[name] = test::RandomTensor(dtype, shape, inputs_.size());
    return name;
  }

  std::string Stored(const Tensor& value) {
    std::string name = "w" + std::to_string(model_.graph.initializers.size());
    model_.graph.initializers.push_back(*Encode(name, value));
    return name;
  }

  // The ops of the steps of a model of this node alone.
  std::vector<std::string> StepsOf(StoredNode node) {
    node.outputs = {"y"};
    model_.opsets = {{"", 24}, {kMicrosoftDomain, 1}};
    model_.graph.nodes = {std::move(node)};
    model_.graph.outputs = {{"y"}};
    const Scope s = Scope::NewRootScope();
    const ImportedModel imported = *ImportModel(s, model_);
    std::vector<StepProfile> steps;
    RunRequest request = {.fetches = {imported.outputs.at("y")}, .profile = &steps};
    for (const auto& [name, input] : imported.inputs)
      request.feeds.push_back({input, inputs_.at(name)});
    EXPECT_OK(test::NewSession(s).Run(request));
    std::vector<std::string> ops;
    ops.reserve(steps.size());
    for (const StepProfile& step : steps) ops.push_back(step.kernel.op);
    return ops;
  }

 private:
  StoredModel model_;
  std::map<std::string, Tensor> inputs_;
};

TEST_F(TransformerFusion, LayerNormIsOneStep) {
  EXPECT_THAT(
      StepsOf({.op = "LayerNormalization", .inputs = {Fed({2, 9, 32}), Fed({32}), Fed({32})}}),
      ElementsAre("_Elementwise"));
}

TEST_F(TransformerFusion, SkipAndRmsNormInHalfAreOneStep) {
  const auto half = [&](const Shape& shape) { return Fed(shape, DType::kHalf); };
  EXPECT_THAT(StepsOf({.op = "SkipSimplifiedLayerNormalization",
                       .inputs = {half({2, 9, 32}), half({2, 9, 32}),
                                  Stored(test::RandomTensor(DType::kHalf, {32}, 1))},
                       .domain = kMicrosoftDomain}),
              ElementsAre("_Elementwise"));
}

TEST_F(TransformerFusion, CausalAttentionWithSharedHeadsAndASoftcap) {
  EXPECT_THAT(StepsOf({.op = "Attention",
                       .inputs = {Fed({2, 4, 9, 16}), Fed({2, 2, 12, 16}), Fed({2, 2, 12, 16}),
                                  Fed({2, 1, 9, 12})},
                       .attributes = {{"is_causal", int64_t{1}}, {"softcap", 5.0F}}}),
              Contains("_Attention"));
}

TEST_F(TransformerFusion, EncoderAttentionWithAMask) {
  EXPECT_THAT(StepsOf({.op = "Attention",
                       .inputs = {Fed({2, 9, 32}), Fed({32, 96}), Fed({96}),
                                  Stored(test::TensorOf({9, 5}))},
                       .attributes = {{"num_heads", int64_t{2}}},
                       .domain = kMicrosoftDomain}),
              Contains("_Attention"));
}

TEST_F(TransformerFusion, OneStepOfADecoderWithSinks) {
  EXPECT_THAT(StepsOf({.op = "GroupQueryAttention",
                       .inputs = {Fed({2, 1, 128}), "", "", Fed({2, 2, 11, 16}),
                                  Fed({2, 2, 11, 16}), Stored(test::TensorOf({11, 7})),
                                  Stored(test::TensorOf(12)), "", "", "", "", Fed({4})},
                       .attributes = {{"num_heads", int64_t{4}}, {"kv_num_heads", int64_t{2}}},
                       .domain = kMicrosoftDomain}),
              Contains("_Attention"));
}

}  // namespace
}  // namespace runnel::onnx
