// Gradients and Hessians in fixed point.

#pragma once

#include <cstdint>

namespace runnel::trees {

// A gradient in the upper 32 bits and a Hessian in the lower, both in whole units, so that one
// addition adds both. Each tree has units in which all rows together just fit. Integers add up to
// the same in any order, which is why the number of threads does not change a model.
using Sums = int64_t;

inline int32_t GradientOf(Sums sums) { return static_cast<int32_t>(sums >> 32); }
inline int32_t HessianOf(Sums sums) { return static_cast<int32_t>(sums); }

// How many units make 1. Both are powers of two.
struct Units {
  double gradient;
  double hessian;
};

}  // namespace runnel::trees
