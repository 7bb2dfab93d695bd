#include "runnel/training/tables/read_table.h"

#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/training/tables/formats.h"

namespace runnel::trees {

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
  if (status.ok()) return table;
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
  }
  return ReadTable(path, options);
}

}  // namespace runnel::trees
