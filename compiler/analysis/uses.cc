#include "runnel/compiler/analysis/uses.h"

#include <algorithm>

#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/graph/prune.h"

namespace runnel::passes {

bool IsPureAndStatic(const Node& node) {
  if (node.effects.any() || node.awaits_values || !node.control_inputs.empty() ||
      node.outputs.empty())
    return false;
  // Unfused, a larger value fails at once for lack of memory. Fused, it might take hours.
  constexpr int64_t kMostElements = int64_t{1} << 33;
  const auto is_filled = [](const ValueInfo& value) {
    const int64_t size = value.shape.num_elements();
    return size > 0 && size <= kMostElements;
  };
  // The other inputs of a view spell a shape, which is empty for a scalar.
  const auto inputs =
      std::span(node.inputs).first(node.op().Has(OpTrait::kView) ? 1 : node.inputs.size());
  return std::ranges::all_of(inputs, is_filled, &Endpoint::info) &&
         std::ranges::all_of(node.outputs, is_filled) && !IsKeptForPlugin(*node.def);
}

Endpoint BehindViews(Endpoint value) {
  while (value.node->op().Has(OpTrait::kView) && IsPureAndStatic(*value.node))
    value = value.node->inputs[0];
  return value;
}

Uses::Uses(const FunctionBody& function) : nodes_(LiveNodes(function)) {
  int values = 0;
  for (const Node* node : function.graph->nodes())
    first_values_.push_back(std::exchange(values, values + node->num_outputs()));
  uses_.resize(values);
  is_free_.resize(first_values_.size());
  for (const Node* node : nodes_) {
    is_free_[node->id] = IsPureAndStatic(*node);
    for (int i = 0; i < std::ssize(node->inputs); ++i)
      uses_[IndexOf(node->inputs[i])].push_back({node, i});
    for (const Node* awaited : node->control_inputs) is_free_[awaited->id] = false;
  }
  for (const Endpoint result : function.results) uses_[IndexOf(result)].emplace_back();
  for (const Node* target : function.targets) is_free_[target->id] = false;
}

Uses::Use Uses::OnlyUse(Endpoint value) const {
  while (Of(value).size() == 1) {
    const Use use = Of(value)[0];
    if (use.node == nullptr || use.input > 0 || !use.node->op().Has(OpTrait::kView) ||
        !IsFree(*use.node))
      return use;
    value = {use.node};
  }
  return {};
}

}  // namespace runnel::passes
