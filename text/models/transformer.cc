#include "runnel/text/models/transformer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/models/architectures.h"
#include "runnel/text/models/layers.h"

namespace runnel::text {
namespace {

struct Architecture {
  std::string_view model_type;
  Transformer (*load)(const Pretrained&);
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"bert", internal::Bert},
    {"camembert", internal::Bert},
    {"distilbert", internal::Bert},
    {"gpt2", internal::Gpt2},
    {"llama", internal::Llama},
    {"mistral", internal::Llama},
    {"mpnet", internal::Bert},
    {"qwen2", internal::Llama},
    {"qwen3", internal::Llama},
    {"roberta", internal::Bert},
    {"smollm3", internal::Llama},
    {"xlm-roberta", internal::Bert},
});

Status CheckTokens(const Tokens& tokens, const Transformer& model) {
  RUNNEL_RETURN_IF_ERROR(tokens.ids.status());
  const Shape shape = tokens.ids.shape();
  if (shape.rank() != 2) return InvalidArgument("the ids must be [batch, steps], not ", shape);
  if (tokens.caches.empty() && shape.dim(1) > model.max_length) {
    return InvalidArgument("the model takes at most ", model.max_length, " tokens, not ",
                           shape.dim(1));
  }
  for (const Output& other : {tokens.mask, tokens.type_ids, tokens.positions, tokens.caches}) {
    if (other.ok() && !other.shape().IsCompatibleWith(shape)) {
      return InvalidArgument("each part of the tokens must be ", shape, " as the ids are, not ",
                             other.shape());
    }
  }
  if (!tokens.caches.empty() && tokens.positions.empty())
    return InvalidArgument("tokens with caches need their positions");
  if (!model.is_causal && !tokens.positions.empty())
    return InvalidArgument("only a causal model takes positions and caches");
  return OkStatus();
}

// As with words, a token is the more frequent the smaller its id.
std::vector<int32_t> MadeUpIds(int64_t count, int64_t vocabulary) {
  std::vector<int32_t> ids;
  for (int64_t i = 1; i <= count; ++i)
    ids.push_back(std::max(std::pow(vocabulary, std::fmod(i * std::numbers::phi, 1)) - 1e-6, 0.0));
  return ids;
}

}  // namespace

bool internal::IsCausal(std::string_view model_type) {
  const auto* const found =
      std::ranges::find(kArchitectures, model_type, &Architecture::model_type);
  return found != kArchitectures.end() && found->load != internal::Bert;
}

StatusOr<Transformer> Transformer::Load(const Pretrained& folder) {
  const Config& config = folder.config();
  const std::string type = config.Text("model_type");
  // With `auto_map`, Python code in the folder takes the place of the architecture.
  for (const char* key : {"auto_map", "quantization_config", "pruned_heads"})
    config.RefuseUnless(key, "{}");
  config.RefuseUnless("add_cross_attention", "false");
  config.RefuseUnless("transformers_weights", R"("model.safetensors")");
  RUNNEL_RETURN_IF_ERROR(folder.status());
  const auto* const found = std::ranges::find(kArchitectures, type, &Architecture::model_type);
  if (found == kArchitectures.end()) {
    const auto name = [](std::string* text, const Architecture& each) { *text += each.model_type; };
    return Unimplemented("the model_type '", type, "' is not supported; these are: ",
                         absl::StrJoin(kArchitectures, ", ", name));
  }
  RUNNEL_RETURN_IF_ERROR(folder.Calibrate([&](const Scope& s, const Pretrained& watched) {
    const Transformer model = found->load(watched);
    const auto ids = MadeUpIds(std::min<int64_t>(model.max_length, 64), config.Size("vocab_size"));
    if (watched.status().ok())
      model(s, {s.AsOutput(Tensor::FromValues<int32_t>({1, std::ssize(ids)}, ids))});
  }));
  Transformer model = found->load(folder);
  RUNNEL_RETURN_IF_ERROR(folder.status());
  RUNNEL_RETURN_IF_ERROR(folder.CheckAdapter());
  return model;
}

Output Transformer::operator()(const Scope& scope, const Tokens& tokens, const nn::Mode& mode,
                               Location location) const {
  const Scope s = scope.At(location);
  const Status fit =
      forward ? CheckTokens(tokens, *this) : InvalidArgument("the transformer is not loaded");
  if (!fit.ok()) return s.Fail(fit).output(0);
  const runnel::internal::UsingScope operators(s);
  Tokens placed = tokens;
  if (is_causal && tokens.positions.empty()) placed.positions = Positions(s, tokens.ids);
  return forward(s, placed, mode);
}

}  // namespace runnel::text
