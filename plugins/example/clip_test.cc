#include <cstdlib>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

class ClipTest : public testing::Test {
 protected:
  // Nothing else is needed: the first use of an unknown op loads what this lists.
  static void SetUpTestSuite() { setenv("RUNNEL_PLUGIN_PATH", "plugins/example", 1); }

  Output Clip(const Input& input, double limit) {
    return s.Call("ExampleClip", {input}, {{"limit", limit}}).output(0);
  }

  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 3}});
};

TEST_F(ClipTest, AddsAnOpWithItsShapeFunctionAndKernel) {
  const Output y = Clip(x, 2);
  EXPECT_EQ(y.shape(), Shape({kUnknownDim, 3}));
  std::vector<KernelUse> uses;
  const auto results = test::NewSession(s).Run(
      {.feeds = {{x, {{-5, 1, 5}}}}, .fetches = {y}, .kernels_used = &uses});
  EXPECT_TRUE(Holds(results->at(0), {{-2, 1, 2}}));
  EXPECT_EQ(test::ProviderOf(uses, y.name()), "example");
  EXPECT_OK(LoadPlugin("plugins/example/libclip.so"));
}

TEST_F(ClipTest, RunsWhicheverProviderIsChosen) {
  const Output y = Clip(x, 2);
  for (const char* kernels : {"builtin", "onednn", "example"}) {
    const Session session = test::NewSession(s, {.compiler = {.kernels = kernels}});
    EXPECT_TRUE(Holds(session.Fetch(y, {{x, {{-5, 1, 5}}}}), {{-2, 1, 2}})) << kernels;
  }
}

TEST_F(ClipTest, SplitsLargeInputsAcrossThreads) {
  const Output ours = Clip(x, 0.5);
  const Output built_in = ops::Minimum(s, ops::Maximum(s, x, -0.5), 0.5);
  const auto results = test::NewSession(s, {.threads = 3})
                           .Run({.feeds = {{x, test::RandomTensor(DType::kFloat, {50001, 3}, 0)}},
                                 .fetches = {ours, built_in}});
  EXPECT_TRUE(Holds(results->at(0), results->at(1)));
}

TEST_F(ClipTest, ItsErrorsReachTheUser) {
  EXPECT_ERROR(kUnimplemented, "(ExampleClip): only float is supported",
               test::NewSession(s).Fetch(Clip(ops::Const(s, 1, DType::kDouble), 1)));
  EXPECT_ERROR(kUnimplemented, "no kernel outside plugins",
               test::NewSession(s, {.use_plugins = false}).Fetch(Clip(1.0, 1)));
  EXPECT_ERROR(kInvalidArgument, "(ExampleClip): limit must not be negative", Clip(x, -1));
}

}  // namespace
}  // namespace runnel
