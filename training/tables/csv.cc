// Reads a CSV file. While it learns what each column holds, it stores that as the first rows
// suggest. Only if they misled is the file read again, for those columns.

#include <algorithm>
#include <cmath>
#include <optional>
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

constexpr size_t kRowsToGuessBy = 64;

// A column on its way. At most one of `numbers` and `texts` has all the rows so far.
struct Draft {
  void Read(const CsvBlock& block, size_t column, std::span<const size_t> rows);

  ColumnSurvey survey;
  std::optional<NumberColumn> numbers = {};
  char decimal = '.';
  std::optional<TextColumn> texts = {};
  // Of each different text.
  std::vector<ColumnSurvey::Sort> sorts = {};
};

void Draft::Read(const CsvBlock& block, size_t column, std::span<const size_t> rows) {
  for (const size_t row : rows) {
    const std::string_view cell = block.cell(column, row);
    const int64_t line = block.lines[row];
    if (texts) {
      const size_t place = texts->Add(cell, line);
      if (!survey.is_needed()) continue;
      if (place < sorts.size()) {
        survey.SeeAgain(cell, sorts[place]);
      } else {
        sorts.push_back(survey.See(cell, line).sort);
      }
      continue;
    }
    const ColumnSurvey::Cell seen = survey.See(cell, line);
    const double value = decimal == ',' ? seen.with_comma : seen.with_point;
    if (std::isnan(value) && seen.sort != ColumnSurvey::kMissing) numbers.reset();
    if (numbers) numbers->Add(value, line);
  }
}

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
    if (!misread_.empty()) RUNNEL_RETURN_IF_ERROR(ReadAgain());
    return Finish();
  }

 private:
  Status Survey();
  void Guess(const CsvBlock& block, std::span<const size_t> rows);
  void SeeUnnamed(size_t column, int64_t line);
  void Plan();
  char UsualDecimal(const ColumnFormat& format, const Readings& readings) const;
  ColumnFormat FormatOfNumbers(size_t column, char told, const ColumnSurvey& survey) const;
  Status ReadAgain();
  Table Finish();

  const CsvFile& file_;
  const TableOptions& options_;
  Problems& problems_;
  const std::vector<ColumnRequest> requests_;
  const bool keeps_empty_rows_;

  int64_t rows_ = 0;
  // One for each request.
  std::vector<Draft> drafts_;
  std::set<size_t> unnamed_;
  // The places of those that start over.
  std::vector<size_t> misread_;
};

void CsvReader::SeeUnnamed(size_t column, int64_t line) {
  if (!unnamed_.insert(std::min(column, file_.header_cells())).second) return;
  if (column >= file_.header_cells())
    return problems_.Add(
        InvalidArgument("line ", line, " has more cells than the header has names"));
  Warn(absl::StrCat("column ", column + 1, " has no name, and is left out"));
}

void CsvReader::Guess(const CsvBlock& block, std::span<const size_t> rows) {
  // A tenth more than the file would have, if all of it were like this block.
  const auto expected = static_cast<int64_t>(
      block.bytes == 0 ? 0
                       : 1.1 * static_cast<double>(file_.bytes()) *
                             static_cast<double>(rows.size()) / static_cast<double>(block.bytes));
  std::vector<ColumnSurvey> samples;
  samples.reserve(requests_.size());
  char told = options_.decimal;
  for (size_t column = 0; column < requests_.size(); ++column) {
    ColumnSurvey& sample = samples.emplace_back(requests_[column], options_.decimal);
    if (!sample.is_needed()) continue;
    for (const size_t row : rows.first(std::min(rows.size(), kRowsToGuessBy)))
      sample.See(block.cell(column, row), block.lines[row]);
    if (!sample.has_words() && sample.readings().is_told())
      told = sample.readings().only[1].exists() ? ',' : '.';
  }
  for (size_t column = 0; column < requests_.size(); ++column) {
    if (requests_[column].kind == ColumnRequest::kIgnored) continue;
    Draft& draft = drafts_[column];
    if (samples[column].is_needed() && !samples[column].has_words()) {
      const ColumnFormat format = FormatOfNumbers(column, told, samples[column]);
      draft.decimal = format.decimal == ',' ? ',' : '.';
      draft.numbers.emplace(requests_[column], format, "line", expected);
    } else {
      draft.texts.emplace(requests_[column], "line", expected);
    }
  }
}

Status CsvReader::Survey() {
  drafts_.reserve(requests_.size());
  for (const ColumnRequest& request : requests_)
    drafts_.push_back({ColumnSurvey(request, options_.decimal)});
  const auto see = [&](const CsvBlock& block, std::span<const size_t> rows) {
    if (rows_ == 0 && !rows.empty()) Guess(block, rows);
    rows_ += std::ssize(rows);
    for (size_t column = 0; column < requests_.size(); ++column) {
      if (requests_[column].kind != ColumnRequest::kIgnored)
        drafts_[column].Read(block, column, rows);
      if (!requests_[column].name.empty()) continue;
      for (const size_t row : rows) {
        if (!block.cell(column, row).empty()) SeeUnnamed(column, block.lines[row]);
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

// `told` is the file's decimal mark, or 0.
ColumnFormat CsvReader::FormatOfNumbers(size_t column, char told,
                                        const ColumnSurvey& survey) const {
  ColumnFormat format = requests_[column].format;
  format.decimal = told != 0 ? told : UsualDecimal(format, survey.readings());
  format.kind = ColumnFormat::kNumbers;
  format.delimiter = file_.delimiter();
  format.is_precise |= survey.rounding().matters();
  return format;
}

void CsvReader::Plan() {
  std::vector<size_t> numeric;
  Readings marks;
  for (size_t column = 0; column < requests_.size(); ++column) {
    if (requests_[column].kind == ColumnRequest::kIgnored) continue;
    Draft& draft = drafts_[column];
    const StatusOr<bool> holds_numbers = draft.survey.HoldsNumbers();
    problems_.Add(holds_numbers.status());
    if (holds_numbers.ok() && !*holds_numbers) {
      draft.numbers.reset();
      if (draft.texts) continue;
      draft.texts.emplace(requests_[column], "line", rows_);
      misread_.push_back(column);
      continue;
    }
    numeric.push_back(column);
    Readings readings = draft.survey.readings();
    if (UsualDecimal(requests_[column].format, readings) != 0) readings.either = {};
    marks.Merge(readings);
  }
  const StatusOr<bool> has_commas = marks.IsSecond(
      "give --decimal . or --decimal , for the whole file, or --categorical for the column");
  problems_.Add(has_commas.status());
  const char told =
      marks.is_told() && has_commas.ok() ? (*has_commas ? ',' : '.') : options_.decimal;
  for (const size_t column : numeric) {
    Draft& draft = drafts_[column];
    const ColumnFormat format = FormatOfNumbers(column, told, draft.survey);
    draft.texts.reset();
    if (draft.numbers && draft.numbers->Amend(format)) continue;
    draft.decimal = format.decimal == ',' ? ',' : '.';
    draft.numbers.emplace(requests_[column], format, "line", rows_);
    misread_.push_back(column);
  }
}

// It goes on in a file that has problems, since it may find more.
Status CsvReader::ReadAgain() {
  const Status changed = FailedPrecondition("it changed while it was being read");
  const bool is_sound = problems_.status().ok();
  int64_t count = 0;
  const auto store = [&](const CsvBlock& block, std::span<const size_t> rows) -> Status {
    count += std::ssize(rows);
    for (const size_t column : misread_) {
      Draft& draft = drafts_[column];
      for (const size_t row : rows) {
        const std::string_view cell = block.cell(column, row);
        if (draft.texts) draft.texts->Add(cell, block.lines[row]);
        if (!draft.numbers) continue;
        const std::optional<double> number =
            IsMissing(cell, requests_[column].format.missing)
                ? NAN
                : ParseNumber(cell, draft.decimal, requests_[column].format);
        if (!number && is_sound) return Status(changed);
        draft.numbers->Add(number.value_or(0), block.lines[row]);
      }
    }
    return OkStatus();
  };
  Problems again;
  RUNNEL_RETURN_IF_ERROR(file_.ForEachBlock(keeps_empty_rows_, store, again));
  if (is_sound) RUNNEL_RETURN_IF_ERROR(again.status());
  return count == rows_ ? OkStatus() : changed;
}

Table CsvReader::Finish() {
  Table table = {std::vector<Column>(requests_.size())};
  std::vector<size_t> places;
  std::vector<TextColumn> unfinished;
  for (size_t column = 0; column < drafts_.size(); ++column) {
    Draft& draft = drafts_[column];
    if (draft.numbers) table.columns[column] = std::move(*draft.numbers).Finish(problems_);
    if (!draft.texts) continue;
    places.push_back(column);
    unfinished.push_back(std::move(*draft.texts));
  }
  std::vector<Column> texts = FinishTogether(std::move(unfinished), options_, problems_);
  for (size_t i = 0; i < texts.size(); ++i) table.columns[places[i]] = std::move(texts[i]);
  std::erase_if(table.columns, [](const Column& column) { return column.name.empty(); });
  return table;
}

}  // namespace

StatusOr<Table> ReadCsv(const std::string& path, const TableOptions& options, Problems& problems) {
  RUNNEL_ASSIGN_OR_RETURN(const CsvFile file, CsvFile::Open(path, options));
  return CsvReader(file, options, problems).Read();
}

}  // namespace runnel::trees
