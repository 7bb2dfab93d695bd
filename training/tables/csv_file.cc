#include "runnel/training/tables/csv_file.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/input_file.h"
#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/csv_block.h"
#include "runnel/trees/names.h"

namespace runnel::trees {
namespace {

using arrow_plugin::CsvBlock;

constexpr int64_t kMaxRowBytes = 1 << 20;
constexpr int kMaxColumns = 100'000;
// The header must be among so many rows.
constexpr size_t kRowsToLookAt = 100;
constexpr size_t kBytesToTryFirst = 1 << 15;

struct Row {
  int64_t filled() const {
    return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
  }

  int64_t line;
  std::vector<std::string> cells;
};

// The start of a file as one delimiter cuts it.
struct Dialect {
  char delimiter;
  // Those that are not blank.
  std::vector<Row> rows = {};
  // The most common number of cells, and how many rows have it.
  size_t width = 0;
  int64_t regular_rows = 0;
  // Its place among the rows, and how many of the columns that were asked for it names.
  size_t header = 0;
  int64_t known_names = 0;
};

StatusOr<std::vector<Row>> FirstRows(std::string_view text, char delimiter) {
  CsvBlock all;
  RUNNEL_RETURN_IF_ERROR(ParseCsvBlock(text, delimiter, 1, 1, all));
  std::vector<Row> rows;
  const auto add = [&](int64_t line, std::span<const std::string_view> cells) {
    Row row = {line, {}};
    for (const std::string_view cell : cells) row.cells.emplace_back(Trimmed(cell));
    if (row.filled() > 0) rows.push_back(std::move(row));
  };
  for (size_t single = 0, odd = 0;
       rows.size() < kRowsToLookAt && single + odd < all.lines.size() + all.odd_rows.size();) {
    if (odd == all.odd_rows.size() ||
        (single < all.lines.size() && all.lines[single] < all.odd_rows[odd].line)) {
      add(all.lines[single], {&all.cells[single], 1});
      ++single;
      continue;
    }
    const CsvBlock::OddRow& row = all.odd_rows[odd++];
    if (row.cells > kMaxColumns)
      return ResourceExhausted("line ", row.line, " has over ", kMaxColumns, " cells");
    CsvBlock one;
    const std::string line = absl::StrCat(row.text, "\n");
    RUNNEL_RETURN_IF_ERROR(ParseCsvBlock(line, delimiter, row.cells, 1, one));
    add(row.line, one.cells);
  }
  return rows;
}

// The same, without cutting up all of the text if its start has enough rows.
StatusOr<std::vector<Row>> RowsToLookAt(std::string_view text, char delimiter) {
  StatusOr<std::vector<Row>> rows = FirstRows(text.substr(0, kBytesToTryFirst), delimiter);
  return rows.ok() && rows->size() == kRowsToLookAt ? std::move(rows) : FirstRows(text, delimiter);
}

// pandas and R leave the first cells of a header empty, above the rows' own labels.
bool IsAboveAnIndex(const Row& row, size_t width) {
  const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
  return row.cells.size() == width && row.filled() == row.cells.end() - first;
}

// A title has few cells filled. Of the other rows, the header is the first that names the most of
// the columns that were asked for.
Dialect DialectOf(char delimiter, std::vector<Row> rows, const TableOptions& options) {
  Dialect dialect = {delimiter, std::move(rows)};
  std::map<size_t, int64_t> widths;
  for (const Row& row : dialect.rows) ++widths[row.cells.size()];
  for (const auto& [width, count] : widths) {
    if (count >= dialect.regular_rows)
      std::tie(dialect.width, dialect.regular_rows) = std::pair(width, count);
  }
  int64_t fullest = 0;
  for (const Row& row : dialect.rows)
    fullest =
        std::max(fullest, std::min<int64_t>(row.filled(), static_cast<int64_t>(dialect.width)));
  dialect.known_names = -1;
  for (size_t i = 0; i < dialect.rows.size() && dialect.known_names < std::ssize(options.columns);
       ++i) {
    const Row& row = dialect.rows[i];
    const bool is_sparse = 2 * row.filled() <= fullest;
    if (is_sparse && !IsAboveAnIndex(row, dialect.width)) continue;
    const NameIndex names(row.cells);
    const int64_t known = std::ranges::count_if(
        options.columns, [&](const ColumnRequest& column) { return names.Find(column.name) >= 0; });
    if (is_sparse && known == 0 && dialect.width > 2) continue;
    if (known > dialect.known_names)
      std::tie(dialect.header, dialect.known_names) = std::pair(i, known);
  }
  return dialect;
}

bool IsBlank(std::string_view text, char delimiter) {
  return std::ranges::all_of(
      text, [&](char c) { return c == delimiter || c == ' ' || c == '\t' || c == '"'; });
}

// For the rows that have another number of cells than the table has columns.
class OddRows {
 public:
  void Add(const CsvBlock::OddRow& row) {
    if (count_ == 0) first_ = absl::StrCat("line ", row.line, " has ", row.cells, " cells");
    if (count_ > 0 && count_ <= kMostListed) absl::StrAppend(&others_, " ", row.line, ",");
    ++count_;
  }

  Status status(size_t columns) const {
    if (count_ == 0) return OkStatus();
    return InvalidArgument(first_, ", but the table has ", columns, " columns",
                           count_ == 1 ? ""
                                       : absl::StrCat("; see also line", others_,
                                                      count_ > kMostListed + 1 ? " ...," : "",
                                                      " for ", count_, " such rows in all"));
  }

 private:
  static constexpr int64_t kMostListed = 20;

  int64_t count_ = 0;
  std::string first_;
  std::string others_;
};

// So many rows of empty cells, a few at a time.
Status VisitEmptyRows(int64_t count, size_t columns, CsvFile::Visitor visit) {
  CsvBlock block;
  block.lines = {0};
  block.cells.resize(columns);
  const std::vector<size_t> rows(std::min<int64_t>(count, 1024), 0);
  for (; count > 0; count -= std::ssize(rows))
    RUNNEL_RETURN_IF_ERROR(visit(block, std::span(rows).first(std::min(count, std::ssize(rows)))));
  return OkStatus();
}

}  // namespace

StatusOr<CsvFile> CsvFile::Open(const std::string& path, const TableOptions& options) {
  CsvFile file;
  file.path_ = path;
  RUNNEL_ASSIGN_OR_RETURN(const File stored, File::OpenToRead(path));
  file.bytes_ = stored.size();
  RUNNEL_RETURN_IF_ERROR(file.Decode(options.encoding));
  RUNNEL_RETURN_IF_ERROR(file.FindHeader(options));
  return file;
}

Status CsvFile::Decode(std::string encoding) {
  RUNNEL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path_));
  RUNNEL_ASSIGN_OR_RETURN(std::string_view bytes, file.Peek(4));
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    return InvalidArgument("it is a workbook or an archive; save the table as CSV or Parquet");
  if (encoding.empty() && (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")))
    encoding = "UTF-16";
  if (encoding.empty()) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(bytes, file.Peek(INT64_MAX));
  is_decoded_ = true;
  RUNNEL_ASSIGN_OR_RETURN(const arrow_plugin::Readers* const arrow, ArrowReaders());
  const std::string error = arrow->to_utf8(encoding, bytes, decoded_);
  return error.empty() ? OkStatus() : InvalidArgument(error);
}

Status CsvFile::ForEachStretch(
    FunctionRef<StatusOr<int64_t>(std::string_view text, bool is_last)> take) const {
  RUNNEL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path_));
  // That enlarges the buffer, so that few stretches have to be moved to its start.
  if (!is_decoded_) RUNNEL_RETURN_IF_ERROR(file.Peek(2 * kMaxRowBytes).status());
  for (size_t offset = 0;;) {
    RUNNEL_ASSIGN_OR_RETURN(std::string_view text, is_decoded_
                                                       ? std::string_view(decoded_).substr(offset)
                                                       : file.Peek(kMaxRowBytes));
    const bool is_last = std::ssize(text) < kMaxRowBytes;
    const size_t mark = offset == 0 && text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
    text = text.substr(mark, kMaxRowBytes);
    if (text.empty()) return OkStatus();
    // A line feed may follow.
    if (!is_last && text.ends_with('\r')) text.remove_suffix(1);
    RUNNEL_ASSIGN_OR_RETURN(const int64_t used,
                            is_last ? take(absl::StrCat(text, "\n"), true) : take(text, false));
    if (used < 0 || (is_last && used >= std::ssize(text))) return OkStatus();
    offset += mark + used;
    if (!is_decoded_) file.Consume(static_cast<int64_t>(mark) + used);
  }
}

Status CsvFile::FindHeader(const TableOptions& options) {
  std::vector<Dialect> dialects;
  const auto look = [&](std::string_view text, bool /*is_last*/) -> StatusOr<int64_t> {
    if (text.find('\0') != std::string_view::npos)
      return InvalidArgument("it is not text in UTF-8; if it is text, give its --encoding");
    for (const char delimiter :
         options.delimiter != 0 ? std::string(1, options.delimiter) : ",;\t|") {
      RUNNEL_ASSIGN_OR_RETURN(std::vector<Row> rows, RowsToLookAt(text, delimiter));
      if (!rows.empty()) dialects.push_back(DialectOf(delimiter, std::move(rows), options));
    }
    return -1;
  };
  RUNNEL_RETURN_IF_ERROR(ForEachStretch(look));
  if (dialects.empty())
    return InvalidArgument(
        "it has no header in its first MiB: it is empty, or a quote is never closed");

  const auto merit = [](const Dialect& dialect) {
    const size_t cells = dialect.rows[dialect.header].cells.size();
    return std::tuple(dialect.known_names, cells > 1, (cells > 1) == (dialect.width > 1),
                      dialect.regular_rows);
  };
  std::ranges::stable_sort(dialects, std::greater(), merit);
  const Dialect& best = dialects[0];
  const Row& header = best.rows[best.header];
  if (dialects.size() > 1 && header.cells.size() > 1 && merit(best) == merit(dialects[1])) {
    return InvalidArgument("line ", header.line, " can be cut at '", std::string(1, best.delimiter),
                           "' or at '", std::string(1, dialects[1].delimiter),
                           "'; give --delimiter");
  }
  if (!std::ranges::all_of(header.cells, IsUtf8))
    return InvalidArgument("line ", header.line,
                           " is not UTF-8; give the file's --encoding, such as windows-1252");
  // With one column, a comma can only be part of a value.
  delimiter_ = header.cells.size() == 1 && options.delimiter == 0 && best.width > 1
                   ? '\x1F'
                   : best.delimiter;
  header_line_ = header.line;
  header_cells_ = header.cells.size();
  names_ = header.cells;
  while (names_.size() > best.width && names_.back().empty()) names_.pop_back();
  if (delimiter_ == best.delimiter) names_.resize(std::max(names_.size(), best.width));
  return OkStatus();
}

Status CsvFile::ForEachBlock(bool keeps_empty_rows, Visitor visit, Problems& problems) const {
  CsvBlock block;
  block.next_line = 1;
  std::vector<size_t> rows;
  OddRows odd_rows;
  // Since the last row with a value.
  int64_t empty_rows = 0;
  const auto take = [&](std::string_view text, bool is_last) -> StatusOr<int64_t> {
    RUNNEL_RETURN_IF_ERROR(
        ParseCsvBlock(text, delimiter_, static_cast<int>(names_.size()), block.next_line, block));
    if (block.bytes == 0) {
      problems.Add(InvalidArgument("line ", block.next_line, " has a quote that is never closed",
                                   is_last ? "" : ", or is longer than 1 MiB"));
      return -1;
    }
    std::span<const CsvBlock::OddRow> odd = block.odd_rows;
    const auto pass_odd_rows = [&](int64_t end) {
      for (; !odd.empty() && odd[0].line < end; odd = odd.subspan(1)) {
        if (odd[0].line <= header_line_) continue;
        if (!IsBlank(odd[0].text, delimiter_)) {
          odd_rows.Add(odd[0]);
        } else if (keeps_empty_rows && odd[0].cells > 1) {
          ++empty_rows;
        }
      }
    };
    for (std::string_view& cell : block.cells) cell = Trimmed(cell);
    rows.clear();
    for (size_t row = 0; row < block.lines.size(); ++row) {
      pass_odd_rows(block.lines[row]);
      if (block.lines[row] <= header_line_) continue;
      size_t column = 0;
      while (column < names_.size() && block.cell(column, row).empty()) ++column;
      if (column == names_.size()) {
        empty_rows += keeps_empty_rows && (names_.size() == 1 || !block.is_blank[row]) ? 1 : 0;
        continue;
      }
      if (empty_rows > 0) {
        RUNNEL_RETURN_IF_ERROR(visit(block, std::exchange(rows, {})));
        RUNNEL_RETURN_IF_ERROR(VisitEmptyRows(std::exchange(empty_rows, 0), names_.size(), visit));
      }
      rows.push_back(row);
    }
    pass_odd_rows(INT64_MAX);
    RUNNEL_RETURN_IF_ERROR(visit(block, rows));
    return static_cast<int64_t>(block.bytes);
  };
  RUNNEL_RETURN_IF_ERROR(ForEachStretch(take));
  problems.Add(odd_rows.status(names_.size()));
  return OkStatus();
}

}  // namespace runnel::trees
