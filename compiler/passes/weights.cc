// Takes what is invariant (analysis/invariance.h) out of the run, into the session's cache of
// weights, which computes it again when a variable has changed:
//
//   _FusedMatMul(x, _Pack(Read(w)))   becomes   _FusedMatMul(x, _Weight())

#include "runnel/core/runtime/weights.h"

#include <algorithm>

#include "runnel/compiler/analysis/invariance.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/graph/rewriter.h"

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
    if (const auto* given = ParamsOf<WeightParams>(*node->def)) {
      RUNNEL_DCHECK(given->value.index == 0);
      weights[node->id] = given->value.weight;
      continue;
    }
    std::vector<WeightOutput> inputs;
    inputs.reserve(node->inputs.size());
    for (const Endpoint input : node->inputs) {
      RUNNEL_DCHECK(weights[input.node->id] != nullptr);
      inputs.push_back({weights[input.node->id], input.index});
    }
    weights[node->id] = node->is_constant() ? cache.Constant(node->outputs[0].constant)
                                            : cache.Computed(node->def, std::move(inputs));
    for (int i = 0; i < node->num_outputs() && invariance.IsKept(*node); ++i) {
      auto params = std::make_shared<WeightParams>();
      params->outputs = {node->outputs[i].WithoutValue()};
      params->parts = {node->op().name};
      params->value = {weights[node->id], i};
      params->packing = std::dynamic_pointer_cast<const Packing>(node->def->params);
      if (params->packing != nullptr) {
        const Endpoint source = node->inputs[0];
        params->unpacked = {weights[source.node->id], source.index};
        params->unpacked_info = source.info().WithoutValue();
      }
      rewriter.Replace(
          {node, i},
          {Builder(*rewriter.graph(), *node).AddFused("_Weight", {}, std::move(params))});
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
