#include "runnel/core/runtime/plugins/plugin_loader.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/runtime/plugins/plugin_registrar.h"
#include "runnel/core/runtime/plugins/shared_object.h"

namespace runnel {
namespace {

constexpr std::string_view kOneDnn = "onednn";

struct LoadedPlugins {
  std::mutex mutex;
  std::map<std::string, void*> handles_by_name;
};

LoadedPlugins& Loaded() {
  static auto* const kLoaded = new LoadedPlugins;
  return *kLoaded;
}

StatusOr<const RunnelPlugin*> Describe(void* handle) {
  const auto entry =
      reinterpret_cast<decltype(&RunnelPluginEntry)>(dlsym(handle, "RunnelPluginEntry"));
  if (entry == nullptr) return InvalidArgument("it does not export RunnelPluginEntry");
  const RunnelPlugin* plugin = entry(&PluginHostTable());
  if (plugin != nullptr && plugin->abi_version > RUNNEL_ABI_VERSION) {
    return FailedPrecondition("it was built for version ", plugin->abi_version,
                              " of the plugin ABI, and this Runnel has version ",
                              RUNNEL_ABI_VERSION, "; upgrade Runnel or rebuild the plugin");
  }
  if (plugin == nullptr || plugin->struct_size < sizeof(RunnelPlugin) || plugin->name == nullptr ||
      plugin->initialize == nullptr) {
    return InvalidArgument("RunnelPluginEntry did not return a complete RunnelPlugin");
  }
  return plugin;
}

Status OpenAndRegister(const std::string& path, KernelSource source) {
  LoadedPlugins& loaded = Loaded();
  const std::lock_guard lock(loaded.mutex);
  RUNNEL_ASSIGN_OR_RETURN(void* const handle, OpenSharedObject(path));
  // Its entry point is not called again: its kernels may be running.
  for (const auto& [name, known] : loaded.handles_by_name) {
    if (known == handle) return OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const RunnelPlugin* plugin, Describe(handle));
  if (loaded.handles_by_name.contains(plugin->name)) {
    return AlreadyExists("another plugin named '", plugin->name, "' is loaded");
  }
  RUNNEL_RETURN_IF_ERROR(RegisterPlugin(*plugin, source));
  loaded.handles_by_name.emplace(plugin->name, handle);
  return OkStatus();
}

Status Load(const std::string& path, KernelSource source) {
  return OpenAndRegister(path, source).WithContext("cannot load the plugin " + path);
}

Status LoadFileOrFolder(const std::string& path) {
  StatusOr<std::vector<std::string>> names = ListFolder(path);
  if (!names.ok()) return LoadPluginFile(path);
  std::ranges::sort(*names);
  for (const std::string& name : *names) {
    if (name.ends_with(".so")) RUNNEL_RETURN_IF_ERROR(LoadPluginFile(JoinPath(path, name)));
  }
  return OkStatus();
}

Status LoadOneDnn() {
  if (std::ranges::count(LoadedPluginNames(), kOneDnn) > 0) return OkStatus();
  // Its code takes half of this. Running out while it is being loaded would end the process.
  constexpr size_t kAddressBytes = size_t{128} << 20;
  void* const space = mmap(nullptr, kAddressBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) return ResourceExhausted("the limit on the address space is too low");
  munmap(space, kAddressBytes);
  RUNNEL_ASSIGN_OR_RETURN(const std::string path,
                          FindBundledFile("plugins/onednn/librunnel_onednn.so"));
  return Load(path, KernelSource::kBundledPlugin);
}

void LoadOneDnnOrWarn() {
#ifdef __x86_64__  // The plugin is built for no other CPU.
  if (const Status status = CatchExceptions(LoadOneDnn); !status.ok()) {
    std::fprintf(stderr, "runnel: warning: running without oneDNN, which is slower: %s\n",
                 std::string(status.message()).c_str());
  }
#endif
}

}  // namespace

Status LoadPluginFile(const std::string& path) { return Load(path, KernelSource::kUserPlugin); }

Status LoadPluginsFromEnvironment() {
  const char* paths = std::getenv("RUNNEL_PLUGIN_PATH");
  if (paths == nullptr) return OkStatus();
  for (const std::string_view path : absl::StrSplit(paths, ':', absl::SkipEmpty())) {
    RUNNEL_RETURN_IF_ERROR(LoadFileOrFolder(std::string(path)).WithContext("RUNNEL_PLUGIN_PATH"));
  }
  return OkStatus();
}

Status LoadPluginsFor(std::string_view kernels) {
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  if (kernels == kBuiltinKernels) return OkStatus();
  if (kernels == kOneDnn) return CatchExceptions(LoadOneDnn);
  if (kernels == kAutoKernels) {
    static std::once_flag once;
    std::call_once(once, LoadOneDnnOrWarn);
    return OkStatus();
  }
  std::vector<std::string> names = LoadedPluginNames();
  if (std::ranges::count(names, kernels) > 0) return OkStatus();
  if (std::ranges::count(names, kOneDnn) == 0) names.emplace_back(kOneDnn);
  return InvalidArgument("kernels must be one of ", kAutoKernels, ", ", kBuiltinKernels, ", ",
                         absl::StrJoin(names, ", "), ", not '", kernels, "'");
}

std::vector<std::string> LoadedPluginNames() {
  const std::lock_guard lock(Loaded().mutex);
  std::vector<std::string> names;
  for (const auto& [name, handle] : Loaded().handles_by_name) names.push_back(name);
  return names;
}

}  // namespace runnel
