// What Runnel asks of Apache Arrow. That takes 34 ms to load, so it is in a shared object that is
// opened only to read a table. Both sides are built together, so this is no stable interface.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::arrow_plugin {

struct CsvBlock {
  // A row with another number of cells than was asked for.
  struct OddRow {
    int64_t line;
    int cells;
    std::string_view text;
  };

  std::string_view cell(size_t column, size_t row) const {
    return cells[column * lines.size() + row];
  }

  // On which each of the other rows begins.
  std::vector<int64_t> lines;
  // Column by column, without their quotes.
  std::vector<std::string_view> cells;
  // For each row, whether it is an empty line, and not a row of empty cells.
  std::vector<bool> is_blank;
  std::vector<OddRow> odd_rows;
  // Of the whole rows that were read, which may not be all.
  size_t bytes = 0;
  int64_t next_line = 0;
  std::shared_ptr<void> storage;
};

struct ParquetColumn {
  // As numbers, dates are days since 1970, and times and durations are seconds.
  enum Type { kOther, kNumbers, kFloats, kDates, kTimes };

  std::string name;
  Type type;
};

// To read one column, in batches. Null is NaN, or an empty text.
struct ParquetReceiver {
  // One is set, or neither to leave the column out.
  std::function<void(std::span<const double>)> numbers = {};
  std::function<void(std::span<const std::string_view>)> texts = {};
};

// Each returns what went wrong, or nothing.
struct Readers {
  std::string (*parse_csv)(std::string_view text, char delimiter, int cells, int64_t first_line,
                           CsvBlock& block);
  std::string (*list_parquet)(const std::string& path, std::vector<ParquetColumn>& columns);
  std::string (*read_parquet)(const std::string& path, std::span<const ParquetReceiver> receivers);
  std::string (*to_utf8)(const std::string& encoding, std::string_view bytes, std::string& text);
};

}  // namespace runnel::arrow_plugin

extern "C" [[gnu::visibility("default")]] const runnel::arrow_plugin::Readers* RunnelArrowReaders();
