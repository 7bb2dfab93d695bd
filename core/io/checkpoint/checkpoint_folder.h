// A folder of checkpoints. Replacing its state file is the one step that commits a save, so a save
// that is interrupted anywhere leaves a latest checkpoint that is whole: the old one or the new.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/io/checkpoint/tensor_bundle.h"

namespace runnel {

// Writes the tensors at `prefix` and makes that the latest checkpoint of its folder. Of those whose
// names differ from it only in a final "-NUMBER", the newest `keep` stay; 0 keeps all. Saves to one
// folder take turns, across processes too.
Status SaveCheckpoint(const std::string& prefix, const NamedTensors& tensors, int keep);

// The prefix of the latest. NOT_FOUND means that none was ever committed; if the state file is
// damaged or names one that is gone, that is DATA_LOSS.
StatusOr<std::string> FindLatestCheckpoint(const std::string& folder);

struct RecoveryCandidates {
  // Newest first: the latest, and the earlier ones of its series.
  std::vector<std::string> prefixes;
  // If the state file is lost or damaged, this says so, and they were found by their names.
  Status state_error;
};

// NOT_FOUND means that there is nothing to lose by starting afresh.
StatusOr<RecoveryCandidates> FindCheckpoints(const std::string& folder);

}  // namespace runnel
