#include "runnel/cc/variables/variables.h"

#include <algorithm>
#include <functional>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/const.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

std::vector<Variable> VariablesWhere(const Scope& scope, bool (Variable::*property)() const,
                                     bool wanted) {
  std::vector<Variable> variables = internal::ScopeState::Of(scope).OutermostState().variables();
  std::erase_if(variables, [&](const Variable& each) { return (each.*property)() != wanted; });
  return variables;
}

std::vector<Variable> GlobalThenLocal(const Scope& scope) {
  std::vector<Variable> variables = GlobalVariables(scope);
  std::ranges::copy(LocalVariables(scope), std::back_inserter(variables));
  return variables;
}

// For the op that a function returns, of the several that it adds.
Scope NamedOr(const Scope& scope, const Scope& otherwise) {
  return internal::ScopeState::Of(scope).op_name.empty() ? otherwise : scope;
}

}  // namespace

std::vector<Variable> GlobalVariables(const Scope& scope) {
  return VariablesWhere(scope, &Variable::is_local, false);
}

std::vector<Variable> LocalVariables(const Scope& scope) {
  return VariablesWhere(scope, &Variable::is_local, true);
}

std::vector<Variable> TrainableVariables(const Scope& scope) {
  std::vector<Variable> variables = VariablesWhere(scope, &Variable::is_trainable, true);
  std::erase_if(variables, [](const Variable& each) { return internal::IsFrozen(each.handle()); });
  return variables;
}

void InitAdd(const Scope& scope, const Operation& initializer, Location location) {
  const internal::ScopeState& state = internal::ScopeState::Of(scope);
  if (initializer.empty()) {
    scope.Fail(initializer.status(), location);
  } else if (!initializer.ok()) {
    internal::FailWith(state, initializer.status());
  } else if (scope.is_eager()) {
    return;
  } else if (state.builder->parent() != nullptr ||
             internal::GraphAccess::NodeOf(initializer)->graph != state.builder->graph().get()) {
    scope.Fail(InvalidArgument("the initializer '", initializer.name(),
                               "' must be in the Scope's graph, outside any function"),
               location);
  } else {
    state.root_state->AddInitializer(initializer);
  }
}

Operation Init(const Scope& scope, Location location) {
  return internal::GroupInitializers(scope, internal::InitializerSet::kAll, location);
}

Operation VariablesInitializer(const Scope& scope, const std::vector<Variable>& variables,
                               Location location) {
  std::vector<Operation> initializers;
  initializers.reserve(variables.size());
  for (const Variable& variable : variables) initializers.push_back(variable.initializer());
  return internal::GroupInitializers(scope, initializers, location);
}

Operation GlobalVariablesInitializer(const Scope& scope, Location location) {
  return VariablesInitializer(scope, GlobalVariables(scope), location);
}

Operation LocalVariablesInitializer(const Scope& scope, Location location) {
  return VariablesInitializer(scope, LocalVariables(scope), location);
}

Output IsVariableInitialized(const Scope& scope, const Variable& variable, Location location) {
  return ops::VarIsInitializedOp(scope, variable, location);
}

Output ReportUninitializedVariables(const Scope& scope, const std::vector<Variable>& variables,
                                    Location location) {
  const Scope s = scope.At(location).NewSubScope("report_uninitialized_variables");
  std::vector<std::string> names;
  std::vector<Output> initialized;
  for (const Variable& variable : variables) {
    names.push_back(variable.name());
    initialized.push_back(IsVariableInitialized(s, variable));
  }
  const Scope last = NamedOr(scope.At(location), s);
  if (variables.empty()) return ops::Const(last, names);
  const Output positions = ops::Where(s, ops::LogicalNot(s, ops::Pack(s, initialized)));
  return ops::GatherV2(last, names, ops::Reshape(s, positions, {-1}), /*axis=*/0);
}

Output ReportUninitializedVariables(const Scope& scope, Location location) {
  return ReportUninitializedVariables(scope, GlobalThenLocal(scope), location);
}

Operation AssertVariablesInitialized(const Scope& scope, const std::vector<Variable>& variables,
                                     Location location) {
  if (variables.empty()) return {};
  const Scope s = scope.At(location).NewSubScope("assert_variables_initialized");
  std::vector<Operation> reads;
  reads.reserve(variables.size());
  for (const Variable& variable : variables) reads.push_back(variable.Read(s));
  return ops::NoOp(NamedOr(scope.At(location), s).WithControlDependencies(reads));
}

Operation AssertVariablesInitialized(const Scope& scope, Location location) {
  return AssertVariablesInitialized(scope, GlobalThenLocal(scope), location);
}

}  // namespace runnel
