#include "runnel/training/checkpoint/checkpoint_entries.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/training/checkpoint/manifest.h"

namespace runnel::training {
namespace {

using internal::JobState;
using internal::kScopeOwner;
using internal::Manifest;
using internal::OwnerKind;
using internal::PartsOf;
using internal::StateKey;

using Values = std::map<StateKey, Tensor>;

// A mutable table has contents from the start.
Status DropThoseWithoutValue(JobInventory& inventory) {
  const auto may_lack_value = [](const StateItem& item) {
    return !item.needs_value && !IsMutableTable(item.node());
  };
  std::vector<const Node*> asked;
  for (const StateItem& item : inventory.items) {
    if (may_lack_value(item)) asked.push_back(&item.node());
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<bool> has_value, inventory.store.AreInitialized(asked));
  std::vector<StateItem> kept;
  for (size_t next = 0; StateItem& item : inventory.items) {
    if (!may_lack_value(item) || has_value[next++]) kept.push_back(std::move(item));
  }
  inventory.items = std::move(kept);
  return OkStatus();
}

StatusOr<Tensor> RandomPositions(const JobInventory& inventory) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor all,
                          inventory.store.ReadRandomPositions(inventory.random_devices));
  const std::span<const int64_t> rows = *all.values<int64_t>();
  std::vector<int64_t> kept;
  for (size_t i = 0; i < rows.size(); i += 2) {
    if (!inventory.initializer_streams.contains(rows[i]))
      kept.insert(kept.end(), {rows[i], rows[i + 1]});
  }
  return Tensor::FromValues<int64_t>({std::ssize(kept) / 2, 2}, kept);
}

// The Scope's values keep their names. Then the owners take turns, in an order that does not depend
// on what ran first, and a name that is taken gets a number.
NamedTensors NameEntries(const Values& values, const std::map<StateKey, std::string>& wanted,
                         Manifest& manifest) {
  std::vector<int> order = InOrderOfCreation(manifest);
  order.insert(order.begin(), kScopeOwner);
  std::map<int, size_t> turns;
  for (size_t turn = 0; turn < order.size(); ++turn) turns[order[turn]] = turn;
  std::vector<const StateKey*> keys;
  keys.reserve(values.size());
  for (const auto& [key, value] : values) keys.push_back(&key);
  std::ranges::stable_sort(keys, {}, [&](const StateKey* key) {
    return std::pair(turns.at(key->owner), turns.at(key->variable_owner));
  });

  NamedTensors entries;
  for (const StateKey* key : keys) {
    const std::string& name = wanted.contains(*key) ? wanted.at(*key) : key->name;
    std::string entry = name;
    for (int number = 1; entries.contains(entry); ++number) entry = absl::StrCat(name, "_", number);
    entries[entry] = values.at(*key);
    if (key->owner != kScopeOwner) manifest.entries[*key] = entry;
  }
  return entries;
}

// In a graph all exists before a restore, so the variables of a lone optimizer are found by name.
bool NeedsManifest(const Scope& root, const JobInventory& inventory, const Manifest& manifest) {
  if (!manifest.unbuilt_layers.empty()) return true;
  if (manifest.entries.empty()) return false;
  if (root.is_eager() || manifest.owners.size() > 1 ||
      manifest.owners.begin()->second.kind != OwnerKind::kOptimizer)
    return true;
  return std::ranges::any_of(inventory.items, [&](const StateItem& item) {
    return item.key.owner != kScopeOwner && manifest.entries.at(item.key) != item.name;
  });
}

// The types of the parts of a variable or a table.
std::vector<HandleType> TypesOf(const Node& handle) {
  const HandleType& type = handle.outputs[0].handle;
  if (!IsTableHandle(handle)) return {type};
  return {{handle.def->attrs.Get<DType>("key_dtype"), {kUnknownDim}},
          {type.dtype, InsertDim(type.shape, 0, kUnknownDim)}};
}

}  // namespace

StatusOr<NamedTensors> CaptureEntries(const Scope& root, JobInventory inventory,
                                      bool is_whole_job) {
  RUNNEL_RETURN_IF_ERROR(DropThoseWithoutValue(inventory));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> parts,
                          inventory.store.Read(inventory.Handles()));
  const JobState& job = internal::ScopeState::Of(root).root_state->job_state();
  const bool is_unfinished = is_whole_job && root.is_eager();
  Values values = is_unfinished ? job.waiting_values() : Values();
  // A loaded model's variable may have another name than its key has.
  std::map<StateKey, std::string> own_names;
  for (auto part = parts.begin(); const StateItem& item : inventory.items) {
    if (item.key.owner != kScopeOwner && job.KindOf(item.key.owner) == OwnerKind::kModel &&
        IsVariableHandle(item.node()))
      own_names[item.key] = item.name;
    for (const std::string_view suffix : PartsOf(item.node()))
      values[item.key.WithSuffix(suffix)] = *part++;
  }

  std::set<std::string> names;
  for (const auto& [key, value] : values) {
    if (key.owner == kScopeOwner || job.KindOf(key.owner) == OwnerKind::kFunction)
      names.insert(key.name);
  }
  Manifest manifest = job.Describe(names);
  if (!is_unfinished) manifest.unbuilt_layers.clear();
  NamedTensors entries = NameEntries(values, own_names, manifest);
  if (NeedsManifest(root, inventory, manifest))
    entries[kManifestEntry] = Tensor::Scalar(EncodeManifest(manifest));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor positions, RandomPositions(inventory));
  if (positions.num_elements() > 0) entries[kRandomPositionsEntry] = positions;
  return entries;
}

StatusOr<CheckpointEntries> CheckpointEntries::Open(const std::string& path, JobState& job,
                                                    const JobInventory& inventory) {
  RUNNEL_ASSIGN_OR_RETURN(BundleReader reader, BundleReader::Open(path));
  CheckpointEntries entries(std::move(reader), job);
  if (entries.reader_.entries().contains(kManifestEntry)) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor stored, entries.reader_.Read(kManifestEntry));
    const StatusOr<std::string> text = stored.scalar<std::string>();
    const StatusOr<Manifest> manifest =
        text.ok() ? DecodeManifest(*text) : DataLoss("it is not one string");
    RUNNEL_RETURN_IF_ERROR(manifest.status().WithContext("the manifest of " + path));
    entries.manifest_ = job.Match(*manifest);
  }
  for (const auto& [key, entry] : entries.manifest_.entries) entries.keys_[entry] = key;
  for (const StateItem& item : inventory.items) {
    if (item.key.owner == kScopeOwner) entries.own_names_.insert(item.name);
  }
  for (const StateItem& item : inventory.items) {
    for (const std::string& entry : entries.Find(item)) entries.claimed_.insert(entry);
  }
  return entries;
}

std::string CheckpointEntries::FindPart(const StateItem& item, std::string_view suffix) const {
  const auto listed = manifest_.entries.find(item.key.WithSuffix(suffix));
  if (listed != manifest_.entries.end()) return listed->second;

  // Otherwise it goes by its name, unless the entry is known to be another's.
  std::string name = absl::StrCat(item.name, suffix);
  const auto other = keys_.find(name);
  if (item.key.owner == kScopeOwner || job_->KindOf(item.key.owner) == OwnerKind::kFunction)
    return other != keys_.end() && job_->HasJoined(other->second.owner) ? "" : name;
  // A loaded model may use the names of the Scope's own variables, or of those that are to come.
  const bool is_own = job_->KindOf(item.key.owner) == OwnerKind::kModel &&
                      (own_names_.contains(name) || (!item.needs_entry && job_->IsInLayer(name)));
  return other != keys_.end() || is_own ? "" : name;
}

std::vector<std::string> CheckpointEntries::Find(const StateItem& item) const {
  std::vector<std::string> found;
  for (const std::string_view suffix : PartsOf(item.node())) {
    if (!reader_.entries().contains(found.emplace_back(FindPart(item, suffix)))) return {};
  }
  return found;
}

// A checkpoint of format version 1 has neither tables nor loaded models, and must still be
// restored. So those are missed only on evidence that one was saved in their place.
bool CheckpointEntries::Misses(const StateItem& item) const {
  if (item.needs_entry) return true;
  if (IsMutableTable(item.node())) {
    return std::ranges::any_of(reader_.entries(), [&](const auto& each) {
      const auto key = keys_.find(each.first);
      return each.first.ends_with(PartsOf(item.node())[0]) && !claimed_.contains(each.first) &&
             (key == keys_.end() ? kScopeOwner : key->second.owner) == item.key.owner;
    });
  }
  return manifest_.owners.contains(item.key.owner) &&
         job_->KindOf(item.key.owner) == OwnerKind::kModel;
}

std::string CheckpointEntries::Mismatch(const StateItem& item,
                                        const std::vector<std::string>& entries) const {
  const std::vector<HandleType> types = TypesOf(item.node());
  for (size_t i = 0; i < types.size(); ++i) {
    const BundleReader::Entry& entry = reader_.entries().at(entries[i]);
    if (entry.dtype == types[i].dtype && entry.shape.IsCompatibleWith(types[i].shape)) continue;
    return absl::StrCat("'", entries[i], "' is ", entry.dtype, entry.shape, " there, but ",
                        types[i].dtype, types[i].shape, " here");
  }
  return "";
}

StatusOr<Tensor> CheckpointEntries::ReadRandomPositions() const {
  const auto found = reader_.entries().find(kRandomPositionsEntry);
  if (found == reader_.entries().end()) return Tensor::Zeros(DType::kInt64, {0, 2});
  if (found->second.dtype == DType::kInt64 && found->second.shape.IsCompatibleWith({-1, 2}))
    return reader_.Read(kRandomPositionsEntry);
  return DataLoss("'", kRandomPositionsEntry, "' is not a list of positions");
}

// One of a type that Runnel lacks can be no variable's.
StatusOr<Values> CheckpointEntries::ReadUnclaimed() const {
  Values values;
  for (const auto& [name, entry] : reader_.entries()) {
    if (claimed_.contains(name) || !IsValid(entry.dtype) || name == kManifestEntry ||
        name == kRandomPositionsEntry || name == "_CHECKPOINTABLE_OBJECT_GRAPH")
      continue;
    const auto key = keys_.find(name);
    RUNNEL_ASSIGN_OR_RETURN(values[key == keys_.end() ? StateKey{.name = name} : key->second],
                            reader_.Read(name));
  }
  return values;
}

}  // namespace runnel::training
