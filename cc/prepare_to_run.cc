#include "runnel/cc/prepare_to_run.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/runtime/plugin_loader.h"

namespace runnel::internal {

Status PrepareToRun(int threads, bool use_plugins) {
  constexpr int kMaxThreads = 1024;
  if (threads < 0 || threads > kMaxThreads)
    return InvalidArgument("threads must be from 0 to ", kMaxThreads, ", not ", threads);
  if (!use_plugins) return OkStatus();
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  LoadBundledPlugins();
  return OkStatus();
}

}  // namespace runnel::internal
