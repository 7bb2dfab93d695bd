#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>

#include "runnel/plugins/arrow/formats.h"

namespace runnel::arrow_plugin {
namespace {

// An empty line counts as a whole row of empty cells, so bytes alone would not bound the memory.
constexpr int kMostCellsAtOnce = 1 << 16;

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
    (is_odd ? block.odd_rows[odd++].line : block.lines[even++]) = block.next_line;
    block.next_line += 1 + breaks;
  }
  return "";
}

}  // namespace runnel::arrow_plugin
