// What TensorFlow's recorded answers leave out.

#include <numeric>

#include "runnel/core/io/tree_ensemble/tree_ensemble.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

class EnsembleTest : public testing::Test {
 protected:
  Status Create(const std::string& bytes) const {
    return ops::BoostedTreesCreateEnsemble(s, handle, int64_t{0}, bytes).status();
  }

  Status CreateStump(int32_t feature, int32_t left, int32_t right) const {
    TreeEnsemble ensemble;
    ensemble.trees = {{.nodes = {{.kind = EnsembleNode::kBucketized,
                                  .value = {1},
                                  .feature = feature,
                                  .left = left,
                                  .right = right},
                                 {.value = {2}},
                                 {.value = {4}}},
                       .weight = 0.5}};
    return Create(*SerializeEnsemble(ensemble));
  }

  const Scope s = Scope::NewEagerScope();
  const Output handle = ops::BoostedTreesEnsembleResourceHandleOp(s);
  const Output feature = s.AsOutput({0, 1});
};

TEST_F(EnsembleTest, AnEmptyOnePredictsZerosAndIsSavedAndRestored) {
  ASSERT_OK(Create(""));
  EXPECT_TRUE(Holds(ops::BoostedTreesPredict(s, handle, {feature}, 1), {{0}, {0}}));
  const auto [stamp, bytes] = ops::BoostedTreesSerializeEnsemble(s, handle);
  EXPECT_TRUE(Holds(bytes, ""));
  EXPECT_OK(ops::BoostedTreesDeserializeEnsemble(s, handle, stamp, bytes));
  EXPECT_OK(ops::BoostedTreesExampleDebugOutputs(s, handle, {feature}, 1));
}

TEST_F(EnsembleTest, AMalformedOneIsRefused) {
  EXPECT_ERROR(kInvalidArgument, "in a cycle", CreateStump(0, 0, 2));
  EXPECT_ERROR(kInvalidArgument, "two parents", CreateStump(0, 1, 1));
  EXPECT_ERROR(kInvalidArgument, "child 3 is out of range", CreateStump(0, 1, 3));
  EXPECT_ERROR(kInvalidArgument, "feature -1", CreateStump(-1, 1, 2));
  ASSERT_OK(CreateStump(1, 1, 2));
  EXPECT_ERROR(kInvalidArgument, "feature 1, which is out of range",
               ops::BoostedTreesPredict(s, handle, {feature}, 1));
  EXPECT_ERROR(kInvalidArgument, "1 logits, not 2",
               ops::BoostedTreesPredict(s, handle, {feature, feature}, 2));
}

TEST_F(EnsembleTest, TellsEachRowsPath) {
  ASSERT_OK(CreateStump(1, 1, 2));
  const Output paths = ops::BoostedTreesExampleDebugOutputs(s, handle, {feature, feature}, 1);
  EXPECT_TRUE(Holds(paths, std::vector{SerializePath({{1}, {0.5, 1}, {1}}),
                                       SerializePath({{1}, {0.5, 2}, {2}})}));
}

TEST(TreeHandles, OfOneNameShareAResource) {
  const Scope s = Scope::NewEagerScope();
  const auto ensemble = [&](const char* name) -> Output {
    return ops::BoostedTreesEnsembleResourceHandleOp(s, {.shared_name = name});
  };
  ASSERT_OK(ops::BoostedTreesCreateEnsemble(s, ensemble("forest"), int64_t{0}, std::string()));
  EXPECT_TRUE(Holds(ops::IsBoostedTreesEnsembleInitialized(s, ensemble("forest")), true));
  EXPECT_TRUE(Holds(ops::IsBoostedTreesEnsembleInitialized(s, ensemble("grove")), false));

  const auto streams = [&](const char* name) -> Output {
    return ops::BoostedTreesQuantileStreamResourceHandleOp(s, {.shared_name = name});
  };
  ASSERT_OK(ops::BoostedTreesCreateQuantileStreamResource(s, streams("ages"), 0.01, int64_t{1}));
  EXPECT_TRUE(
      Holds(ops::IsBoostedTreesQuantileStreamResourceInitialized(s, streams("ages")), true));
  EXPECT_TRUE(
      Holds(ops::IsBoostedTreesQuantileStreamResourceInitialized(s, streams("fees")), false));
}

TEST(QuantileStreams, StayWithinEpsilonOverManyBatches) {
  const Scope s = Scope::NewEagerScope();
  const Output streams = ops::BoostedTreesQuantileStreamResourceHandleOp(s);
  ops::BoostedTreesCreateQuantileStreamResource(s, streams, 0.01, int64_t{1});
  for (int batch = 0; batch < 200; ++batch) {
    const Tensor values = test::RandomTensor(DType::kFloat, {2000}, batch, 0, 1);
    ops::BoostedTreesQuantileStreamResourceAddSummaries(
        s, streams, ops::BoostedTreesMakeQuantileSummaries(s, {values}, {1.0}, 0.01));
  }
  ops::BoostedTreesQuantileStreamResourceFlush(s, streams, int64_t{5},
                                               {.generate_quantiles = true});
  EXPECT_TRUE(Holds(ops::BoostedTreesQuantileStreamResourceGetBucketBoundaries(s, streams, 1)[0],
                    {0.0, 0.25, 0.5, 0.75, 1.0}, 0.01));
}

}  // namespace
}  // namespace runnel
