// What to do with each column of a file.

#pragma once

#include "runnel/training/tables/table_options.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {

// One for each name, with names that all differ. A column with none is ignored. Each format has the
// options' words too, and each kind agrees with its format.
std::vector<ColumnRequest> RequestsFor(const std::vector<std::string>& file_names,
                                       const TableOptions& options, Problems& problems);

}  // namespace runnel::trees
