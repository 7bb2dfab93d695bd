// Cuts a graph down to what is needed.

#pragma once

#include "runnel/core/graph/graph.h"

namespace runnel {

// The part of a session's graph that one run needs. The arguments of `request` are the feeds,
// which may be any values, and only the effects that its results and targets depend on are kept.
// Fails if a value is fed twice, or if placeholders are not fed, and names them all.
// What the first `leading_targets` targets need comes before the rest, as if it had been created
// first.
StatusOr<FunctionBody> ExtractRun(const FunctionBody& request, size_t leading_targets = 0);

// The nodes that a result, a target or an effect needs, in order, less the arguments.
std::vector<const Node*> LiveNodes(const FunctionBody& function);

// The function without the nodes that no result, target or effect needs.
StatusOr<FunctionBody> RemoveDeadNodes(const FunctionBody& function);

}  // namespace runnel
