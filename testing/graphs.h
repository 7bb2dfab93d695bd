// Tensors and sessions for tests of the client API. Failures throw, which fails the test.

#pragma once

#include <cstdint>
#include <vector>

#include "runnel/runnel.h"
#include "runnel/testing/status.h"

namespace runnel::test {

// Of the literal's own type, unless one is given.
Tensor TensorOf(const Literal& value, DType dtype = DType::kInvalid);

// Uniform in [low, high).
Tensor RandomTensor(DType dtype, const Shape& shape, uint64_t seed, double low = -1,
                    double high = 1);

// The elements of a tensor of numbers or bools, and the way back.
std::vector<double> Numbers(const Tensor& tensor);
Tensor FromNumbers(DType dtype, const Shape& shape, const std::vector<double>& numbers);

// Whether it has the expected shape and values. A number may be off by `tolerance` times the larger
// of 1 and its size. NaN matches NaN. A Tensor must match in dtype too.
testing::AssertionResult Holds(const StatusOr<Tensor>& actual, const Literal& expected,
                               double tolerance = 0);

Session NewSession(const Scope& scope, const SessionOptions& options = {});
// With all variables initialized.
Session InitializedSession(const Scope& scope, const SessionOptions& options = {});

// The provider of the kernel that ran the node, or "" if it did not run.
std::string ProviderOf(const std::vector<KernelUse>& uses, std::string_view node);

}  // namespace runnel::test
