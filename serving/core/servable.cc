#include "runnel/serving/core/servable.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"

namespace runnel::serving::internal {
namespace {

template <typename Specs>
std::string NamesOf(const Specs& specs) {
  return absl::StrJoin(specs, ", ", [](std::string* out, const auto& spec) { *out += spec.name; });
}

}  // namespace

StatusOr<int> FindTensor(std::span<const TensorSpec> specs, std::string_view name,
                         std::string_view kind) {
  const auto found = std::ranges::find(specs, name, &TensorSpec::name);
  if (found != specs.end()) return static_cast<int>(found - specs.begin());
  return InvalidArgument("there is no ", kind, " '", name.substr(0, 200), "'; the ", kind,
                         "s are: ", NamesOf(specs));
}

StatusOr<const SignatureSpec*> Servable::FindSignature(std::string_view name,
                                                       bool has_one_input) const {
  if (kind == ModelKind::kLanguageModel)
    return InvalidArgument("a language model answers at /v1/completions and /v1/chat/completions");
  if (name.empty() && signatures.size() == 1) return signatures.data();
  if (name.empty()) name = kServingDefault;
  if (name == kServingDefault && kind == ModelKind::kTrees && has_one_input &&
      signatures[0].inputs.size() > 1)
    name = kMatrixSignature;
  const auto found = std::ranges::find(signatures, name, &SignatureSpec::name);
  if (found != signatures.end()) return &*found;
  return InvalidArgument("there is no signature '", name.substr(0, 200),
                         "'; the signatures are: ", NamesOf(signatures));
}

Status CheckAllAreGiven(const SignatureSpec& signature, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].has_value()) continue;
    return InvalidArgument("input '", signature.inputs[i].name,
                           "' is missing; the inputs are: ", NamesOf(signature.inputs));
  }
  return OkStatus();
}

}  // namespace runnel::serving::internal
