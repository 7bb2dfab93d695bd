#include "runnel/training/distributed/world.h"

#include "runnel/cc/ops/collective_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/variables.h"
#include "runnel/core/runtime/ranks.h"

namespace runnel::training {

StatusOr<World> World::Join() {
  RUNNEL_ASSIGN_OR_RETURN(const Ranks* ranks, Ranks::Join());
  return World(ranks->rank(), ranks->size());
}

Operation BroadcastVariables(const Scope& scope, Location location) {
  const Scope s = scope.At(location).NewSubScope("broadcast");
  std::vector<Operation> assignments;
  for (const Variable& variable : GlobalVariables(s))
    assignments.push_back(variable.Assign(s, ops::Broadcast(s, variable)));
  return ops::NoOp(s.WithControlDependencies(assignments));
}

}  // namespace runnel::training
