#include "runnel/cc/eager/eager_resources.h"

#include "runnel/cc/eager/eager.h"
#include "runnel/cc/variables/resource_store.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/runtime/eager_context.h"

namespace runnel::internal {

void EagerResources::Add(const std::string& name, const Output& handle) {
  const ResourceHandle value = *handle.tensor()->scalar<ResourceHandle>();
  const std::lock_guard lock(mutex_);
  if (entries_.size() > 2 * size_after_dropping_) DropUnused();
  entries_[name] = {GraphAccess::SharedNodeOf(handle), GraphAccess::NodeOf(handle)->def,
                    value.resource, value.type};
}

bool EagerResources::Has(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(name);
}

void EagerResources::DropUnused() {
  std::erase_if(entries_, [](const auto& each) { return each.second.resource.expired(); });
  size_after_dropping_ = entries_.size();
}

std::map<std::string, Output> EagerResources::All() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Output> handles;
  for (auto& [name, entry] : entries_) {
    if (std::shared_ptr<const Node> node = entry.node.lock()) {
      handles[name] = GraphAccess::OutputOf(GraphAccess::Adopt(std::move(node)));
    } else if (std::shared_ptr<Resource> resource = entry.resource.lock()) {
      Tensor value = Tensor::Scalar(ResourceHandle{std::move(resource), entry.type});
      handles[name] = EagerResult({}, entry.def, std::span(&value, 1)).output(0);
      entry.node = GraphAccess::SharedNodeOf(handles[name]);
    }
  }
  return handles;
}

Status CheckRestoredFits(const std::string& name, DType dtype, const Shape& shape,
                         const Tensor& restored) {
  if (restored.dtype() == dtype && shape.IsCompatibleWith(restored.shape())) return OkStatus();
  return InvalidArgument("variable '", name, "' is ", dtype, shape, ", but ", restored.dtype(),
                         restored.shape(), " in the checkpoint that was restored");
}

Status RestoreWaiting(GraphBuilder& root, const Output& handle, const StateKey& key,
                      const std::string& name, bool is_required) {
  if (root.eager() == nullptr) return OkStatus();
  JobState& job = root.root_state()->job_state();
  const Node* const node = GraphAccess::NodeOf(handle);
  std::vector<Tensor> parts;
  for (const std::string_view suffix : PartsOf(*node)) {
    const StateKey own = key.WithSuffix(suffix);
    const std::string plain = name.empty() ? "" : absl::StrCat(name, suffix);
    StatusOr<Tensor> part = Tensor();
    if (!is_required || !parts.empty()) {
      part = job.TakeValue(own, plain);
    } else {
      part = IsTableHandle(*node) ? job.TakeTableKeys(own, plain) : job.TakeWeight(own, plain);
    }
    RUNNEL_RETURN_IF_ERROR(part.status());
    if (!part->has_value()) return OkStatus();
    parts.push_back(*part);
  }
  if (IsVariableHandle(*node)) {
    const HandleType& type = node->outputs[0].handle;
    RUNNEL_RETURN_IF_ERROR(CheckRestoredFits(key.name, type.dtype, type.shape, parts[0]));
  }
  return ResourceStore(root.eager()->host())
      .Assign({&node, 1}, parts)
      .WithContext(absl::StrCat("restoring '", key.name, "'"));
}

}  // namespace runnel::internal
