#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::trees {

struct Column {
  static Column OfNumbers(std::string name, std::vector<float> numbers);
  // An empty text is missing.
  static Column OfTexts(std::string name, const std::vector<std::string>& texts);

  std::string name;
  // NaN where a value is missing. In a column of text, each is a place among the categories.
  std::vector<float> values;
  bool is_text = false;
  // At most 2^24.
  std::vector<std::string> categories = {};
};

// Columns of one length, with names of their own.
struct Table {
  int64_t rows() const { return columns.empty() ? 0 : std::ssize(columns[0].values); }

  // Moves about that share of the rows, drawn by the seed, into a table of their own.
  Table SplitOff(double share, int64_t seed);

  std::vector<Column> columns;
};

}  // namespace runnel::trees
