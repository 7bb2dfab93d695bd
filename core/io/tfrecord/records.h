// The TFRecord format. Each record is its length in 8 bytes, a checksum of that, the bytes, and a
// checksum of those.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runnel/core/io/input_file.h"

namespace runnel {

inline constexpr int64_t kMaxRecordBytes = int64_t{1} << 31;

void AppendRecord(std::string& out, std::string_view record);

class RecordReader {
 public:
  // Plain, or in TensorFlow's compression GZIP or ZLIB.
  static StatusOr<RecordReader> Open(const std::string& path);

  // The next record, which lasts until the next call, or nothing at the end. A corrupt or truncated
  // one gives DATA_LOSS, with the file and the offset.
  StatusOr<std::optional<std::string_view>> Next();

  // Whether the last error was that the file ends inside a record, as one being written may.
  bool ends_early() const { return ends_early_; }

 private:
  explicit RecordReader(InputFile file) : file_(std::move(file)) {}

  Status Damaged(std::string_view how) const;
  Status Truncated();

  InputFile file_;
  bool ends_early_ = false;
};

}  // namespace runnel
