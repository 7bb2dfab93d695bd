// Files for tests. Failures throw, which fails the test.

#pragma once

#include <string>
#include <vector>

namespace runnel::test {

// A new, empty folder.
std::string NewFolder();

std::string ReadBytes(const std::string& path);
void WriteBytes(const std::string& path, const std::string& bytes);

// In order of name.
std::vector<std::string> FilesIn(const std::string& folder);

}  // namespace runnel::test
