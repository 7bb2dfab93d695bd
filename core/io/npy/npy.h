// NumPy's .npy files.

#pragma once

#include <memory>
#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// Numbers, bools, byte strings and Unicode strings, which become UTF-8. Any version of the header,
// either byte order, and Fortran's order too. Errors name the file.
StatusOr<Tensor> ReadNpy(const std::string& path);

// Reads the same files a few rows at a time. One in Fortran's order has no rows to seek to, and is
// held in memory. Thread-safe.
class NpyReader {
 public:
  static StatusOr<NpyReader> Open(const std::string& path);

  const Shape& shape() const;
  StatusOr<Tensor> ReadRows(int64_t first, int64_t count) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

// Strings are written as bytes, and bfloat16, which NumPy lacks, as float32.
Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace runnel
