#include "runnel/cc/onnx/rematerialize.h"

#include <algorithm>

#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"

namespace runnel::onnx {
namespace {

using internal::GraphAccess;

// Enough to align, dequantize, transpose and slice a weight.
constexpr int kMaxOps = 16;

bool ComesFromConstants(Endpoint value, int& ops_left) {
  const Node& node = *value.node;
  if (value.info().constant.has_value()) return node.control_inputs.empty();
  // The weight cache does not keep a broadcast, so each iteration would pay for it.
  const int64_t size = value.info().shape.num_elements();
  const auto is_as_large = [&](Endpoint input) {
    return input.info().shape.num_elements() >= size;
  };
  --ops_left;
  return ops_left >= 0 && size >= 0 && value.info().dtype != DType::kVariant &&
         !node.effects.any() && node.control_inputs.empty() && !node.op().Has(OpTrait::kFed) &&
         std::ranges::any_of(node.inputs, is_as_large) &&
         std::ranges::all_of(node.inputs,
                             [&](Endpoint input) { return ComesFromConstants(input, ops_left); });
}

Output Copy(const Scope& inside, const Output& value) {
  const Endpoint source = GraphAccess::EndpointOf(value);
  if (source.info().constant.has_value()) return inside.AsOutput(source.info().constant);
  std::vector<Output> inputs(source.node->inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) inputs[i] = Copy(inside, value.operation().input(i));
  return internal::AddLike(internal::ScopeState::Of(inside), source.node->op(), inputs,
                           source.node->def->attrs)
      .output(source.index);
}

}  // namespace

Output Rematerialize(const Scope& inside, const Output& value) {
  int ops_left = kMaxOps;
  return value.ok() && ComesFromConstants(GraphAccess::EndpointOf(value), ops_left)
             ? Copy(inside, value)
             : value;
}

}  // namespace runnel::onnx
