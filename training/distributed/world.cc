#include "runnel/training/distributed/world.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/ops/collective_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/cc/variables/variables.h"
#include "runnel/core/distributed/ranks.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel::training {

StatusOr<World> World::Join() {
  RUNNEL_ASSIGN_OR_RETURN(const Ranks* ranks, Ranks::Join());
  return World(ranks->rank(), ranks->size());
}

Operation BroadcastVariables(const Scope& scope, Location location) {
  const Scope s = scope.At(location).NewSubScope("broadcast");
  std::vector<Operation> assignments;
  std::vector<Variable> variables = GlobalVariables(s);
  const internal::JobState& job = internal::ScopeState::Of(s).OutermostState().job_state();
  for (const auto& [key, handle] : job.held()) {
    const Node& node = *internal::GraphAccess::NodeOf(handle);
    if (job.KindOf(key.owner) == internal::OwnerKind::kModel && IsVariableHandle(node) &&
        IsTriviallyCopyable(node.outputs[0].handle.dtype))
      variables.push_back(internal::VariableAccess::Of(handle));
  }
  assignments.reserve(variables.size());
  for (const Variable& variable : variables)
    assignments.push_back(variable.Assign(s, ops::Broadcast(s, variable)));
  return ops::NoOp(s.WithControlDependencies(assignments));
}

}  // namespace runnel::training
