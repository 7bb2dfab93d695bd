#include "runnel/training/checkpoint/job_inventory.h"

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/cc/variables/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/runtime/eager_context.h"

namespace runnel::training {
namespace {

using internal::GraphAccess;
using internal::GraphBuilder;
using internal::JobState;
using internal::RootState;
using internal::ScopeState;
using internal::StateKey;

internal::ResourceStore StoreFor(const GraphBuilder& root, const Session* session) {
  return session != nullptr ? internal::SessionAccess::StoreOf(*session)
                            : internal::ResourceStore(root.eager()->host());
}

StateItem ItemFor(const JobState& job, const std::string& name, const Output& handle) {
  return {job.FindKey(handle).value_or(StateKey{.name = name}), name, handle};
}

// The tables of a graph, and its variables that are no Variables, as those of an imported graph.
void AddGraphResources(const GraphBuilder& root, std::vector<StateItem>& items) {
  std::set<std::pair<std::string, std::string>> known;
  internal::NameTable names;
  const auto is_new = [&](const Node& node) {
    return known.emplace(node.def->attrs.Get<std::string>("container"), ResourceName(node)).second;
  };
  for (const StateItem& item : items) {
    if (item.node().graph != nullptr && is_new(item.node())) names.Claim(item.name);
  }
  // One that cannot change and that each session fills for itself would only take room.
  for (const Operation& initializer : root.root_state()->initializers()) {
    for (const Node* written : internal::ResourcesWritten(*GraphAccess::NodeOf(initializer))) {
      if (IsTableHandle(*written) && !IsMutableTable(*written)) is_new(*written);
    }
  }
  for (const Node* node : root.graph()->nodes()) {
    if (!IsCheckpointed(*node) || !is_new(*node)) continue;
    const std::string name = names.Claim(ResourceName(*node));
    items.push_back({{.name = name}, name, GraphAccess::Wrap(root.graph(), Endpoint{node})});
  }
}

void FindRandomOps(const GraphBuilder& root, JobInventory& inventory) {
  const std::vector<const Node*> nodes = root.graph()->nodes();
  std::vector<bool> initializes(nodes.size());
  std::vector<bool> serves_runs(nodes.size());
  for (const Operation& initializer : root.root_state()->initializers()) {
    const size_t id = GraphAccess::NodeOf(initializer)->id;
    if (id < nodes.size()) initializes[id] = true;
  }
  for (size_t id = nodes.size(); id-- > 0;) {
    const Node& node = *nodes[id];
    for (const Endpoint input : node.inputs) {
      if (initializes[id]) initializes[input.node->id] = true;
      if (serves_runs[id] || !initializes[id]) serves_runs[input.node->id] = true;
    }
    if (!node.effects.is_stateful && !node.effects.calls_functions) continue;
    inventory.random_devices.insert({"", node.def->device});
    if (initializes[id] && !serves_runs[id])
      inventory.initializer_streams.insert(RandomStreams::StreamOf(node.name()));
  }
}

}  // namespace

const Node& StateItem::node() const { return *GraphAccess::NodeOf(handle); }

JobInventory JobInventory::OfAll(const Scope& root, const Session* session,
                                 const std::vector<Variable>& expected) {
  const GraphBuilder& builder = *ScopeState::Of(root).builder;
  RootState& root_state = *builder.root_state();
  const JobState& job = root_state.job_state();
  JobInventory inventory = {StoreFor(builder, session)};
  std::vector<StateItem>& items = inventory.items;
  for (const Variable& variable : GlobalVariables(root)) {
    // The list only grows.
    const bool is_expected = root.is_eager() || items.size() < expected.size();
    StateItem& item = items.emplace_back(ItemFor(job, variable.name(), variable.handle()));
    item.is_later = !is_expected;
    item.needs_value = is_expected;
    item.needs_entry = is_expected || variable.is_trainable();
  }
  for (const auto& [name, handle] : root_state.eager_resources().All())
    items.push_back(ItemFor(job, name, handle));
  std::set<StateKey> keys;
  for (const StateItem& item : items) keys.insert(item.key);
  for (const auto& [key, handle] : job.held()) {
    if (keys.contains(key)) continue;
    const Node& node = *GraphAccess::NodeOf(handle);
    const bool is_renamed = IsVariableHandle(node) && node.name() == key.name;
    items.push_back({key, is_renamed ? ResourceName(node) : key.name, handle});
  }
  if (root.is_eager()) {
    inventory.random_devices = {""};
  } else {
    AddGraphResources(builder, items);
    FindRandomOps(builder, inventory);
  }
  return inventory;
}

Status JobInventory::CheckListed(const Scope& root, const std::vector<Variable>& variables) {
  GraphBuilder& builder = *ScopeState::Of(root).builder;
  std::map<StateKey, Output> known;
  for (const Variable& variable : variables) {
    RUNNEL_RETURN_IF_ERROR(variable.handle().status());
    if (GraphAccess::IsEager(variable.handle())) {
      RUNNEL_RETURN_IF_ERROR(internal::Guests::Receive(builder, variable.handle()));
    } else if (GraphAccess::NodeOf(variable.handle())->graph != builder.graph().get()) {
      return InvalidArgument("variable '", variable.name(), "' belongs to another graph");
    }
    const StateItem item =
        ItemFor(builder.root_state()->job_state(), variable.name(), variable.handle());
    if (!known.emplace(item.key, item.handle).first->second.IsSameAs(item.handle))
      return InvalidArgument("two variables are named '", item.name, "'");
  }
  return OkStatus();
}

JobInventory JobInventory::OfListed(const Scope& root, const Session* session,
                                    const std::vector<Variable>& variables) {
  const GraphBuilder& builder = *ScopeState::Of(root).builder;
  JobInventory inventory = {StoreFor(builder, session)};
  for (const Variable& variable : variables) {
    StateItem& item = inventory.items.emplace_back(
        ItemFor(builder.root_state()->job_state(), variable.name(), variable.handle()));
    item.needs_value = item.needs_entry = true;
  }
  return inventory;
}

std::vector<const Node*> JobInventory::Handles() const {
  std::vector<const Node*> handles;
  handles.reserve(items.size());
  for (const StateItem& item : items) handles.push_back(&item.node());
  return handles;
}

}  // namespace runnel::training
