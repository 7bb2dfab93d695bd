// What functions give, when called with arguments of certain types.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Fails if the arguments do not fit the function, or one of its nodes.
StatusOr<std::vector<ValueInfo>> InferResults(const FunctionBody& function,
                                              std::span<const ValueInfo> arguments);

// What the results of any of the functions have in common. A branch that does not fit the arguments
// can only fail, and may never be taken, so it is left out.
StatusOr<std::vector<ValueInfo>> InferBranches(std::span<const FunctionPtr> branches,
                                               std::span<const ValueInfo> arguments);

// The types that a loop's variables have in every iteration. It starts from the initial values and
// forgets whatever `body` changes, until it changes nothing more. So a tensor that grows gets an
// unknown size, and the others keep theirs. Fails if the functions do not fit the values.
StatusOr<std::vector<ValueInfo>> InferLoopVariables(const FunctionBody& condition,
                                                    const FunctionBody& body,
                                                    std::vector<ValueInfo> initial);

// Whether the body of a loop returns that variable as it got it.
bool HandsOn(const FunctionBody& body, size_t variable);

// Whether an If takes its first branch.
bool ConditionHolds(const Tensor& condition);

}  // namespace runnel
