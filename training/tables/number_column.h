// Builds a column of numbers from parsed cells.

#pragma once

#include <algorithm>
#include <cmath>

#include "runnel/training/tables/occurrence.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {

// Tells whether a column is worth keeping as doubles too, which triples its memory.
class Rounding {
 public:
  void See(double value) {
    if (!std::isfinite(value)) return;
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
    error_ = std::max(error_, std::abs(static_cast<float>(value) - value));
  }

  // Floats are off by a thousandth, or by a millionth of the column's range.
  bool matters() const {
    return error_ > 0x1p-10 || (error_ > 0 && error_ > 0x1p-20 * (greatest_ - least_));
  }

 private:
  double least_ = INFINITY;
  double greatest_ = -INFINITY;
  double error_ = 0;
};

// Collects a column of numbers, dates or times.
class NumberColumn {
 public:
  // `format` has the kind, and how a missing value is written. `unit` is as in Occurrence.
  NumberColumn(const ColumnRequest& request, ColumnFormat format, std::string_view unit,
               int64_t rows);

  // NaN if it is missing.
  void Add(double value, int64_t line) {
    for (const double missing : column_.format.missing_values)
      value = value == missing ? NAN : value;
    if (std::isnan(value) && gaps_++ == 0) first_gap_.line = line;
    column_.values.push_back(static_cast<float>(value));
    if (column_.format.is_precise) column_.precise.push_back(value);
  }

  // Takes the decimal mark and the precision of that format, unless its numbers would then differ.
  bool Amend(const ColumnFormat& format);

  Column Finish(Problems& problems) &&;

 private:
  const ColumnRequest& request_;
  Column column_;
  int64_t gaps_ = 0;
  Occurrence first_gap_;
};

}  // namespace runnel::trees
