#include "runnel/core/io/tfrecord/records.h"

#include <cstring>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/coding.h"
#include "runnel/core/io/file_formats.h"

namespace runnel {
namespace {

constexpr int64_t kLengthBytes = 8;
constexpr int64_t kChecksumBytes = 4;
constexpr int64_t kHeaderBytes = kLengthBytes + kChecksumBytes;

// Whether the first `count` bytes are followed by their checksum.
bool IsIntact(std::string_view bytes, int64_t count) {
  std::string_view rest = bytes.substr(count);
  return TakeFixed32(rest) == Checksum().Add(bytes.substr(0, count)).masked();
}

bool StartsWithHeader(std::string_view bytes) {
  return std::ssize(bytes) >= kHeaderBytes && IsIntact(bytes, kLengthBytes);
}

void AppendChecked(std::string& out, std::string_view bytes) {
  out += bytes;
  AppendFixed32(out, Checksum().Add(bytes).masked());
}

}  // namespace

void AppendRecord(std::string& out, std::string_view record) {
  const uint64_t length = record.size();
  AppendChecked(out, {reinterpret_cast<const char*>(&length), kLengthBytes});
  AppendChecked(out, record);
}

StatusOr<RecordReader> RecordReader::Open(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path, StartsWithHeader));
  return RecordReader(std::move(file));
}

StatusOr<std::optional<std::string_view>> RecordReader::Next() {
  RUNNEL_ASSIGN_OR_RETURN(std::string_view bytes, file_.Peek(kHeaderBytes));
  if (bytes.empty()) return std::nullopt;
  if (std::ssize(bytes) < kHeaderBytes) return Truncated();
  if (!StartsWithHeader(bytes)) {
    return Damaged(file_.offset() == 0 ? "has a corrupt length, or this is not a TFRecord file"
                                       : "has a corrupt length");
  }
  int64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length < 0 || length > kMaxRecordBytes) return Damaged("is past the limit of 2 GiB");
  const int64_t whole = kHeaderBytes + length + kChecksumBytes;
  RUNNEL_ASSIGN_OR_RETURN(bytes, file_.Peek(whole));
  if (std::ssize(bytes) < whole) return Truncated();
  bytes.remove_prefix(kHeaderBytes);
  if (!IsIntact(bytes, length)) return Damaged("does not match its checksum");
  file_.Consume(whole);
  return bytes.substr(0, length);
}

Status RecordReader::Damaged(std::string_view how) const {
  return file_.NameFormat(DataLoss(file_.path(), ": the record at offset ", file_.offset(),
                                   file_.is_compressed() ? " of what it unpacks to " : " ", how),
                          kRecordsFormat);
}

Status RecordReader::Truncated() {
  ends_early_ = true;
  return Damaged("is truncated");
}

}  // namespace runnel
