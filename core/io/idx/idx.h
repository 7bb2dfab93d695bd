// The IDX format, which MNIST and its relatives come in: a type, a shape and big-endian elements.

#pragma once

#include "runnel/core/framework/tensor.h"
#include "runnel/core/io/input_file.h"

namespace runnel {

class IdxReader {
 public:
  // Plain or gzipped.
  static StatusOr<IdxReader> Open(const std::string& path);

  // Its rank is at least 1.
  const Shape& shape() const { return shape_; }

  // The next `count` rows. With the last, it checks that the file ends there.
  StatusOr<Tensor> ReadRows(int64_t count);

 private:
  explicit IdxReader(InputFile file) : file_(std::move(file)) {}

  Status ReadHeader();

  InputFile file_;
  DType dtype_ = DType::kInvalid;
  Shape shape_;
  int64_t rows_read_ = 0;
};

}  // namespace runnel
