#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>

#include "runnel/adapters/arrow/formats.h"

namespace runnel::arrow_plugin {
namespace {

// An empty line counts as a whole row of empty cells, so bytes alone would not bound the memory.
constexpr int kMostCellsAtOnce = 1 << 16;

// The parser gives an empty line as a row of empty cells, or else leaves it out and loses count of
// the lines. So where there are such rows, it parses both ways.
arrow::Status FindBlankLines(std::string_view text, arrow::csv::ParseOptions options, int cells,
                             CsvBlock& block) {
  const auto rows = static_cast<int>(block.lines.size());
  block.is_blank.assign(rows, false);
  for (int row = 0; row < rows; ++row) {
    int column = 0;
    while (column < cells && block.cell(column, row).empty()) ++column;
    block.is_blank[row] = column == cells;
  }
  if (std::ranges::count(block.is_blank, true) == 0) return arrow::Status::OK();

  options.ignore_empty_lines = true;
  options.invalid_row_handler = [](const auto&) { return arrow::csv::InvalidRowResult::Skip; };
  arrow::csv::BlockParser parser(arrow::system_memory_pool(), options, cells, 0, rows);
  uint32_t parsed = 0;
  ARROW_RETURN_NOT_OK(parser.Parse(text, &parsed));
  std::vector<bool> is_empty(parser.num_rows(), true);
  for (int column = 0; column < cells; ++column) {
    size_t row = 0;
    ARROW_RETURN_NOT_OK(parser.VisitColumn(column, [&](const uint8_t*, uint32_t size, bool) {
      if (size > 0) is_empty[row] = false;
      ++row;
      return arrow::Status::OK();
    }));
  }
  for (size_t row = 0, other = 0; row < block.is_blank.size() && other < is_empty.size(); ++row) {
    if (block.is_blank[row] && !is_empty[other]) continue;
    block.is_blank[row] = false;
    ++other;
  }
  return arrow::Status::OK();
}

}  // namespace

std::string ParseCsv(std::string_view text, char delimiter, int cells, int64_t first_line,
                     CsvBlock& block) {
  block.odd_rows.clear();
  arrow::csv::ParseOptions options;
  options.delimiter = delimiter;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;
  // For now, `line` is the row's place among all.
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    block.odd_rows.push_back({row.number, row.actual_columns, row.text});
    return arrow::csv::InvalidRowResult::Skip;
  };
  const auto parser = std::make_shared<arrow::csv::BlockParser>(
      arrow::system_memory_pool(), options, cells, /*first_row=*/0,
      std::max(1, kMostCellsAtOnce / cells));
  uint32_t parsed = 0;
  if (const arrow::Status status = parser->Parse(text, &parsed); !status.ok())
    return status.message();
  block.storage = parser;
  block.bytes = parsed;

  // For now, the line breaks within each row.
  block.lines.assign(parser->num_rows(), 0);
  block.cells.clear();
  for (int column = 0; column < cells; ++column) {
    size_t row = 0;
    const arrow::Status status =
        parser->VisitColumn(column, [&](const uint8_t* bytes, uint32_t size, bool is_quoted) {
          const std::string_view cell =
              block.cells.emplace_back(reinterpret_cast<const char*>(bytes), size);
          block.lines[row++] += is_quoted ? std::ranges::count(cell, '\n') : 0;
          return arrow::Status::OK();
        });
    if (!status.ok()) return status.message();
  }
  block.next_line = first_line;
  for (size_t even = 0, odd = 0; even < block.lines.size() || odd < block.odd_rows.size();) {
    const bool is_odd = odd < block.odd_rows.size() &&
                        (even == block.lines.size() ||
                         block.odd_rows[odd].line == static_cast<int64_t>(even + odd));
    const int64_t breaks =
        is_odd ? std::ranges::count(block.odd_rows[odd].text, '\n') : block.lines[even];
    if (is_odd) {
      block.odd_rows[odd++].line = block.next_line;
    } else {
      block.lines[even++] = block.next_line;
    }
    block.next_line += 1 + breaks;
  }
  return FindBlankLines(text.substr(0, parsed), options, cells, block).message();
}

}  // namespace runnel::arrow_plugin
