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

// For an eager value.
testing::AssertionResult Holds(const Output& actual, const Literal& expected, double tolerance = 0);

Session NewSession(const Scope& scope, const SessionOptions& options = {});
// With all variables initialized.
Session InitializedSession(const Scope& scope, const SessionOptions& options = {});

// An eager Scope or a graph's, for tests of what is written once for both.
class BothModes : public testing::TestWithParam<bool> {
 protected:
  // Runs the op, or gives the value. In a graph, a session does, and initializes what is new.
  Status Run(const Operation& operation) const;
  StatusOr<Tensor> ValueOf(const Input& value) const;

  const Scope s = GetParam() ? Scope::NewEagerScope() : Scope::NewRootScope();

 private:
  const StatusOr<Session> session_ = Session::Create(s, {.auto_initialize = true});
};

#define RUNNEL_IN_BOTH_MODES(Suite)                       \
  INSTANTIATE_TEST_SUITE_P(Modes, Suite, testing::Bool(), \
                           [](const auto& each) { return each.param ? "Eager" : "Graph"; })

// The provider of the kernel that ran the node, or "" if it did not run.
std::string ProviderOf(const std::vector<KernelUse>& uses, std::string_view node);

}  // namespace runnel::test
