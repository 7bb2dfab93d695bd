#include "runnel/testing/files.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include <gtest/gtest.h>

#include "runnel/core/base/file.h"

namespace runnel::test {

std::string NewFolder() {
  std::string path = testing::TempDir() + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot create " + path);
  return path;
}

std::string ReadBytes(const std::string& path) { return *ReadFile(path, INT32_MAX); }

void WriteBytes(const std::string& path, const std::string& bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes))
    throw std::runtime_error("cannot write " + path);
}

std::vector<std::string> FilesIn(const std::string& folder) {
  std::vector<std::string> names = *ListFolder(folder);
  std::ranges::sort(names);
  return names;
}

}  // namespace runnel::test
