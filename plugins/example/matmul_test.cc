#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

class MatMulPluginTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { ASSERT_OK(LoadPlugin("plugins/example/libmatmul.so")); }

  StatusOr<Tensor> RunWith(const std::string& kernels) {
    const Session session = test::InitializedSession(s, {.compiler = {.kernels = kernels}});
    const auto results = session.Run({.feeds = {{x, test::RandomTensor(DType::kFloat, {9, 40}, 1)}},
                                      .fetches = {y},
                                      .profile = &steps});
    if (!results.ok()) return results.status();
    return results->at(0);
  }

  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 40}});
  const Variable w{s, "w", test::RandomTensor(DType::kFloat, {40, 30}, 2)};
  const Output y = nn::Gelu(s, ops::MatMul(s, x, w) + 0.5);
  std::vector<StepProfile> steps;
};

TEST_F(MatMulPluginTest, RunsAWholeLayerInOneStepWhenItIsChosen) {
  const Tensor expected = *RunWith("builtin");
  EXPECT_TRUE(Holds(RunWith("example_matmul"), expected, 1e-5));
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].kernel.provider, "example_matmul");
}

TEST_F(MatMulPluginTest, LosesOnCost) {
  ASSERT_OK(RunWith("auto"));
  ASSERT_EQ(steps.size(), 1);
  EXPECT_NE(steps[0].kernel.provider, "example_matmul");
}

TEST_F(MatMulPluginTest, IsListedWhenAnUnknownProviderIsAskedFor) {
  EXPECT_ERROR(kInvalidArgument, "example_matmul, onednn, not 'fast'",
               Session::Create(s, {.compiler = {.kernels = "fast"}}));
  EXPECT_ERROR(kInvalidArgument, "plugins are switched off",
               Session::Create(s, {.use_plugins = false, .compiler = {.kernels = "onednn"}}));
}

}  // namespace
}  // namespace runnel
