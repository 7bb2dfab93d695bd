#include "runnel/cc/graph/prepare_to_run.h"

#include "runnel/compiler/passes.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel::internal {

StatusOr<HostOptions> PrepareToRun(int threads, bool use_plugins, const CompilerOptions& compiler) {
  constexpr int kMaxThreads = 1024;
  if (threads < 0 || threads > kMaxThreads)
    return InvalidArgument("threads must be from 0 to ", kMaxThreads, ", not ", threads);
  RUNNEL_ASSIGN_OR_RETURN(Pipeline pipeline, Pipeline::Create(passes::AllPasses(), compiler));
  if (use_plugins) {
    RUNNEL_RETURN_IF_ERROR(LoadPluginsFor(compiler.kernels));
  } else if (compiler.kernels != kAutoKernels && compiler.kernels != kBuiltinKernels) {
    return InvalidArgument("the kernels of '", compiler.kernels,
                           "' are asked for, but plugins are switched off");
  }
  return HostOptions{
      .thread_limit = threads, .use_plugins = use_plugins, .pipeline = std::move(pipeline)};
}

}  // namespace runnel::internal
