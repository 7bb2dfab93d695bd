// Long sums stay accurate, and large tensors of narrow types give what small ones do.

#include <algorithm>
#include <cmath>

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using Ints = std::vector<int64_t>;

// The parameter says whether the passes run.
class LargeInputs : public testing::TestWithParam<bool> {
 protected:
  Output Fed(const Tensor& value) {
    Output x = ops::Placeholder(s, value.dtype());
    feeds_.push_back({x, value});
    return x;
  }
  Output Filled(const Ints& dims, const Literal& value, DType dtype = DType::kFloat) {
    return ops::Fill(s, dims, Fed(test::TensorOf(value, dtype)));
  }
  Tensor ValueOf(const Output& y) const {
    return *test::NewSession(s, {.optimize = GetParam()}).Fetch(y, feeds_);
  }
  testing::AssertionResult AreAll(const Output& y, double expected, double tolerance = 2e-6) const {
    const auto [low, high] = std::ranges::minmax(test::Numbers(ValueOf(y)));
    if (std::max(expected - low, high - expected) <= tolerance * expected)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << y.name() << " is from " << low << " to " << high;
  }

  const Scope s = Scope::NewRootScope();

 private:
  std::vector<Feed> feeds_;
};

constexpr int64_t kLong = 2000000;

TEST_P(LargeInputs, MeansAreAccurateAlongAnyAxes) {
  for (const auto& [dims, axes] : std::vector<std::pair<Ints, Ints>>{{{2, kLong, 2}, {1}},
                                                                     {{kLong, 3}, {0}},
                                                                     {{3, kLong}, {1}},
                                                                     {{kLong, 2}, {0, 1}},
                                                                     {{2, kLong / 4, 2, 3}, {1, 3}},
                                                                     {{2, 2, kLong / 2, 2}, {0, 2}},
                                                                     {{1000, 20000}, {0}}}) {
    EXPECT_TRUE(AreAll(ops::Mean(s, Filled(dims, 0.7), axes), 0.7)) << Shape(dims);
  }
}

TEST_P(LargeInputs, TheRelativesOfSumsAreAccurate) {
  const Output x = Filled({kLong, 2}, 0.7);
  const Output images = ops::Reshape(s, x, {1, 1000, 2000, 2});
  const Output ids = Filled({kLong}, 0, DType::kInt32);
  const Output ones = Filled({kLong, 2}, 1.0);
  constexpr double kSum = 0.7 * kLong;
  EXPECT_TRUE(AreAll(ops::BiasAddGrad(s, images), kSum));
  EXPECT_TRUE(AreAll(
      ops::BiasAddGrad(s, ops::Reshape(s, x, {1000000, 2, 2, 1}), {.data_format = "NCHW"}), kSum));
  EXPECT_TRUE(
      AreAll(ops::FusedBatchNormV3(s, images, {1.0, 1.0}, {0.0, 0.0}, {}, {}).batch_mean, 0.7));
  EXPECT_TRUE(AreAll(ops::AvgPool(s, images, {1, 1000, 2000, 1}, {1, 1, 1, 1}, "VALID"), 0.7));
  EXPECT_TRUE(AreAll(ops::SegmentMean(s, x, ids), 0.7));
  EXPECT_TRUE(AreAll(ops::UnsortedSegmentSum(s, x, ids, 1), kSum));
  EXPECT_TRUE(AreAll(ops::Bincount(s, ids, 1, Filled({kLong}, 0.7)), kSum));
  EXPECT_TRUE(AreAll(ops::Max(s, ops::Cumsum(s, x, 0), 0), kSum));
  EXPECT_TRUE(AreAll(ops::Einsum(s, {x}, "ij->j"), kSum));
  EXPECT_TRUE(AreAll(ops::MatMul(s, x, ones, {.transpose_a = true}), kSum, 1e-5));
  const Output logits = ops::ConcatV2(s, {Filled({kLong}, -0.3), s.AsOutput({0.0})}, 0);
  EXPECT_TRUE(AreAll(ops::Max(s, ops::Softmax(s, logits), 0), 1 / (1 + kLong * std::exp(-0.3))));
}

TEST_P(LargeInputs, AMeanOfIntegersDoesNotOverflow) {
  EXPECT_TRUE(AreAll(ops::Mean(s, Filled({5 * kLong}, 255, DType::kUInt8), 0), 255, 0));
  EXPECT_TRUE(AreAll(ops::Mean(s, Filled({100}, 2000000000, DType::kInt32), 0), 2e9, 0));
}

TEST_P(LargeInputs, NarrowTypesGiveWhatTheirWideOnesDo) {
  using Op = std::function<Output(const Output& x, const Output& row)>;
  const Shape shape = {2, 701, 260, 3};
  const Output ids = Fed(test::RandomTensor(DType::kInt32, {2, 701}, 0, -1, 50));
  const std::vector<Op> cases = {
      [&](const Output& x, const Output& row) { return x * row; },
      [&](const Output& x, const Output& row) { return ops::Less(s, row, x); },
      [&](const Output& x, const Output& row) { return ops::FloorDiv(s, x, row); },
      [&](const Output& x, const Output&) { return ops::ClipByValue(s, x, 2, 5); },
      [&](const Output& x, const Output&) { return ops::Max(s, x, {0, 2}); },
      [&](const Output& x, const Output&) { return ops::Sum(s, x, {1, 2, 3}); },
      [&](const Output& x, const Output&) { return ops::Mean(s, x, 1); },
      [&](const Output& x, const Output&) { return ops::ArgMax(s, x, 1); },
      [&](const Output& x, const Output&) { return ops::Cumsum(s, x, 2, {.reverse = true}); },
      [&](const Output& x, const Output&) {
        return ops::TopKV2(s, ops::Reshape(s, x, {2, -1}), 9).indices;
      },
      [&](const Output& x, const Output&) { return ops::UnsortedSegmentSum(s, x, ids, 50); },
      [&](const Output& x, const Output&) {
        return ops::MaxPool(s, x, {1, 3, 3, 1}, {1, 2, 2, 1}, "SAME");
      }};
  for (const auto& [narrow, wide] :
       {std::pair(DType::kUInt8, DType::kInt32), {DType::kBFloat16, DType::kFloat}}) {
    const Output x = Fed(*test::RandomTensor(DType::kInt32, shape, 1, 0, 100).ConvertTo(narrow));
    const Output row =
        Fed(*test::RandomTensor(DType::kInt32, {701, 1, 3}, 2, 1, 9).ConvertTo(narrow));
    for (const Op& op : cases) {
      const Output y = op(x, row);
      const Tensor actual = ValueOf(y);
      const Tensor expected =
          *ValueOf(op(ops::Cast(s, x, wide), ops::Cast(s, row, wide))).ConvertTo(y.dtype());
      ASSERT_EQ(actual.shape(), expected.shape()) << y.name();
      EXPECT_TRUE(SameBits(actual, expected)) << y.name() << " of " << narrow;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, LargeInputs, testing::Bool(),
                         [](const auto& each) { return each.param ? "Optimized" : "Plain"; });

}  // namespace
}  // namespace runnel
