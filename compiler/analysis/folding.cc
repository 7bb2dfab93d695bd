#include "runnel/compiler/analysis/folding.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/runtime/dynamic_step.h"
#include "runnel/core/runtime/invoke.h"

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

bool IsWorthEvaluating(const OpDef& op, std::span<const ValueInfo* const> inputs,
                       std::span<const ValueInfo> outputs) {
  if (!std::ranges::all_of(inputs, [](const ValueInfo* input) { return IsKnown(*input); }))
    return false;
  // Quantized weights must stay bytes for the passes that multiply them.
  if (op.role == OpRole::kDequantize && outputs[0].shape.num_elements() != 1) return false;
  return op.Has(OpTrait::kView) || std::ranges::all_of(outputs, IsSmall);
}

// Values as small as those that fold do not repay a plugin's preparation.
KernelHost WithoutPlugins(KernelHost host) {
  host.use_plugins = false;
  return host;
}

}  // namespace

std::vector<Tensor> TryEvaluate(const Node& node, std::span<const Tensor> inputs,
                                const KernelHost& host) {
  StatusOr<std::vector<Tensor>> outputs = EvaluateNode(*node.def, inputs, WithoutPlugins(host));
  return outputs.ok() ? std::move(*outputs) : std::vector<Tensor>();
}

std::vector<Tensor> FoldValues(const NodeDef& node, std::span<const ValueInfo* const> inputs,
                               std::span<const ValueInfo> outputs, const KernelHost& host) {
  if (std::ranges::all_of(outputs, IsKnown)) {
    std::vector<Tensor> values;
    for (const ValueInfo& output : outputs) values.push_back(output.constant);
    return values;
  }
  if (!IsWorthEvaluating(*node.op, inputs, outputs)) return {};
  const KernelHost portable = WithoutPlugins(host);
  const StatusOr<PreparedKernel> kernel = PrepareKernel(node, inputs, outputs, portable);
  if (!kernel.ok()) return {};
  absl::InlinedVector<Tensor, 6> slots;
  absl::InlinedVector<int, 6> input_slots;
  for (const ValueInfo* input : inputs) {
    input_slots.push_back(static_cast<int>(slots.size()));
    slots.push_back(input->constant);
  }
  std::vector<Tensor> values(outputs.size());
  const RunControl unlimited;
  const Status status = Invoke(*kernel, {.node = node,
                                         .slots = slots.data(),
                                         .input_slots = input_slots,
                                         .outputs = values,
                                         .expected_outputs = outputs,
                                         .scratch = nullptr,
                                         .host = portable,
                                         .control = unlimited});
  if (!status.ok()) values.clear();
  return values;
}

Values Fold(Graph& graph, const Node& node, const KernelHost& host) {
  if (node.effects.any() || node.is_constant() || node.outputs.empty()) return {};
  Values constants;
  for (const Tensor& value : FoldValues(*node.def, node.InputInfos(), node.outputs, host))
    constants.push_back(graph.AddConstant(node.name(), value, node.control_inputs));
  return constants;
}

}  // namespace runnel::passes
