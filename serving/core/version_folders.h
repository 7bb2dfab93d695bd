// What is on disk at a model's path.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "runnel/core/base/status.h"

namespace runnel::serving::internal {

// The paths of the folders in it whose names are numbers, highest first.
using VersionPaths = std::map<int64_t, std::string, std::greater<>>;
StatusOr<VersionPaths> ListVersions(const std::string& folder);

// A number that changes when the file does, or any file in the folder.
uint64_t Fingerprint(const std::string& path);

}  // namespace runnel::serving::internal
