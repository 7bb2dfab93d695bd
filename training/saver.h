#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc/session.h"

namespace runnel::training {

struct SaverOptions {
  // If unset, the global variables: in a graph those created so far, and eagerly those of the
  // moment.
  std::optional<std::vector<Variable>> variables = {};
  // How many checkpoints stay, of those whose prefixes differ only in the step. 0 keeps all.
  int max_to_keep = 5;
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

// Saves and restores variables, by name, in TensorFlow's checkpoint format. Thread-safe.
class Saver {
 public:
  explicit Saver(const Scope& scope, const SaverOptions& options = {},
                 Location location = Location::current());

  // Writes the checkpoint "prefix", or "prefix-step", makes it its folder's latest and returns its
  // path. If this fails or the process is killed, the folder still has a whole latest checkpoint,
  // the earlier or the new. Call it between steps: it does not wait for other threads' runs.
  StatusOr<std::string> Save(const Session& session, const std::string& prefix,
                             std::optional<int64_t> step = {}) const;

  // Restores every variable, which also initializes it, or fails and changes none.
  Status Restore(const Session& session, const std::string& path) const;

  // The first half of Save, which takes next to no time.
  StatusOr<Snapshot> Capture(const Session& session) const;

  // Restores the folder's latest checkpoint and returns its path. If that is damaged, it warns and
  // takes the one before. NOT_FOUND if there is none, and DATA_LOSS if all are damaged.
  StatusOr<std::string> RestoreLatest(const Session& session, const std::string& folder) const;

  // Restores those variables that the checkpoint has, and returns their names. None is an error.
  // `path` may be a folder, for its latest checkpoint.
  StatusOr<std::vector<std::string>> WarmStart(const Session& session, const std::string& path,
                                               const WarmStartOptions& options = {}) const;

  // The same for an eager Scope. Unless the options list variables, restored values for those that
  // do not exist yet, as of layers and optimizers before their first call, wait until they are
  // created. A warm start sets only those that exist.
  StatusOr<std::string> Save(const std::string& prefix, std::optional<int64_t> step = {}) const;
  Status Restore(const std::string& path) const;
  StatusOr<Snapshot> Capture() const;
  StatusOr<std::string> RestoreLatest(const std::string& folder) const;
  StatusOr<std::vector<std::string>> WarmStart(const std::string& path,
                                               const WarmStartOptions& options = {}) const;

 private:
  // In each, the session is null for an eager Scope.
  StatusOr<std::vector<Variable>> VariablesFor(const Session* session) const;
  Status Assign(const Session* session, const std::map<std::string, Tensor>& values) const;
  Status RestoreInto(const Session* session, const std::string& path,
                     bool* is_damaged = nullptr) const;
  StatusOr<std::string> RestoreLatestInto(const Session* session, const std::string& folder) const;
  StatusOr<std::vector<std::string>> WarmStartInto(const Session* session, const std::string& path,
                                                   const WarmStartOptions& options) const;

  Scope scope_;
  bool covers_all_;
  std::vector<Variable> variables_;
  // For each, a placeholder and the op that assigns it.
  std::vector<Output> restored_values_;
  std::vector<Operation> assignments_;
  Operation restore_all_;
  int max_to_keep_;
};

// The path of the folder's latest checkpoint. NOT_FOUND if it has none; DATA_LOSS if its state file
// is damaged, or names a checkpoint that is gone.
StatusOr<std::string> LatestCheckpoint(const std::string& folder);

}  // namespace runnel::training
