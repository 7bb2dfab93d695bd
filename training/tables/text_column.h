// Builds a column of categories, dates or times from cells of text.

#pragma once

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/function_ref.h"
#include "runnel/training/tables/readings.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {

// Collects a column of text, which may turn out to hold dates or times. Each different text is
// judged once, when all are there.
class TextColumn {
 public:
  // `unit` is as in Occurrence.
  TextColumn(const ColumnRequest& request, std::string_view unit, int64_t rows);

  // Returns the place of the text among the different ones, in the order in which they came.
  size_t Add(std::string_view cell, int64_t line);

  // Decides what it holds. It returns what its dates tell of their order, with the day first in the
  // first reading.
  Readings Examine(const TableOptions& options, Problems& problems);

  // `dates` is what Examine gave for all columns of the file.
  Column Finish(const Readings& dates, const TableOptions& options, Problems& problems) &&;

 private:
  using Parser = FunctionRef<std::optional<double>(std::string_view text, bool is_second_reading)>;

  struct Text {
    std::string_view spelling;
    int64_t first_line;
    // Its place among all that were added.
    size_t id;
    // In each of two readings.
    std::optional<double> values[2] = {};
  };

  Occurrence OccurrenceOf(const Text& text) const;
  // Those that do not mean a missing value.
  std::vector<Text> TextsWhere(FunctionRef<bool(std::string_view)> is_missing) const;
  bool MostlyParse(Parser parse) const;
  // Fills their values, and returns those that have none.
  std::vector<Occurrence> ParseAll(Parser parse);
  bool TakeAsDates(const TableOptions& options, Problems& problems);
  bool TakeAsTimes(Problems& problems);
  void TakeAsNumbers(const TableOptions& options, Problems& problems);
  Status CheckForUnits() const;
  bool IsNaACategory() const;
  Column FinishText(Problems& problems);
  Column FinishNumbers(bool is_second_reading, Problems& problems);

  const ColumnRequest& request_;
  std::string_view unit_;
  ColumnFormat format_;
  // For each row, the place of its text, an empty one too.
  std::vector<float> rows_;
  std::vector<std::string> spellings_;
  std::vector<int64_t> first_lines_;
  absl::flat_hash_map<std::string, float> places_;
  std::vector<Text> texts_;
  Readings readings_;
};

// Examines them all, and then finishes each.
std::vector<Column> FinishTogether(std::vector<TextColumn> columns, const TableOptions& options,
                                   Problems& problems);

}  // namespace runnel::trees
