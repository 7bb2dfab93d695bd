#pragma once

#include <string>

#include "runnel/core/base/status.h"

namespace runnel {

// Loads a shared object for good, and returns its dlopen handle.
StatusOr<void*> OpenSharedObject(const std::string& path);

// A file that Runnel's build makes, given by its path in the workspace. It is looked for beside the
// program, in its ../lib, beside the library that holds this code, and in Bazel's runfiles.
StatusOr<std::string> FindBundledFile(const std::string& path);

// Loads such a file, and returns the address of one of its functions.
StatusOr<void*> BundledFunction(const std::string& path, const char* name);

}  // namespace runnel
