// Finds and loads plugins. A plugin is never unloaded. Thread-safe.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// Loading the same file again does nothing.
Status LoadPluginFile(const std::string& path);

// Loads the files, and the .so files of the folders, that RUNNEL_PLUGIN_PATH lists.
Status LoadPluginsFromEnvironment();

// Loads those, and oneDNN's plugin if that value of CompilerOptions::kernels needs it. Fails if the
// value names no plugin. "auto" does without oneDNN if it must, and says why on standard error,
// once.
Status LoadPluginsFor(std::string_view kernels);

std::vector<std::string> LoadedPluginNames();

}  // namespace runnel
