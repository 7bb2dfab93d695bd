#include "runnel/training/tables/read_table.h"

#include <set>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/training/tables/formats.h"
#include "runnel/training/trees/names.h"

namespace runnel::trees {

StatusOr<std::vector<ColumnRequest>> RequestsFor(const std::vector<std::string>& names,
                                                 const TableOptions& options) {
  std::vector<ColumnRequest> requests;
  requests.reserve(names.size());
  for (const std::string& name : names)
    requests.push_back({name, options.reads_other_columns && !name.empty()
                                  ? ColumnRequest::kAny
                                  : ColumnRequest::kIgnored});
  std::vector<std::string> wanted;
  wanted.reserve(options.columns.size());
  for (const ColumnRequest& column : options.columns) wanted.push_back(column.name);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, NameIndex(names).FindColumns(wanted));
  for (size_t i = 0; i < places.size(); ++i)
    requests[places[i]] = {names[places[i]], options.columns[i].kind,
                           options.columns[i].may_be_missing};

  const std::multiset<std::string> all(names.begin(), names.end());
  for (const ColumnRequest& request : requests) {
    if (request.kind != ColumnRequest::kIgnored && all.count(request.name) > 1)
      return InvalidArgument("two columns are named '", request.name, "'");
  }
  return requests;
}

StatusOr<Table> ReadTable(const std::string& path, const TableOptions& options) {
  if (options.decimal != 0 && options.decimal != '.' && options.decimal != ',')
    return InvalidArgument("the decimal mark must be '.' or ','");
  if (!options.date_order.empty() && options.date_order != "dmy" && options.date_order != "mdy")
    return InvalidArgument("the order of a date must be dmy or mdy");
  RUNNEL_ASSIGN_OR_RETURN(const File file, File::OpenToRead(path));
  // Parquet's first page or its metadata follows the mark, and begins with a control character.
  std::string start(5, '\0');
  const bool is_parquet = file.ReadAt(0, start).ok() && start == "PAR1\x15";
  StatusOr<Table> table = CatchExceptions(
      [&] { return is_parquet ? ReadParquet(path, options) : ReadCsv(path, options); });
  if (table.ok()) return table;
  return table.status().WithContext(path);
}

}  // namespace runnel::trees
