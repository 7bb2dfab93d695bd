// Saves the state of a job into checkpoints, and restores it.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc/session/session.h"

namespace runnel::training {

struct JobInventory;

struct SaverOptions {
  // If unset, all that the job has when it is saved or restored: the global variables, those of the
  // loaded models that it has used, the tables, and how far its random ops have drawn.
  std::optional<std::vector<Variable>> variables = {};
  // How many checkpoints stay, of those whose prefixes differ only in the step. 0 keeps all.
  int max_to_keep = 5;
};

struct RestoreOptions {
  // Whether what the checkpoint lacks is left as it is, or starts afresh. Otherwise that is an
  // error.
  bool partial = false;
};

struct WarmStartOptions {
  // A variable's name in the checkpoint, or "" to leave the variable alone. By default, its own.
  std::function<std::string(const std::string& name)> rename = {};
  // Whether to leave alone one that has another type or shape there. Otherwise that is an error.
  bool skip_mismatched = false;
};

// The values that variables had at one moment. It shares their memory until they are next written.
class Snapshot {
 public:
  // As Saver::Save. Training may go on meanwhile.
  StatusOr<std::string> Save(const std::string& prefix, std::optional<int64_t> step = {}) const;

 private:
  friend class Saver;

  std::map<std::string, Tensor> values_;
  int max_to_keep_ = 0;
};

// Saves and restores the state of a job, by name, in TensorFlow's checkpoint format. Thread-safe.
class Saver {
 public:
  explicit Saver(const Scope& scope, const SaverOptions& options = {},
                 Location location = Location::current());

  // Writes the checkpoint "prefix", or "prefix-step", makes it its folder's latest and returns its
  // path. If this fails or the process is killed, the folder still has a whole latest checkpoint,
  // the earlier or the new. Call it between steps: it does not wait for other threads' runs.
  StatusOr<std::string> Save(const Session& session, const std::string& prefix,
                             std::optional<int64_t> step = {}) const;

  // Restores every variable, which also initializes it, or fails and changes none. One that is no
  // weight and was made after the Saver, as an optimizer's may be, can be missing. `path` may be
  // a folder, for its latest checkpoint.
  Status Restore(const Session& session, const std::string& path,
                 const RestoreOptions& options = {}) const;

  // The first half of Save, which takes next to no time.
  StatusOr<Snapshot> Capture(const Session& session) const;

  // Restores the folder's latest checkpoint and returns its path. If that is damaged, it warns and
  // takes the one before. NOT_FOUND if there is none, and DATA_LOSS if all are damaged.
  StatusOr<std::string> RestoreLatest(const Session& session, const std::string& folder,
                                      const RestoreOptions& options = {}) const;

  // Restores those variables that the checkpoint has, and returns their names. None is an error.
  // `path` may be a folder, for its latest checkpoint. In a graph, it leaves alone those that were
  // made after the Saver.
  StatusOr<std::vector<std::string>> WarmStart(const Session& session, const std::string& path,
                                               const WarmStartOptions& options = {}) const;

  // The same for an eager Scope. Unless the options list variables, restored values for those that
  // do not exist yet, as of layers, optimizers and loaded models before their first call, wait
  // until then. A weight that finds none is then an error of the Scope. A warm start sets only
  // those that exist. After a training step has failed, nothing is saved until the Scope's status
  // is taken.
  StatusOr<std::string> Save(const std::string& prefix, std::optional<int64_t> step = {}) const;
  Status Restore(const std::string& path, const RestoreOptions& options = {}) const;
  StatusOr<Snapshot> Capture() const;
  StatusOr<std::string> RestoreLatest(const std::string& folder,
                                      const RestoreOptions& options = {}) const;
  StatusOr<std::vector<std::string>> WarmStart(const std::string& path,
                                               const WarmStartOptions& options = {}) const;

 private:
  // In each, the session is null for an eager Scope.
  StatusOr<JobInventory> InventoryFor(const Session* session) const;
  StatusOr<Snapshot> CaptureFrom(const Session* session) const;
  Status RestoreInto(const Session* session, const std::string& path, const RestoreOptions& options,
                     bool* is_damaged = nullptr) const;
  StatusOr<std::string> RestoreLatestInto(const Session* session, const std::string& folder,
                                          const RestoreOptions& options) const;
  StatusOr<std::vector<std::string>> WarmStartInto(const Session* session, const std::string& path,
                                                   const WarmStartOptions& options) const;

  Scope scope_;
  bool covers_all_;
  // Those that were listed, or else the global ones when it was made.
  std::vector<Variable> variables_;
  Status mistake_;
  int max_to_keep_;
};

// The path of the folder's latest checkpoint. NOT_FOUND if it has none; DATA_LOSS if its state file
// is damaged, or names a checkpoint that is gone.
StatusOr<std::string> LatestCheckpoint(const std::string& folder);

}  // namespace runnel::training
