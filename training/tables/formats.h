// The two readers behind ReadTable, and what they share.

#pragma once

#include "runnel/training/tables/read_table.h"

namespace runnel::trees {

// What to do with each column of a file. One with no name is ignored.
StatusOr<std::vector<ColumnRequest>> RequestsFor(const std::vector<std::string>& names,
                                                 const TableOptions& options);

StatusOr<Table> ReadCsv(const std::string& path, const TableOptions& options);
StatusOr<Table> ReadParquet(const std::string& path, const TableOptions& options);

}  // namespace runnel::trees
