// Adds the ops of a finished function to a Scope, or runs them one by one where a tape can see
// them.

#pragma once

#include "runnel/cc/graph/scope.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

// Calls are inlined. Every effect keeps its order, but control edges are dropped. An argument that
// the function does not use may be empty.
StatusOr<std::vector<Output>> Replay(const Scope& scope, const FunctionBody& function,
                                     std::span<const Output> arguments);

// The branch, out of `count`, that an eager value chooses: the condition of an If, or an index.
StatusOr<size_t> ChosenBranch(const Output& selector, bool is_index, size_t count);

// Whether an eager loop goes on.
StatusOr<bool> LoopContinues(const Output& condition);

}  // namespace runnel::internal
