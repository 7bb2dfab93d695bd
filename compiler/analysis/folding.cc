#include "runnel/compiler/analysis/folding.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/runtime/dynamic_step.h"

namespace runnel::passes {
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

}  // namespace

std::vector<Tensor> TryEvaluate(const Node& node, std::span<const Tensor> inputs,
                                const KernelHost& host) {
  // Values as small as those that fold do not repay a plugin's preparation.
  KernelHost portable = host;
  portable.use_plugins = false;
  StatusOr<std::vector<Tensor>> outputs = EvaluateNode(*node.def, inputs, portable);
  return outputs.ok() ? std::move(*outputs) : std::vector<Tensor>();
}

Values Fold(Graph& graph, const Node& node, const KernelHost& host) {
  if (node.effects.any() || node.is_constant() || node.outputs.empty()) return {};
  std::vector<Tensor> values;
  if (std::ranges::all_of(node.outputs, IsKnown)) {
    for (const ValueInfo& output : node.outputs) values.push_back(output.constant);
  } else if (IsWorthEvaluating(node)) {
    for (const Endpoint input : node.inputs) values.push_back(input.info().constant);
    values = TryEvaluate(node, values, host);
  }
  RUNNEL_DCHECK(values.empty() || values.size() == node.outputs.size());
  Values constants;
  for (const Tensor& value : values)
    constants.push_back(graph.AddConstant(node.name(), value, node.control_inputs));
  return constants;
}

}  // namespace runnel::passes
