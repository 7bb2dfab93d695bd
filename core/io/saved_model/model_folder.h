// The files of a SavedModel's folder: replacing them in one step, and which a model may read.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"

namespace runnel {

// Makes these the folder's model. Whoever reads it, at any moment and after a kill too, finds the
// earlier model or this one, whole. The folder's other files stay.
Status InstallModel(const std::string& folder, const std::string& graph,
                    const NamedTensors& variables);

// Waits for any InstallModel, in any process, and holds off the next while the result lives.
std::shared_ptr<void> LockModelForReading(const std::string& folder);

// The real paths of those of a model's assets and checkpoint files that are its own; see OwnFileOf.
std::vector<std::string> LinkedFilesOf(const std::string& graph_file,
                                       const std::vector<std::string>& assets);

}  // namespace runnel
