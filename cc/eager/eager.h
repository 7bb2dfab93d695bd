// Runs an op at once.

#pragma once

#include "runnel/cc/eager/eager_node.h"
#include "runnel/cc/graph/bind_attrs.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"

namespace runnel::internal {

Operation RunEagerly(const ScopeState& scope, std::string_view type, Arguments arguments,
                     Attrs attrs, Location location);

// An op that is taken to have given `values`, which it moves from. None may be borrowed.
Operation EagerResult(const ScopeState& scope, std::shared_ptr<const NodeDef> def,
                      std::span<Tensor> values, bool is_trainable = false);

Output EagerConstant(const ScopeState& scope, Tensor value);

}  // namespace runnel::internal
