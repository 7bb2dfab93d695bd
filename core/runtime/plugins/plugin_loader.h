// Finds and loads plugins. A plugin is never unloaded. Thread-safe.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// Loading the same file again does nothing.
Status LoadPluginFile(const std::string& path);

// Loads the files, and the .so files of the folders, that RUNNEL_PLUGIN_PATH lists.
Status LoadPluginsFromEnvironment();

// Loads oneDNN's plugin, once. If that fails, it says why on standard error, once.
void LoadBundledPlugins();

std::vector<std::string> LoadedPluginNames();

}  // namespace runnel
