// Reads the IDX files that MNIST and its relatives come in.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runnel/runnel.h"

namespace examples {

struct IdxArray {
  runnel::Shape shape;
  std::vector<uint8_t> bytes;
};

// An array of unsigned bytes, gzipped or not. One of more than 4 GiB is refused.
runnel::StatusOr<IdxArray> ReadIdx(const std::string& path);

}  // namespace examples
