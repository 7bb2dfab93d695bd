// How errors point at cells.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runnel/training/tables/table_options.h"

namespace runnel::trees {

// Where something was first seen in a column.
struct Occurrence {
  bool exists() const { return !column.empty(); }
  // Such as "line 7, column 'age'".
  std::string place() const;
  std::string ToString() const;

  // "line" or "row".
  std::string_view unit;
  int64_t line = 0;
  std::string column;
  std::string text;
};

// An error lists so many of a column's texts.
inline constexpr size_t kMostStrays = 20;

// For texts that are not what the column holds, such as "a number".
Status StraysError(std::span<const Occurrence> strays, std::string_view what,
                   const ColumnRequest& request);

// For a column that may not be missing, and is in so many rows.
Status GapError(const Occurrence& first, int64_t rows);

}  // namespace runnel::trees
