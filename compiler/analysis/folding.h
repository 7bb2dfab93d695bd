// Constant folding: computes while planning what is known then.

#pragma once

#include "runnel/compiler/builder.h"
#include "runnel/core/framework/kernel_call.h"

namespace runnel::passes {

// The node's outputs for these inputs, or none if it fails. That is for the run to report, since a
// loop may never reach the node.
std::vector<Tensor> TryEvaluate(const Node& node, std::span<const Tensor> inputs,
                                const KernelHost& host);

// The values of the outputs of a node without effects, given what is known of them and of its
// inputs. None if they must wait for the run.
std::vector<Tensor> FoldValues(const NodeDef& node, std::span<const ValueInfo* const> inputs,
                               std::span<const ValueInfo> outputs, const KernelHost& host);

// Constants in place of the outputs of a node of that graph, or none if they must wait for the run.
Values Fold(Graph& graph, const Node& node, const KernelHost& host);

}  // namespace runnel::passes
