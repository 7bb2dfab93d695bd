#pragma once

#include <cstdint>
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

  // The same two for an eager Scope. Unless the options list variables, values for those that do
  // not exist yet, as of layers and optimizers before their first call, wait until they are
  // created.
  StatusOr<std::string> Save(const std::string& prefix, std::optional<int64_t> step = {}) const;
  Status Restore(const std::string& path) const;

 private:
  Status CheckUsable(bool has_session) const;
  std::vector<Variable> EagerVariables() const;

  Scope scope_;
  bool covers_all_;
  std::vector<Variable> variables_;
  // A placeholder for each.
  std::vector<Output> restored_values_;
  Operation restore_all_;
  int max_to_keep_;
};

// The path of the folder's latest checkpoint. NOT_FOUND if it has none; DATA_LOSS if its state file
// is damaged, or names a checkpoint that is gone.
StatusOr<std::string> LatestCheckpoint(const std::string& folder);

}  // namespace runnel::training
