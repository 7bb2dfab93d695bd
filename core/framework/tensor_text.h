// A tensor's values as text for people.

#pragma once

#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// Nested brackets on one line. Each dimension shows `edge` items at either end and "..." between
// them, or all its items if `edge` is negative. Strings are quoted and escaped.
std::string TensorText(const Tensor& tensor, int64_t edge);

// The same, in the style of TensorFlow's StringFormat: a row on each line, bools as 1 and 0,
// octal escapes, and 6 significant digits for a float unless it needs all 9.
std::string TensorFlowText(const Tensor& tensor, int64_t edge);

}  // namespace runnel
