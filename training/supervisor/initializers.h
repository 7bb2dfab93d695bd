#pragma once

#include <vector>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/session/auto_initializer.h"

namespace runnel::training {

// The registered ones that a checkpoint stands in for, or the others, which every session needs.
inline Operation Initializers(const Scope& scope, bool global) {
  std::vector<Operation> chosen = internal::ScopeState::Of(scope).model->initializers();
  std::erase_if(chosen, [&](const Operation& each) {
    return internal::WritesGlobalVariable(each) != global;
  });
  return ops::NoOp(scope.WithName("init").WithControlDependencies(chosen));
}

}  // namespace runnel::training
