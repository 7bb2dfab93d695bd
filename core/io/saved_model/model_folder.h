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

// Build tools and download caches make each file of a model a link. This gives those of its assets
// and its checkpoint that lead outside its folder and are its own all the same: each stands where
// it would beside the real saved_model.pb, or with that in a cache's folder of "blobs".
StatusOr<std::vector<std::string>> LinkedFilesOf(const std::string& graph_file,
                                                 const std::vector<std::string>& assets);

}  // namespace runnel
