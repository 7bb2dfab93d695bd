// Finds what a session's target names.

#pragma once

#include <memory>
#include <string>

#include "runnel/core/base/status.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel::internal {

// Fresh resources for the empty target, or a local server's.
StatusOr<std::shared_ptr<ResourceManager>> ResourcesOfTarget(const std::string& target);

}  // namespace runnel::internal
