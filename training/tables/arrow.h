#pragma once

#include "runnel/core/base/status.h"
#include "runnel/plugins/arrow/readers.h"

namespace runnel::trees {

// Loads them at the first call.
StatusOr<const arrow_plugin::Readers*> ArrowReaders();

}  // namespace runnel::trees
