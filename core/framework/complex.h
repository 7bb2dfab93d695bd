// Makes std::complex an element type:
//
//   const Tensor z = Tensor::Scalar(std::complex<float>(1, 2));

#pragma once

#include <complex>

#include "runnel/core/framework/dtype.h"

namespace runnel {

template <>
inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <>
inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;

}  // namespace runnel
