// Reads a fetched loss or metric as a double.

#pragma once

#include "runnel/core/framework/tensor.h"

namespace runnel::training {

// The only element of a tensor of any numeric type.
inline StatusOr<double> NumberIn(const Tensor& tensor) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor converted, tensor.ConvertTo(DType::kDouble));
  return converted.scalar<double>();
}

}  // namespace runnel::training
