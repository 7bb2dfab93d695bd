// The shape of a CSV file: its encoding, its delimiter, its header and its rows.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/training/tables/arrow.h"
#include "runnel/training/tables/table_options.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {

class CsvFile {
 public:
  static StatusOr<CsvFile> Open(const std::string& path, const TableOptions& options);

  char delimiter() const { return delimiter_; }
  // One for each cell of a row. Some may be empty.
  const std::vector<std::string>& names() const { return names_; }
  // A header may leave out cells at its end.
  size_t header_cells() const { return header_cells_; }

  // On disk, where it may be compressed.
  int64_t bytes() const { return bytes_; }

  using Visitor = FunctionRef<Status(const arrow_plugin::CsvBlock&, std::span<const size_t> rows)>;

  // Gives `visit` the rows below the header, with their cells trimmed. Rows of empty cells are
  // among them only with `keeps_empty_rows`, and only if another follows. A blank line is no row,
  // unless there is just one column. Rows of another length are left out, and added to `problems`.
  Status ForEachBlock(bool keeps_empty_rows, Visitor visit, Problems& problems) const;

 private:
  CsvFile() = default;

  Status Decode(std::string encoding);
  Status FindHeader(const TableOptions& options);
  // `take` returns how many bytes it has used, or -1 to stop. The last text ends with a line break.
  Status ForEachStretch(
      FunctionRef<StatusOr<int64_t>(std::string_view text, bool is_last)> take) const;

  std::string path_;
  int64_t bytes_ = 0;
  // All of a file in another encoding than UTF-8.
  bool is_decoded_ = false;
  std::string decoded_;
  char delimiter_ = ',';
  int64_t header_line_ = 0;
  size_t header_cells_ = 0;
  std::vector<std::string> names_;
};

}  // namespace runnel::trees
