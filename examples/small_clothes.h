// Files like those of Fashion-MNIST, for tests.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace examples {

std::string Idx(const std::vector<uint32_t>& dims, const std::string& bytes);

// A folder with 200 pictures of noise, not gzipped.
std::string SmallDataSet();

}  // namespace examples
