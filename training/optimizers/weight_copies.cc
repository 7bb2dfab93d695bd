#include "runnel/training/optimizers/weight_copies.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/errors.h"

namespace runnel::training {

using internal::ScopeState;

std::string ValidName(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '/' && c != '.' && c != '-'; },
      '_');
  return absl::ascii_isalnum(name[0]) ? name : "." + name;
}

Variable WeightCopies::Of(const Scope& scope, const Variable& weight, bool is_eager_copy) {
  const Node* const node = internal::GraphAccess::NodeOf(weight.handle());
  if (const auto known = copies_.find(node); known != copies_.end()) return known->second.second;
  const Scope root = ScopeState::Of(scope).Root().WithDevice(weight.device());
  const internal::UsingScope outside(root, internal::UsingScope::kOutsideFunctions);
  const Shape shape = weight.shape();
  const auto zeros = [&] {
    // Where it can, it does without a read, so that it can be initialized before the weight.
    if (!shape.is_fully_defined()) return ops::ZerosLike(root, weight);
    return ops::Fill(root, std::vector(shape.dims().begin(), shape.dims().end()),
                     root.AsOutput(0, weight.dtype()));
  };
  const Variable copy = internal::VariableAccess::Create(
      root, ValidName(prefix_ + weight.name()),
      is_eager_copy && root.is_eager() ? weight.Read(root) : zeros(), {.trainable = false});
  copies_[node] = {weight, copy};
  return copy;
}

Status WeightCopies::CheckNoneWaits(const Scope& scope) const {
  for (const auto& [key, value] :
       ScopeState::Of(scope).OutermostState().job_state().waiting_values()) {
    if (key.owner != internal::kScopeOwner || !key.name.starts_with(prefix_)) continue;
    return FailedPrecondition("'", key.name,
                              "' was restored, but the model has no such weight yet; call the "
                              "model once first");
  }
  return OkStatus();
}

}  // namespace runnel::training
