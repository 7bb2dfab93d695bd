#include "runnel/core/io/input_file.h"

#include <algorithm>
#include <cstring>

#include <zlib.h>

#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

constexpr int64_t kSmallestBuffer = 1 << 16;
constexpr int64_t kLargestRead = 1 << 30;

}  // namespace

StatusOr<InputFile> InputFile::Open(const std::string& path, bool (*is_plain)(std::string_view)) {
  RUNNEL_ASSIGN_OR_RETURN(File file, File::OpenToRead(path));
  std::string start(std::min<int64_t>(file.size(), 12), '\0');
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(0, start));
  InputFile input(std::move(file));
  if (start.starts_with("\x1F\x8B") && (is_plain == nullptr || !is_plain(start))) {
    input.gzip_ = {gzopen(path.c_str(), "rbe"), gzclose};
    if (input.gzip_ == nullptr) return Unavailable("cannot open ", path);
    gzbuffer(input.gzip_.get(), kSmallestBuffer);
  }
  return input;
}

Status InputFile::Fill(int64_t count) {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  while (end_ < count) {
    if (end_ == std::ssize(buffer_)) buffer_.resize(std::max(kSmallestBuffer, 2 * end_));
    RUNNEL_ASSIGN_OR_RETURN(const int64_t added, ReadMore());
    if (added == 0) break;
    end_ += added;
  }
  return OkStatus();
}

StatusOr<int64_t> InputFile::ReadMore() {
  char* const to = buffer_.data() + end_;
  const int64_t room = std::min(std::ssize(buffer_) - end_, kLargestRead);
  if (!is_gzipped()) {
    const int64_t count = std::min(room, file_.size() - offset_ - end_);
    RUNNEL_RETURN_IF_ERROR(file_.ReadAt(offset_ + end_, std::span(to, count)));
    return count;
  }
  RUNNEL_RETURN_IF_ERROR(gzip_damage_);
  const int count = gzread(gzip_.get(), to, static_cast<unsigned>(room));
  int code = Z_OK;
  const std::string_view reason = gzerror(gzip_.get(), &code);
  if (code == Z_OK) return count;
  // zlib reports it only once, with the last bytes that it could unpack.
  gzip_damage_ = DataLoss(path(), " is damaged after byte ", offset_ + end_ + std::max(count, 0),
                          " of what it unpacks to:", reason.substr(reason.rfind(':') + 1));
  return count > 0 ? StatusOr<int64_t>(count) : gzip_damage_;
}

}  // namespace runnel
