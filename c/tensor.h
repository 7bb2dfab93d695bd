// Between Runnel's tensors and C's.

#pragma once

#include <memory>

#include "runnel/c/c_api.h"
#include "runnel/core/framework/tensor.h"

struct TF_Tensor {
  TF_DataType type;
  runnel::Shape shape;
  // Its first `length` bytes are the elements, whatever its own type and shape.
  runnel::Tensor memory;
  size_t length;
};

namespace runnel::c {

// A negative rank is an unknown one.
StatusOr<Shape> ShapeOf(const int64_t* dims, int num_dims);

// Strings are copied, and all else is borrowed.
StatusOr<Tensor> BorrowFromC(const TF_Tensor* tensor);
// The same, but it keeps the memory alive.
StatusOr<Tensor> ShareFromC(const TF_Tensor* tensor);

// Strings are copied, and all else is shared. The value must not be borrowed.
StatusOr<std::unique_ptr<TF_Tensor>> ShareWithC(Tensor value);

}  // namespace runnel::c
