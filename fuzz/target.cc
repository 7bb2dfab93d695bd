#include "runnel/fuzz/target.h"

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>

namespace runnel::fuzz {
namespace {

std::atomic<bool> ignores_checksums = false;

}  // namespace

// The linker sends the calls of crc32c::Extend to the second.
uint32_t RealChecksum(uint32_t, const uint8_t*, size_t) asm("__real__ZN6crc32c6ExtendEjPKhm");
uint32_t Checksum(uint32_t, const uint8_t*, size_t) asm("__wrap__ZN6crc32c6ExtendEjPKhm");

uint32_t Checksum(uint32_t crc, const uint8_t* bytes, size_t size) {
  return ignores_checksums ? 0 : RealChecksum(crc, bytes, size);
}

void IgnoreChecksums(bool ignore) { ignores_checksums = ignore; }

std::pair<std::string, std::string> PartsOf(std::string_view input) {
  const size_t end = input.find(kSeparator);
  if (end == std::string_view::npos) return {std::string(input), ""};
  return {std::string(input.substr(0, end)), std::string(input.substr(end + kSeparator.size()))};
}

std::string ScratchPath(const std::string& name) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("runnel-fuzz-" + std::to_string(getpid())) / name;
  std::filesystem::create_directories(path.parent_path());
  return path;
}

std::string ScratchFile(const std::string& name, std::string_view bytes) {
  std::string path = ScratchPath(name);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace runnel::fuzz
