// Reads a CSV file twice: to learn what each column holds, and then to store just that.

#include <algorithm>
#include <cmath>
#include <set>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/warning.h"
#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/csv_file.h"
#include "runnel/training/tables/formats.h"
#include "runnel/training/tables/requests.h"
#include "runnel/training/tables/survey.h"
#include "runnel/training/tables/text_column.h"

namespace runnel::trees {
namespace {

using arrow_plugin::CsvBlock;

class CsvReader {
 public:
  CsvReader(const CsvFile& file, const TableOptions& options, Problems& problems)
      : file_(file),
        options_(options),
        problems_(problems),
        requests_(RequestsFor(file.names(), options, problems)),
        keeps_empty_rows_(std::ranges::all_of(requests_, &ColumnRequest::may_be_missing)) {}

  StatusOr<Table> Read() {
    RUNNEL_RETURN_IF_ERROR(Survey());
    Plan();
    return Store();
  }

 private:
  Status Survey();
  void SeeUnnamed(size_t column, int64_t line);
  void Plan();
  char UsualDecimal(const ColumnFormat& format, const Readings& readings) const;
  StatusOr<Table> Store();

  const CsvFile& file_;
  const TableOptions& options_;
  Problems& problems_;
  const std::vector<ColumnRequest> requests_;
  const bool keeps_empty_rows_;

  int64_t rows_ = 0;
  std::vector<ColumnSurvey> surveys_;
  std::set<size_t> unnamed_;

  // Those to store, each with its place in the file.
  std::vector<std::pair<size_t, NumberColumn>> numbers_;
  std::vector<char> decimals_;
  std::vector<size_t> text_places_;
  std::vector<TextColumn> texts_;
};

void CsvReader::SeeUnnamed(size_t column, int64_t line) {
  if (!unnamed_.insert(std::min(column, file_.header_cells())).second) return;
  if (column >= file_.header_cells())
    return problems_.Add(
        InvalidArgument("line ", line, " has more cells than the header has names"));
  Warn(absl::StrCat("column ", column + 1, " has no name, and is left out"));
}

Status CsvReader::Survey() {
  surveys_.reserve(requests_.size());
  for (const ColumnRequest& request : requests_) surveys_.emplace_back(request, options_.decimal);
  const auto see = [&](const CsvBlock& block, std::span<const size_t> rows) {
    rows_ += std::ssize(rows);
    for (size_t column = 0; column < requests_.size(); ++column) {
      const bool is_named = !requests_[column].name.empty();
      if (is_named && !surveys_[column].is_needed()) continue;
      for (const size_t row : rows) {
        const std::string_view cell = block.cell(column, row);
        if (is_named) surveys_[column].See(cell, block.lines[row]);
        if (!is_named && !cell.empty()) SeeUnnamed(column, block.lines[row]);
      }
    }
    return OkStatus();
  };
  return file_.ForEachBlock(keeps_empty_rows_, see, problems_);
}

// The mark of a column that fits both, if no cell of the file tells. 0 if nothing else does. The
// one that it had in training holds, unless the delimiter has changed to the other convention's.
char CsvReader::UsualDecimal(const ColumnFormat& format, const Readings& readings) const {
  const bool has_changed = file_.names().size() > 1 && file_.delimiter() != format.delimiter;
  // Between commas, a point is a decimal point.
  if (file_.delimiter() == ',' && readings.either.text.find('.') != std::string::npos &&
      (has_changed || format.decimal == 0))
    return '.';
  return has_changed && file_.delimiter() == ';' && format.decimal == '.' ? 0 : format.decimal;
}

void CsvReader::Plan() {
  std::vector<size_t> numeric;
  Readings marks;
  for (size_t column = 0; column < requests_.size(); ++column) {
    if (requests_[column].kind == ColumnRequest::kIgnored) continue;
    const StatusOr<bool> holds_numbers = surveys_[column].HoldsNumbers();
    problems_.Add(holds_numbers.status());
    if (holds_numbers.ok() && !*holds_numbers) {
      text_places_.push_back(column);
      texts_.emplace_back(requests_[column], "line", rows_);
      continue;
    }
    numeric.push_back(column);
    Readings readings = surveys_[column].readings();
    if (UsualDecimal(requests_[column].format, readings) != 0) readings.either = {};
    marks.Merge(readings);
  }
  const StatusOr<bool> has_commas = marks.IsSecond(
      "give --decimal . or --decimal , for the whole file, or --categorical for the column");
  problems_.Add(has_commas.status());
  const char told =
      marks.is_told() && has_commas.ok() ? (*has_commas ? ',' : '.') : options_.decimal;
  for (const size_t column : numeric) {
    ColumnFormat format = requests_[column].format;
    format.decimal = told != 0 ? told : UsualDecimal(format, surveys_[column].readings());
    format.kind = ColumnFormat::kNumbers;
    format.delimiter = file_.delimiter();
    format.is_precise |= surveys_[column].rounding().matters();
    decimals_.push_back(format.decimal == ',' ? ',' : '.');
    numbers_.emplace_back(column, NumberColumn(requests_[column], format, "line", rows_));
  }
}

// It goes on in a file that has problems, since it may find more.
StatusOr<Table> CsvReader::Store() {
  const bool is_sound = problems_.status().ok();
  const auto store = [&](const CsvBlock& block, std::span<const size_t> rows) {
    for (size_t i = 0; i < numbers_.size(); ++i) {
      auto& [place, column] = numbers_[i];
      const std::vector<std::string>& missing = requests_[place].format.missing;
      for (const size_t row : rows) {
        const std::string_view cell = block.cell(place, row);
        const std::optional<double> number =
            IsMissing(cell, missing) ? NAN : ParseNumber(cell, decimals_[i]);
        if (!number && is_sound) return FailedPrecondition("it changed while it was being read");
        column.Add(number.value_or(0), block.lines[row]);
      }
    }
    for (size_t i = 0; i < texts_.size(); ++i) {
      for (const size_t row : rows)
        texts_[i].Add(block.cell(text_places_[i], row), block.lines[row]);
    }
    return OkStatus();
  };
  Problems again;
  RUNNEL_RETURN_IF_ERROR(file_.ForEachBlock(keeps_empty_rows_, store, again));
  if (is_sound) RUNNEL_RETURN_IF_ERROR(again.status());

  Table table = {std::vector<Column>(requests_.size())};
  for (auto& [place, column] : numbers_) table.columns[place] = std::move(column).Finish(problems_);
  std::vector<Column> texts = FinishTogether(std::move(texts_), options_, problems_);
  for (size_t i = 0; i < texts.size(); ++i) table.columns[text_places_[i]] = std::move(texts[i]);
  std::erase_if(table.columns, [](const Column& column) { return column.name.empty(); });
  return table;
}

}  // namespace

StatusOr<Table> ReadCsv(const std::string& path, const TableOptions& options, Problems& problems) {
  RUNNEL_ASSIGN_OR_RETURN(const CsvFile file, CsvFile::Open(path, options));
  return CsvReader(file, options, problems).Read();
}

}  // namespace runnel::trees
