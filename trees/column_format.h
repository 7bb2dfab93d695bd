// How a column was written in its file.

#pragma once

#include <string>
#include <vector>

namespace runnel {

// How a column of a table was read. A model keeps it, so that new rows are read in the same way
// even when they are too few to tell by.
struct ColumnFormat {
  // Models store these numbers. Dates are days since 1970, and times and durations are seconds.
  // kUnknown is for a column that a program made, and kEmpty for one that had no value.
  enum Kind { kUnknown = 0, kEmpty = 1, kNumbers = 2, kText = 3, kDates = 4, kTimes = 5 };

  bool operator==(const ColumnFormat&) const = default;

  Kind kind = kUnknown;

  // What means a missing value besides the usual words, and which of those are categories here.
  std::vector<std::string> missing = {};
  std::vector<std::string> not_missing = {};
  // The values of those in `missing` that are of the column's kind, such as -999.
  std::vector<double> missing_values = {};

  // The file's. Each is 0 if it told of none.
  char delimiter = 0;
  char decimal = 0;
  // "dmy" or "mdy" for 01/02/2024, and "hm" or "ms" for 12:30. Empty if nothing told.
  std::string order = {};
  // A year of two digits is among the hundred from this one, as in Excel.
  int first_year = 1930;
  // Whether its numbers had digits that floats would lose.
  bool is_precise = false;
  // How many columns of the file had its name.
  int namesakes = 1;
};

}  // namespace runnel
