#include "runnel/training/tables/csv_block.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel::trees {
namespace {

using arrow_plugin::CsvBlock;

// Their views stay in the second-level cache.
constexpr size_t kMostCellsAtOnce = 1 << 14;
// A wide table gets more, or each column would be fetched for just a few cells.
constexpr size_t kLeastRowsAtOnce = 64;

// Every delimiter ends a cell, and every line break a row. It gives up if it meets a quote.
bool Split(std::string_view text, char delimiter, size_t cells, int64_t first_line,
           CsvBlock& block) {
  block.lines.clear();
  block.is_blank.clear();
  block.odd_rows.clear();
  block.next_line = first_line;
  // Blank lines take no bytes for their cells, so the text alone would not bound these.
  const size_t most_rows = std::max(
      {kMostCellsAtOnce / cells, std::min(kLeastRowsAtOnce, text.size() / cells), size_t{1}});
  // For each row, where each cell begins, and one past where the last ends.
  std::vector<uint32_t> starts;
  size_t begin = 0;
  size_t next_feed = text.find('\n');
  for (; block.lines.size() < most_rows; ++block.next_line) {
    if (next_feed < begin) next_feed = text.find('\n', begin);
    const size_t end = std::min(next_feed, text.substr(0, next_feed).find('\r', begin));
    if (end == std::string_view::npos) break;
    if (text.substr(0, end).find('"', begin) != std::string_view::npos) return false;
    const size_t first = block.lines.size() * (cells + 1);
    if (const size_t room = first + std::max(end - begin, cells) + 2; room > starts.size())
      starts.resize(2 * room);
    uint32_t* const row = &starts[first];
    row[0] = begin;
    size_t count = 1;
#pragma GCC unroll 4
    for (size_t i = begin; i < end; ++i) {
      row[count] = i + 1;
      count += text[i] == delimiter ? 1 : 0;
    }
    row[count] = end + 1;
    if (count == cells || end == begin) {
      block.lines.push_back(block.next_line);
      block.is_blank.push_back(end == begin);
    } else {
      block.odd_rows.push_back(
          {block.next_line, static_cast<int>(count), text.substr(begin, end - begin)});
    }
    begin = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
  block.bytes = begin;

  const size_t rows = block.lines.size();
  block.cells.resize(rows * cells);
  for (size_t row = 0; row < rows; ++row) {
    const uint32_t* const start = &starts[row * (cells + 1)];
    std::string_view* const to = &block.cells[row];
    const bool is_blank = block.is_blank[row];
    for (size_t i = 0; i < cells; ++i) {
      to[i * rows] = is_blank ? std::string_view()
                              : std::string_view(&text[start[i]], start[i + 1] - start[i] - 1);
    }
  }
  return true;
}

}  // namespace

Status ParseCsvBlock(std::string_view text, char delimiter, int cells, int64_t first_line,
                     CsvBlock& block) {
  if (Split(text, delimiter, cells, first_line, block)) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const arrow_plugin::Readers* const arrow, ArrowReaders());
  const std::string error = arrow->parse_csv(text, delimiter, cells, first_line, block);
  return error.empty() ? OkStatus() : InvalidArgument(error);
}

}  // namespace runnel::trees
