#include "runnel/core/runtime/weights.h"

#include <malloc.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/graph_text.h"
#include "runnel/core/runtime/dynamic_step.h"
#include "runnel/core/runtime/variable_resource.h"

namespace runnel {

namespace {

RUNNEL_OP("_Weight")
    .Doc("A value that is computed once for each version of its variables.")
    .With(HasFusedParams)
    .Trait(OpTrait::kCompilerOnly);

// A constant up to this size is keyed by its bytes, so that equal ones are shared, and a larger one
// by its address. A variable up to this size keeps its own buffer beside the packed form, since
// freeing it would gain little. The size is a heuristic.
constexpr int64_t kSmallBytes = int64_t{32} << 10;

struct Computed {
  std::vector<Tensor> outputs;
  // Of all the variables that the outputs come from, each once.
  std::vector<VariableVersion> versions;
};

bool AreCurrent(const std::vector<VariableVersion>& versions) {
  return std::ranges::all_of(
      versions, [](const VariableVersion& seen) { return seen.first->version() == seen.second; });
}

void RemoveRepeats(std::vector<VariableVersion>& versions) {
  std::ranges::sort(versions);
  versions.erase(std::ranges::unique(versions).begin(), versions.end());
}

}  // namespace

// A node of the expression that computes a value from constants and variables, such as
// _Pack(Transpose(Read(v))). Only the nodes that a plan asks for keep their values. Those between
// are computed when needed, and dropped. The cache's `values_mutex_` guards what is kept.
class Weight {
 public:
  explicit Weight(const Tensor& constant) : kept_{{constant}, {}} {}
  Weight(std::shared_ptr<const NodeDef> node, std::vector<WeightOutput> inputs)
      : node_(std::move(node)), inputs_(std::move(inputs)) {}

  bool is_stale() const { return !AreCurrent(kept_.versions); }

  // Its value for the variables as they are, which is kept until one of them changes.
  StatusOr<const Computed*> Keep(const KernelHost& host) {
    if (is_stale()) kept_ = {};
    if (kept_.outputs.empty()) {
      Intermediates known;
      RUNNEL_ASSIGN_OR_RETURN(kept_, Compute(host, known));
      known.clear();
      SetOriginalAside();
    }
    return &kept_;
  }

 private:
  friend class WeightCache;

  using Intermediates = std::map<const Weight*, Computed>;

  // Null unless the node reads one.
  VariableResource* variable() const {
    if (inputs_.empty() || inputs_[0].weight->node_ != nullptr) return nullptr;
    const Tensor& handle = inputs_[0].weight->kept_.outputs[0];
    if (handle.dtype() != DType::kResource) return nullptr;
    const StatusOr<VariableResource*> read = VariableResource::Of(handle);
    return read.ok() ? *read : nullptr;
  }

  // The pass that makes weights bounds the depth of this recursion.
  StatusOr<Computed> Compute(const KernelHost& host, Intermediates& known) const {
    if (!kept_.outputs.empty() && !is_stale()) return kept_;
    if (const auto found = known.find(this); found != known.end()) return found->second;
    RUNNEL_DCHECK(node_ != nullptr);
    Computed computed;
    // The version is taken first, so a write in between only causes another refresh.
    if (VariableResource* read = variable()) computed.versions.emplace_back(read, read->version());
    std::vector<Tensor> inputs;
    for (const auto& [weight, index] : inputs_) {
      RUNNEL_ASSIGN_OR_RETURN(const Computed input, weight->Compute(host, known));
      inputs.push_back(input.outputs[index]);
      computed.versions.insert(computed.versions.end(), input.versions.begin(),
                               input.versions.end());
    }
    RemoveRepeats(computed.versions);
    RUNNEL_ASSIGN_OR_RETURN(computed.outputs, EvaluateNode(*node_, inputs, host));
    // What was computed from a file's pages takes their place in memory.
    for (const Tensor& input : inputs) MappedFile::Evict(input.data(), ByteSize(input));
    return known[this] = computed;
  }

  // If the value is a variable's, packed without loss, the variable frees its own buffer, and
  // unpacks this one if it is ever read again.
  void SetOriginalAside() const {
    const auto packing = std::dynamic_pointer_cast<const Packing>(node_->params);
    if (packing == nullptr || !packing->is_reversible() ||
        ByteSize(kept_.outputs[0]) <= kSmallBytes)
      return;
    VariableResource* const original = inputs_[0].weight->variable();
    if (original == nullptr) return;
    RUNNEL_DCHECK(!kept_.versions.empty() && kept_.versions[0].first == original);
    original->SetAside(kept_.versions[0].second,
                       [packing, packed = kept_.outputs[0]](void* elements) {
                         packing->Unpack(packed, elements);
                       });
  }

  // Null for a constant.
  const std::shared_ptr<const NodeDef> node_;
  const std::vector<WeightOutput> inputs_;
  // Empty unless a plan has asked for it.
  Computed kept_;
};

std::string WeightParams::ToString() const {
  return absl::StrFormat("%s@%p:%d", absl::StrJoin(parts, "+"), value.weight.get(), value.index);
}

std::shared_ptr<Weight> WeightCache::Intern(std::string key, std::shared_ptr<Weight> fresh) {
  const std::lock_guard lock(table_mutex_);
  // Sweeping each time that the table has doubled takes constant time for each entry.
  if (table_.size() >= sweep_at_) {
    std::erase_if(table_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * table_.size() + 64;
  }
  std::weak_ptr<Weight>& entry = table_[std::move(key)];
  if (std::shared_ptr<Weight> known = entry.lock()) return known;
  entry = fresh;
  return fresh;
}

// An address in a key is of something that the weight keeps alive.
std::shared_ptr<Weight> WeightCache::Constant(const Tensor& value) {
  std::string key = absl::StrCat(value.dtype(), value.shape());
  if (IsTriviallyCopyable(value.dtype()) && ByteSize(value) <= kSmallBytes) {
    key.append("=").append(static_cast<const char*>(value.data()), ByteSize(value));
  } else if (const StatusOr<ResourceHandle> handle = value.scalar<ResourceHandle>(); handle.ok()) {
    absl::StrAppendFormat(&key, "@%p %v%v", handle->resource.get(), handle->type.dtype,
                          handle->type.shape);
  } else {
    absl::StrAppendFormat(&key, "@%p", value.data());
  }
  return Intern(std::move(key), std::make_shared<Weight>(value));
}

std::shared_ptr<Weight> WeightCache::Computed(std::shared_ptr<const NodeDef> node,
                                              std::vector<WeightOutput> inputs) {
  std::string key = absl::StrCat(node->op->name, "{", SettingsText(*node), "}");
  for (const auto& [weight, index] : inputs)
    absl::StrAppendFormat(&key, " %p:%d", weight.get(), index);
  return Intern(std::move(key), std::make_shared<Weight>(std::move(node), std::move(inputs)));
}

std::shared_ptr<Weight> WeightCache::Placeholder() { return std::make_shared<Weight>(Tensor()); }

std::shared_ptr<Weight> WeightCache::Substitute(const std::shared_ptr<Weight>& weight,
                                                Substitutes& substitutes) {
  if (const auto found = substitutes.find(weight.get()); found != substitutes.end())
    return found->second;
  if (weight->node_ == nullptr) return weight;
  std::vector<WeightOutput> inputs = weight->inputs_;
  for (WeightOutput& input : inputs) input.weight = Substitute(input.weight, substitutes);
  return substitutes[weight.get()] = Computed(weight->node_, std::move(inputs));
}

WeightSet::WeightSet(std::vector<WeightOutput> weights, const KernelHost& host)
    : weights_(std::move(weights)), host_(host) {}

WeightSet::~WeightSet() {
  const ForkGuard fork_guard;
  if (!fork_guard.status().ok()) return;
  const std::lock_guard lock(host_.weights.values_mutex_);
  host_.weights.values_.erase(this);
}

StatusOr<std::shared_ptr<const WeightValues>> WeightSet::Get(const RunControl& control) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const WeightValues> values = latest_.lock();
  lock.unlock();
  if (values != nullptr && AreCurrent(values->versions)) return values;
  // The old values are let go first, so that the old and the new are not held at once.
  values = nullptr;
  return Refresh(control);
}

StatusOr<std::shared_ptr<const WeightValues>> WeightSet::Refresh(const RunControl& control) const {
  WeightCache& cache = host_.weights;
  const std::lock_guard computing(cache.values_mutex_);
  const auto is_stale = [](const WeightOutput& output) { return output.weight->is_stale(); };
  // Other plans' sets would keep the stale values alive until those plans run again.
  if (std::ranges::any_of(weights_, is_stale)) {
    std::erase_if(cache.values_,
                  [](const auto& entry) { return !AreCurrent(entry.second->versions); });
  }
  auto values = std::make_shared<WeightValues>();
  values->serial = ++cache.serial_;
  for (const auto& [weight, index] : weights_) {
    RUNNEL_RETURN_IF_ERROR(control.Check());
    RUNNEL_ASSIGN_OR_RETURN(const auto* computed, weight->Keep(host_));
    values->tensors.push_back(computed->outputs[index]);
    values->versions.insert(values->versions.end(), computed->versions.begin(),
                            computed->versions.end());
  }
  // The originals that were set aside are in the middle of the heap, where free() does not return
  // them to the system.
  if (values->serial == 1) malloc_trim(0);
  RemoveRepeats(values->versions);
  const std::lock_guard lock(mutex_);
  latest_ = cache.values_[this] = values;
  return values;
}

}  // namespace runnel
