// Which columns of a file to read, and how its cells are written.

#pragma once

#include <string>
#include <vector>

#include "runnel/trees/table.h"

namespace runnel::trees {

struct ColumnRequest {
  // kVerbatim is text in which only an empty cell is missing, as for IDs.
  enum Kind { kAny, kNumbers, kText, kIgnored, kVerbatim };

  // In any letter case. It must exist. Of columns with one name, the second is NAME.1, and so on.
  std::string name;
  Kind kind = kAny;
  bool may_be_missing = true;
  // How the column was read from another file. This one is then read in the same way.
  ColumnFormat format = {};
  // Whether a label must not have over two classes.
  bool is_binary = false;
  // For one that may not be missing: whether rows that lack it are left out, with a warning.
  bool drops_rows = false;
  // If the file has none of the names of such requests, they take its other columns in order.
  bool is_unnamed = false;
};

// What is left empty is told from the file. Where that is ambiguous, the error names the line, the
// column, and the option that settles it, as the `runnel` command spells it. It has a line for each
// of the file's problems.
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
  // Besides an empty cell and the usual words, such as NA and null. In any letter case.
  std::vector<std::string> missing = {};
  // Those of the usual words that are categories in this file.
  std::vector<std::string> not_missing = {};
};

}  // namespace runnel::trees
