#include "runnel/core/io/checkpoint/string_tensor.h"

#include <vector>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/coding.h"

namespace runnel {
namespace {

void AddLength(Checksum& checksum, uint64_t length) {
  checksum.Add(
      {reinterpret_cast<const char*>(&length), length <= UINT32_MAX ? size_t{4} : size_t{8}});
}

}  // namespace

EncodedStrings EncodeStrings(std::span<const std::string> strings) {
  std::string bytes;
  Checksum checksum;
  for (const std::string& text : strings) {
    AppendVarint(bytes, text.size());
    AddLength(checksum, text.size());
  }
  const size_t end_of_lengths = bytes.size();
  AppendFixed32(bytes, checksum.masked());
  for (const std::string& text : strings) bytes += text;
  checksum.Add(std::string_view(bytes).substr(end_of_lengths));
  return {std::move(bytes), checksum.masked()};
}

StatusOr<uint32_t> DecodeStrings(std::string_view bytes, std::span<std::string> strings) {
  const auto corrupt = [] { return DataLoss("the lengths of its strings are corrupt"); };
  std::vector<uint64_t> lengths(strings.size());
  Checksum checksum;
  for (uint64_t& length : lengths) {
    const std::optional<uint64_t> read = TakeVarint(bytes);
    if (!read) return corrupt();
    length = *read;
    AddLength(checksum, length);
  }
  const uint32_t of_lengths = checksum.masked();
  checksum.Add(bytes);
  if (TakeFixed32(bytes) != of_lengths) return corrupt();
  for (size_t i = 0; i < strings.size(); ++i) {
    if (lengths[i] > bytes.size()) return corrupt();
    strings[i] = bytes.substr(0, lengths[i]);
    bytes.remove_prefix(lengths[i]);
  }
  return checksum.masked();
}

}  // namespace runnel
