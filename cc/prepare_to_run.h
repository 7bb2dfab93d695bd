
#pragma once

#include "runnel/core/base/status.h"

namespace runnel::internal {

// Checks the options that sessions and eager scopes share, and loads the plugins that they ask for.
Status PrepareToRun(int threads, bool use_plugins);

}  // namespace runnel::internal
