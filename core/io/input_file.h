
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runnel/core/base/file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace runnel {

// Reads a file from start to end through a buffer, and unpacks it if it is gzipped.
class InputFile {
 public:
  // For a format whose own first bytes can look like gzip's, `is_plain` is shown the first 12.
  static StatusOr<InputFile> Open(const std::string& path,
                                  bool (*is_plain)(std::string_view start) = nullptr);

  const std::string& path() const { return file_.path(); }
  bool is_gzipped() const { return gzip_ != nullptr; }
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

 private:
  explicit InputFile(File file) : file_(std::move(file)) {}

  Status Fill(int64_t count);
  // Returns how many bytes came, which is 0 only at the end.
  StatusOr<int64_t> ReadMore();

  File file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> gzip_{nullptr, nullptr};
  Status gzip_damage_;
  std::string buffer_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t offset_ = 0;
};

}  // namespace runnel
