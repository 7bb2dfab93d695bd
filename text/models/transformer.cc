#include "runnel/text/models/transformer.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/models/architectures.h"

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

Status CheckShapes(const Tokens& tokens, int64_t max_length) {
  RUNNEL_RETURN_IF_ERROR(tokens.ids.status());
  const Shape shape = tokens.ids.shape();
  if (shape.rank() != 2) return InvalidArgument("the ids must be [batch, steps], not ", shape);
  if (shape.dim(1) > max_length)
    return InvalidArgument("the model takes at most ", max_length, " tokens, not ", shape.dim(1));
  for (const Output& other : {tokens.mask, tokens.type_ids}) {
    if (other.ok() && !other.shape().IsCompatibleWith(shape)) {
      return InvalidArgument("the mask and the type ids must be ", shape, " as the ids are, not ",
                             other.shape());
    }
  }
  return OkStatus();
}

}  // namespace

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
  Transformer model = found->load(folder);
  RUNNEL_RETURN_IF_ERROR(folder.status());
  RUNNEL_RETURN_IF_ERROR(folder.CheckAdapter());
  return model;
}

Output Transformer::operator()(const Scope& scope, const Tokens& tokens, const nn::Mode& mode,
                               Location location) const {
  const Scope s = scope.At(location);
  const Status fit =
      forward ? CheckShapes(tokens, max_length) : InvalidArgument("the transformer is not loaded");
  if (!fit.ok()) return s.Fail(fit).output(0);
  const runnel::internal::UsingScope operators(s);
  return forward(s, tokens, mode);
}

}  // namespace runnel::text
