#pragma once

#include <absl/container/flat_hash_map.h>

#include "runnel/training/tables/read_table.h"
#include "runnel/training/tables/readings.h"

namespace runnel::trees {

// Collects a column of text, which may turn out to hold dates.
class TextColumn {
 public:
  // `unit` is what errors count in: "line" or "row".
  TextColumn(std::string name, std::string_view unit, int64_t rows);

  void AddMissing();
  void Add(std::string_view cell, int64_t line);

  // Unless it is wanted as text, a column of dates becomes numbers.
  StatusOr<Column> Finish(ColumnRequest::Kind kind, const TableOptions& options) &&;

 private:
  Sighting FirstSightingOf(size_t category) const;
  bool LooksLikeDates() const;
  StatusOr<std::vector<float>> DaysOfCategories(const TableOptions& options) const;

  Column column_;
  std::string_view unit_;
  absl::flat_hash_map<std::string, float> places_;
  // For each category.
  std::vector<int64_t> first_lines_;
};

}  // namespace runnel::trees
