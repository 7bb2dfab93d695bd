// Leaves control edges only where they order one effect after another. On a node without effects
// they could not be observed, and would keep it from being fused, so it hands them on to its users:
//
//   y = Neg(x) after Assign(v); Assign(w, y)   becomes   y = Neg(x); Assign(w, y) after Assign(v)

#include <algorithm>

#include "runnel/compiler/builder.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// By node id: the targets, what a NoOp among them groups, and what changes state of its own.
std::vector<bool> FindTargets(const FunctionBody& function, const Nodes& nodes) {
  std::vector<bool> is_target(function.graph->nodes().size());
  for (const Node* target : function.targets) is_target[target->id] = true;
  for (size_t i = nodes.size(); i-- > 0;) {
    const bool groups = is_target[nodes[i]->id] && nodes[i]->Is(OpRole::kNoOp);
    for (const Node* control : nodes[i]->control_inputs) {
      if (groups || control->effects.is_stateful) is_target[control->id] = true;
    }
  }
  return is_target;
}

}  // namespace

FunctionBody RelaxControls(const FunctionBody& function, const PassContext& /*context*/) {
  const Nodes nodes = LiveNodes(function);
  if (std::ranges::all_of(nodes, [](const Node* node) { return node->control_inputs.empty(); }))
    return function;
  const std::vector<bool> is_target = FindTargets(function, nodes);
  Rewriter rewriter(function);
  Graph& graph = *rewriter.graph();
  Nodes targets;
  // By old id: the new node that any effect which comes after that one must wait for.
  Nodes awaited(is_target.size());
  for (const Node* node : nodes) {
    Nodes waits;
    for (const Node* control : node->control_inputs) waits.push_back(awaited[control->id]);
    for (const Endpoint input : node->inputs) waits.push_back(awaited[input.node->id]);
    std::erase(waits, nullptr);
    std::ranges::sort(waits, {}, &Node::id);
    waits.erase(std::ranges::unique(waits).begin(), waits.end());
    const Node* copy =
        graph.AddCopy(*node, rewriter.Map(node->inputs), node->effects.any() ? waits : Nodes());
    rewriter.Replace(*node, OutputsOf(*copy), copy);
    if (node->effects.must_run()) {
      awaited[node->id] = copy;
      continue;
    }
    if (is_target[node->id] && !node->Is(OpRole::kNoOp)) targets.push_back(copy);
    // A NoOp groups several, so that no list grows along a chain of nodes.
    if (!waits.empty())
      awaited[node->id] =
          waits.size() == 1 ? waits[0] : Builder(graph, *node).AddNode("NoOp", {}, {}, waits);
  }
  FunctionBody relaxed = rewriter.Finish();
  relaxed.targets = std::move(targets);
  return relaxed;
}

}  // namespace runnel::passes
