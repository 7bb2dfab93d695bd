// Computes before a loop what is the same in every iteration, and hands it in as a further
// variable:
//
//   While(h, w) { h = MatMul(h, Tanh(w)) }
//
// becomes t = Tanh(w); While(h, w, t) { h = MatMul(h, t) }.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/compiler/passes.h"
#include "runnel/compiler/passes/specialize.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/function_shapes.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// The loop may not run at all, so nothing is hoisted that could fail.
bool CannotFail(const Node& node) {
  if (!IsPureAndStatic(node)) return false;
  if (!LoopOf(node).empty() || ReductionOf(node) || FactorsOf(node) || node.Is(OpRole::kConcat) ||
      node.Is(OpRole::kStack))
    return true;
  const int input = RearrangedInput(node);
  return input >= 0 &&
         node.outputs[0].shape.num_elements() <= node.inputs[input].info().shape.num_elements() &&
         ViewOfOutput({&node}, StridedView::Dense(node.inputs[input]));
}

// `function` with a further argument for each of the values. In the body, which they belong to, the
// arguments take their place and are handed on. The condition ignores them.
FunctionPtr WithArguments(const FunctionBody& function, const Values& values, bool is_body) {
  Rewriter rewriter(function);
  Values added;
  for (const Endpoint value : values)
    added.push_back(rewriter.graph()->AddArgument(value.name(), value.info()));
  absl::flat_hash_map<Endpoint, Endpoint> replacements;
  for (size_t i = 0; i < values.size() && is_body; ++i) replacements[values[i]] = added[i];
  for (const Node* node : LiveNodes(function)) {
    rewriter.Keep(*node);
    for (const Endpoint output : OutputsOf(*node)) {
      if (replacements.contains(output)) rewriter.Replace(output, replacements[output]);
    }
  }
  FunctionBody wider = rewriter.Finish();
  wider.arguments.insert(wider.arguments.end(), added.begin(), added.end());
  if (is_body) wider.results.insert(wider.results.end(), added.begin(), added.end());
  return std::make_shared<FunctionBody>(*RemoveDeadNodes(wider));
}

// Returns the new loop, or null if there is nothing to hoist.
const Node* Hoist(const Node& loop, Rewriter& outer, const PassContext& context) {
  const StatusOr<FunctionBody> prepared =
      PrepareForLoop(loop.def->attrs.Get<FunctionPtr>("body"), loop.outputs, context);
  if (!prepared.ok()) return nullptr;
  const FunctionBody& body = *prepared;
  RUNNEL_DCHECK(body.arguments.size() == loop.inputs.size());
  const Uses uses(body);
  // A node is fixed if it is an argument that the body hands on unchanged, or comes from such and
  // constants. What comes from constants and variables alone is left to the body's own weights.
  std::vector<bool> is_fixed(uses.num_ids());
  for (size_t i = 0; i < body.arguments.size(); ++i)
    is_fixed[body.arguments[i].node->id] = HandsOn(body, i);
  Values inputs = outer.Map(loop.inputs);
  Rewriter before(body, outer.graph(), inputs);
  Nodes fixed;
  for (const Node* node : uses.nodes()) {
    const auto is_outside = [&](Endpoint input) -> bool { return is_fixed[input.node->id]; };
    const auto is_ready = [&](Endpoint input) {
      return is_outside(input) || (input.node->is_constant() && input.node->control_inputs.empty());
    };
    if (node->is_constant() && node->control_inputs.empty()) before.Keep(*node);
    if (std::ranges::none_of(node->inputs, is_outside) ||
        !std::ranges::all_of(node->inputs, is_ready) || !CannotFail(*node))
      continue;
    is_fixed[node->id] = true;
    before.Keep(*node);
    if (!BehindViews({node}).node->is_argument()) fixed.push_back(node);
  }
  // Only the fixed values that the rest of the body uses are handed in.
  Values hoisted;
  for (const Node* node : fixed) {
    std::ranges::copy_if(OutputsOf(*node), std::back_inserter(hoisted), [&](Endpoint value) {
      return std::ranges::any_of(uses.Of(value), [&](Uses::Use use) {
        return use.node == nullptr || !is_fixed[use.node->id];
      });
    });
  }
  if (hoisted.empty()) return nullptr;
  std::ranges::copy(before.Map(hoisted), std::back_inserter(inputs));
  const Attrs changes = {{"T", DTypesOf(inputs)},
                         {"body", WithArguments(body, hoisted, /*is_body=*/true)},
                         {"cond", WithArguments(*loop.def->attrs.Get<FunctionPtr>("cond"), hoisted,
                                                /*is_body=*/false)}};
  return Builder(*outer.graph(), loop).AddLike(inputs, changes, outer.Map(loop.control_inputs));
}

}  // namespace

FunctionBody HoistFromLoops(const FunctionBody& function, const PassContext& context) {
  const Nodes nodes = LiveNodes(function);
  if (std::ranges::none_of(nodes, [](const Node* node) { return IsLoop(*node); })) return function;
  Rewriter rewriter(function);
  for (const Node* node : nodes) {
    const Node* loop = IsLoop(*node) ? Hoist(*node, rewriter, context) : nullptr;
    if (loop != nullptr) {
      rewriter.Replace(*node, OutputsOf(*loop), loop);
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
