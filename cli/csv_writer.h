#pragma once

#include <optional>
#include <span>
#include <string>

#include "runnel/core/base/file.h"

namespace runnel::cli {

// Writes CSV that a spreadsheet can open without running any of it.
class CsvWriter {
 public:
  // With no path, to standard output. A file takes the place of any other when it is closed.
  static StatusOr<CsvWriter> Open(const std::string& path);

  void Text(std::string_view text);
  void Numbers(std::span<const float> numbers);
  void Number(double number);
  Status EndRow();
  Status Close();

 private:
  CsvWriter() = default;
  Status Flush();

  std::optional<ReplacingFile> file_;
  // What is not yet written. Each cell of the last row is followed by a comma.
  std::string text_;
};

}  // namespace runnel::cli
