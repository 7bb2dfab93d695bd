// The files that a graph may read. A model comes from anywhere, so it gets none by default.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// PERMISSION_DENIED unless `path`, with its links followed, lies under one of the folders.
Status CheckReadable(const std::string& path, const std::vector<std::string>& folders);

// The absolute path with links followed, as far as it exists.
StatusOr<std::string> RealPath(const std::string& path);

}  // namespace runnel
