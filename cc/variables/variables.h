// A graph's collections of variables, and ops that initialize them and check that they are.
// The op that each returns takes its name from Scope::WithName.

#pragma once

#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/cc/variables/variable.h"

namespace runnel {

// Each is in order of creation. A variable is global unless it is local.
std::vector<Variable> GlobalVariables(const Scope& scope);
std::vector<Variable> LocalVariables(const Scope& scope);
std::vector<Variable> TrainableVariables(const Scope& scope);

// Registers an op that a session must run before the graph is ready. Each Variable registers its
// own initializer. Under an eager Scope it does nothing, since the op has already run.
void InitAdd(const Scope& scope, const Operation& initializer,
             Location location = Location::current());

// One op that runs all that are registered so far. Session::RunInit runs them without it.
Operation Init(const Scope& scope, Location location = Location::current());

// Runs the variables' initializers, each after those of the variables that it reads.
Operation VariablesInitializer(const Scope& scope, const std::vector<Variable>& variables,
                               Location location = Location::current());
// The same, for the variables created so far.
Operation GlobalVariablesInitializer(const Scope& scope, Location location = Location::current());
Operation LocalVariablesInitializer(const Scope& scope, Location location = Location::current());

// A bool scalar.
Output IsVariableInitialized(const Scope& scope, const Variable& variable,
                             Location location = Location::current());

// A string vector with the names of those that are uninitialized, of the given variables or of the
// global and then the local ones.
Output ReportUninitializedVariables(const Scope& scope, const std::vector<Variable>& variables,
                                    Location location = Location::current());
Output ReportUninitializedVariables(const Scope& scope, Location location = Location::current());

// An op that fails with FAILED_PRECONDITION while any is uninitialized, or an empty Operation if
// there are no variables. Prefer ReportUninitializedVariables, which names them all.
Operation AssertVariablesInitialized(const Scope& scope, const std::vector<Variable>& variables,
                                     Location location = Location::current());
Operation AssertVariablesInitialized(const Scope& scope, Location location = Location::current());

}  // namespace runnel
