#include "runnel/cc/session/plugins.h"

#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel {

Status LoadPlugin(const std::string& path) { return LoadPluginFile(path); }

std::vector<std::string> LoadedPlugins() { return LoadedPluginNames(); }

}  // namespace runnel
