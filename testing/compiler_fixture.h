// A fixture that runs one graph compiled, and op by op on the portable kernels.

#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/testing/accuracy.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"

namespace runnel::test {

int64_t CountSteps(const std::vector<StepProfile>& profile, std::string_view op);

class CompilerFixture : public EachInstructionSet {
 protected:
  using Outputs = std::vector<Output>;
  using Steps = std::vector<std::string>;

  // Both ends included.
  int64_t Between(int64_t low, int64_t high);
  // Floats in [-1, 1).
  Tensor Random(const Shape& shape);

  // A placeholder that every run feeds, so that nothing folds.
  Output Fed(const Tensor& value);
  Output Fed(const Shape& shape) { return Fed(Random(shape)); }
  // A sum over all its axes but the last keeps the size of its terms, so no activation saturates.
  Variable Weight(const Shape& shape);

  // Each in a new session.
  std::vector<Tensor> Run(const Outputs& values, SessionOptions options = {.threads = 3});
  std::vector<Tensor> RunPlain(const Outputs& values);

  // Expects the compiled values to be close to the plain ones, and returns the ops of the steps
  // that computed them, without views.
  Steps StepsOf(const Outputs& values, const CompilerOptions& compiler = {},
                double tolerance = 2e-5);
  int64_t StepsWith(std::string_view op) const { return CountSteps(profile, op); }

  const Scope s = Scope::NewRootScope();
  std::mt19937_64 random{16};
  // Stands for "auto" in a run's options. What that chooses depends on the CPU.
  std::string kernels = "builtin";
  std::vector<Feed> feeds;
  // Of the last run.
  std::vector<StepProfile> profile;
};

}  // namespace runnel::test
