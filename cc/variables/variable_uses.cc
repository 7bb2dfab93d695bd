#include "runnel/cc/variables/variable_uses.h"

#include <optional>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/variables/variable_access.h"

namespace runnel::internal {
namespace {

std::optional<Variable> VariableOf(const Output& handle) {
  if (const std::shared_ptr<GraphBuilder> builder = BuilderOf(handle))
    return builder->root_state()->FindVariable(handle);
  return GraphAccess::IsEager(handle) ? std::optional(VariableAccess::Of(handle)) : std::nullopt;
}

}  // namespace

void VariableUses::Add(const Output& handle) {
  const std::lock_guard lock(mutex_);
  if (handles_.contains(GraphAccess::NodeOf(handle))) return;
  if (const std::optional<Variable> variable = VariableOf(handle)) {
    handles_.insert(GraphAccess::NodeOf(handle));
    variables_.push_back(*variable);
  }
}

std::vector<Variable> VariableUses::variables() const {
  const std::lock_guard lock(mutex_);
  return variables_;
}

}  // namespace runnel::internal
