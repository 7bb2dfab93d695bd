// A file's bytes in memory, which the system reads in as they are used.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel {

// The file may be replaced or removed meanwhile, but not written in place. Thread-safe.
class MappedFile {
 public:
  static StatusOr<std::shared_ptr<MappedFile>> Open(const std::string& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  // They begin on a page.
  std::string_view bytes() const { return bytes_; }

  // If the bytes are a MappedFile's, takes their pages out of the process's memory until they are
  // read again. Any other bytes are left alone.
  static void Evict(const void* bytes, int64_t size);

 private:
  explicit MappedFile(std::string_view bytes);

  const std::string_view bytes_;
};

}  // namespace runnel
