#include "runnel/core/io/checkpoint/checkpoint_folder.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/checkpoint/checkpoint_state.h"

namespace runnel {
namespace {

// In the name of a checkpoint that stands in while its real prefix is being replaced.
constexpr std::string_view kStandInMark = ".runnel-stand-in";

// An empty file beside a checkpoint that is being written, until that is committed. It tells the
// remains of an interrupted save from a checkpoint that someone copied into the folder.
constexpr std::string_view kPendingSuffix = ".runnel-pending";

bool IsStandIn(std::string_view name) { return name.find(kStandInMark) != std::string_view::npos; }

// "model.ckpt" for "model.ckpt-120".
std::string_view SeriesOf(std::string_view name) {
  const size_t dash = name.find_last_not_of("0123456789");
  const bool has_step =
      dash != std::string_view::npos && dash + 1 < name.size() && name[dash] == '-';
  return has_step ? name.substr(0, dash) : name;
}

// We write bare names. TensorFlow writes absolute paths, which are stale once the folder is moved
// or copied, so a checkpoint of that name in the folder itself comes first.
std::string Localized(const std::string& folder, const std::string& path) {
  const bool is_here = path.starts_with('/') && BundleExists(JoinPath(folder, BaseName(path)));
  return is_here ? BaseName(path) : path;
}

std::string_view RealName(std::string_view name) { return name.substr(0, name.find(kStandInMark)); }

// Oldest first.
StatusOr<CheckpointList> ScanForCheckpoints(const std::string& folder) {
  CheckpointList names;
  if (!PathExists(folder)) return names;
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFolder(folder));
  for (std::string_view name : files) {
    if (absl::ConsumeSuffix(&name, ".index") && !IsStandIn(name) && !name.starts_with('.') &&
        !PathExists(JoinPath(folder, absl::StrCat(name, kPendingSuffix)))) {
      names.emplace_back(name);
    }
  }
  std::ranges::sort(names, {}, [](const std::string& name) {
    int64_t step = 0;
    const bool has_step = absl::SimpleAtoi(name.substr(name.rfind('-') + 1), &step);
    return std::pair(has_step ? step : -1, name);
  });
  return names;
}

bool BundleHolds(const std::string& prefix, const NamedTensors& tensors) {
  const StatusOr<BundleReader> reader = BundleReader::Open(prefix);
  return reader.ok() && reader->entries().size() == tensors.size() &&
         std::ranges::all_of(tensors, [&](const auto& named) {
           const StatusOr<Tensor> stored = reader->Read(named.first);
           return stored.ok() && SameBits(*stored, named.second);
         });
}

class Transaction {
 public:
  explicit Transaction(std::string folder) : folder_(std::move(folder)) {}

  Status Save(const std::string& name, const NamedTensors& tensors, int keep) {
    // A damaged state file is no reason to lose new work, nor to delete what it may have listed.
    const Status loaded = LoadList();
    if (loaded.code() != StatusCode::kDataLoss) {
      RUNNEL_RETURN_IF_ERROR(loaded.ok() ? SweepLeftovers() : loaded);
    }
    const std::string pending = absl::StrCat(PathOf(name), kPendingSuffix);
    if (!BundleHolds(PathOf(name), tensors)) {
      // A bundle is two files, which cannot be replaced at once.
      if (BundleExists(PathOf(name))) RUNNEL_RETURN_IF_ERROR(CommitStandIn(name, tensors));
      RUNNEL_RETURN_IF_ERROR(WriteFileAtomically(pending, ""));
      RUNNEL_RETURN_IF_ERROR(WriteBundle(PathOf(name), tensors));
    }
    RUNNEL_RETURN_IF_ERROR(Commit(name));
    RUNNEL_RETURN_IF_ERROR(RemoveFile(pending));
    return Prune(SeriesOf(name), keep);
  }

 private:
  std::string PathOf(const std::string& name) const { return JoinPath(folder_, name); }

  Status LoadList() {
    RUNNEL_ASSIGN_OR_RETURN(const CheckpointList stored, ReadCheckpointState(folder_));
    for (const std::string& path : stored) {
      const std::string name = Localized(folder_, path);
      std::erase(list_, name);
      if (BundleExists(PathOf(name))) {
        list_.push_back(name);
      } else if (name == BaseName(name) && &path != &stored.back()) {
        RUNNEL_RETURN_IF_ERROR(RemoveBundle(PathOf(name)));  // What an interrupted Prune left.
      }
    }
    return OkStatus();
  }

  Status SweepLeftovers() const {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFolder(folder_));
    for (const std::string& file : files) {
      const std::string checkpoint = file.substr(0, file.rfind('.'));
      const bool is_listed = std::ranges::count(list_, checkpoint) > 0;
      const bool is_pending = file.ends_with(kPendingSuffix);
      if (is_pending && !is_listed) RUNNEL_RETURN_IF_ERROR(RemoveBundle(PathOf(checkpoint)));
      if (file.ends_with(kUnfinishedSuffix)) RemoveIfAbandoned(PathOf(file));
      if (is_pending || (IsStandIn(file) && !is_listed)) {
        RUNNEL_RETURN_IF_ERROR(RemoveFile(PathOf(file)));
      }
    }
    return OkStatus();
  }

  Status Commit(const std::string& name) {
    std::erase(list_, name);
    list_.push_back(name);
    return WriteCheckpointState(folder_, list_);
  }

  Status CommitStandIn(const std::string& name, const NamedTensors& tensors) {
    std::string stand_in = absl::StrCat(name, kStandInMark);
    while (std::ranges::count(list_, stand_in) > 0) stand_in += '_';
    RUNNEL_RETURN_IF_ERROR(WriteBundle(PathOf(stand_in), tensors));
    return Commit(stand_in);
  }

  // Files go before their entries, so that an interruption cannot leave any that nothing lists.
  Status Prune(std::string_view series, int keep) {
    CheckpointList kept;
    int newer_in_series = 0;
    for (size_t i = list_.size(); i-- > 0;) {
      const std::string& name = list_[i];
      const bool is_surplus = SeriesOf(name) == series && ++newer_in_series > keep && keep > 0;
      if (name == BaseName(name) && (is_surplus || IsStandIn(name))) {
        RUNNEL_RETURN_IF_ERROR(RemoveBundle(PathOf(name)));
      } else {
        kept.push_back(name);
      }
    }
    if (kept.size() == list_.size()) return OkStatus();
    return WriteCheckpointState(folder_, {kept.rbegin(), kept.rend()});
  }

  const std::string folder_;
  CheckpointList list_;
};

}  // namespace

Status SaveCheckpoint(const std::string& prefix, const NamedTensors& tensors, int keep) {
  const std::string name = BaseName(prefix);
  if (name.empty() || IsStandIn(name)) {
    return InvalidArgument("'", prefix,
                           "' is not a checkpoint's prefix, such as FOLDER/model.ckpt");
  }
  const std::string folder = FolderOf(prefix);
  RUNNEL_RETURN_IF_ERROR(CreateFolder(folder));
  RUNNEL_ASSIGN_OR_RETURN(const File lock, File::LockFolder(folder));
  return Transaction(folder).Save(name, tensors, keep);
}

StatusOr<std::string> FindLatestCheckpoint(const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointList list, ReadCheckpointState(folder));
  if (list.empty()) return NotFound("there is no checkpoint in ", folder);
  std::string prefix = JoinPath(folder, Localized(folder, list.back()));
  if (BundleExists(prefix)) return prefix;
  return DataLoss("the latest checkpoint in ", folder, " is ", list.back(), ", but ", prefix,
                  ".index is missing");
}

StatusOr<RecoveryCandidates> FindCheckpoints(const std::string& folder) {
  const StatusOr<CheckpointList> stored = ReadCheckpointState(folder);
  if (!stored.ok() && stored.status().code() != StatusCode::kDataLoss) return stored.status();
  const bool is_listed = stored.ok() && !stored->empty();
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointList list,
                          is_listed ? stored : ScanForCheckpoints(folder));
  if (list.empty())
    return stored.ok() ? NotFound("there is no checkpoint in ", folder) : stored.status();
  const std::string latest = BaseName(list.back());
  std::vector<std::string> prefixes;
  for (size_t i = list.size(); i-- > 0;) {
    const std::string prefix = JoinPath(folder, Localized(folder, list[i]));
    if (SeriesOf(RealName(BaseName(prefix))) == SeriesOf(RealName(latest)) &&
        std::ranges::count(prefixes, prefix) == 0) {
      prefixes.push_back(prefix);
    }
  }
  const bool is_lost = stored.ok() && stored->empty();
  return RecoveryCandidates{prefixes,
                            is_lost ? DataLoss(folder, " has no state file") : stored.status()};
}

}  // namespace runnel
