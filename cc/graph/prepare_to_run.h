// From the options of a session or an eager Scope to those of the runtime.

#pragma once

#include "runnel/core/base/status.h"
#include "runnel/core/framework/compiler_options.h"
#include "runnel/core/runtime/host.h"

namespace runnel::internal {

// Checks the options that sessions and eager scopes share, and loads the plugins that they ask for.
StatusOr<HostOptions> PrepareToRun(int threads, bool use_plugins, const CompilerOptions& compiler);

}  // namespace runnel::internal
