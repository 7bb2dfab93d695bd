#include "runnel/core/io/input_file.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <zlib.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory_budget.h"
#include "runnel/core/io/file_formats.h"

namespace runnel {
namespace {

constexpr int64_t kSmallestBuffer = 1 << 16;
constexpr int64_t kLargestRead = 1 << 30;
constexpr int64_t kExaminedBytes = 1024;
constexpr std::string_view kGzipMark = "\x1F\x8B";

// Its header is only two bytes, such as "x^", so the start is unpacked to see.
bool IsZlib(std::string_view start) {
  std::array<Bytef, 64> unpacked;
  z_stream stream = {};
  if (start.size() < 2 || (start[0] & 0x8F) != Z_DEFLATED || inflateInit(&stream) != Z_OK)
    return false;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(start.data()));
  stream.avail_in = start.size();
  stream.next_out = unpacked.data();
  stream.avail_out = unpacked.size();
  const int code = inflate(&stream, Z_NO_FLUSH);
  inflateEnd(&stream);
  return code == Z_STREAM_END || (code == Z_OK && !IsText(start));
}

}  // namespace

// Unpacks a file of gzip or zlib streams, one after another.
class InputFile::Unpacker {
 public:
  explicit Unpacker(bool is_gzip) : is_gzip_(is_gzip) {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (is_gzip ? kGzipHeader : 0)) != Z_OK)
      failure_ = ResourceExhausted("out of memory");
  }
  ~Unpacker() { inflateEnd(&stream_); }
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  // An error waits behind the bytes that came before it.
  StatusOr<int64_t> Read(const File& file, std::span<char> to) {
    stream_.next_out = reinterpret_cast<Bytef*>(to.data());
    stream_.avail_out = to.size();
    while (stream_.avail_out > 0 && failure_.ok() && !has_ended_) failure_ = Advance(file);
    const int64_t count = std::ssize(to) - stream_.avail_out;
    return count > 0 || failure_.ok() ? StatusOr<int64_t>(count) : failure_;
  }

 private:
  Status Advance(const File& file) {
    if (stream_.avail_in == 0) {
      const int64_t count = std::min(std::ssize(packed_), file.size() - packed_offset_);
      RUNNEL_RETURN_IF_ERROR(file.ReadAt(packed_offset_, std::span(packed_.data(), count)));
      packed_offset_ += count;
      stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream_.avail_in = count;
    }
    const int64_t room = stream_.avail_out;
    const int code = inflate(&stream_, Z_NO_FLUSH);
    unpacked_bytes_ += room - stream_.avail_out;
    if (code == Z_OK) return OkStatus();
    if (code == Z_STREAM_END) return BeginNextStream(file);
    if (code == Z_MEM_ERROR) return ResourceExhausted("out of memory");
    return DataLoss(file.path(), " is damaged after byte ", unpacked_bytes_,
                    " of what it unpacks to: ",
                    stream_.msg != nullptr ? stream_.msg : "unexpected end of file");
  }

  // As gunzip does, it ignores padding after the last stream of a gzip file.
  Status BeginNextStream(const File& file) {
    const int64_t offset = packed_offset_ - stream_.avail_in;
    std::string mark(std::min(std::ssize(kGzipMark), file.size() - offset), '\0');
    RUNNEL_RETURN_IF_ERROR(file.ReadAt(offset, mark));
    has_ended_ = mark.empty() || (is_gzip_ && !kGzipMark.starts_with(mark));
    inflateReset(&stream_);
    return OkStatus();
  }

  const bool is_gzip_;
  z_stream stream_ = {};
  std::array<char, 2 * kSmallestBuffer> packed_;
  // Of the first byte that has not been in `packed_`.
  int64_t packed_offset_ = 0;
  int64_t unpacked_bytes_ = 0;
  bool has_ended_ = false;
  Status failure_;
};

InputFile::InputFile(File file) : file_(std::move(file)) {}
InputFile::InputFile(InputFile&&) noexcept = default;
InputFile& InputFile::operator=(InputFile&&) noexcept = default;
InputFile::~InputFile() = default;

StatusOr<InputFile> InputFile::Open(const std::string& path, bool (*is_plain)(std::string_view)) {
  RUNNEL_ASSIGN_OR_RETURN(File file, File::OpenToRead(path));
  std::string start(std::min(file.size(), kExaminedBytes), '\0');
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(0, start));
  InputFile input(std::move(file));
  if (is_plain != nullptr && is_plain(start)) return input;
  // A safetensors file begins with a length, which can be any two bytes, but gzip's third is 8.
  const bool is_gzip = start.starts_with(kGzipMark) && (start.size() == 2 || start[2] != 0);
  if (is_gzip || IsZlib(start)) input.unpacker_ = std::make_unique<Unpacker>(is_gzip);
  return input;
}

Status InputFile::Fill(int64_t count) {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  while (end_ < count) {
    if (end_ == std::ssize(buffer_)) {
      const int64_t size = std::max(kSmallestBuffer, 2 * end_);
      RUNNEL_RETURN_IF_ERROR(MemoryBudget::OfProcess().Claim(size).WithContext(path()));
      buffer_.resize(size);
    }
    RUNNEL_ASSIGN_OR_RETURN(const int64_t added, ReadMore());
    if (added == 0) break;
    end_ += added;
  }
  return OkStatus();
}

StatusOr<int64_t> InputFile::ReadMore() {
  char* const to = buffer_.data() + end_;
  const int64_t room = std::min(std::ssize(buffer_) - end_, kLargestRead);
  if (is_compressed()) return unpacker_->Read(file_, std::span(to, room));
  const int64_t count = std::min(room, file_.size() - offset_ - end_);
  RUNNEL_RETURN_IF_ERROR(file_.ReadAt(offset_ + end_, std::span(to, count)));
  return count;
}

Status InputFile::NameFormat(const Status& failure, std::string_view wanted) const {
  if (offset_ > 0) return failure;
  const Status named =
      NameFormatOfBytes(failure, {buffer_.data(), static_cast<size_t>(end_)}, wanted);
  if (named.message() == failure.message()) return failure;
  return named.WithContext(is_compressed() ? "what " + path() + " unpacks to" : path());
}

}  // namespace runnel
