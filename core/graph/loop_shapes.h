// The types that a loop's variables have in every iteration.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Starts from the initial values and forgets whatever `body` changes, until it changes nothing
// more. So a tensor that grows gets an unknown size, and the others keep theirs. Fails if the
// functions do not fit the values, or if `condition` does not give one bool.
StatusOr<std::vector<ValueInfo>> InferLoopVariables(const FunctionBody& condition,
                                                    const FunctionBody& body,
                                                    std::span<const ValueInfo* const> initial);

}  // namespace runnel
