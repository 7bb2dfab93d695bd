// The integers and checksums that TensorFlow's file formats are made of. All are little-endian.

#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace runnel {

void AppendVarint(std::string& out, uint64_t value);
void AppendFixed32(std::string& out, uint32_t value);

// Each removes what it reads from the front of `in`, or gives nothing if `in` does not hold one.
std::optional<uint64_t> TakeVarint(std::string_view& in);
// Inline, since GCC returns this optional through memory, which stalls a reader of short records.
inline std::optional<uint32_t> TakeFixed32(std::string_view& in) {
  uint32_t value = 0;
  if (in.size() < sizeof(value)) return std::nullopt;
  std::memcpy(&value, in.data(), sizeof(value));
  in.remove_prefix(sizeof(value));
  return value;
}

// A running CRC-32C.
class Checksum {
 public:
  Checksum& Add(std::string_view bytes);

  // As files store it: rotated and offset, so that data which embeds checksums checks well.
  uint32_t masked() const;

 private:
  uint32_t crc_ = 0;
};

}  // namespace runnel
