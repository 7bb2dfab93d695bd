#include "runnel/training/supervisor/global_step.h"

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/variables/variables.h"
#include "runnel/core/base/errors.h"

namespace runnel::training {
namespace {

constexpr std::string_view kName = "global_step";

}  // namespace

std::optional<Variable> FindGlobalStep(const Scope& scope) {
  for (const Variable& variable : GlobalVariables(scope)) {
    if (variable.name() == kName && variable.dtype() == DType::kInt64 &&
        variable.shape() == Shape()) {
      return variable;
    }
  }
  return std::nullopt;
}

Variable GetOrCreateGlobalStep(const Scope& scope, Location location) {
  if (const std::optional<Variable> existing = FindGlobalStep(scope)) return *existing;
  const Scope root = internal::ScopeState::Of(scope.At(location)).Root();
  Variable step(root, kName, int64_t{0});
  if (step.ok() && step.name() != kName) {
    root.Fail(
        AlreadyExists("'", kName, "' names something that is not a global int64 scalar variable"));
  }
  return step;
}

}  // namespace runnel::training
