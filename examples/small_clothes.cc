#include "examples/small_clothes.h"

#include <random>

#include "runnel/testing/files.h"

namespace examples {

namespace test = runnel::test;

std::string Idx(const std::vector<uint32_t>& dims, const std::string& bytes) {
  std::string file = {0, 0, 8, static_cast<char>(dims.size())};
  for (const uint32_t size : dims) {
    for (int shift = 24; shift >= 0; shift -= 8) file += static_cast<char>(size >> shift);
  }
  return file + bytes;
}

std::string SmallDataSet() {
  const std::string folder = test::NewFolder();
  std::mt19937 random(1);
  std::string pixels(size_t{200} * 784, 0);
  std::string labels(200, 0);
  for (char& pixel : pixels) pixel = static_cast<char>(random());
  for (char& label : labels) label = static_cast<char>(random() % 10);
  for (const char* part : {"/train", "/t10k"}) {
    test::WriteBytes(folder + part + "-images-idx3-ubyte", Idx({200, 28, 28}, pixels));
    test::WriteBytes(folder + part + "-labels-idx1-ubyte", Idx({200}, labels));
  }
  return folder;
}

}  // namespace examples
