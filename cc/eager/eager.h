// Runs an op at once.

#pragma once

#include "runnel/cc/graph/bind_attrs.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"

namespace runnel::internal {

// An op that has run. It is in no graph and has no inputs, and each output's `constant` is its
// value.
struct EagerNode : Node {
  std::weak_ptr<GraphBuilder> builder;
  // For the handle of a variable.
  bool is_trainable = false;
};

inline const EagerNode& EagerNodeOf(const Operation& operation) {
  return static_cast<const EagerNode&>(*GraphAccess::NodeOf(operation));
}

// Whether it ran under that builder. Comparing the owners costs less than locking the pointer.
inline bool IsEagerOf(const Operation& operation, const std::shared_ptr<GraphBuilder>& builder) {
  if (!GraphAccess::IsEager(operation)) return false;
  const std::weak_ptr<GraphBuilder>& own = EagerNodeOf(operation).builder;
  return !own.owner_before(builder) && !builder.owner_before(own);
}

Operation RunEagerly(const ScopeState& scope, std::string_view type, Arguments arguments,
                     Attrs attrs, Location location);

// An op that is taken to have given `values`, which it moves from. None may be borrowed.
Operation EagerResult(const ScopeState& scope, std::shared_ptr<const NodeDef> def,
                      std::span<Tensor> values, bool is_trainable = false);

Output EagerConstant(const ScopeState& scope, Tensor value);

}  // namespace runnel::internal
