// Narrows a function to the shapes of its arguments, and computes whatever that settles.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/graph/graph.h"

namespace runnel {

using Evaluator =
    FunctionRef<StatusOr<std::vector<Tensor>>(const NodeDef& node, std::span<const Tensor> inputs)>;

// Shapes become constants, so arithmetic on them folds, so more shapes become known: one sweep in
// order does all three. That is what makes a gradient graph static. Variable handles fold too.
StatusOr<FunctionBody> Specialize(const FunctionBody& function,
                                  std::span<const ValueInfo> arguments, Evaluator evaluate);

}  // namespace runnel
