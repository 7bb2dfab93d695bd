// Reads CSV and Parquet files. This is the target //:tables, apart from //:runnel because it brings
// Apache Arrow along.

#pragma once

#include <string>
#include <vector>

#include "runnel/training/trees/table.h"

namespace runnel::trees {

struct ColumnRequest {
  enum Kind { kAny, kNumbers, kText, kIgnored };

  // In any letter case. It must exist.
  std::string name;
  Kind kind = kAny;
  bool may_be_missing = true;
};

// What is left empty is told from the file. Where that is ambiguous, the error names the line, the
// column, and the option that settles it, as the `runnel` command spells it.
struct TableOptions {
  std::vector<ColumnRequest> columns = {};
  bool reads_other_columns = true;

  char delimiter = 0;
  // '.' or ','.
  char decimal = 0;
  // For dates that end in the year: "dmy" or "mdy".
  std::string date_order = {};
  // As iconv names it. Otherwise UTF-8, or UTF-16 with a byte-order mark.
  std::string encoding = {};
  // Besides an empty cell, NA, N/A, #N/A, NaN and null, in any letter case.
  std::vector<std::string> missing = {};
};

// A file that begins as Parquet does is that, and any other is CSV, plain or gzipped. Dates become
// days since 1970.
StatusOr<Table> ReadTable(const std::string& path, const TableOptions& options = {});

}  // namespace runnel::trees
