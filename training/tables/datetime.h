// Dates, times of day and durations, as cells spell them.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>

namespace runnel::trees {

inline constexpr double kSecondsPerDay = 86'400;

class DateParser {
 public:
  // `day_first` is for a date that ends in the year, and `first_year` as in ColumnFormat. Forms
  // that other things have too, such as 20240315, 2024-03 and 1.2.10, count only if `is_lenient`.
  DateParser(bool day_first, int first_year, bool is_lenient)
      : day_first_(day_first), first_year_(first_year), is_lenient_(is_lenient) {}

  // In days since 1970. A month or a quarter is its first day.
  std::optional<double> Parse(std::string_view cell);

 private:
  std::optional<double> ParseDay(std::string_view text) const;

  bool day_first_;
  int first_year_;
  bool is_lenient_;
  // Of cells with a time, since many share a day.
  absl::flat_hash_map<std::string, std::optional<double>> days_;
};

int YearOf(double days);

// A time of day or a duration, in seconds: 14:30, 2:30 PM, 26:05:10.5, "3 days 04:00:00", "1h 30m",
// PT90S. `minutes_first` tells how to read 12:30.
std::optional<double> ParseTime(std::string_view cell, bool minutes_first);

}  // namespace runnel::trees
