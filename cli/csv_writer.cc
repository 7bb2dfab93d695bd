#include "cli/csv_writer.h"

#include <cerrno>
#include <charconv>
#include <cstring>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "runnel/core/base/errors.h"

namespace runnel::cli {

StatusOr<CsvWriter> CsvWriter::Open(const std::string& path) {
  if (path.empty()) return CsvWriter({stdout, std::fflush}, "standard output");
  CsvWriter writer({std::fopen(path.c_str(), "we"), std::fclose}, path);
  if (writer.stream_ == nullptr) return writer.Failure();
  return writer;
}

// An apostrophe keeps a spreadsheet from taking the text for a formula.
void CsvWriter::Text(std::string_view text) {
  double number = 0;
  const bool looks_like_formula =
      text.find_first_of("=+-@\t\r") == 0 && !absl::SimpleAtod(text, &number);
  const char* const quote = text.find_first_of(",;\t\"\r\n") != std::string_view::npos ? "\"" : "";
  absl::StrAppend(&row_, quote, looks_like_formula ? "'" : "",
                  absl::StrReplaceAll(text, {{"\"", "\"\""}}), quote, ",");
}

void CsvWriter::Numbers(std::span<const float> numbers) {
  for (const float number : numbers) {
    char text[32];
    row_.append(text, std::to_chars(text, std::end(text), number).ptr);
    row_ += ',';
  }
}

Status CsvWriter::EndRow() {
  row_.back() = '\n';
  const bool is_written = std::fwrite(row_.data(), row_.size(), 1, stream_.get()) == 1;
  row_.clear();
  return is_written ? OkStatus() : Failure();
}

Status CsvWriter::Close() {
  return stream_.get_deleter()(stream_.release()) == 0 ? OkStatus() : Failure();
}

Status CsvWriter::Failure() const {
  return Unavailable("cannot write to ", name_, ": ", std::strerror(errno));
}

}  // namespace runnel::cli
