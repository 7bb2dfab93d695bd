// Infers from its cells whether a CSV column is numeric.

#pragma once

#include <bit>
#include <bitset>

#include <absl/container/flat_hash_map.h>

#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/number_column.h"
#include "runnel/training/tables/readings.h"

namespace runnel::trees {

// Learns whether a column of a CSV file holds numbers, and how it writes them.
class ColumnSurvey {
 public:
  enum Sort : uint8_t { kMissing, kNumber, kWord };

  struct Cell {
    Sort sort;
    // Each is NaN unless the cell is a number with that decimal mark. Once another cell has proven
    // the point, a number with a point is not tried with a comma.
    double with_point = NAN;
    double with_comma = NAN;
  };

  // `decimal` is as in TableOptions.
  ColumnSurvey(const ColumnRequest& request, char decimal);

  // False if the request already says that it holds something else.
  bool is_needed() const { return is_needed_; }

  Cell See(std::string_view cell, int64_t line) {
    const auto [value, has_point] = ParseShortNumber(cell);
    const bool is_proven = readings_.only[0].exists();
    const bool may_tell = !is_proven && (decimal_ != 0 || has_point);
    if (std::isnan(value) || may_tell || !request_.format.missing.empty())
      return SeeWithCare(cell, line);
    Count(value, has_point);
    return {kNumber, value, is_proven ? NAN : value};
  }

  // The same, but faster, for a text that it has found to be of that sort.
  void SeeAgain(std::string_view cell, Sort sort);

  bool has_words() const { return words_ > 0; }

  // An error if it holds numbers, but some words too.
  StatusOr<bool> HoldsNumbers() const;

  const Readings& readings() const { return readings_; }
  const Rounding& rounding() const { return rounding_; }

 private:
  struct Word {
    int64_t line;
    int64_t rows;
  };

  Cell SeeWithCare(std::string_view cell, int64_t line);
  bool HoldsCategories() const;

  void Count(double value, bool may_have_fraction) {
    ++numbers_;
    hashes_.set(std::bit_cast<uint64_t>(value) * 0x9E3779B97F4A7C15 >> 56);
    has_fractions_ = has_fractions_ || (may_have_fraction && value != std::trunc(value));
    rounding_.See(value);
  }

  const ColumnRequest& request_;
  char decimal_;
  bool is_needed_;
  int64_t numbers_ = 0;
  // A bit for each number's hash, to tell a few different ones from many.
  std::bitset<256> hashes_;
  bool has_fractions_ = false;
  int64_t words_ = 0;
  absl::flat_hash_map<std::string, Word> first_words_;
  Readings readings_;
  Rounding rounding_;
};

}  // namespace runnel::trees
