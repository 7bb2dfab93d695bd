// Sequential reading of files that may be compressed.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runnel/core/base/file.h"

namespace runnel {

// Reads a file from start to end through a buffer, and unpacks it if it is a gzip or zlib file.
class InputFile {
 public:
  // For a format whose own first bytes can look like those, `is_plain` is shown them.
  static StatusOr<InputFile> Open(const std::string& path,
                                  bool (*is_plain)(std::string_view start) = nullptr);

  InputFile(InputFile&&) noexcept;
  InputFile& operator=(InputFile&&) noexcept;
  ~InputFile();

  const std::string& path() const { return file_.path(); }
  bool is_compressed() const { return unpacker_ != nullptr; }
  // Of the next byte, in the unpacked data.
  int64_t offset() const { return offset_; }

  // The next bytes: at least `count`, unless the file ends first. They last until the next Peek.
  // Memory grows with what the file really holds, not with `count`.
  StatusOr<std::string_view> Peek(int64_t count) {
    if (end_ - begin_ < count) RUNNEL_RETURN_IF_ERROR(Fill(count));
    return std::string_view(buffer_).substr(begin_, end_ - begin_);
  }

  // Passes bytes that Peek gave.
  void Consume(int64_t count) {
    begin_ += count;
    offset_ += count;
  }

  // NameFormatOfBytes on what Peek gave, if nothing has been consumed.
  Status NameFormat(const Status& failure, std::string_view wanted) const;

 private:
  class Unpacker;

  explicit InputFile(File file);

  Status Fill(int64_t count);
  // Returns how many bytes came, which is 0 only at the end.
  StatusOr<int64_t> ReadMore();

  File file_;
  std::unique_ptr<Unpacker> unpacker_;
  std::string buffer_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t offset_ = 0;
};

}  // namespace runnel
