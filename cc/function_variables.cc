#include "runnel/cc/function_variables.h"

#include <algorithm>

#include "runnel/cc/add_op.h"
#include "runnel/cc/graph_access.h"
#include "runnel/cc/replay.h"
#include "runnel/cc/variable_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/prune.h"

namespace runnel::internal {

// Computes a value of a function again in the root scope, outside every function.
StatusOr<Output> FunctionVariables::Lift(const Scope& root, const Output& value) const {
  RUNNEL_RETURN_IF_ERROR(value.status());
  const std::shared_ptr<GraphBuilder> builder = BuilderOf(value);
  if (builder == nullptr || builder->parent() == nullptr) return value;
  std::vector<GraphBuilder::Capture> known = builder->captures();
  std::ranges::copy_if(inputs_, std::back_inserter(known), [&](const auto& input) {
    return input.inner.node->graph == builder->graph().get();
  });
  FunctionBody request = {builder->graph(), {}, {GraphAccess::EndpointOf(value)}, {}};
  for (const GraphBuilder::Capture& each : known) request.arguments.push_back(each.inner);
  const StatusOr<FunctionBody> needed = ExtractRun(request);
  if (!needed.ok())
    return InvalidArgument("it depends on a value that is only known inside the function");

  std::vector<Endpoint> used = needed->results;
  for (const Node* node : needed->graph->nodes())
    used.insert(used.end(), node->inputs.begin(), node->inputs.end());
  std::vector<Output> arguments(known.size());
  for (size_t i = 0; i < known.size(); ++i) {
    if (std::ranges::count(used, needed->arguments[i]) == 0) continue;
    RUNNEL_ASSIGN_OR_RETURN(arguments[i], Lift(root, known[i].outer));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Output> results, Replay(root, *needed, arguments));
  return results[0];
}

Variable FunctionVariables::FindOrCreate(const Scope& scope, const std::string& name,
                                         const Input& initial_value,
                                         const VariableOptions& options) {
  const Scope root = ScopeState::Of(scope).Root();
  const std::lock_guard lock(store_->mutex);
  const std::tuple key(ScopeState::Of(root).model, name, times_asked_[name]++);
  if (const auto found = store_->variables.find(key); found != store_->variables.end())
    return found->second;

  Input initial = initial_value;
  if (!initial.literal() && !initial.is_variable() && initial.output().ok()) {
    const StatusOr<Output> lifted = Lift(root, initial.output());
    initial = lifted.ok()
                  ? *lifted
                  : scope.Fail(lifted.status().WithContext("the initial value of '" + name + "'"))
                        .output(0);
  }
  Variable variable = VariableAccess::Create(root, name, initial, options);
  if (variable.ok()) return store_->variables[key] = variable;
  FailWith(ScopeState::Of(scope), variable.handle().status());
  return variable;
}

}  // namespace runnel::internal
