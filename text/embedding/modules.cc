#include "runnel/text/embedding/modules.h"

#include <algorithm>
#include <array>
#include <limits>

#include <nlohmann/json.hpp>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/nn/activations.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/safetensors/companions.h"
#include "runnel/text/models/transformer.h"

namespace runnel::text::internal {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostModules = 16;

// The last part of a Python class's name, if it is from that package, which may move it.
std::string ClassOf(const std::string& name, std::string_view package) {
  return name.starts_with(package) ? name.substr(name.rfind('.') + 1) : "";
}

std::string KindOf(const Config& module) {
  return ClassOf(module.Text("type"), "sentence_transformers.");
}

bool Lowercases(const Json& normalizer) {
  if (!normalizer.is_object()) return false;
  const Json inner = normalizer.value("normalizers", Json::array());
  return normalizer.value("type", Json()) == "Lowercase" ||
         normalizer.value("lowercase", Json()) == true ||
         std::any_of(inner.begin(), inner.end(), Lowercases);
}

// `do_lower_case` adds a normalizer, so that special tokens in a text keep their case.
StatusOr<Tokenizer> LoadTokenizer(const ModelFolder& folder, bool lowercases) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string path, folder.Find("tokenizer.json"));
  if (!lowercases) return Tokenizer::Load(path);
  RUNNEL_ASSIGN_OR_RETURN(Json file, safetensors::ReadJson(path));
  if (!file.is_object() || Lowercases(file["normalizer"])) return Tokenizer::Load(path);
  Json normalizers = Json::array({{{"type", "Lowercase"}}});
  if (!file["normalizer"].is_null()) normalizers.push_back(file["normalizer"]);
  file["normalizer"] = {{"type", "Sequence"}, {"normalizers", normalizers}};
  return Tokenizer::FromJson(file.dump());
}

StatusOr<Config> ReadTransformerSettings(const ModelFolder& folder) {
  for (const char* family : {"bert", "roberta", "distilbert", "camembert", "xlm-roberta"}) {
    const std::string name = absl::StrCat("sentence_", family, "_config.json");
    if (folder.Has(name)) return folder.ReadConfig(name);
  }
  return Config();
}

// Its `vectors` are the tokens' own, and still to be pooled.
StatusOr<EmbeddingPipeline> LoadTransformer(const Scope& s, const ModelFolder& folder,
                                            const Tokens& tokens, bool has_modules) {
  RUNNEL_ASSIGN_OR_RETURN(const Pretrained weights, Pretrained::Open(s, folder));
  RUNNEL_ASSIGN_OR_RETURN(const Transformer model, Transformer::Load(weights));
  if (model.is_causal && !has_modules)
    return InvalidArgument(folder.path(), " is a language model, with no modules.json to pool it");

  RUNNEL_ASSIGN_OR_RETURN(const Config settings, ReadTransformerSettings(folder));
  settings.RefuseOthersThan({"max_seq_length", "do_lower_case", "unpad_inputs", "transformer_task",
                             "modality_config", "module_output_name", "processing_kwargs"});
  settings.RefuseUnless("transformer_task", R"("feature-extraction")");
  settings.RefuseUnless(
      "modality_config",
      R"({"text": {"method": "forward", "method_output_name": "last_hidden_state"}})");
  settings.RefuseUnless("module_output_name", R"("token_embeddings")");
  settings.RefuseUnless("processing_kwargs", "{}");

  RUNNEL_ASSIGN_OR_RETURN(const Config limits, folder.ReadOptionalConfig("tokenizer_config.json"));
  // A tokenizer with no limit has 1e30 there.
  const auto most = static_cast<double>(model.max_length);
  const auto longest =
      static_cast<int64_t>(std::min(most, limits.Number("model_max_length", most)));
  limits.Demand(longest > 0, "model_max_length", "at least 1");
  const std::string side = limits.Text("truncation_side", "right");
  if (side != "right" && side != "left") limits.Refuse("truncation_side");
  const EncodeOptions encoding = {
      .match_special_tokens = !limits.Flag("split_special_tokens", false),
      .max_length = std::min(settings.Size("max_seq_length", longest), model.max_length),
      .truncation_side = side == "left" ? Side::kLeft : Side::kRight};

  const bool lowercases = settings.Flag("do_lower_case", false);
  RUNNEL_RETURN_IF_ERROR(settings.status());
  RUNNEL_RETURN_IF_ERROR(limits.status());
  RUNNEL_ASSIGN_OR_RETURN(const Tokenizer tokenizer, LoadTokenizer(folder, lowercases));
  return EmbeddingPipeline{tokenizer, encoding, "", model(s, tokens)};
}

struct PoolingMode {
  std::string_view name;
  // Older files have a flag for each mode, and their results are joined in this order.
  std::string_view flag;
};

constexpr auto kPoolingModes = std::to_array<PoolingMode>({
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"},
});

std::vector<std::string_view> PoolingModesOf(const Config& config) {
  const auto& all = kPoolingModes;
  config.RefuseOthersThan({"word_embedding_dimension", "embedding_dimension", "include_prompt",
                           "pooling_mode", all[0].flag, all[1].flag, all[2].flag, all[3].flag,
                           all[4].flag, all[5].flag});
  std::vector<std::string_view> modes;
  for (const Config& item : config.Items("pooling_mode")) {
    const auto* const mode = std::ranges::find(all, item.Text(""), &PoolingMode::name);
    if (mode == all.end() || std::ranges::count(modes, mode->name) > 0) {
      item.Refuse("");
    } else {
      modes.push_back(mode->name);
    }
  }
  for (const PoolingMode& mode : all) {
    if (!config.Has("pooling_mode") && config.Flag(mode.flag, false)) modes.push_back(mode.name);
  }
  return modes.empty() ? std::vector<std::string_view>{"mean"} : modes;
}

Output Pool(const Scope& s, std::string_view mode, const Output& states, const Output& mask) {
  if (mode == "cls") return states[{Slice{}, 0}];
  const Output is_token = ops::ExpandDims(s, mask, 2);
  if (mode == "max")
    return ops::Max(s, ops::SelectV2(s, is_token, states, std::numeric_limits<float>::lowest()), 1);
  Output weights = ops::Cast(s, is_token, DType::kFloat);
  if (mode == "weightedmean") weights = weights * ops::Cumsum(s, weights, 1);
  if (mode == "lasttoken")
    weights = ops::Cast(s, ops::Cumsum(s, weights, 1, {.reverse = true}) == 1, DType::kFloat);
  const Output total = ops::Sum(s, weights, 1);
  return ops::Sum(s, states * weights, 1) /
         (mode == "mean_sqrt_len_tokens" ? ops::Sqrt(s, total) : total);
}

StatusOr<Output> Pooling(const Scope& s, const Config& config, const Output& states,
                         const Output& mask) {
  std::vector<Output> parts;
  for (const std::string_view mode : PoolingModesOf(config))
    parts.push_back(Pool(s, mode, states, mask));
  RUNNEL_RETURN_IF_ERROR(config.status());
  return parts.size() == 1 ? parts[0] : ops::ConcatV2(s, parts, 1);
}

void RefuseOtherFeatures(const Config& config) {
  config.RefuseUnless("module_input_name", R"("sentence_embedding")");
  config.RefuseUnless("module_output_name", R"("sentence_embedding")");
}

StatusOr<Output> Dense(const Scope& s, const ModelFolder& folder, const Output& x) {
  RUNNEL_ASSIGN_OR_RETURN(const Pretrained weights, Pretrained::Open(s, folder));
  const Config& config = weights.config();
  config.RefuseOthersThan({"in_features", "out_features", "bias", "activation_function",
                           "use_residual", "module_input_name", "module_output_name"});
  RefuseOtherFeatures(config);
  config.RefuseUnless("use_residual", "false");
  const int64_t width = x.shape().dim(1);
  config.Demand(config.Size("in_features") == width, "in_features", absl::StrCat(width));
  const Output y = weights.Linear("linear", width, config.Size("out_features"),
                                  {.use_bias = config.Flag("bias", true)})(s, x);
  const std::string name = ClassOf(config.Text("activation_function", "torch.nn.Tanh"), "torch.");
  const std::map<std::string, nn::Activation> activations = {
      {"Tanh", nn::Tanh}, {"ReLU", nn::Relu},       {"GELU", nn::Gelu},
      {"SiLU", nn::Silu}, {"Sigmoid", nn::Sigmoid}, {"Identity", nullptr}};
  if (!activations.contains(name)) config.Refuse("activation_function");
  RUNNEL_RETURN_IF_ERROR(weights.status());
  return activations.at(name) ? activations.at(name)(s, y) : y;
}

StatusOr<Output> Normalize(const Scope& s, const Config& config, const Output& x) {
  RefuseOtherFeatures(config);
  RUNNEL_RETURN_IF_ERROR(config.status());
  return x / ops::Maximum(s, ops::Sqrt(s, ops::Sum(s, x * x, 1, {.keep_dims = true})), 1e-12);
}

// A Transformer, a Pooling, and then any number of the others.
StatusOr<std::vector<Config>> ReadModules(const ModelFolder& folder) {
  RUNNEL_ASSIGN_OR_RETURN(const Config file, folder.ReadConfig("modules.json"));
  std::vector<Config> modules = file.Items("");
  for (size_t i = 0; i < modules.size(); ++i) {
    const std::string kind = KindOf(modules[i]);
    const bool is_in_place = i == 0   ? kind == "Transformer"
                             : i == 1 ? kind == "Pooling"
                                      : kind == "Dense" || kind == "Normalize" || kind == "Dropout";
    if (!is_in_place) modules[i].Refuse("type");
    modules[i].Text("path");
  }
  RUNNEL_RETURN_IF_ERROR(file.status());
  if (modules.size() < 2 || modules.size() > kMostModules) {
    return Unimplemented(folder.path(), ": modules.json must list a Transformer, a Pooling, and ",
                         "at most ", kMostModules, " modules in all");
  }
  return modules;
}

StatusOr<EmbeddingPipeline> LoadModules(const Scope& s, const ModelFolder& folder,
                                        const Tokens& tokens, bool has_prompt) {
  if (!folder.Has("modules.json")) {
    RUNNEL_ASSIGN_OR_RETURN(EmbeddingPipeline pipeline,
                            LoadTransformer(s, folder, tokens, /*has_modules=*/false));
    pipeline.vectors = Pool(s, "mean", pipeline.vectors, tokens.mask);
    return pipeline;
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Config> modules, ReadModules(folder));
  const auto folder_of = [&](size_t i) { return folder.Subfolder(modules[i].Text("path")); };
  RUNNEL_ASSIGN_OR_RETURN(EmbeddingPipeline pipeline,
                          LoadTransformer(s, folder_of(0), tokens, /*has_modules=*/true));
  Output& x = pipeline.vectors;
  RUNNEL_ASSIGN_OR_RETURN(const Config pooling, folder_of(1).ReadConfig("config.json"));
  if (has_prompt) pooling.RefuseUnless("include_prompt", "true");
  RUNNEL_ASSIGN_OR_RETURN(x, Pooling(s, pooling, x, tokens.mask));
  for (size_t i = 2; i < modules.size(); ++i) {
    if (KindOf(modules[i]) == "Dense") {
      RUNNEL_ASSIGN_OR_RETURN(x, Dense(s, folder_of(i), x));
    } else if (KindOf(modules[i]) == "Normalize") {
      RUNNEL_ASSIGN_OR_RETURN(const Config config, folder_of(i).ReadOptionalConfig("config.json"));
      RUNNEL_ASSIGN_OR_RETURN(x, Normalize(s, config, x));
    }
  }
  return pipeline;
}

}  // namespace

StatusOr<EmbeddingPipeline> LoadPipeline(const Scope& s, const ModelFolder& folder,
                                         const Output& ids, const Output& mask) {
  RUNNEL_ASSIGN_OR_RETURN(const Config config,
                          folder.ReadOptionalConfig("config_sentence_transformers.json"));
  config.RefuseUnless("model_type", R"("SentenceTransformer")");
  const std::string prompt =
      config.Has("default_prompt_name")
          ? config.Section("prompts").Text(config.Text("default_prompt_name"))
          : "";
  const int64_t most_width = config.Size("truncate_dim", INT32_MAX);
  RUNNEL_RETURN_IF_ERROR(config.status());
  RUNNEL_ASSIGN_OR_RETURN(EmbeddingPipeline pipeline,
                          LoadModules(s, folder, {ids, mask}, !prompt.empty()));
  pipeline.prompt = prompt;
  if (most_width < pipeline.vectors.shape().dim(1))
    pipeline.vectors = pipeline.vectors[{Slice{}, Slice{.end = most_width}}];
  RUNNEL_RETURN_IF_ERROR(s.status());
  return pipeline;
}

}  // namespace runnel::text::internal
