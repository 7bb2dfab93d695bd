// A tensor's values as text for people.

#pragma once

#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// Nested brackets on one line. Each dimension shows `edge` items at either end and "..." between
// them, or all its items if `edge` is negative. Strings are quoted and escaped.
std::string TensorText(const Tensor& tensor, int64_t edge);

}  // namespace runnel
