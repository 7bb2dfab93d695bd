#include "runnel/training/checkpoint/saver.h"

#include <absl/strings/str_join.h>

#include "runnel/cc/session/session_access.h"
#include "runnel/cc/variables/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/warning.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/io/checkpoint/checkpoint_folder.h"
#include "runnel/training/checkpoint/checkpoint_entries.h"

namespace runnel::training {
namespace {

using internal::JobState;
using internal::ScopeState;

// What a restore is going to set. Nothing changes until all of it has been checked and read.
class Assignment {
 public:
  explicit Assignment(const CheckpointEntries& checkpoint) : checkpoint_(checkpoint) {}

  void Add(const StateItem& item, const std::vector<std::string>& entries) {
    Note(StatusCode::kInvalidArgument, checkpoint_.Mismatch(item, entries));
    // Tables go first, since one that is full already can refuse.
    const bool is_table = IsTableHandle(item.node());
    handles_.insert(is_table ? handles_.begin() : handles_.end(), &item.node());
    entries_.insert(is_table ? entries_.begin() : entries_.end(), entries.begin(), entries.end());
  }

  void AddMissing(const StateItem& item) {
    Note(StatusCode::kNotFound, absl::StrCat("'", item.name, "' is missing"));
  }

  // Lists everything that is missing or does not fit.
  Status CheckFit(const std::string& path) const {
    return Status(code_, absl::StrJoin(problems_, "; "))
        .WithContext("the checkpoint " + path + " does not fit");
  }

  Status Read() {
    for (const std::string& entry : entries_) {
      RUNNEL_ASSIGN_OR_RETURN(values_.emplace_back(), checkpoint_.reader().Read(entry));
    }
    return OkStatus();
  }

  Status Apply(const JobInventory& inventory) const {
    return inventory.store.Assign(handles_, values_);
  }

 private:
  void Note(StatusCode code, const std::string& problem) {
    if (problem.empty()) return;
    if (problems_.empty()) code_ = code;
    problems_.push_back(problem);
  }

  const CheckpointEntries& checkpoint_;
  std::vector<const Node*> handles_;
  std::vector<std::string> entries_;
  std::vector<Tensor> values_;
  StatusCode code_ = StatusCode::kOk;
  std::vector<std::string> problems_;
};

// Other errors, such as a lack of permission or of memory, say nothing about the checkpoint.
bool MeansDamage(const Status& status) {
  return status.code() == StatusCode::kDataLoss || status.code() == StatusCode::kNotFound;
}

// A folder stands for its latest checkpoint.
StatusOr<std::string> PrefixOf(const std::string& path) {
  if (BundleExists(path)) return path;
  if (IsFolder(path)) return LatestCheckpoint(path);
  // The reader explains a file, such as an index that was given in place of its prefix.
  if (PathExists(path)) return path;
  return NotFound("there is no folder or checkpoint at ", path, ", which would have the file ",
                  path, ".index");
}

}  // namespace

StatusOr<std::string> Snapshot::Save(const std::string& prefix, std::optional<int64_t> step) const {
  if (step && *step < 0) return InvalidArgument("a checkpoint's step must not be ", *step);
  std::string path = step ? absl::StrCat(prefix, "-", *step) : prefix;
  RUNNEL_RETURN_IF_ERROR(
      CatchExceptions([&] { return SaveCheckpoint(path, values_, max_to_keep_); }));
  return path;
}

Saver::Saver(const Scope& scope, const SaverOptions& options, Location location)
    : scope_(internal::ScopeState::Of(scope.At(location)).Root()),
      covers_all_(!options.variables),
      variables_(options.variables ? *options.variables : GlobalVariables(scope)),
      max_to_keep_(options.max_to_keep) {
  if (max_to_keep_ < 0) mistake_ = InvalidArgument("max_to_keep must not be negative");
  if (mistake_.ok() && !covers_all_) mistake_ = JobInventory::CheckListed(scope_, variables_);
  if (!mistake_.ok()) mistake_ = scope_.Fail(mistake_).status();
}

StatusOr<JobInventory> Saver::InventoryFor(const Session* session) const {
  RUNNEL_RETURN_IF_ERROR(mistake_);
  if ((session != nullptr) == scope_.is_eager()) {
    return InvalidArgument(scope_.is_eager() ? "an eager Scope's Saver takes no Session"
                                             : "a graph's Saver needs a Session");
  }
  if (session != nullptr) {
    if (internal::SessionAccess::GraphOf(*session) != ScopeState::Of(scope_).builder->graph())
      return InvalidArgument("the Saver belongs to another graph than the session's");
    RUNNEL_RETURN_IF_ERROR(scope_.status());
  }
  return covers_all_ ? JobInventory::OfAll(scope_, session, variables_)
                     : JobInventory::OfListed(scope_, session, variables_);
}

StatusOr<Snapshot> Saver::CaptureFrom(const Session* session) const {
  return CatchExceptions([&]() -> StatusOr<Snapshot> {
    RUNNEL_ASSIGN_OR_RETURN(JobInventory inventory, InventoryFor(session));
    RUNNEL_RETURN_IF_ERROR(session != nullptr
                               ? internal::SessionAccess::AutoInitialize(*session, {}, {}, {})
                               : ScopeState::Of(scope_).root_state->CheckNoStepFailed());
    Snapshot snapshot;
    snapshot.max_to_keep_ = max_to_keep_;
    RUNNEL_ASSIGN_OR_RETURN(snapshot.values_,
                            CaptureEntries(scope_, std::move(inventory), covers_all_));
    return snapshot;
  });
}

StatusOr<Snapshot> Saver::Capture(const Session& session) const { return CaptureFrom(&session); }

StatusOr<Snapshot> Saver::Capture() const { return CaptureFrom(nullptr); }

StatusOr<std::string> Saver::Save(const Session& session, const std::string& prefix,
                                  std::optional<int64_t> step) const {
  RUNNEL_ASSIGN_OR_RETURN(const Snapshot snapshot, Capture(session));
  return snapshot.Save(prefix, step);
}

StatusOr<std::string> Saver::Save(const std::string& prefix, std::optional<int64_t> step) const {
  RUNNEL_ASSIGN_OR_RETURN(const Snapshot snapshot, Capture());
  return snapshot.Save(prefix, step);
}

Status Saver::RestoreInto(const Session* session, const std::string& path,
                          const RestoreOptions& options, bool* is_damaged) const {
  RUNNEL_ASSIGN_OR_RETURN(const JobInventory inventory, InventoryFor(session));
  const ScopeState& root = ScopeState::Of(scope_);
  JobState& job = root.root_state->job_state();
  const auto read = [&](const Status& status) {
    if (is_damaged != nullptr) *is_damaged = MeansDamage(status);
    return status;
  };
  return CatchExceptions([&] {
    const StatusOr<CheckpointEntries> checkpoint = CheckpointEntries::Open(path, job, inventory);
    RUNNEL_RETURN_IF_ERROR(read(checkpoint.status()));
    Assignment assignment(*checkpoint);
    for (const StateItem& item : inventory.items) {
      const std::vector<std::string> entries = checkpoint->Find(item);
      if (!entries.empty()) assignment.Add(item, entries);
      if (entries.empty() && !options.partial && checkpoint->Misses(item))
        assignment.AddMissing(item);
    }
    RUNNEL_RETURN_IF_ERROR(assignment.CheckFit(path));
    RUNNEL_RETURN_IF_ERROR(read(assignment.Read()));
    const StatusOr<Tensor> positions = checkpoint->ReadRandomPositions();
    RUNNEL_RETURN_IF_ERROR(read(positions.status()));
    const bool keeps_the_rest = covers_all_ && session == nullptr;
    StatusOr<std::map<internal::StateKey, Tensor>> rest = std::map<internal::StateKey, Tensor>();
    if (keeps_the_rest) rest = checkpoint->ReadUnclaimed();
    RUNNEL_RETURN_IF_ERROR(read(rest.status()));

    RUNNEL_RETURN_IF_ERROR(assignment.Apply(inventory));
    if (keeps_the_rest) {
      job.SetRestored({path, checkpoint->manifest(), std::move(*rest), options.partial});
      if (job.Awaits(internal::OwnerKind::kModel)) internal::Guests::Expect(root.builder);
    }
    return inventory.store.SetRandomPositions(inventory.random_devices, *positions);
  });
}

Status Saver::Restore(const Session& session, const std::string& path,
                      const RestoreOptions& options) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::string prefix, PrefixOf(path));
  return RestoreInto(&session, prefix, options);
}

Status Saver::Restore(const std::string& path, const RestoreOptions& options) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::string prefix, PrefixOf(path));
  return RestoreInto(nullptr, prefix, options);
}

StatusOr<std::string> Saver::RestoreLatestInto(const Session* session, const std::string& folder,
                                               const RestoreOptions& options) const {
  // NOT_FOUND would have the caller start afresh.
  if (!IsFolder(folder) && BundleExists(folder)) {
    return InvalidArgument(folder, " is a checkpoint, not a folder; give it to Restore, or give ",
                           "RestoreLatest the folder that it is in");
  }
  RUNNEL_ASSIGN_OR_RETURN(const RecoveryCandidates candidates, FindCheckpoints(folder));
  std::string damage(candidates.state_error.message());
  for (const std::string& path : candidates.prefixes) {
    bool is_damaged = false;
    const Status status = RestoreInto(session, path, options, &is_damaged);
    if (status.ok() && !damage.empty()) Warn(absl::StrCat(damage, "; restored ", path));
    if (status.ok()) return path;
    if (!is_damaged) return status;
    absl::StrAppend(&damage, damage.empty() ? "" : "; ", "the checkpoint ", path, " is damaged (",
                    status.message(), ")");
  }
  return DataLoss("no checkpoint in ", folder, " can be restored: ", damage);
}

StatusOr<std::string> Saver::RestoreLatest(const Session& session, const std::string& folder,
                                           const RestoreOptions& options) const {
  return RestoreLatestInto(&session, folder, options);
}

StatusOr<std::string> Saver::RestoreLatest(const std::string& folder,
                                           const RestoreOptions& options) const {
  return RestoreLatestInto(nullptr, folder, options);
}

StatusOr<std::vector<std::string>> Saver::WarmStartInto(const Session* session,
                                                        const std::string& path,
                                                        const WarmStartOptions& options) const {
  RUNNEL_ASSIGN_OR_RETURN(JobInventory inventory, InventoryFor(session));
  std::erase_if(inventory.items, [](const StateItem& item) {
    return item.is_later || !IsVariableHandle(item.node());
  });
  RUNNEL_ASSIGN_OR_RETURN(const std::string prefix, PrefixOf(path));
  return CatchExceptions([&]() -> StatusOr<std::vector<std::string>> {
    RUNNEL_ASSIGN_OR_RETURN(
        const CheckpointEntries checkpoint,
        CheckpointEntries::Open(prefix, ScopeState::Of(scope_).root_state->job_state(), inventory));
    Assignment assignment(checkpoint);
    std::vector<std::string> names;
    for (const StateItem& item : inventory.items) {
      const std::vector<std::string> entries =
          options.rename ? std::vector{options.rename(item.name)} : checkpoint.Find(item);
      if (entries.empty() || !checkpoint.reader().entries().contains(entries[0]) ||
          (options.skip_mismatched && !checkpoint.Mismatch(item, entries).empty()))
        continue;
      assignment.Add(item, entries);
      names.push_back(item.name);
    }
    if (names.empty()) return NotFound("the checkpoint ", prefix, " has none of the variables");
    RUNNEL_RETURN_IF_ERROR(assignment.CheckFit(prefix));
    RUNNEL_RETURN_IF_ERROR(assignment.Read());
    RUNNEL_RETURN_IF_ERROR(assignment.Apply(inventory));
    return names;
  });
}

StatusOr<std::vector<std::string>> Saver::WarmStart(const Session& session, const std::string& path,
                                                    const WarmStartOptions& options) const {
  return WarmStartInto(&session, path, options);
}

StatusOr<std::vector<std::string>> Saver::WarmStart(const std::string& path,
                                                    const WarmStartOptions& options) const {
  return WarmStartInto(nullptr, path, options);
}

StatusOr<std::string> LatestCheckpoint(const std::string& folder) {
  return FindLatestCheckpoint(folder);
}

}  // namespace runnel::training
