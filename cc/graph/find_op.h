// Finds the definition of an op, which a plugin that is not loaded yet may bring.

#pragma once

#include <string_view>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/op_def.h"

namespace runnel::internal {

// If there is none of that name, it loads the plugins that the environment names, and looks again.
StatusOr<const OpDef*> FindOpOrLoadPlugins(std::string_view type);

}  // namespace runnel::internal
