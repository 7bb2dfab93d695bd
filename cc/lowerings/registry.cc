#include "runnel/cc/lowerings/registry.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/framework/registry.h"
#include "runnel/core/graph/lower.h"

namespace runnel {
namespace {

using internal::GraphAccess;

Registry<LoweringFunction>& Functions() {
  static auto* const kFunctions = new Registry<LoweringFunction>;
  return *kFunctions;
}

// New nodes are named under the old one, and take over its location and its control inputs.
Scope ScopeInPlaceOf(const std::shared_ptr<Graph>& graph, const Node& node) {
  internal::ScopeState state = internal::ScopeState::For(
      internal::GraphBuilder::Create(std::make_shared<internal::RootState>(), graph));
  state.prefix = node.name() + "/";
  state.location = node.def->location;
  for (const Node* control : node.control_inputs) {
    state.control_dependencies.push_back(GraphAccess::Wrap(graph, control));
  }
  return std::move(state).ToScope();
}

}  // namespace

LoweringFunction FindLowering(std::string_view op) {
  const LoweringFunction* function = Functions().Find(op);
  return function == nullptr ? nullptr : *function;
}

LoweringRegistration::LoweringRegistration(std::string_view op, LoweringFunction function) {
  Functions().Add(op, function);
  RegisterLowering(op,
                   [function](const std::shared_ptr<Graph>& graph,
                              const Node& node) -> StatusOr<std::vector<Endpoint>> {
                     const Scope s = ScopeInPlaceOf(graph, node);
                     // An eager op is lowered while its caller's scope is the operators'.
                     const internal::UsingScope operators(s);
                     std::vector<Endpoint> outputs;
                     for (const Output& output : function(s, GraphAccess::Wrap(graph, &node))) {
                       RUNNEL_RETURN_IF_ERROR(output.status());
                       outputs.push_back(GraphAccess::EndpointOf(output));
                     }
                     return outputs;
                   });
}

}  // namespace runnel
