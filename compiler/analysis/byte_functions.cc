#include "runnel/compiler/analysis/byte_functions.h"

#include <numeric>

#include "runnel/compiler/analysis/axis_orders.h"
#include "runnel/compiler/analysis/op_traits.h"

namespace runnel::passes {
namespace {

constexpr int64_t kEntries = 256;

bool RoundsOrClamps(const Node& node) {
  const OpAlgebra& algebra = node.op().algebra;
  return node.Is(OpRole::kQuantize) || node.Is(OpRole::kDequantize) || algebra.clamp_low ||
         algebra.scalar_op == ScalarOp::kMaximum || algebra.scalar_op == ScalarOp::kMinimum;
}

// In the order of their bits.
template <typename T>
Tensor AllOf() {
  std::array<T, kEntries> values = {};
  std::iota(values.begin(), values.end(), T{0});
  return *Tensor::FromValues({kEntries}, std::span<const T>(values));
}

}  // namespace

void ByteFunctions::Note(const Node& node, bool gives_sums) {
  if (invariance_.IsInvariant(node) || node.inputs.empty()) return;
  const bool is_view = node.op().Has(OpTrait::kView);
  const auto follows_sums = [&](Endpoint input) {
    return follows_sums_[input.node->id] || invariance_.IsInvariant(*input.node);
  };
  follows_sums_[node.id] = gives_sums || (std::ranges::all_of(node.inputs, follows_sums) &&
                                          (is_view || !LoopOf(node).empty()));
  functions_[node.id] = is_view ? functions_[node.inputs[0].node->id] : OfElementwise(node);
}

std::optional<ByteFunctions::Function> ByteFunctions::OfElementwise(const Node& node) {
  const auto is_constant = [&](Endpoint input) {
    return input.info().shape.num_elements() == 1 && invariance_.IsInvariant(*input.node);
  };
  const auto is_known = [&](Endpoint input) {
    return is_constant(input) ||
           (functions_[input.node->id] &&
            input.info().shape.num_elements() == node.outputs[0].shape.num_elements());
  };
  // Bytes that a fused loop rounds to are never stored, and a look-up would cut that loop in two.
  const Node& source = *BehindViews(node.inputs[0]).node;
  const bool may_begin = node.Is(OpRole::kDequantize) && !is_known(node.inputs[0]) &&
                         (!source.Is(OpRole::kQuantize) || follows_sums_[source.id]);
  if (!std::ranges::all_of(std::span(node.inputs).subspan(may_begin ? 1 : 0), is_known) ||
      LoopOf(node).empty())
    return std::nullopt;
  const Builder builder(*rewriter_.graph(), node);
  Function result = {.only_clamps = RoundsOrClamps(node)};
  Values operands;
  if (may_begin) {
    result.argument = BehindViews(rewriter_.Map(node.inputs[0]));
    if (result.argument.info().shape.num_elements() != node.outputs[0].shape.num_elements())
      return std::nullopt;
    const bool is_signed = result.argument.info().dtype == DType::kInt8;
    operands.push_back(builder.Constant(is_signed ? AllOf<int8_t>() : AllOf<uint8_t>()));
  }
  for (const Endpoint input : std::span(node.inputs).subspan(operands.size())) {
    const std::optional<Function>& given = functions_[input.node->id];
    if (!given) {
      operands.push_back(builder.Reshape(rewriter_.Map(input), {}));
      continue;
    }
    if (result.argument.node != nullptr && result.argument != given->argument) return std::nullopt;
    result.argument = given->argument;
    result.only_clamps &= given->only_clamps;
    operands.push_back(given->table);
  }
  if (result.argument.node == nullptr) return std::nullopt;
  result.table = AddElementwise(*rewriter_.graph(), node, operands);
  return result;
}

std::optional<Endpoint> ByteFunctions::LookUp(const Node& node) const {
  const std::optional<Function>& function = functions_[node.id];
  if (!function || function->only_clamps) return std::nullopt;
  const Builder builder(*rewriter_.graph(), node);
  return builder.Reshape(builder.Add("_LookUpBytes", {function->argument, function->table}),
                         node.outputs[0].shape);
}

}  // namespace runnel::passes
