// Replaces what has no kernel with what does: calls, narrow types, and ops that have a lowering.

#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Adds nodes to `graph` that compute the outputs of `node`, which is in it, and returns those.
// It returns none to leave the node to its kernel.
using Lowering = std::function<StatusOr<std::vector<Endpoint>>(const std::shared_ptr<Graph>& graph,
                                                               const Node& node)>;

// For an op that has outputs and no effects.
void RegisterLowering(std::string_view op, Lowering lowering);
bool HasLowering(const OpDef& op);

// False if Lower would leave the node as it is.
bool MayLower(const Node& node);

// Exposes what gradients need from inside calls, and inlines those.
StatusOr<FunctionBody> Flatten(FunctionBody function);
// For a function with no calls.
StatusOr<FunctionBody> LowerNodes(FunctionBody function);
// Both in turn.
StatusOr<FunctionBody> Lower(FunctionBody function);

}  // namespace runnel
