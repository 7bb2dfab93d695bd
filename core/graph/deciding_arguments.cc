#include "runnel/core/graph/deciding_arguments.h"

#include <algorithm>
#include <ranges>

#include "runnel/core/framework/dtype_traits.h"

namespace runnel {
namespace {

bool MayDecide(Endpoint argument) {
  const ValueInfo& info = argument.info();
  const bool is_batch = info.shape.rank() > 1 && !info.shape.is_fully_defined();
  return IsTriviallyCopyable(info.dtype) && !is_batch &&
         info.shape.num_elements() <= kMostDecidingElements;
}

}  // namespace

std::vector<int> FindDecidingArguments(const FunctionBody& function) {
  if (std::ranges::none_of(function.arguments, MayDecide)) return {};
  const std::vector<const Node*> nodes = function.graph->nodes();
  // By node id, whether it would fold if the small arguments were known.
  std::vector<bool> folds(nodes.size());
  const auto is_folded = [&](Endpoint value) -> bool { return folds[value.node->id]; };
  for (const Node* node : nodes) {
    folds[node->id] = node->is_argument() ? MayDecide({node})
                                          : node->op().Has(OpTrait::kInferred) ||
                                                (!node->effects.any() &&
                                                 std::ranges::all_of(node->inputs, is_folded));
  }
  std::vector<bool> is_asked_for(nodes.size());
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->op().Has(OpTrait::kInferred)) continue;
    if (is_asked_for[node->id]) {
      for (const Endpoint input : node->inputs) is_asked_for[input.node->id] = true;
    } else if (node->awaits_values) {
      const StatusOr<Inference> inference = InferOutputs(*node->def, node->InputInfos());
      for (const int i : inference.ok() ? inference->consulted : std::vector<int>()) {
        if (is_folded(node->inputs[i])) is_asked_for[node->inputs[i].node->id] = true;
      }
    }
  }
  std::vector<int> deciding;
  for (int i = 0; i < std::ssize(function.arguments); ++i) {
    if (is_asked_for[function.arguments[i].node->id]) deciding.push_back(i);
  }
  return deciding;
}

}  // namespace runnel
