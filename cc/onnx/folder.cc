#include "runnel/cc/onnx/folder.h"

#include <algorithm>

#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"

namespace runnel::onnx {
namespace {

using internal::GraphAccess;

// As in the compiler, which folds the rest once it knows the shapes.
constexpr int64_t kMaxElements = 4096;
// Each ONNX node's outputs are tried in turn, so this bounds only the ops of one translator.
constexpr int kMaxDepth = 64;

bool IsSmall(const ValueInfo& value) {
  return value.dtype != DType::kVariant && value.shape.is_fully_defined() &&
         value.shape.num_elements() <= kMaxElements;
}

}  // namespace

Output ConstantFolder::Fold(const Scope& scope, const Output& value) {
  if (!value.ok() || GraphAccess::NodeOf(value)->is_constant()) return value;
  const Output known = Evaluate(value, 0);
  return known.ok() ? scope.AsOutput(known.tensor()) : value;
}

Output ConstantFolder::Evaluate(const Output& value, int depth) {
  const Tensor& constant = GraphAccess::EndpointOf(value).info().constant;
  if (constant.has_value()) return eager_.AsOutput(constant);
  const Node* const node = GraphAccess::NodeOf(value);
  if (!folded_.contains(node)) {
    std::vector<Output> results = Run(value.operation(), depth);
    folded_[node] = {value.operation(), std::move(results)};
  }
  const std::vector<Output>& results = folded_[node].results;
  return results.empty() ? Output() : results[value.index()];
}

std::vector<Output> ConstantFolder::Run(const Operation& operation, int depth) {
  const Node& node = *GraphAccess::NodeOf(operation);
  if (depth == kMaxDepth || node.inputs.empty() || node.effects.any() ||
      !node.control_inputs.empty() || !std::ranges::all_of(node.outputs, IsSmall))
    return {};
  // The compiler looks for the bytes of weights, however small.
  if (node.Is(OpRole::kDequantize) && node.outputs[0].shape.num_elements() > 1) return {};
  std::vector<Output> inputs;
  for (int i = 0; i < operation.num_inputs(); ++i) {
    if (!inputs.emplace_back(Evaluate(operation.input(i), depth + 1)).ok()) return {};
  }
  // A failure is left to the run, which may never come to this node.
  return internal::OutputsOf(
      internal::AddLike(internal::ScopeState::Of(eager_), node.op(), inputs, node.def->attrs), 0);
}

}  // namespace runnel::onnx
