// Compares tensors of any scale. `Holds` allows an absolute error below 1, so it cannot tell small
// numbers, such as probabilities or the gradients of a mean, from zeros.

#pragma once

#include <vector>

#include <gtest/gtest.h>

#include "runnel/core/framework/tensor.h"

namespace runnel::test {

// Of the finite numbers; 0 if there are none.
double RootMeanSquare(const std::vector<double>& numbers);

// Whether the shapes are equal, and each element is off by at most `tolerance` times the larger of
// its own size and the root mean square of `expected`. NaN matches NaN, and the dtypes may differ.
// It fails if `expected` has no finite element but 0, since that would prove little.
testing::AssertionResult IsClose(const Tensor& actual, const Tensor& expected, double tolerance);

// The Euclidean norm of the difference over that of `expected`. NaN if either has one.
double RelativeError(const Tensor& actual, const Tensor& expected);

}  // namespace runnel::test
