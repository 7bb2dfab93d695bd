#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/training/tables/arrow.h"
#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/formats.h"
#include "runnel/training/tables/text_column.h"

namespace runnel::trees {

StatusOr<Table> ReadParquet(const std::string& path, const TableOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const arrow_plugin::Readers* const arrow, ArrowReaders());
  std::vector<arrow_plugin::ParquetColumn> stored;
  if (const std::string error = arrow->list_parquet(path, stored); !error.empty())
    return DataLoss(error);
  std::vector<std::string> names;
  names.reserve(stored.size());
  // pandas stores its row labels as a column.
  for (const auto& column : stored)
    names.push_back(column.name.starts_with("__index_level_") ? "" : column.name);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<ColumnRequest> requests, RequestsFor(names, options));

  Table table;
  for (size_t i = 0; i < requests.size(); ++i) {
    const ColumnRequest& request = requests[i];
    if (request.kind == ColumnRequest::kIgnored) continue;
    const bool as_numbers = stored[i].is_numeric && request.kind != ColumnRequest::kText;
    Column column = Column::OfNumbers(request.name, {});
    TextColumn texts(request.name, "row", 0);
    int64_t row = 0;
    std::vector<arrow_plugin::ParquetReceiver> receivers(i + 1);
    if (as_numbers) {
      receivers[i].numbers = [&](std::span<const double> numbers) {
        column.values.insert(column.values.end(), numbers.begin(), numbers.end());
      };
    } else {
      receivers[i].texts = [&](std::span<const std::string_view> cells) {
        for (const std::string_view cell : cells) {
          ++row;
          IsMissing(Trimmed(cell), options.missing) ? texts.AddMissing()
                                                    : texts.Add(Trimmed(cell), row);
        }
      };
    }
    if (const std::string error = arrow->read_parquet(path, receivers); !error.empty())
      return InvalidArgument(error);
    if (!as_numbers) {
      RUNNEL_ASSIGN_OR_RETURN(column, std::move(texts).Finish(request.kind, options));
    }
    const auto gap =
        std::ranges::find_if(column.values, [](float value) { return std::isnan(value); });
    if (!request.may_be_missing && gap != column.values.end())
      return InvalidArgument("row ", gap - column.values.begin() + 1, ", column '", request.name,
                             "' has no value, and needs one");
    table.columns.push_back(std::move(column));
  }
  return table;
}

}  // namespace runnel::trees
