#include "runnel/cc/eager/function_variables.h"

#include <algorithm>

#include "runnel/cc/eager/replay.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/variables/variable_access.h"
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

Input FunctionVariables::Lift(const Scope& scope, const std::string& name,
                              const Input& initial_value) const {
  if (initial_value.literal() || initial_value.is_variable() || !initial_value.output().ok())
    return initial_value;
  const Scope root = ScopeState::Of(scope).Root();
  const UsingScope outside(root, UsingScope::kOutsideFunctions);
  const StatusOr<Output> lifted = Lift(root, initial_value.output());
  if (lifted.ok()) return *lifted;
  return scope.Fail(lifted.status().WithContext("the initial value of '" + name + "'")).output(0);
}

FunctionResources::Request FunctionVariables::NextRequest(const Scope& root,
                                                          const std::string& name) {
  return {ScopeState::Of(root).root_state, name, times_asked_[name]++};
}

// In a graph, names follow from the order in which it is built, and need no owner.
StatusOr<std::optional<StateKey>> FunctionVariables::KeyFor(
    const Scope& root, const FunctionResources::Request& request) const {
  if (!root.is_eager()) return std::optional<StateKey>();
  const auto& [root_state, asked, times] = request;
  StateKey key = {kScopeOwner, times == 0 ? asked : absl::StrCat(asked, "_", times)};
  JobState& job = root_state->job_state();
  if (!resources_->owners.contains(root_state)) {
    const int64_t ordinal = job.OrdinalOf(OwnerKind::kFunction, resources_->serial);
    RUNNEL_ASSIGN_OR_RETURN(const int owner, job.Join({OwnerKind::kFunction, ordinal, {key}}));
    resources_->owners[root_state] = owner;
  }
  job.AddVariables(resources_->owners[root_state], {key});
  key.owner = resources_->owners[root_state];
  return std::optional(key);
}

Variable FunctionVariables::FindOrCreate(const Scope& scope, const std::string& name,
                                         const Input& initial_value,
                                         const VariableOptions& options) {
  const Scope root = ScopeState::Of(scope).Root();
  const std::lock_guard lock(resources_->mutex);
  const FunctionResources::Request request = NextRequest(root, name);
  if (const auto found = resources_->variables.find(request); found != resources_->variables.end())
    return found->second;

  const StatusOr<std::optional<StateKey>> key =
      options.local ? std::optional<StateKey>() : KeyFor(root, request);
  if (!key.ok()) return VariableAccess::Of(scope.Fail(key.status()).output(0));
  Variable variable =
      VariableAccess::Create(root, name, Lift(scope, name, initial_value), options, *key);
  if (variable.ok()) return resources_->variables[request] = variable;
  FailWith(ScopeState::Of(scope), variable.handle().status());
  return variable;
}

Operation FunctionVariables::FindOrCreateTable(
    const ScopeState& scope, const std::string& name,
    FunctionRef<Operation(const ScopeState&, const std::optional<StateKey>&)> create) {
  const Scope root = scope.Root();
  const std::lock_guard lock(resources_->mutex);
  const FunctionResources::Request request = NextRequest(root, name);
  if (const auto found = resources_->tables.find(request); found != resources_->tables.end())
    return found->second;

  const StatusOr<std::optional<StateKey>> key = KeyFor(root, request);
  if (!key.ok()) return FailWith(scope, key.status());
  const Operation table = create(ScopeState::Of(root), *key);
  return table.ok() ? resources_->tables[request] = table : FailWith(scope, table.status());
}

}  // namespace runnel::internal
