// Conversion between the types of numbers and bools.

#pragma once

#include "runnel/core/framework/tensor.h"

namespace runnel {

// To an integer, a floating-point number is truncated and clamped, and NaN gives 0. An integer
// wraps around. To a 16-bit float, a number is rounded to float first, as in TensorFlow.
using Converter = void (*)(const void* from, void* to, int64_t count);

// Null unless both types are plain.
Converter FindConverter(DType from, DType to);

// The tensor itself if it has that type already.
StatusOr<Tensor> ConvertTensor(const Tensor& tensor, DType dtype);

}  // namespace runnel
