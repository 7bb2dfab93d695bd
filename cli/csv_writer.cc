#include "cli/csv_writer.h"

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "runnel/core/base/errors.h"

namespace runnel::cli {
namespace {

constexpr size_t kBytesAtOnce = 1 << 16;

template <typename... Arguments>
void AppendNumber(std::string& row, Arguments... arguments) {
  // Enough for any double without an exponent.
  char text[400];
  row.append(text, std::to_chars(text, std::end(text), arguments...).ptr);
  row += ',';
}

}  // namespace

StatusOr<CsvWriter> CsvWriter::Open(const std::string& path) {
  CsvWriter writer;
  if (path.empty()) return writer;
  RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(path));
  writer.file_.emplace(std::move(file));
  return writer;
}

// An apostrophe keeps a spreadsheet from taking the text for a formula.
void CsvWriter::Text(std::string_view text) {
  double number = 0;
  const bool looks_like_formula =
      text.find_first_of("=+-@\t\r") == 0 && !absl::SimpleAtod(text, &number);
  const char* const quote = text.find_first_of(",;\t\"\r\n") != std::string_view::npos ? "\"" : "";
  absl::StrAppend(&text_, quote, looks_like_formula ? "'" : "",
                  absl::StrReplaceAll(text, {{"\"", "\"\""}}), quote, ",");
}

void CsvWriter::Numbers(std::span<const float> numbers) {
  for (const float number : numbers) AppendNumber(text_, number);
}

void CsvWriter::Number(double number) { AppendNumber(text_, number, std::chars_format::fixed); }

Status CsvWriter::EndRow() {
  text_.back() = '\n';
  return text_.size() < kBytesAtOnce ? OkStatus() : Flush();
}

Status CsvWriter::Flush() {
  Status status;
  if (file_) {
    status = file_->Append(text_);
  } else if (std::fwrite(text_.data(), 1, text_.size(), stdout) < text_.size()) {
    status = Unavailable("cannot write to standard output: ", std::strerror(errno));
  }
  text_.clear();
  return status;
}

Status CsvWriter::Close() {
  RUNNEL_RETURN_IF_ERROR(Flush());
  return file_ ? file_->Commit() : OkStatus();
}

}  // namespace runnel::cli
