#pragma once

#include "runnel/core/framework/tensor.h"

namespace runnel {

// A view of an int32 or int64 tensor, so that kernels are not compiled once for each.
class Indices {
 public:
  explicit Indices(const Tensor& tensor)
      : data_(tensor.data()),
        size_(tensor.num_elements()),
        wide_(tensor.dtype() == DType::kInt64) {}

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }

 private:
  const void* data_;
  int64_t size_;
  bool wide_;
};

// Fails unless each is in [0, limit). `what` names them in the error.
StatusOr<Indices> ReadIndices(const Tensor& tensor, int64_t limit, const char* what);

}  // namespace runnel
