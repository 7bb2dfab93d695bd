#include "runnel/core/io/coding.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <array>
#include <bit>

#include <google/protobuf/io/coded_stream.h>

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kMaxVarintBytes = 10;

}  // namespace

void AppendVarint(std::string& out, uint64_t value) {
  std::array<uint8_t, kMaxVarintBytes> bytes;
  out.append(bytes.data(),
             google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
}

void AppendFixed32(std::string& out, uint32_t value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

std::optional<uint64_t> TakeVarint(std::string_view& in) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(in.data()),
      static_cast<int>(std::min(in.size(), kMaxVarintBytes)));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) return std::nullopt;
  in.remove_prefix(stream.CurrentPosition());
  return value;
}

Checksum& Checksum::Add(std::string_view bytes) {
  crc_ = crc32c::Extend(crc_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return *this;
}

uint32_t Checksum::masked() const { return std::rotr(crc_, 15) + 0xA282EAD8U; }

}  // namespace runnel
