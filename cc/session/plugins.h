// Plugins: shared objects that add ops and kernels. oneDNN's is loaded with the first session that
// uses plugins, and so are those that the variable RUNNEL_PLUGIN_PATH lists.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// Loads a plugin for the rest of the process. Plans made afterwards prefer its kernels. Loading
// the same file again does nothing.
Status LoadPlugin(const std::string& path);

// The names of the plugins loaded so far.
std::vector<std::string> LoadedPlugins();

}  // namespace runnel
