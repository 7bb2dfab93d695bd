// The files that a graph may read. A model comes from anywhere, so it gets none by default.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// PERMISSION_DENIED unless `path`, with its links followed, lies under one of the folders.
Status CheckReadable(const std::string& path, const std::vector<std::string>& folders);

// Build tools and download caches make each file of a model a link. This gives the real path of the
// file `name`, in the folder of `model_file`, if it is the model's own wherever it leads: it stands
// where it would beside the real model file, or with that in a cache's folder of "blobs".
std::optional<std::string> OwnFileOf(const std::string& model_file, const std::string& name);

// The absolute path with links followed, as far as it exists.
StatusOr<std::string> RealPath(const std::string& path);

}  // namespace runnel
