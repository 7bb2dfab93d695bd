// Reads a CSV file twice: to learn what each column holds, and then to store just that.

#include <algorithm>
#include <cmath>
#include <set>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/warning.h"
#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/csv_file.h"
#include "runnel/training/tables/formats.h"
#include "runnel/training/tables/text_column.h"

namespace runnel::trees {
namespace {

using arrow_plugin::CsvBlock;

// With fewer different words beside numbers, they may as well be ways to say "missing".
constexpr size_t kLeastCategories = 3;
// With fewer different ones, texts such as "36 months" serve as well as categories.
constexpr size_t kLeastAmounts = 10;

// Whether it is a number with a unit after it.
bool IsAmount(std::string_view cell) {
  const size_t last_digit = cell.find_last_of("0123456789");
  return last_digit != std::string_view::npos &&
         (ParseNumber(cell.substr(0, last_digit + 1), '.') ||
          ParseNumber(cell.substr(0, last_digit + 1), ','));
}

std::string Place(int64_t line, const std::string& column) {
  return absl::StrCat("line ", line, ", column '", column, "'");
}

class ColumnSurvey {
 public:
  ColumnSurvey(const ColumnRequest& request, const TableOptions& options)
      : request_(request), options_(options) {}

  Status See(std::string_view cell, int64_t line) {
    if (IsMissing(cell, options_.missing))
      return request_.may_be_missing
                 ? OkStatus()
                 : InvalidArgument(Place(line, request_.name), " has no value, and needs one");
    if (request_.kind == ColumnRequest::kText) return OkStatus();
    const std::optional<double> with_point =
        options_.decimal == ',' ? std::nullopt : ParseNumber(cell, '.');
    // Once a point is proven, only what fails with one needs another look.
    const bool is_settled = options_.decimal == '.' || (with_point && readings_.only[0].exists());
    const std::optional<double> with_comma = is_settled ? std::nullopt : ParseNumber(cell, ',');
    const bool is_number = with_point || with_comma;
    ++(is_number ? numbers_ : words_);
    if (!is_number && some_words_.size() < kLeastAmounts) some_words_.emplace(cell);
    Sighting* const sighting = is_number ? readings_.For(with_point, with_comma) : &first_word_;
    if (sighting != nullptr && !sighting->exists())
      *sighting = {Place(line, request_.name), std::string(cell)};
    return OkStatus();
  }

  StatusOr<bool> HoldsNumbers() const {
    if (some_words_.size() == kLeastAmounts && std::ranges::all_of(some_words_, IsAmount)) {
      return InvalidArgument(
          first_word_.ToString(),
          ", which is a number with a unit; remove the units, or give --categorical '",
          request_.name, "'");
    }
    if (request_.kind == ColumnRequest::kText || (words_ > 0 && numbers_ == 0)) return false;
    if (words_ == 0) return true;
    const bool is_free = request_.kind == ColumnRequest::kAny;
    if (is_free && words_ > numbers_ && some_words_.size() >= kLeastCategories) return false;
    return InvalidArgument(
        first_word_.ToString(),
        ", which is not a number as others there are; if it means a missing value, give --missing "
        "'",
        first_word_.text, "'",
        is_free ? absl::StrCat(", and if the column holds categories, --categorical '",
                               request_.name, "'")
                : "");
  }

  const Readings& readings() const { return readings_; }

 private:
  const ColumnRequest& request_;
  const TableOptions& options_;
  int64_t numbers_ = 0;
  int64_t words_ = 0;
  std::set<std::string, std::less<>> some_words_;
  Sighting first_word_;
  Readings readings_;
};

struct Plan {
  int64_t rows = 0;
  char decimal = '.';
  // For each column of the file.
  std::vector<bool> holds_numbers;
};

Status CheckUnnamed(const CsvFile& file, size_t column, int64_t line, std::set<size_t>& reported) {
  if (column >= file.header_cells())
    return InvalidArgument("line ", line, " has more cells than the header has names");
  if (reported.insert(column).second)
    Warn(absl::StrCat("column ", column + 1, " has no name, and is left out"));
  return OkStatus();
}

StatusOr<Plan> Survey(const CsvFile& file, const std::vector<ColumnRequest>& requests,
                      const TableOptions& options) {
  std::vector<ColumnSurvey> surveys;
  surveys.reserve(requests.size());
  for (const ColumnRequest& request : requests) surveys.emplace_back(request, options);
  Plan plan;
  std::set<size_t> unnamed;
  const auto see = [&](const CsvBlock& block, std::span<const size_t> rows) {
    plan.rows += std::ssize(rows);
    for (size_t column = 0; column < requests.size(); ++column) {
      const bool is_named = !requests[column].name.empty();
      if (is_named && requests[column].kind == ColumnRequest::kIgnored) continue;
      for (const size_t row : rows) {
        const std::string_view cell = block.cell(column, row);
        if (is_named) RUNNEL_RETURN_IF_ERROR(surveys[column].See(cell, block.lines[row]));
        if (!is_named && !cell.empty())
          RUNNEL_RETURN_IF_ERROR(CheckUnnamed(file, column, block.lines[row], unnamed));
      }
    }
    return OkStatus();
  };
  RUNNEL_RETURN_IF_ERROR(file.ForEachBlock(see));

  Readings marks;
  for (const ColumnSurvey& survey : surveys) {
    RUNNEL_ASSIGN_OR_RETURN(const bool holds_numbers, survey.HoldsNumbers());
    plan.holds_numbers.push_back(holds_numbers);
    if (!holds_numbers) continue;
    Readings readings = survey.readings();
    // Between commas, a point is a decimal point.
    if (file.delimiter() == ',' && readings.either.text.find('.') != std::string::npos)
      readings.either = {};
    marks.Merge(readings);
  }
  RUNNEL_ASSIGN_OR_RETURN(
      const bool has_commas,
      marks.IsSecond(
          "give --decimal . or --decimal , for the whole file, or --categorical for the column"));
  plan.decimal = options.decimal != 0 ? options.decimal : has_commas ? ',' : '.';
  return plan;
}

}  // namespace

StatusOr<Table> ReadCsv(const std::string& path, const TableOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const CsvFile file, CsvFile::Open(path, options));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<ColumnRequest> requests,
                          RequestsFor(file.names(), options));
  RUNNEL_ASSIGN_OR_RETURN(const Plan plan, Survey(file, requests, options));
  std::vector<size_t> chosen;
  Table table;
  std::vector<TextColumn> texts;
  for (size_t column = 0; column < requests.size(); ++column) {
    if (requests[column].kind == ColumnRequest::kIgnored) continue;
    chosen.push_back(column);
    table.columns.emplace_back(Column::OfNumbers(requests[column].name, {}))
        .values.reserve(plan.holds_numbers[column] ? plan.rows : 0);
    texts.emplace_back(requests[column].name, "line", plan.holds_numbers[column] ? 0 : plan.rows);
  }
  const auto store = [&](const CsvBlock& block, std::span<const size_t> rows) {
    for (size_t i = 0; i < chosen.size(); ++i) {
      for (const size_t row : rows) {
        const std::string_view cell = block.cell(chosen[i], row);
        const bool is_missing = IsMissing(cell, options.missing);
        if (!plan.holds_numbers[chosen[i]]) {
          is_missing ? texts[i].AddMissing() : texts[i].Add(cell, block.lines[row]);
          continue;
        }
        const std::optional<double> number = is_missing ? NAN : ParseNumber(cell, plan.decimal);
        if (!number) return FailedPrecondition("it changed while it was being read");
        table.columns[i].values.push_back(static_cast<float>(*number));
      }
    }
    return OkStatus();
  };
  RUNNEL_RETURN_IF_ERROR(file.ForEachBlock(store));
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (plan.holds_numbers[chosen[i]]) continue;
    RUNNEL_ASSIGN_OR_RETURN(table.columns[i],
                            std::move(texts[i]).Finish(requests[chosen[i]].kind, options));
  }
  return table;
}

}  // namespace runnel::trees
