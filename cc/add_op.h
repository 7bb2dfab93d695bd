// The one place where a call to an op becomes a node.

#pragma once

#include <string_view>

#include "runnel/cc/bind_attrs.h"
#include "runnel/cc/scope_state.h"

namespace runnel::internal {

Operation AddOp(const ScopeState& scope, std::string_view type, Arguments arguments, Attrs attrs,
                Location location);

// Records the error as it is, and returns an Operation that carries it.
Operation FailWith(const ScopeState& scope, const Status& error);

}  // namespace runnel::internal
