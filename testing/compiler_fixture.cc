#include "runnel/testing/compiler_fixture.h"

#include <algorithm>
#include <cmath>

namespace runnel::test {

int64_t CountSteps(const std::vector<StepProfile>& profile, std::string_view op) {
  return std::ranges::count_if(profile,
                               [&](const StepProfile& step) { return step.kernel.op == op; });
}

int64_t CompilerFixture::Between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % (high - low + 1));
}

Tensor CompilerFixture::Random(const Shape& shape) {
  return RandomTensor(DType::kFloat, shape, random());
}

Output CompilerFixture::Fed(const Tensor& value) {
  Output x = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
  feeds.push_back({x, value});
  return x;
}

Variable CompilerFixture::Weight(const Shape& shape) {
  const int64_t terms = shape.num_elements() / shape.dim(-1);
  const double bound = std::min(1.0, std::sqrt(3 / static_cast<double>(terms)));
  return {s, "w", RandomTensor(DType::kFloat, shape, random(), -bound, bound)};
}

std::vector<Tensor> CompilerFixture::Run(const Outputs& values, SessionOptions options) {
  if (options.compiler.kernels == "auto") options.compiler.kernels = kernels;
  return *InitializedSession(s, options)
              .Run(
                  {.feeds = feeds, .fetches = {values.begin(), values.end()}, .profile = &profile});
}

std::vector<Tensor> CompilerFixture::RunPlain(const Outputs& values) {
  return Run(values, {.use_plugins = false, .optimize = false});
}

CompilerFixture::Steps CompilerFixture::StepsOf(const Outputs& values,
                                                const CompilerOptions& compiler, double tolerance) {
  const std::vector<Tensor> expected = RunPlain(values);
  const std::vector<Tensor> actual = Run(values, {.threads = 3, .compiler = compiler});
  for (size_t i = 0; i < values.size(); ++i)
    EXPECT_TRUE(IsClose(actual[i], expected[i], tolerance)) << values[i].name();
  Steps steps;
  for (const StepProfile& step : profile) {
    if (step.kernel.op != "Reshape") steps.push_back(step.kernel.op);
  }
  return steps;
}

}  // namespace runnel::test
