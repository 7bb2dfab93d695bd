// Tensors as NumPy prints them by default.

#pragma once

#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// As str() of the array. A text of several lines begins with a line break, and handles and variants
// are "<unprintable>".
std::string NumpyText(const Tensor& tensor);

// "(2,)", "(None, 3)" or "<unknown>".
std::string NumpyShape(const Shape& shape);

// "float32", for example.
std::string_view NumpyTypeName(DType dtype);

}  // namespace runnel
