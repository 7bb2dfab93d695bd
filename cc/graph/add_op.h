// The one place where a call to an op becomes a node, or is sent to run at once.

#pragma once

#include <string_view>

#include "runnel/cc/graph/bind_attrs.h"
#include "runnel/cc/graph/scope_state.h"

namespace runnel::internal {

Operation AddOp(const ScopeState& scope, std::string_view type, Arguments arguments, Attrs attrs,
                Location location);

// The same, for inputs in one list, with `attrs` that are complete.
Operation AddLike(const ScopeState& scope, const OpDef& op, std::span<const Output> inputs,
                  Attrs attrs);

// All its outputs, or if it failed, `expected` that carry the error.
std::vector<Output> OutputsOf(const Operation& operation, size_t expected);

}  // namespace runnel::internal
