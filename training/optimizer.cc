#include "runnel/training/optimizer.h"

#include <algorithm>
#include <set>

#include "runnel/cc/add_op.h"
#include "runnel/cc/gradients/gradients.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/variables.h"
#include "runnel/core/base/errors.h"

namespace runnel::training {

using internal::ScopeState;

Operation Optimizer::Minimize(const Scope& scope, const Output& loss,
                              const MinimizeOptions& options, Location location) {
  if (!loss.ok() && !loss.empty()) return internal::FailWith(ScopeState::Of(scope), loss.status());
  const std::vector<Variable> variables =
      options.variables ? *options.variables : TrainableVariables(scope);
  const std::vector<Output> gradients = Gradients(scope, {loss}, variables, {}, location);
  std::vector<GradientAndVariable> pairs;
  pairs.reserve(variables.size());
  for (size_t i = 0; i < variables.size(); ++i) pairs.push_back({gradients[i], variables[i]});
  return Apply(scope, pairs, options.global_step, location);
}

Operation Optimizer::Apply(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                           const std::optional<Variable>& global_step, Location location) {
  std::set<std::string> updated;
  for (const auto& [gradient, variable] : gradients) {
    if (gradient.empty()) continue;
    if (!gradient.ok()) return internal::FailWith(ScopeState::Of(scope), gradient.status());
    if (!variable.ok()) return scope.Fail(variable.handle().status(), location);
    if (!updated.insert(variable.name()).second) {
      return scope.Fail(InvalidArgument("variable '", variable.name(), "' is given twice"),
                        location);
    }
  }
  if (updated.empty()) {
    return scope.Fail(
        InvalidArgument("none of the ", gradients.size(),
                        " variables has a gradient: the loss does not depend on them"),
        location);
  }

  const Scope s = scope.At(location).NewSubScope("optimizer");
  std::vector<Operation> updates;
  for (const auto& [gradient, variable] : gradients) {
    if (!gradient.empty()) updates.push_back(Update(s, variable, gradient));
  }
  const Scope afterwards =
      s.WithControlDependencies({ops::NoOp(s.WithControlDependencies(updates))});
  std::vector<Operation> last = Finish(afterwards);
  if (global_step) last.push_back(global_step->AssignAdd(afterwards, 1));
  return ops::NoOp(afterwards.WithName("step").WithControlDependencies(last));
}

Variable Optimizer::Slot(const Scope& scope, const Variable& variable, const std::string& name) {
  const std::string full_name = variable.name() + "/" + name;
  if (const auto known = variables_.find(full_name); known != variables_.end())
    return known->second;
  return State(scope, full_name, ops::ZerosLike(ScopeState::Of(scope).Root(), variable));
}

Variable Optimizer::State(const Scope& scope, const std::string& name, const Input& initial_value) {
  if (const auto known = variables_.find(name); known != variables_.end()) return known->second;
  const Variable state(ScopeState::Of(scope).Root(), name, initial_value, {.trainable = false});
  return variables_[name] = state;
}

Output Optimizer::AsTypeOf(const Scope& scope, const Input& setting, const Variable& variable) {
  const Literal* literal = setting.literal();
  const Output value = scope.AsOutput(
      setting, literal && literal->is_flexible() ? variable.dtype() : DType::kInvalid);
  return value.dtype() == variable.dtype() ? value : ops::Cast(scope, value, variable.dtype());
}

}  // namespace runnel::training
