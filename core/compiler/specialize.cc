#include "runnel/core/compiler/specialize.h"

#include <algorithm>

#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

// A larger value is cheaper to compute into the arena than to keep in every plan.
constexpr int64_t kMaxFoldedElements = 4096;

bool IsKnown(const ValueInfo& value) { return value.constant.has_value(); }

// A constant would forget what is known of a list's items.
bool IsSmall(const ValueInfo& value) {
  if (value.dtype == DType::kVariant) return false;
  return value.shape.is_fully_defined() && value.shape.num_elements() <= kMaxFoldedElements;
}

bool IsWorthEvaluating(const Node& node) {
  if (!std::ranges::all_of(node.inputs, IsKnown, &Endpoint::info)) return false;
  return node.op().Has(OpTrait::kView) || std::ranges::all_of(node.outputs, IsSmall);
}

// The values of the node's outputs, or none if they must wait for the run.
std::vector<Tensor> Fold(const Node& node, Evaluator evaluate) {
  std::vector<Tensor> values;
  if (node.effects.any() || node.is_constant() || node.outputs.empty()) return values;
  if (std::ranges::all_of(node.outputs, IsKnown)) {
    for (const ValueInfo& output : node.outputs) values.push_back(output.constant);
  } else if (IsWorthEvaluating(node)) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const Endpoint input : node.inputs) inputs.push_back(input.info().constant);
    // A failure is for the run to report: a loop may never reach the node.
    if (auto outputs = evaluate(*node.def, inputs); outputs.ok()) values = std::move(*outputs);
  }
  return values;
}

}  // namespace

StatusOr<FunctionBody> Specialize(const FunctionBody& function,
                                  std::span<const ValueInfo> arguments, Evaluator evaluate) {
  Rewriter rewriter(function, arguments);
  for (const Node* node : rewriter.nodes()) {
    RUNNEL_ASSIGN_OR_RETURN(const Node* copy, rewriter.Copy(*node));
    std::vector<Endpoint> constants;
    for (const Tensor& value : Fold(*copy, evaluate)) {
      constants.push_back(rewriter.graph()->AddConstant(node->name(), value, copy->control_inputs));
    }
    if (!constants.empty()) rewriter.Replace(*node, constants);
  }
  return RemoveDeadNodes(rewriter.Finish());
}

}  // namespace runnel
