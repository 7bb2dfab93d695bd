#include "examples/idx.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include <zlib.h>

namespace examples {
namespace {

using runnel::Status;
using runnel::StatusCode;
using runnel::StatusOr;

constexpr uint8_t kUnsignedByte = 0x08;
constexpr int64_t kMaxBytes = int64_t{4} << 30;

Status Damaged(const std::string& how) { return {StatusCode::kDataLoss, how}; }

// Reads `count` bytes, or fewer at the end. Memory grows with what the file really holds.
StatusOr<std::vector<uint8_t>> ReadUpTo(gzFile file, int64_t count) {
  constexpr int64_t kChunk = 1 << 22;
  std::vector<uint8_t> bytes;
  for (int64_t have = 0; have < count && !gzeof(file);) {
    bytes.resize(std::min(count, have + kChunk));
    const int got =
        gzread(file, bytes.data() + have, static_cast<unsigned>(std::ssize(bytes) - have));
    int code = Z_OK;
    if (const std::string_view reason = gzerror(file, &code); code != Z_OK) {
      return Damaged("it is damaged:" + std::string(reason.substr(reason.rfind(':') + 1)));
    }
    have += got;
    bytes.resize(have);
  }
  return bytes;
}

StatusOr<IdxArray> Parse(gzFile file) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<uint8_t> magic, ReadUpTo(file, 4));
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || magic[2] != kUnsignedByte) {
    return Damaged("it is not an IDX file of bytes");
  }
  IdxArray array;
  for (int axis = 0; axis < magic[3]; ++axis) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<uint8_t> big_endian, ReadUpTo(file, 4));
    if (big_endian.size() < 4) return Damaged("it ends within its header");
    int64_t size = 0;
    for (const uint8_t byte : big_endian) size = size << 8 | byte;
    array.shape.Append(size);
  }
  const int64_t count = array.shape.num_elements();
  if (count < 0 || count > kMaxBytes) {
    return Damaged("its header gives the shape " + array.shape.ToString() +
                   ", past the limit of 4 GiB");
  }
  // Asking for one byte more reaches the end, where gzip's checksum is.
  RUNNEL_ASSIGN_OR_RETURN(array.bytes, ReadUpTo(file, count + 1));
  if (std::ssize(array.bytes) == count) return array;
  return Damaged(std::string("it holds ") + (std::ssize(array.bytes) < count ? "less" : "more") +
                 " than the shape " + array.shape.ToString() + " in its header");
}

}  // namespace

StatusOr<IdxArray> ReadIdx(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) {
    const int number = errno;
    return Status(number == ENOENT ? StatusCode::kNotFound : StatusCode::kFailedPrecondition,
                  "cannot open " + path + ": " + std::strerror(number));
  }
  StatusOr<IdxArray> array = Parse(file.get());
  if (!array.ok()) return array.status().WithContext(path);
  return array;
}

}  // namespace examples
