#include "runnel/text/finetune/lora_files.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/safetensors/companions.h"
#include "runnel/core/io/safetensors/safetensors.h"
#include "runnel/text/models/config.h"

namespace runnel::text::internal {
namespace {

using Json = nlohmann::json;
using Filter = std::function<bool(const std::string& module)>;

constexpr std::string_view kPrefix = "base_model.model.";
constexpr std::string_view kSuffixOfA = ".lora_A.weight";
constexpr std::string_view kSuffixOfB = ".lora_B.weight";

constexpr auto kHonoured = std::to_array<std::string_view>(
    {"bias", "exclude_modules", "init_lora_weights", "layers_to_transform", "lora_alpha",
     "peft_type", "r", "target_modules", "use_rslora"});
// They bear on training, on a feature that is refused, or on nothing. PEFT itself sets
// fan_in_fan_out to suit each layer.
constexpr auto kHarmless = std::to_array<std::string_view>(
    {"auto_mapping", "base_model_name_or_path", "ensure_weight_tying", "eva_config",
     "fan_in_fan_out", "inference_mode", "layers_pattern", "lora_dropout", "megatron_core",
     "peft_version", "qalora_group_size", "revision", "runtime_config", "task_type"});

// PEFT writes every setting that it has, so one that is unknown is fine while it is off.
void RefuseVariants(const Config& config, const Json& settings) {
  if (config.Text("peft_type") != "LORA") config.Refuse("peft_type");
  config.RefuseUnless("bias", R"("none")");
  for (const auto& [key, value] : settings.items()) {
    const bool is_off = value.empty() || value == false;
    if (!is_off && std::ranges::count(kHonoured, key) + std::ranges::count(kHarmless, key) == 0)
      config.Refuse(key);
  }
  // The others, such as PiSSA, change the model's own weights too.
  const Json start = settings.value("init_lora_weights", Json(true));
  if (!start.is_boolean() && start != "gaussian" && start != "eva" && start != "orthogonal")
    config.Refuse("init_lora_weights");
}

// The setting is a list of names' ends, or a regular expression.
Filter FilterOf(const Config& config, const Json& settings, const char* key) {
  if (settings.value(key, Json()).is_string()) {
    const std::string text = config.Text(key);
    const auto pattern = std::make_shared<RE2>(text == "all-linear" ? ".*" : text, RE2::Quiet);
    if (!pattern->ok()) config.Refuse(key);
    return [pattern](const std::string& module) { return RE2::FullMatch(module, *pattern); };
  }
  std::vector<std::string> targets;
  for (const Config& item : config.Items(key)) targets.push_back(item.Text(""));
  return [targets](const std::string& module) {
    return std::ranges::any_of(targets, [&](const auto& each) { return IsTarget(module, each); });
  };
}

// The modules that PEFT adapts.
Filter SelectionOf(const Config& config, const Json& settings) {
  const Filter is_target = FilterOf(config, settings, "target_modules");
  const Filter is_excluded = FilterOf(config, settings, "exclude_modules");
  std::vector<std::string> blocks;
  for (const Config& item : config.Items("layers_to_transform"))
    blocks.push_back(std::to_string(item.Index("")));
  return [=](const std::string& module) {
    return is_target(module) && !is_excluded(module) &&
           (blocks.empty() || std::ranges::count(blocks, BlockOf(module)) > 0);
  };
}

Status AddWeight(const std::string& name, const onnx::StoredTensor& stored,
                 const Filter& is_selected, Lora& lora) {
  std::string_view rest = name;
  const bool is_a = absl::ConsumeSuffix(&rest, kSuffixOfA);
  if (!(is_a || absl::ConsumeSuffix(&rest, kSuffixOfB)) || !absl::ConsumePrefix(&rest, kPrefix))
    return Unimplemented("'", name, "' is not the lora_A or lora_B of a linear layer");
  const std::string module(rest);
  if (!is_selected(module)) {
    return InvalidArgument("'", module, "' has weights, but target_modules, exclude_modules or ",
                           "layers_to_transform leaves it out");
  }
  if (stored.shape.rank() != 2 || stored.shape.dim(is_a ? 0 : 1) != lora.rank)
    return InvalidArgument("'", name, "' is ", stored.shape, ", but 'r' is ", lora.rank);
  RUNNEL_ASSIGN_OR_RETURN(const auto element, onnx::TraitsOfElement(stored.type));
  if (!IsFloating(element.dtype) || element.is_emulated)
    return Unimplemented("'", name, "' is ", element.name, ", which is not supported");
  LowRank& pair = lora.modules[PeftName(module)];
  Tensor& weight = is_a ? pair.a : pair.b;
  if (weight.has_value()) return InvalidArgument("'", name, "' is there under two names");
  RUNNEL_ASSIGN_OR_RETURN(const Tensor decoded, onnx::Decode(stored));
  RUNNEL_ASSIGN_OR_RETURN(weight, decoded.ConvertTo(DType::kFloat));
  return OkStatus();
}

}  // namespace

double Lora::scale() const {
  const auto r = static_cast<double>(rank);
  return alpha / (is_rank_stabilized ? std::sqrt(r) : r);
}

std::string PeftName(const std::string& module) {
  if (module.starts_with("h.")) return "transformer." + module;
  return module.starts_with("layers.") ? "model." + module : module;
}

bool IsTarget(const std::string& module, const std::string& target) {
  return module.ends_with(target) &&
         (module.size() == target.size() || module[module.size() - target.size() - 1] == '.');
}

std::string BlockOf(const std::string& module) {
  for (const std::string_view part : absl::StrSplit(module, '.', absl::SkipEmpty())) {
    if (std::ranges::all_of(part, absl::ascii_isdigit)) return std::string(part);
  }
  return "";
}

StatusOr<Lora> ReadLora(const std::string& folder,
                        const std::vector<std::string>& readable_folders) {
  const std::string anchor = JoinPath(folder, kAdapterConfig);
  if (!PathExists(anchor)) return NotFound(folder, " has no ", kAdapterConfig);
  RUNNEL_ASSIGN_OR_RETURN(const Json settings, safetensors::ReadJson(anchor));
  if (!settings.is_object()) return DataLoss(anchor, " has no settings");
  RUNNEL_ASSIGN_OR_RETURN(const Config config, Config::Read(anchor));
  RefuseVariants(config, settings);
  Lora lora = {.rank = config.Size("r", 8),
               .alpha = config.Number("lora_alpha", 8),
               .is_rank_stabilized = config.Flag("use_rslora", false)};
  const Filter is_selected = SelectionOf(config, settings);
  RUNNEL_RETURN_IF_ERROR(config.status());

  RUNNEL_ASSIGN_OR_RETURN(const std::string path,
                          safetensors::PathBeside(anchor, kAdapterWeights, readable_folders));
  RUNNEL_ASSIGN_OR_RETURN(const auto stored, safetensors::Map(path, readable_folders));
  if (stored.empty()) return InvalidArgument(path, " has no weights");
  for (const auto& [name, tensor] : stored)
    RUNNEL_RETURN_IF_ERROR(AddWeight(name, tensor, is_selected, lora).WithContext(path));
  for (const auto& [module, pair] : lora.modules) {
    if (!pair.a.has_value() || !pair.b.has_value())
      return InvalidArgument(path, ": '", module, "' has only one of lora_A and lora_B");
  }
  return lora;
}

Status WriteLora(const std::string& folder, const Lora& lora, const PeftHints& hints) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [module, pair] : lora.modules) {
    tensors[absl::StrCat(kPrefix, module, kSuffixOfA)] = pair.a;
    tensors[absl::StrCat(kPrefix, module, kSuffixOfB)] = pair.b;
  }
  RUNNEL_RETURN_IF_ERROR(
      safetensors::Write(JoinPath(folder, kAdapterWeights), tensors, {{"format", "pt"}}));
  const bool is_whole = lora.alpha == std::floor(lora.alpha) && lora.alpha <= INT32_MAX;
  const Json settings = {
      {"base_model_name_or_path", hints.base_model},
      {"bias", "none"},
      {"fan_in_fan_out", hints.inputs_first},
      {"inference_mode", true},
      {"lora_alpha", is_whole ? Json(static_cast<int64_t>(lora.alpha)) : Json(lora.alpha)},
      {"lora_dropout", 0.0},
      {"peft_type", "LORA"},
      {"r", lora.rank},
      {"target_modules", hints.targets},
      {"task_type", "CAUSAL_LM"},
      {"use_rslora", lora.is_rank_stabilized}};
  return WriteFileAtomically(JoinPath(folder, kAdapterConfig),
                             settings.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace runnel::text::internal
