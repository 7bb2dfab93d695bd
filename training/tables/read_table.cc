#include "runnel/training/tables/read_table.h"

#include <cmath>

#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/warning.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/training/tables/formats.h"

namespace runnel::trees {
namespace {

StatusOr<Table> WithoutDroppedRows(Table table, const std::string& path,
                                   const TableOptions& options) {
  for (const ColumnRequest& request : options.columns) {
    if (request.may_be_missing || !request.drops_rows) continue;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places,
                            internal::FindColumns(table, {&request.name, 1}));
    const std::vector<float> values = table.columns[places[0]].values;
    const int64_t dropped =
        internal::MoveRows(table, [&](size_t row) { return std::isnan(values[row]); }).rows();
    if (dropped == 0) continue;
    if (table.rows() == 0) return InvalidArgument(path, ": no row has a '", request.name, "'");
    Warn(absl::StrCat(path, ": '", request.name, "' is missing in ", dropped, " of ", values.size(),
                      " rows, which are left out"));
  }
  return table;
}

}  // namespace

StatusOr<Table> ReadTable(const std::string& path, const TableOptions& options) {
  if (options.decimal != 0 && options.decimal != '.' && options.decimal != ',')
    return InvalidArgument("the decimal mark must be '.' or ','");
  if (!options.date_order.empty() && options.date_order != "dmy" && options.date_order != "mdy")
    return InvalidArgument("the order of a date must be dmy or mdy");
  RUNNEL_ASSIGN_OR_RETURN(const File file, File::OpenToRead(path));
  // Parquet's first page or its metadata follows the mark, and begins with a control character.
  std::string start(5, '\0');
  const bool is_parquet = file.ReadAt(0, start).ok() && start == "PAR1\x15";
  Problems problems;
  StatusOr<Table> table = CatchExceptions([&] {
    return is_parquet ? ReadParquet(path, options, problems) : ReadCsv(path, options, problems);
  });
  problems.Add(table.status());
  const Status status = problems.status();
  if (status.ok()) return WithoutDroppedRows(std::move(*table), path, options);
  const Status failure =
      Status(status.code(), absl::StrReplaceAll(status.message(), {{"\n", "\n" + path + ": "}}))
          .WithContext(path);
  const bool is_gzipped = start.starts_with("\x1F\x8B");
  return is_parquet || is_gzipped ? failure
                                  : NameFormatOfFile(failure, path, "a CSV or Parquet file");
}

StatusOr<Table> ReadTableFor(const TreeModel& model, const std::string& path,
                             TableOptions options) {
  options.reads_other_columns = false;
  for (ColumnRequest& column : options.columns) {
    if (!absl::EqualsIgnoreCase(column.name, model.label())) continue;
    column.kind = model.classes().empty() ? ColumnRequest::kNumbers : ColumnRequest::kText;
    // A classifier's labels may have been read as numbers.
    if (model.classes().empty() || model.label_format().kind == ColumnFormat::kText)
      column.format = model.label_format();
    column.format.not_missing = model.classes();
  }
  for (const Feature& feature : model.features()) {
    ColumnRequest& column = options.columns.emplace_back(ColumnRequest{
        .name = feature.name,
        .kind = feature.is_categorical ? ColumnRequest::kText : ColumnRequest::kNumbers,
        .format = feature.format});
    column.format.is_precise = feature.is_precise;
    column.is_unnamed = feature.is_unnamed;
  }
  return ReadTable(path, options);
}

}  // namespace runnel::trees
