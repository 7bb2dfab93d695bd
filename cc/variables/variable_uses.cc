#include "runnel/cc/variables/variable_uses.h"

#include <utility>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel::internal {
namespace {

constinit thread_local const VariableUses::Recording* innermost = nullptr;

std::optional<Variable> VariableOf(const Output& handle) {
  if (const std::shared_ptr<GraphBuilder> builder = BuilderOf(handle))
    return builder->model()->FindVariable(handle);
  return GraphAccess::IsEager(handle) ? std::optional(VariableAccess::Of(handle)) : std::nullopt;
}

}  // namespace

VariableUses::Recording::Recording(VariableUses& uses)
    : uses_(uses), enclosing_(std::exchange(innermost, this)) {}

VariableUses::Recording::~Recording() { innermost = enclosing_; }

bool VariableUses::IsRecording() { return innermost != nullptr; }

void VariableUses::Note(const Output& value) {
  if (!IsRecording() || value.dtype() != DType::kResource ||
      !IsVariableHandle(*GraphAccess::NodeOf(value)))
    return;
  for (const Recording* each = innermost; each != nullptr; each = each->enclosing_)
    each->uses_.Add(value);
}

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
