// Named columns of numbers or categories, which trees train on and predict from.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/trees/column_format.h"

namespace runnel::trees {

struct Column {
  static Column OfNumbers(std::string name, std::vector<float> numbers);
  // For numbers with more digits than a float holds, such as 20240315 or seconds since 1970.
  static Column OfDoubles(std::string name, std::vector<double> numbers);
  // An empty text is missing.
  static Column OfTexts(std::string name, const std::vector<std::string>& texts);

  // The row's number, with all the digits that are known.
  double NumberAt(size_t row) const {
    return row < precise.size() && static_cast<float>(precise[row]) == values[row] ? precise[row]
                                                                                   : values[row];
  }

  std::string name;
  // NaN where a value is missing. In a column of text, each is a place among the categories.
  std::vector<float> values;
  bool is_text = false;
  // At most 2^24.
  std::vector<std::string> categories = {};
  // Empty, or the numbers before they were rounded. One counts only while it rounds to its value.
  std::vector<double> precise = {};
  ColumnFormat format = {};
};

// Columns of one length, with names of their own.
struct Table {
  int64_t rows() const { return columns.empty() ? 0 : std::ssize(columns[0].values); }

  // Moves about that share of the rows, drawn by the seed, into a table of their own.
  Table SplitOff(double share, int64_t seed);

  // The same for a validation set, so that no draw keeps training from starting. Each side gets a
  // row of some weight, and a row of each class stays. Either name of a column may be empty.
  StatusOr<Table> HoldOut(double share, int64_t seed, const std::string& classes,
                          const std::string& weight = "");

  // For a ranking: it draws whole groups of the rows that have the same value in that column, and
  // leaves at least one on each side.
  StatusOr<Table> HoldOutGroups(double share, int64_t seed, const std::string& group);

  std::vector<Column> columns;
};

namespace internal {

// Checks the table, and gives the places of the columns with these names.
StatusOr<std::vector<int>> FindColumns(const Table& table, std::span<const std::string> names);

// For each row, a number from 0 up that it shares with the rows of the same value.
StatusOr<std::vector<int32_t>> GroupsIn(const Column& column);

// Into a table of their own.
Table MoveRows(Table& table, const std::function<bool(size_t row)>& is_moved);

}  // namespace internal
}  // namespace runnel::trees
