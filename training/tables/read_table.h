// Reads CSV and Parquet files. This is the target //:tables, apart from //:runnel because it brings
// Apache Arrow along.

#pragma once

#include <string>
#include <vector>

#include "runnel/training/tables/table_options.h"
#include "runnel/trees/model.h"

namespace runnel::trees {

// A file that begins as Parquet does is that, and any other is CSV, plain or gzipped. Dates become
// days since 1970, and times and durations seconds. A row of empty cells keeps its place, unless it
// is at the end or some column may not be missing.
StatusOr<Table> ReadTable(const std::string& path, const TableOptions& options = {});

// Reads the model's features, and besides them only `options.columns`, such as its label. Each is
// read as it was in training.
StatusOr<Table> ReadTableFor(const TreeModel& model, const std::string& path,
                             TableOptions options = {});

}  // namespace runnel::trees
