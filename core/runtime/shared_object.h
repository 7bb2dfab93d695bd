#pragma once

#include <string>

#include "runnel/core/base/status.h"

namespace runnel {

// Loads a shared object for good, and returns its dlopen handle.
StatusOr<void*> OpenSharedObject(const std::string& path);

}  // namespace runnel
