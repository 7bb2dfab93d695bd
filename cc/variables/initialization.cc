#include "runnel/cc/variables/initialization.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <set>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel::internal {
namespace {

using Nodes = std::vector<const Node*>;

Nodes NodesOf(std::span<const Operation> operations) {
  Nodes nodes(operations.size());
  std::ranges::transform(operations, nodes.begin(), GraphAccess::NodeOf);
  return nodes;
}

// The ops that a NoOp waits for, through further NoOps, in order of creation.
Nodes Ungroup(const Node& initializer) {
  Nodes members;
  std::set<const Node*> seen;
  for (std::vector pending = {&initializer}; !pending.empty();) {
    const Node* const node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->Is(OpRole::kNoOp)) {
      pending.insert(pending.end(), node->control_inputs.begin(), node->control_inputs.end());
    } else {
      members.push_back(node);
    }
  }
  std::ranges::sort(members, {}, &Node::id);
  return members;
}

bool WritesGlobalVariable(const Operation& operation) {
  return std::ranges::any_of(
      ResourcesWritten(*GraphAccess::NodeOf(operation)), [](const Node* handle) {
        return IsVariableHandle(*handle) &&
               handle->def->attrs.Get<std::string>("container") != kLocalContainer;
      });
}

// The handles of what the initializers write, `preserve` covers, and has a value. One run finds
// them all.
StatusOr<std::set<const Node*>> FindPreserved(const Nodes& initializers, Preserve preserve,
                                              const ResourceStore& store) {
  Nodes handles;
  for (const Node* initializer : initializers) {
    std::ranges::copy_if(ResourcesWritten(*initializer), std::back_inserter(handles),
                         [&](const Node* handle) {
                           return IsMutableTable(*handle) ||
                                  (preserve == Preserve::kEverything && IsVariableHandle(*handle));
                         });
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<bool> has_value, store.AreInitialized(handles));
  RUNNEL_DCHECK(has_value.size() == handles.size());
  std::set<const Node*> preserved;
  for (size_t i = 0; i < handles.size(); ++i) {
    if (has_value[i]) preserved.insert(handles[i]);
  }
  return preserved;
}

StatusOr<Nodes> Select(Nodes initializers, Preserve preserve, const ResourceStore& store) {
  if (preserve == Preserve::kNothing) return initializers;
  RUNNEL_ASSIGN_OR_RETURN(const std::set<const Node*> preserved,
                          FindPreserved(initializers, preserve, store));
  if (preserved.empty()) return initializers;
  const auto is_preserved = [&](const Node& handle) { return preserved.contains(&handle); };
  Nodes needed;
  for (const Node* initializer : initializers) {
    if (preserve == Preserve::kMutableTables) {
      std::ranges::copy(OpsStillNeeded(*initializer, is_preserved), std::back_inserter(needed));
    } else if (std::ranges::none_of(ResourcesWritten(*initializer),
                                    [&](const Node* handle) { return is_preserved(*handle); })) {
      needed.push_back(initializer);
    }
  }
  return needed;
}

}  // namespace

Operation GroupInitializers(const Scope& scope, const std::vector<Operation>& initializers,
                            Location location) {
  const Scope named = ScopeState::Of(scope).op_name.empty() ? scope.WithName("init") : scope;
  return ops::NoOp(named.WithControlDependencies(initializers), location);
}

Operation GroupInitializers(const Scope& scope, InitializerSet set, Location location) {
  std::vector<Operation> initializers = ScopeState::Of(scope).root_state->initializers();
  std::erase_if(initializers, [&](const Operation& each) {
    return set != InitializerSet::kAll &&
           WritesGlobalVariable(each) != (set == InitializerSet::kGlobal);
  });
  return GroupInitializers(scope, initializers, location);
}

Nodes ResourcesWritten(const Node& target) {
  Nodes handles;
  std::set<const Node*> seen = {&target};
  for (std::vector pending = {&target}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    Nodes earlier = node.control_inputs;
    for (Endpoint input : node.inputs) {
      earlier.push_back(input.node);
      while (input.node->op().Has(OpTrait::kView)) input = input.node->inputs[0];
      if (node.effects.writes_resources &&
          (IsVariableHandle(*input.node) || IsTableHandle(*input.node)))
        handles.push_back(input.node);
    }
    std::ranges::copy_if(earlier, std::back_inserter(pending),
                         [&](const Node* each) { return seen.insert(each).second; });
  }
  return handles;
}

Nodes OpsStillNeeded(const Node& init_op, FunctionRef<bool(const Node& handle)> has_value) {
  Nodes members = Ungroup(init_op);
  std::erase_if(members, [&](const Node* op) {
    const Nodes written = ResourcesWritten(*op);
    return !written.empty() &&
           std::ranges::all_of(written, [&](const Node* handle) { return has_value(*handle); });
  });
  return members;
}

ResourceStore StoreOf(SessionBackend& backend, const RunControl& control) {
  return {[&backend](FunctionBody body) { return backend.CompileFunction(std::move(body)); },
          control};
}

StatusOr<std::vector<Tensor>> RunInitializers(Nodes initializers, Preserve preserve,
                                              const PendingRun& run) {
  const RunSignature& then = run.signature;
  RUNNEL_DCHECK(then.leading_targets == 0);
  RUNNEL_ASSIGN_OR_RETURN(
      Nodes targets, Select(std::move(initializers), preserve, StoreOf(run.backend, run.control)));
  // An op given to InitAdd may be newer than a read that must wait for it.
  const size_t leading_targets = targets.size();
  targets.insert(targets.end(), then.targets.begin(), then.targets.end());
  return run.backend.Run({then.feeds, then.fetches, targets, leading_targets}, run.feed_values,
                         run.control);
}

StatusOr<std::vector<Tensor>> RegisteredInitializers::RunAll(const PendingRun& run) {
  const Nodes all = NodesOf(root_state_.initializers());
  StatusOr<std::vector<Tensor>> results = RunInitializers(all, Preserve::kNothing, run);
  if (results.ok()) MarkDone(all.size());
  return results;
}

Status RegisteredInitializers::CatchUp(const PendingRun& run) {
  if (done_ >= root_state_.num_initializers()) return OkStatus();
  // One for the process, since sessions on a server share their variables.
  static auto* const kMutex = new std::mutex;
  const std::lock_guard lock(*kMutex);
  // Read before the list, since a RunAll on another thread may have seen a longer one.
  const size_t done = done_;
  const Nodes all = NodesOf(root_state_.initializers());
  RUNNEL_DCHECK(done <= all.size());
  const PendingRun only_feeds = {
      run.backend, {run.signature.feeds, {}, {}}, run.feed_values, run.control};
  RUNNEL_RETURN_IF_ERROR(
      RunInitializers(Nodes(all.begin() + done, all.end()), Preserve::kEverything, only_feeds)
          .status()
          .WithContext("initializing"));
  MarkDone(all.size());
  return OkStatus();
}

void RegisteredInitializers::MarkDone(size_t count) {
  size_t known = done_;
  while (known < count && !done_.compare_exchange_weak(known, count)) {
  }
}

}  // namespace runnel::internal
