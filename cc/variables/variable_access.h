// Makes Variables in the ways that only Runnel's own code may.

#pragma once

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/variables/variable.h"

namespace runnel::internal {

struct VariableAccess {
  // A new variable, in a scope that has no enclosing one. `name` is the whole name that it asks
  // for. It has a `key` if it belongs to an owner.
  static Variable Create(const Scope& root, const std::string& name, const Input& initial_value,
                         const VariableOptions& options, const std::optional<StateKey>& key = {});

  // The variable of an eager handle. For a failure, a Variable that carries it.
  static Variable Of(const Output& handle);
};

// Whether it is the eager handle of a variable that is trained.
bool IsTrainableHandle(const Output& value);

}  // namespace runnel::internal
