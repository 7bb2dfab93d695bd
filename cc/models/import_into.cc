#include "runnel/cc/models/import_into.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"

namespace runnel::internal {

StatusOr<Imported> Imported::Into(const Scope& scope, SourceModule source) {
  const ScopeState& state = ScopeState::Of(scope);
  if (scope.is_eager() || state.builder->parent() != nullptr ||
      !state.control_dependencies.empty()) {
    return InvalidArgument(
        "a graph cannot be imported eagerly, inside a function, or under control dependencies");
  }
  Imported imported;
  imported.graph_ = state.builder->graph();
  RUNNEL_ASSIGN_OR_RETURN(
      imported.nodes_,
      ImportModule(std::move(source), *imported.graph_, [&](const std::string& name) {
        return state.root_state->UniqueNodeName(state.prefix + name);
      }));
  return imported;
}

StatusOr<Output> Imported::Value(std::string_view name) const {
  RUNNEL_ASSIGN_OR_RETURN(const Endpoint value, FindValue(nodes_, name));
  return GraphAccess::OutputOf(GraphAccess::Wrap(graph_, value.node), value.index);
}

StatusOr<Operation> Imported::Target(std::string_view name) const {
  RUNNEL_ASSIGN_OR_RETURN(const Node* node, FindNode(nodes_, name));
  return GraphAccess::Wrap(graph_, node);
}

GraphEnds EndsOf(const SourceFunction& graph) {
  std::vector<bool> used(graph.nodes.size());
  for (const SourceNode& node : graph.nodes) {
    for (const SourceEdge input : node.inputs) used[input.node] = true;
    for (const int control : node.controls) used[control] = true;
  }
  GraphEnds ends;
  for (size_t id = 0; id < used.size(); ++id) {
    const SourceNode& node = graph.nodes[id];
    if (node.op.starts_with("Placeholder")) {
      ends.placeholders.push_back(&node);
    } else if (!used[id] && node.op != "Const") {
      ends.sinks.push_back(&node);
    }
  }
  return ends;
}

}  // namespace runnel::internal
