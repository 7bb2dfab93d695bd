// Numbers as NumPy prints them by default.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// The elements of a tensor of numbers or bools, all in the one format and width that suits them.
std::vector<std::string> NumpyColumn(const Tensor& numbers);

// The only element, as a scalar is printed.
std::string NumpyScalar(const Tensor& number);

}  // namespace runnel
