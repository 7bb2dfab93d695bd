// Tensors of int32 or int64, read and written alike so that kernels are not compiled once for each.

#pragma once

#include <vector>

#include "runnel/core/framework/kernel.h"

namespace runnel {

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

// Writes an output that is allocated.
class IndexWriter {
 public:
  IndexWriter(const KernelContext& ctx, int output)
      : data_(ctx.output_data(output)), wide_(ctx.output(output).dtype() == DType::kInt64) {}

  void Set(int64_t i, int64_t value) const {
    if (wide_) {
      static_cast<int64_t*>(data_)[i] = value;
    } else {
      static_cast<int32_t*>(data_)[i] = static_cast<int32_t>(value);
    }
  }

 private:
  void* data_;
  bool wide_;
};

// Fails unless each is in [0, limit). `what` names them in the error.
StatusOr<Indices> ReadIndices(const Tensor& tensor, int64_t limit, const char* what);

// Where the rows of a ragged tensor begin and end. Fails unless they rise from 0 to at most
// `limit`.
StatusOr<Indices> ReadSplits(const Tensor& tensor, int64_t limit);

// Allocates an output of that shape, or a vector, with these values.
Status SetIndexOutput(const KernelContext& ctx, int output, const Shape& shape,
                      const std::vector<int64_t>& values);
Status SetIndexOutput(const KernelContext& ctx, int output, const std::vector<int64_t>& values);

}  // namespace runnel
