// Takes what is invariant out of the run, into the session's cache of weights.

#include "runnel/core/runtime/weights.h"

#include <algorithm>

#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/passes/invariance.h"
#include "runnel/passes/passes.h"

namespace runnel::passes {

FunctionBody ExtractWeights(const FunctionBody& function, const PassContext& context) {
  const Uses uses(function);
  const Invariance invariance(uses);
  if (std::ranges::none_of(uses.nodes(),
                           [&](const Node* node) { return invariance.IsKept(*node); }))
    return function;
  WeightCache& cache = context.host.weights;
  Rewriter rewriter(function);
  std::vector<std::shared_ptr<Weight>> weights(uses.num_ids());
  for (const Node* node : uses.nodes()) {
    rewriter.Keep(*node);
    if (!invariance.IsHoisted(*node)) continue;
    std::vector<WeightOutput> inputs;
    inputs.reserve(node->inputs.size());
    for (const Endpoint input : node->inputs)
      inputs.push_back({weights[input.node->id], input.index});
    weights[node->id] = node->is_constant() ? cache.Constant(node->outputs[0].constant)
                                            : cache.Computed(node->def, std::move(inputs));
    for (int i = 0; i < node->num_outputs() && invariance.IsKept(*node); ++i) {
      auto recipe = std::make_shared<WeightRecipe>();
      recipe->outputs = {node->outputs[i].WithoutValue()};
      recipe->parts = {node->op().name};
      recipe->value = {weights[node->id], i};
      rewriter.Replace(
          {node, i},
          {Builder(*rewriter.graph(), *node).AddFused("_Weight", {}, std::move(recipe))});
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
