#include "runnel/text/models/transformer.h"

#include <cmath>
#include <filesystem>

#include <gmock/gmock.h>

#include "runnel/cc/safetensors/safetensors.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/text/models/layers.h"
#include "runnel/text/test_folders.h"

namespace runnel::text {
namespace {

using test::Holds;
using Tensors = std::map<std::string, Tensor>;

constexpr double kTolerance = 2e-5;

StatusOr<Transformer> Load(const Scope& s, const std::string& path,
                           const PretrainedOptions& options = {}) {
  RUNNEL_ASSIGN_OR_RETURN(const Pretrained folder, Pretrained::Open(s, path, options));
  return Transformer::Load(folder);
}

Tensors AnswersIn(const std::string& folder) {
  return *nn::ReadSafetensors(folder + "/answers.safetensors");
}

Tokens TokensOf(const Scope& s, const Tensors& answers) {
  Tokens tokens = {s.AsOutput(answers.at("input_ids")), s.AsOutput(answers.at("attention_mask"))};
  if (answers.contains("token_type_ids"))
    tokens.type_ids = s.AsOutput(answers.at("token_type_ids"));
  return tokens;
}

// As they are recorded: zero at padding.
Output StatesOf(const Scope& s, const Transformer& model, const Tokens& tokens,
                const nn::Mode& mode = {}) {
  const Output weights = ops::ExpandDims(s, ops::Cast(s, tokens.mask, DType::kFloat), 2);
  return ops::Mul(s, model(s, tokens, mode), weights);
}

class Architecture : public testing::TestWithParam<const char*> {
 protected:
  const std::string path = std::string(test::kTextData) + GetParam();
  const Tensors answers = AnswersIn(path);
};

INSTANTIATE_TEST_SUITE_P(All, Architecture,
                         testing::Values("bert", "roberta", "xlm-roberta", "distilbert", "mpnet",
                                         "gpt2", "llama", "mistral", "qwen2", "qwen3", "smollm3"));

TEST_P(Architecture, AnswersAsTransformersDoes) {
  const Scope s = Scope::NewRootScope();
  Tokens tokens = TokensOf(s, answers);
  tokens.ids = ops::Placeholder(s, DType::kInt64, {.shape = {-1, -1}});
  const Output states = StatesOf(s, *Load(s, path), tokens);
  EXPECT_TRUE(Holds(test::NewSession(s).Fetch(states, {{tokens.ids, answers.at("input_ids")}}),
                    answers.at("states"), kTolerance));
  EXPECT_TRUE(GlobalVariables(s).empty());
}

TEST_P(Architecture, PredictsTheNextTokenIfItHasAHead) {
  const Scope s = Scope::NewEagerScope();
  const Transformer model = *Load(s, path);
  ASSERT_EQ(model.logits.has_value(), answers.contains("logits"));
  if (!model.logits) return;
  const Output states = model(s, {TokensOf(s, answers).ids[Slice{.end = 1}]});
  EXPECT_TRUE(Holds((*model.logits)(s, states[{Slice{}, -1}]), answers.at("logits"), kTolerance));
}

TEST_P(Architecture, HasTheGradientOfTransformers) {
  const auto& [entry, expected] = *answers.lower_bound("gradient/");
  const Scope s = Scope::NewEagerScope();
  const Pretrained folder = *Pretrained::Open(s, path, {.trainable = {entry.substr(9)}});
  const Transformer model = *Transformer::Load(folder);
  ASSERT_EQ(folder.variables().size(), 1);
  GradientTape tape(s);
  const Output states = StatesOf(s, model, TokensOf(s, answers));
  EXPECT_TRUE(Holds(states, answers.at("states"), kTolerance));
  const Output loss = ops::Sum(s, ops::Square(s, states[{kEllipsis, 0}]), {0, 1});
  EXPECT_TRUE(Holds(tape.Gradients({loss}, folder.variables())[0], expected, 10 * kTolerance));
}

TEST_P(Architecture, AnswersNearlySoWhenQuantized) {
  const Scope s = Scope::NewEagerScope();
  const auto error = [&](WeightFormat weights) {
    const Output states = StatesOf(s, *Load(s, path, {.weights = weights}), TokensOf(s, answers));
    const Output squares = ops::SquaredDifference(s, states, answers.at("states"));
    return std::sqrt(*ops::Mean(s, squares, {0, 1, 2}).tensor()->scalar<float>());
  };
  EXPECT_LT(error(WeightFormat::kFloat), kTolerance);
  EXPECT_LT(error(WeightFormat::kInt8), 0.03);
  EXPECT_THAT(error(WeightFormat::kInt4), testing::AllOf(testing::Gt(0.03), testing::Lt(0.35)));
}

TEST(Transformer, TrainsAndIsSavedAsAFolderThatLoads) {
  const std::string path = test::CopyOfModel({"distilbert"});
  const Tensors answers = AnswersIn(path);
  const Scope s = Scope::NewEagerScope();
  const Pretrained folder = *Pretrained::Open(s, path, {.trainable = {"*"}});
  const Transformer model = *Transformer::Load(folder);
  const Tokens tokens = TokensOf(s, answers);
  EXPECT_FALSE(Holds(StatesOf(s, model, tokens, {.training = true}), answers.at("states"), 0.01));

  const nn::Dense head(s, {.units = 2});
  training::Adam adam({.learning_rate = 0.01});
  const Function step([&](const Scope& in, const std::vector<Output>&) {
    const Output logits = head(in, model(in, tokens, {.training = true})[{Slice{}, 0}]);
    const Output loss = nn::SparseCrossEntropy(in, logits, {0, 1});
    adam.Minimize(in, loss, {.variables = folder.variables()});
    return std::vector{loss};
  });
  const auto next_loss = [&] { return *step(s)[0].tensor()->scalar<float>(); };
  const float first = next_loss();
  for (int i = 0; i < 30; ++i) next_loss();
  EXPECT_LT(next_loss(), first / 10);

  ASSERT_OK(nn::SaveWeights(s, folder.variables(), path + "/model.safetensors"));
  EXPECT_TRUE(Holds((*Load(s, path))(s, tokens), model(s, tokens).tensor(), kTolerance));
}

TEST(Transformer, TakesTheNamesOfTheFirstBerts) {
  const std::string path = test::CopyOfModel({"bert"});
  Tensors renamed;
  for (const auto& [name, tensor] : *nn::ReadSafetensors(path)) {
    const std::string module = "bert." + name.substr(0, name.rfind('.'));
    const bool is_norm = module.ends_with("LayerNorm");
    renamed[is_norm ? module + (name.ends_with("bias") ? ".beta" : ".gamma") : "bert." + name] =
        tensor;
  }
  ASSERT_OK(nn::WriteSafetensors(path + "/model.safetensors", renamed));
  const Scope s = Scope::NewEagerScope();
  const Tensors answers = AnswersIn(path);
  EXPECT_TRUE(
      Holds(StatesOf(s, *Load(s, path), TokensOf(s, answers)), answers.at("states"), kTolerance));
}

TEST(Transformer, TakesTheOlderFormsOfSettings) {
  const std::pair<const char*, const char*> cases[] = {
      {"qwen2", R"({"rope_parameters": null, "layer_types": null, "sliding_window": 2,
                    "rope_theta": 30, "rope_scaling": {"type": "linear", "factor": 2}})"},
      {"smollm3", R"({"rope_parameters": null, "no_rope_layers": null})"},
  };
  for (const auto& [model, patch] : cases) {
    const std::string path = test::CopyOfModel({model});
    test::PatchJson(path + "/config.json", patch);
    const Scope s = Scope::NewEagerScope();
    const Tensors answers = AnswersIn(path);
    EXPECT_TRUE(
        Holds(StatesOf(s, *Load(s, path), TokensOf(s, answers)), answers.at("states"), kTolerance));
  }
}

TEST(Transformer, MakesOneVariableOfTiedWeights) {
  const Pretrained folder = *Pretrained::Open(
      Scope::NewEagerScope(), std::string(test::kTextData) + "gpt2", {.trainable = {"*wte*"}});
  ASSERT_OK(Transformer::Load(folder));
  EXPECT_EQ(folder.variables().size(), 1);
}

TEST(Attention, TakesFewerQueriesAsTheLastSteps) {
  const Scope s = Scope::NewEagerScope();
  const Output queries = s.AsOutput(test::RandomTensor(DType::kFloat, {2, 5, 4, 3}, 1));
  const Output keys = s.AsOutput(test::RandomTensor(DType::kFloat, {2, 5, 2, 3}, 2));
  const AttentionOptions options = {.causal = true, .window = 3};
  const Subscript last = {Slice{}, Slice{.begin = 3}};
  EXPECT_TRUE(Holds(Attention(s, queries[last], keys, keys, options),
                    Attention(s, queries, keys, keys, options)[last].tensor(), 1e-6));
  EXPECT_ERROR(kInvalidArgument, "query heads", Attention(s, keys, queries, queries));
  EXPECT_ERROR(kInvalidArgument, "frequencies", Rotary(s, keys, Positions(s, keys), {1.0}));
}

TEST(Transformer, RefusesSettingsThatItCannotHonour) {
  using enum StatusCode;
  const std::tuple<const char*, const char*, StatusCode, const char*> cases[] = {
      {"bert", R"({"model_type": "t5"})", kUnimplemented, "'t5' is not supported; these are: bert"},
      {"bert", R"({"model_type": null})", kInvalidArgument, "must be a string, but is missing"},
      {"bert", R"({"position_embedding_type": "relative_key"})", kUnimplemented,
       R"(config.json: 'position_embedding_type' = "relative_key" is not supported)"},
      {"bert", R"({"is_decoder": true})", kUnimplemented, "is_decoder"},
      {"bert", R"({"add_cross_attention": true})", kUnimplemented, "add_cross_attention"},
      {"bert", R"({"hidden_act": "mish"})", kUnimplemented, "mish"},
      {"bert", R"({"auto_map": {"AutoModel": "a.B"}})", kUnimplemented, "auto_map"},
      {"bert", R"({"quantization_config": {"bits": 4}})", kUnimplemented, "quantization_config"},
      {"bert", R"({"pruned_heads": {"0": [1]}})", kUnimplemented, "pruned_heads"},
      {"bert", R"({"num_attention_heads": 5})", kInvalidArgument, "a divisor"},
      {"bert", R"({"num_attention_heads": 0})", kInvalidArgument, "positive"},
      {"bert", R"({"hidden_size": "16"})", kInvalidArgument, "hidden_size"},
      {"bert", R"({"hidden_size": 32})", kInvalidArgument, "[31,16], but the config calls for"},
      {"bert", R"({"layer_norm_eps": -1})", kInvalidArgument, "not negative"},
      {"bert", R"({"hidden_dropout_prob": 1})", kInvalidArgument, "below 1"},
      {"bert", R"({"num_hidden_layers": 2000000000})", kNotFound, "lacks 'encoder.layer.2."},
      {"roberta", R"({"pad_token_id": 23})", kInvalidArgument, "pad_token_id"},
      {"gpt2", R"({"n_head": 3})", kInvalidArgument, "a divisor"},
      {"llama", R"({"rope_parameters": {"rope_type": "yarn"}})", kUnimplemented,
       R"('rope_parameters.rope_type' = "yarn")"},
      {"llama", R"({"rope_parameters": {"factor": 0}})", kInvalidArgument, "positive"},
      {"llama", R"({"partial_rotary_factor": 0.5})", kUnimplemented, "partial_rotary_factor"},
      {"llama", R"({"is_causal": false})", kUnimplemented, "is_causal"},
      {"llama", R"({"num_key_value_heads": 3})", kInvalidArgument, "a divisor"},
      {"llama", R"({"head_dim": 2000000000})", kInvalidArgument, "the config calls for"},
      {"qwen2", R"({"use_sliding_window": true})", kUnimplemented, "use_sliding_window"},
      {"qwen3", R"({"layer_types": ["sliding_attention"]})", kUnimplemented, "layer_types"},
      {"smollm3", R"({"no_rope_layers": [1]})", kInvalidArgument, "no_rope_layers"},
  };
  for (const auto& [model, patch, code, text] : cases) {
    const std::string path = test::CopyOfModel({model});
    test::PatchJson(path + "/config.json", patch);
    EXPECT_TRUE(test::IsError(Load(Scope::NewRootScope(), path).status(), code, text)) << patch;
  }
}

TEST(Transformer, RefusesWhatItCannotLoad) {
  const std::string path = test::CopyOfModel({"bert"});
  const auto load = [&](const PretrainedOptions& options = {}) {
    return Load(Scope::NewRootScope(), path, options);
  };
  EXPECT_ERROR(kNotFound, "matches 'head*'", load({.trainable = {"head*"}}));
  Tensors weights = *nn::ReadSafetensors(path);
  Tensor& table = weights.at("embeddings.word_embeddings.weight");
  table = *table.ConvertTo(DType::kInt8);
  ASSERT_OK(nn::WriteSafetensors(path + "/model.safetensors", weights));
  EXPECT_ERROR(kUnimplemented, "is int8", load());
  test::WriteBytes(path + "/adapter_config.json", "{}");
  EXPECT_ERROR(kUnimplemented, "has an adapter", load());
  std::filesystem::rename(path + "/model.safetensors", path + "/pytorch_model.bin");
  EXPECT_ERROR(kNotFound, "pickle", load());
  std::filesystem::remove(path + "/config.json");
  EXPECT_ERROR(kNotFound, "has no config.json", load());
}

TEST(Transformer, RefusesTokensThatDoNotFit) {
  const Scope s = Scope::NewEagerScope();
  const Transformer model = *Load(s, std::string(test::kTextData) + "roberta");
  const auto ids = [&](int64_t steps, int id = 5) { return ops::Fill(s, {int64_t{1}, steps}, id); };
  EXPECT_OK(model(s, {ids(22)}));
  EXPECT_ERROR(kInvalidArgument, "at most 22 tokens", model(s, {ids(23)}));
  EXPECT_ERROR(kInvalidArgument, "[batch, steps]", model(s, {ids(2)[0]}));
  EXPECT_ERROR(kInvalidArgument, "as the ids are", model(s, {ids(2), ids(1)}));
  EXPECT_ERROR(kInvalidArgument, "only a causal", model(s, {.ids = ids(2), .positions = ids(2)}));
  EXPECT_ERROR(kInvalidArgument, "31", model(s, {ids(2, 31)}));
}

}  // namespace
}  // namespace runnel::text
