#include "runnel/cc/variables/guests.h"

#include <algorithm>
#include <limits>

#include "runnel/cc/eager/eager_node.h"
#include "runnel/cc/eager/eager_resources.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel::internal {
namespace {

using Builders = std::vector<std::weak_ptr<GraphBuilder>>;

thread_local Builders expecting_roots;

struct LoadedModels {
  std::mutex mutex;
  Builders builders;
};

LoadedModels& Loaded() {
  static auto* const kLoaded = new LoadedModels;
  return *kLoaded;
}

void AddOnce(Builders& builders, const std::shared_ptr<GraphBuilder>& builder) {
  std::erase_if(builders,
                [&](const auto& each) { return each.expired() || each.lock() == builder; });
  builders.push_back(builder);
}

}  // namespace

// What a guest has that can change, by name.
struct GuestState {
  // Of a Scope that is gone, only the handle at hand is known.
  GuestState(const GraphBuilder* source, const Output& handle) {
    if (source == nullptr) {
      if (IsCheckpointed(*GraphAccess::NodeOf(handle))) Add(NameOf(handle), handle);
      return;
    }
    RootState& root_state = *source->root_state();
    serial = root_state.guests().load_serial_;
    // The handle of a loaded model's variable has the name that the file's graph gives it.
    for (const Variable& variable : root_state.variables())
      Add(variable.handle().name(), variable.handle());
    for (const auto& [name, resource] : root_state.eager_resources().All()) Add(name, resource);
  }

  static std::string NameOf(const Output& handle) {
    return ResourceName(*GraphAccess::NodeOf(handle));
  }

  void Add(const std::string& name, const Output& handle) {
    const Node& node = *GraphAccess::NodeOf(handle);
    if (IsCheckpointed(node) && (IsVariableHandle(node) || IsMutableTable(node)))
      handles[names.Claim(name)] = handle;
  }

  Owner AsOwnerIn(const JobState& job) const {
    Owner owner = {OwnerKind::kModel, serial ? job.OrdinalOf(OwnerKind::kModel, *serial)
                                             : std::numeric_limits<int32_t>::min()};
    for (const auto& [name, handle] : handles) owner.variables.insert({kScopeOwner, name});
    return owner;
  }

  NameTable names;
  std::map<std::string, Output> handles;
  std::optional<int64_t> serial;
};

Status Guests::Receive(GraphBuilder& root, const Output& handle) {
  const std::weak_ptr<GraphBuilder>& source = EagerNodeOf(handle).builder;
  return source.lock().get() == &root ? OkStatus() : Receive(root, source, handle);
}

Status Guests::Receive(GraphBuilder& root, const std::weak_ptr<GraphBuilder>& source,
                       const Output& handle) {
  Guests& own = root.root_state()->guests();
  JobState& job = root.root_state()->job_state();
  const std::shared_ptr<GraphBuilder> builder = source.lock();
  const size_t additions = builder != nullptr ? builder->root_state()->num_additions() : 0;
  const std::lock_guard lock(own.mutex_);
  auto guest = own.guests_.find(source);
  if (guest != own.guests_.end() &&
      (builder != nullptr ? guest->second.additions == additions : job.FindKey(handle).has_value()))
    return OkStatus();

  const GuestState state(builder.get(), handle);
  if (state.handles.empty()) return OkStatus();
  const Owner owner = state.AsOwnerIn(job);
  const std::map<StateKey, Tensor> waiting = job.waiting_values();
  if (guest == own.guests_.end()) {
    RUNNEL_ASSIGN_OR_RETURN(const int number, job.Join(owner));
    guest = own.guests_.emplace(source, Guest{number}).first;
  }
  const int number = guest->second.owner;
  job.AddVariables(number, owner.variables);
  if (builder != nullptr) builder->root_state()->guests().has_host_ = true;

  // A guest that the checkpoint knows nothing of keeps the values that it came with.
  const bool was_saved =
      std::ranges::any_of(waiting, [&](const auto& each) { return each.first.owner == number; });
  for (const auto& [name, resource] : state.handles) {
    if (job.FindKey(resource)) continue;
    // A checkpoint with no manifest has them under their plain names, unless those are a layer's.
    const std::string plain_name = was_saved || job.IsInLayer(name) ? "" : name;
    RUNNEL_RETURN_IF_ERROR(RestoreWaiting(root, resource, {number, name}, plain_name, was_saved));
    job.Hold({number, name}, resource);
  }
  guest->second.additions = additions;
  return OkStatus();
}

void Guests::MarkLoaded(const std::shared_ptr<GraphBuilder>& model) {
  model->root_state()->guests().load_serial_ = NextSerial(OwnerKind::kModel);
  const std::lock_guard lock(Loaded().mutex);
  AddOnce(Loaded().builders, model);
}

void Guests::Expect(const std::shared_ptr<GraphBuilder>& root) { AddOnce(expecting_roots, root); }

bool Guests::IsOnlyCandidate(const GraphBuilder& model) {
  const JobState any_job;
  const std::set<StateKey> variables = GuestState(&model, {}).AsOwnerIn(any_job).variables;
  const std::lock_guard lock(Loaded().mutex);
  return std::ranges::none_of(Loaded().builders, [&](const auto& each) {
    const std::shared_ptr<GraphBuilder> other = each.lock();
    return other != nullptr && other.get() != &model && !other->root_state()->guests().has_host_ &&
           GuestState(other.get(), {}).AsOwnerIn(any_job).variables == variables;
  });
}

// Of two copies of a model, such as a teacher and its student, only one may be meant.
Status Guests::BeforeUse(const std::shared_ptr<GraphBuilder>& model) {
  if (expecting_roots.empty() || model->root_state()->guests().has_host_) return OkStatus();
  std::erase_if(expecting_roots, [](const auto& each) {
    const std::shared_ptr<GraphBuilder> root = each.lock();
    return root == nullptr || !root->root_state()->job_state().Awaits(OwnerKind::kModel);
  });
  for (size_t i = expecting_roots.size(); i-- > 0;) {
    const std::shared_ptr<GraphBuilder> root = expecting_roots[i].lock();
    if (root == nullptr) continue;
    const Owner owner = GuestState(model.get(), {}).AsOwnerIn(root->root_state()->job_state());
    const std::optional<Owner> awaited = root->root_state()->job_state().Awaited(owner);
    if (awaited && (awaited->ordinal == owner.ordinal || IsOnlyCandidate(*model)))
      return Receive(*root, model, {});
  }
  return OkStatus();
}

}  // namespace runnel::internal
