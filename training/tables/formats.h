// The two readers behind ReadTable. Each goes on past what it adds to `problems`.

#pragma once

#include "runnel/training/tables/table_options.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {

StatusOr<Table> ReadCsv(const std::string& path, const TableOptions& options, Problems& problems);
StatusOr<Table> ReadParquet(const std::string& path, const TableOptions& options,
                            Problems& problems);

}  // namespace runnel::trees
