#include "runnel/training/tables/text_column.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/training/tables/cells.h"

namespace runnel::trees {

TextColumn::TextColumn(std::string name, std::string_view unit, int64_t rows)
    : column_{.name = std::move(name), .values = {}, .is_text = true}, unit_(unit) {
  column_.values.reserve(rows);
}

void TextColumn::AddMissing() { column_.values.push_back(NAN); }

void TextColumn::Add(std::string_view cell, int64_t line) {
  const auto [place, is_new] =
      places_.try_emplace(cell, static_cast<float>(column_.categories.size()));
  if (is_new) {
    column_.categories.emplace_back(cell);
    first_lines_.push_back(line);
  }
  column_.values.push_back(place->second);
}

Sighting TextColumn::FirstSightingOf(size_t category) const {
  return {absl::StrCat(unit_, " ", first_lines_[category], ", column '", column_.name, "'"),
          column_.categories[category]};
}

bool TextColumn::LooksLikeDates() const {
  const auto some =
      std::span(column_.categories).first(std::min<size_t>(column_.categories.size(), 20));
  const auto is_date = [](const std::string& text) {
    return ParseDate(text, true) || ParseDate(text, false);
  };
  return !some.empty() && 2 * std::ranges::count_if(some, is_date) >= std::ssize(some);
}

StatusOr<std::vector<float>> TextColumn::DaysOfCategories(const TableOptions& options) const {
  std::vector<float> days[2];
  Readings readings;
  for (size_t i = 0; i < column_.categories.size(); ++i) {
    const std::optional<double> day_first =
        options.date_order == "mdy" ? std::nullopt : ParseDate(column_.categories[i], true);
    const std::optional<double> month_first =
        options.date_order == "dmy" ? std::nullopt : ParseDate(column_.categories[i], false);
    if (!day_first && !month_first) {
      const Sighting stray = FirstSightingOf(i);
      return InvalidArgument(stray.ToString(), ", which is not a ",
                             LooksLikeDates() ? "date" : "number",
                             "; if it means a missing value, give --missing '", stray.text, "'");
    }
    if (Sighting* const sighting = readings.For(day_first, month_first);
        sighting != nullptr && !sighting->exists())
      *sighting = FirstSightingOf(i);
    days[0].push_back(static_cast<float>(day_first.value_or(NAN)));
    days[1].push_back(static_cast<float>(month_first.value_or(NAN)));
  }
  RUNNEL_ASSIGN_OR_RETURN(
      const bool is_month_first,
      readings.IsSecond("write the dates alike, and give --date-order dmy or mdy"));
  return days[is_month_first ? 1 : 0];
}

StatusOr<Column> TextColumn::Finish(ColumnRequest::Kind kind, const TableOptions& options) && {
  if (column_.categories.size() > 1 << 24)
    return ResourceExhausted("column '", column_.name,
                             "' has over 2^24 different texts; leave it out with --ignore");
  for (size_t i = 0; i < column_.categories.size(); ++i) {
    if (!IsUtf8(column_.categories[i]))
      return InvalidArgument(FirstSightingOf(i).place,
                             " is not UTF-8; give the file's --encoding, such as windows-1252");
  }
  if (kind == ColumnRequest::kText || (kind == ColumnRequest::kAny && !LooksLikeDates()))
    return std::move(column_);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<float> days, DaysOfCategories(options));
  for (float& value : column_.values)
    value = std::isnan(value) ? value : days[static_cast<size_t>(value)];
  return Column::OfNumbers(std::move(column_.name), std::move(column_.values));
}

}  // namespace runnel::trees
