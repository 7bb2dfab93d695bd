// Finds the CSV and Parquet parsers in the Arrow adapter.

#pragma once

#include "runnel/adapters/arrow/readers.h"
#include "runnel/core/base/status.h"

namespace runnel::trees {

// Loads them at the first call.
StatusOr<const arrow_plugin::Readers*> ArrowReaders();

}  // namespace runnel::trees
