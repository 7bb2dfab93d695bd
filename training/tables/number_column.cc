#include "runnel/training/tables/number_column.h"

#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/datetime.h"

namespace runnel::trees {
namespace {

std::optional<double> ValueOf(const std::string& word, const ColumnFormat& format) {
  if (format.kind == ColumnFormat::kTimes) return ParseTime(word, format.order == "ms");
  if (format.kind == ColumnFormat::kDates)
    return DateParser(format.order != "mdy", format.first_year, true).Parse(word);
  const bool has_commas = format.decimal == ',';
  const std::optional<double> value = ParseNumber(word, has_commas ? ',' : '.');
  return value ? value : ParseNumber(word, has_commas ? '.' : ',');
}

// Excel's hundred years, moved as little as it takes to hold all of the column's.
int FirstYearFor(const std::vector<float>& days, int usual) {
  float least = INFINITY;
  float greatest = -INFINITY;
  for (const float day : days) {
    least = std::fmin(least, day);
    greatest = std::fmax(greatest, day);
  }
  const int lowest = YearOf(greatest) - 99;
  return lowest <= YearOf(least) ? std::clamp(usual, lowest, YearOf(least)) : usual;
}

}  // namespace

NumberColumn::NumberColumn(const ColumnRequest& request, ColumnFormat format, std::string_view unit,
                           int64_t rows)
    : request_(request),
      column_{.name = request.name, .values = {}, .format = std::move(format)},
      first_gap_{unit, 0, request.name, ""} {
  column_.values.reserve(rows);
  if (column_.format.is_precise) column_.precise.reserve(rows);
  std::vector<double>& values = column_.format.missing_values;
  for (const std::string& word : column_.format.missing) {
    const std::optional<double> value = ValueOf(word, column_.format);
    if (value && std::ranges::count(values, *value) == 0) values.push_back(*value);
  }
}

bool NumberColumn::Amend(const ColumnFormat& format) {
  ColumnFormat& own = column_.format;
  if ((format.decimal == ',') != (own.decimal == ',') || (format.is_precise && !own.is_precise))
    return false;
  own.decimal = format.decimal;
  own.is_precise = format.is_precise;
  if (!own.is_precise) column_.precise = std::vector<double>();
  return true;
}

Column NumberColumn::Finish(Problems& problems) && {
  if (gaps_ > 0 && !request_.may_be_missing && !request_.drops_rows)
    problems.Add(GapError(first_gap_, gaps_));
  const auto is_float = [](double value) {
    return !(std::abs(static_cast<float>(value) - value) > 0);
  };
  if (std::ranges::all_of(column_.precise, is_float)) column_.precise = std::vector<double>();
  ColumnFormat& format = column_.format;
  if (gaps_ == std::ssize(column_.values)) {
    format.kind = ColumnFormat::kEmpty;
  } else if (format.kind == ColumnFormat::kDates) {
    format.first_year = FirstYearFor(column_.values, format.first_year);
  }
  return std::move(column_);
}

}  // namespace runnel::trees
