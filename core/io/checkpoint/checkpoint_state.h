// The file named "checkpoint", which says which of a folder's checkpoints count.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// Paths as the file has them, oldest first. The last is the latest.
using CheckpointList = std::vector<std::string>;

// Empty if the folder has no such file; DATA_LOSS if it has a damaged one.
StatusOr<CheckpointList> ReadCheckpointState(const std::string& folder);

// Atomic. The list must not be empty.
Status WriteCheckpointState(const std::string& folder, const CheckpointList& checkpoints);

}  // namespace runnel
