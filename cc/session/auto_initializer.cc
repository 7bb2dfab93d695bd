#include "runnel/cc/session/auto_initializer.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel::internal {

ResourceStore StoreOf(SessionBackend& backend, const RunControl& control) {
  return {[&backend](FunctionBody body) { return backend.CompileFunction(std::move(body)); },
          control};
}

std::vector<const Node*> ResourcesWritten(const Node& target) {
  std::vector<const Node*> handles;
  std::set<const Node*> seen = {&target};
  for (std::vector pending = {&target}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    std::vector<const Node*> earlier = node.control_inputs;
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

std::vector<const Node*> OpsOf(const Node& initializer) {
  std::vector<const Node*> ops;
  std::set<const Node*> seen;
  for (std::vector pending = {&initializer}; !pending.empty();) {
    const Node* const node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->op().name == "NoOp") {
      pending.insert(pending.end(), node->control_inputs.begin(), node->control_inputs.end());
    } else {
      ops.push_back(node);
    }
  }
  std::ranges::sort(ops, {}, &Node::id);
  return ops;
}

bool WritesGlobalVariable(const Operation& operation) {
  return std::ranges::any_of(
      ResourcesWritten(*GraphAccess::NodeOf(operation)), [](const Node* handle) {
        return IsVariableHandle(*handle) &&
               handle->def->attrs.Get<std::string>("container") != kLocalContainer;
      });
}

Status AutoInitializer::CatchUp(const RootState& model, SessionBackend& backend,
                                std::span<const Endpoint> feeds, std::span<const Tensor> values,
                                const RunControl& control) {
  if (done_ >= model.num_initializers()) return OkStatus();
  // One for the process, since sessions on a server share their variables.
  static auto* const kMutex = new std::mutex;
  const std::lock_guard lock(*kMutex);
  const std::vector<Operation> initializers = model.initializers();
  std::vector<const Node*> targets;
  std::vector<const Node*> handles;
  std::vector<const Node*> writers;
  for (const Operation& initializer : std::span(initializers).subspan(done_)) {
    targets.push_back(GraphAccess::NodeOf(initializer));
    std::ranges::copy_if(
        ResourcesWritten(*targets.back()), std::back_inserter(handles),
        [](const Node* handle) { return IsVariableHandle(*handle) || IsMutableTable(*handle); });
    writers.resize(handles.size(), targets.back());
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<bool> has_value,
                          StoreOf(backend, control).AreInitialized(handles));
  std::set<const Node*> needless;
  for (size_t i = 0; i < has_value.size(); ++i) {
    if (has_value[i]) needless.insert(writers[i]);
  }
  std::erase_if(targets, [&](const Node* target) { return needless.contains(target); });
  RUNNEL_RETURN_IF_ERROR(
      backend.Run({feeds, {}, targets}, values, control).status().WithContext("initializing"));
  MarkDone(initializers.size());
  return OkStatus();
}

void AutoInitializer::MarkDone(size_t count) {
  size_t known = done_;
  while (known < count && !done_.compare_exchange_weak(known, count)) {
  }
}

}  // namespace runnel::internal
