// Turns the columns of a Parquet file into a Table.

#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/training/tables/arrow.h"
#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/formats.h"
#include "runnel/training/tables/number_column.h"
#include "runnel/training/tables/requests.h"
#include "runnel/training/tables/text_column.h"

namespace runnel::trees {
namespace {

using arrow_plugin::ParquetColumn;
using arrow_plugin::ParquetReceiver;

ColumnFormat::Kind KindOf(ParquetColumn::Type type) {
  switch (type) {
    case ParquetColumn::kFloats:
    case ParquetColumn::kNumbers:
      return ColumnFormat::kNumbers;
    case ParquetColumn::kDates:
      return ColumnFormat::kDates;
    case ParquetColumn::kTimes:
      return ColumnFormat::kTimes;
    default:
      return ColumnFormat::kText;
  }
}

Column ColumnOf(const std::vector<double>& numbers, ParquetColumn::Type type,
                const ColumnRequest& request, Problems& problems) {
  ColumnFormat format = request.format;
  format.kind = KindOf(type);
  Rounding rounding;
  for (const double number : numbers) rounding.See(number);
  format.is_precise |= rounding.matters();
  // The file has -999.9 as a float rounds it.
  for (size_t i = 0; type == ParquetColumn::kFloats && i < format.missing.size(); ++i) {
    if (const std::optional<double> value = ParseNumber(format.missing[i], '.'))
      format.missing_values.push_back(static_cast<float>(*value));
  }
  NumberColumn column(request, format, "row", std::ssize(numbers));
  for (int64_t row = 0; const double number : numbers) column.Add(number, ++row);
  return std::move(column).Finish(problems);
}

}  // namespace

StatusOr<Table> ReadParquet(const std::string& path, const TableOptions& options,
                            Problems& problems) {
  RUNNEL_ASSIGN_OR_RETURN(const arrow_plugin::Readers* const arrow, ArrowReaders());
  std::vector<ParquetColumn> stored;
  if (const std::string error = arrow->list_parquet(path, stored); !error.empty())
    return DataLoss(error);
  std::vector<std::string> names;
  names.reserve(stored.size());
  // pandas stores its row labels as a column.
  for (const auto& column : stored)
    names.push_back(column.name.starts_with("__index_level_") ? "" : column.name);
  const std::vector<ColumnRequest> requests = RequestsFor(names, options, problems);
  const auto read = [&](size_t column, ParquetReceiver receiver) {
    std::vector<ParquetReceiver> receivers(column);
    receivers.push_back(std::move(receiver));
    const std::string error = arrow->read_parquet(path, receivers);
    if (!error.empty()) problems.Add(InvalidArgument(error));
  };

  Table table;
  std::vector<size_t> text_places;
  std::vector<TextColumn> texts;
  for (size_t i = 0; i < requests.size(); ++i) {
    const ColumnRequest& request = requests[i];
    if (request.kind == ColumnRequest::kIgnored) continue;
    // A column of another kind than in training is judged by its text, as in a CSV file.
    const ColumnFormat::Kind kind = KindOf(stored[i].type);
    if (kind != ColumnFormat::kText && request.kind != ColumnRequest::kText &&
        (request.format.kind == kind || request.format.kind == ColumnFormat::kUnknown)) {
      std::vector<double> numbers;
      read(i, {.numbers = [&](std::span<const double> more) {
             numbers.insert(numbers.end(), more.begin(), more.end());
           }});
      table.columns.push_back(ColumnOf(numbers, stored[i].type, request, problems));
      continue;
    }
    text_places.push_back(table.columns.size());
    table.columns.emplace_back();
    TextColumn& column = texts.emplace_back(request, "row", 0);
    int64_t row = 0;
    read(i, {.texts = [&](std::span<const std::string_view> cells) {
           for (const std::string_view cell : cells) column.Add(Trimmed(cell), ++row);
         }});
  }
  std::vector<Column> finished = FinishTogether(std::move(texts), options, problems);
  for (size_t i = 0; i < finished.size(); ++i)
    table.columns[text_places[i]] = std::move(finished[i]);
  return table;
}

}  // namespace runnel::trees
