// Computes while planning what is known then.

#pragma once

#include "runnel/compiler/builder.h"
#include "runnel/core/runtime/pipeline.h"

namespace runnel::passes {

// The node's outputs for these inputs, or none if it fails. That is for the run to report, since a
// loop may never reach the node.
std::vector<Tensor> TryEvaluate(const Node& node, std::span<const Tensor> inputs,
                                const KernelHost& host);

// Constants in place of the outputs of a node of that graph, or none if they must wait for the run.
Values Fold(Graph& graph, const Node& node, const KernelHost& host);

// A loop's function, lowered and specialized. That may fail where a loop that never runs would not.
StatusOr<FunctionBody> PrepareForLoop(const FunctionPtr& function,
                                      std::span<const ValueInfo> variables,
                                      const PassContext& context);

}  // namespace runnel::passes
