#pragma once

#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include "runnel/core/base/status.h"

namespace runnel::cli {

// Writes CSV that a spreadsheet can open without running any of it.
class CsvWriter {
 public:
  // With no path, to standard output.
  static StatusOr<CsvWriter> Open(const std::string& path);

  void Text(std::string_view text);
  void Numbers(std::span<const float> numbers);
  Status EndRow();
  Status Close();

 private:
  using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  CsvWriter(Stream stream, std::string name) : stream_(std::move(stream)), name_(std::move(name)) {}
  Status Failure() const;

  Stream stream_;
  std::string name_;
  // Each cell is followed by a comma.
  std::string row_;
};

}  // namespace runnel::cli
