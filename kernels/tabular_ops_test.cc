// The ops that classical models need, which TensorFlow lacks. //cc/onnx:cases_test also compares
// them with ONNX Runtime.

#include <algorithm>
#include <limits>
#include <random>

#include <gmock/gmock.h>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using testing::HasSubstr;
using Integers = std::vector<int64_t>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

TEST(TabularOps, AKeyIsFoundAtItsLastPlace) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_TRUE(Holds(ops::IndexOf(s, {{"b", "c"}, {"a", ""}}, {"a", "b", "a"}), {{1, 3}, {2, 3}}));
  EXPECT_TRUE(Holds(ops::IndexOf(s, {-kNan, -0.0F, 1.0F}, {0.0F, kNan}), {1, 0, 2}));
}

TEST(TabularOps, KeysThatAreFedMayChange) {
  const Scope s = Scope::NewRootScope();
  const Output keys = ops::Placeholder(s, DType::kFloat);
  const Output found = ops::IndexOf(s, 2.0F, keys);
  const Session session = test::NewSession(s);
  Tensor fed = test::TensorOf({2.0F, 3.0F});
  EXPECT_TRUE(Holds(session.Fetch(found, {{keys, fed}}), 0));
  std::ranges::reverse(*fed.mutable_values<float>());
  EXPECT_TRUE(Holds(session.Fetch(found, {{keys, fed}}), 1));
}

TEST(TabularOps, NGramsAreCountedWithGaps) {
  const Scope s = Scope::NewEagerScope();
  const auto count = [&](int64_t columns, int64_t max_skip) {
    return ops::CountNGrams(s, {"a", "b", "b", "a"}, {"a", "a", "b"}, {0, 1, 3}, {2, 0}, columns,
                            {.max_skip = max_skip});
  };
  EXPECT_TRUE(Holds(count(3, 0), {1, 0, 2}));
  EXPECT_TRUE(Holds(count(3, INT64_MAX), {2, 0, 2}));
  EXPECT_THAT(count(2, 0).status().message(), HasSubstr("column 2 is not in [0, 2)"));
}

TEST(TabularOps, SplitStringsArePadded) {
  const Scope s = Scope::NewEagerScope();
  const auto [pieces, counts] = ops::SplitStrings(s, {" a\tb  c ", "", "d"}, {.maxsplit = 1});
  EXPECT_TRUE(Holds(pieces, {{"a", "b  c"}, {"", ""}, {"d", ""}}));
  EXPECT_TRUE(Holds(counts, {2, 0, 1}));
}

TEST(TabularOps, ATokensLengthIsInCharacters) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_TRUE(
      Holds(ops::Tokenize(s, {"é, ab cd", "xyz"}, {"\\pL+"}, {.min_length = 2, .padding = "#"}),
            {{"ab", "cd"}, {"xyz", "#"}}));
}

TEST(TabularOps, MurmurHashGivesTheKnownValues) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_TRUE(Holds(ops::MurmurHash3(s, {"", "hello"}), {int64_t{0}, int64_t{0x248BFA47}}));
  EXPECT_TRUE(Holds(ops::MurmurHash3(s, "", {.seed = 1}), 0x514E28B7));
}

TEST(TabularOps, CouplingRecoversProbabilitiesThatAgree) {
  const Scope s = Scope::NewEagerScope();
  EXPECT_TRUE(Holds(ops::PairwiseCoupling(s, {{0.6 / 0.9, 0.6 / 0.7, 0.3 / 0.4}}, 3),
                    {{0.6, 0.3, 0.1}}, 5e-3));
}

// Its splits share children, and its leaves have from none to two weights.
struct RandomForest {
  static constexpr int64_t kSplits = 400;
  static constexpr int64_t kLeaves = 50;
  static constexpr int64_t kFeatures = 5;
  static constexpr int64_t kTargets = 3;

  RandomForest() {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    for (int64_t split = 0; split < kSplits; ++split) {
      features.push_back(below(kFeatures));
      const float low = static_cast<float>(below(8)) / 4 - 1.5F;
      bounds.insert(bounds.end(), {low, low + static_cast<float>(below(8) - 1) / 4});
      for (int side = 0; side < 2; ++side) {
        const int64_t child = split + 1 + below(20);
        children.push_back(child >= kSplits || below(8) == 0 ? ~below(kLeaves) : child);
      }
    }
    for (int tree = 0; tree < 300; ++tree) roots.push_back(below(kSplits + 5) - 5);
    for (int64_t leaf = 0; leaf < kLeaves; ++leaf) {
      for (int64_t votes = below(3); votes > 0; --votes) {
        targets.push_back(below(kTargets));
        weights.push_back(static_cast<float>(below(100)));
      }
      leaves.push_back(std::ssize(targets));
    }
  }

  Output Scores(const Scope& s, const Input& x) const {
    return ops::TreeEnsemble(s, x, roots, features, Tensor::FromValues<float>({kSplits, 2}, bounds),
                             Tensor::FromValues<int64_t>({kSplits, 2}, children), leaves, targets,
                             weights, kTargets);
  }

  Tensor Walked(const Tensor& x) const {
    const std::vector<double> values = test::Numbers(x);
    const int64_t rows = x.shape().dim(0);
    std::vector<double> scores(rows * kTargets);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t id : roots) {
        while (id >= 0) {
          const double value = values[row * kFeatures + features[id]];
          id = children[2 * id + (value >= bounds[2 * id] && value <= bounds[2 * id + 1] ? 0 : 1)];
        }
        for (int64_t i = leaves[~id]; i < leaves[~id + 1]; ++i)
          scores[row * kTargets + targets[i]] += weights[i];
      }
    }
    return test::FromNumbers(DType::kFloat, {rows, kTargets}, scores);
  }

  Integers roots;
  Integers features;
  std::vector<float> bounds;
  Integers children;
  Integers leaves = {0};
  Integers targets;
  std::vector<float> weights;
};

TEST(TabularOps, AForestMatchesWalksOfOneRowAtATime) {
  const RandomForest forest;
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output scores = forest.Scores(s, x);
  const Session session = test::NewSession(s);
  for (const int64_t rows : {0, 1, 7, 600}) {
    const Tensor values = test::RandomTensor(DType::kFloat, {rows, RandomForest::kFeatures}, 2);
    const Tensor expected = forest.Walked(values);
    EXPECT_TRUE(Holds(session.Fetch(scores, {{x, values}}), expected)) << rows;
    EXPECT_TRUE(Holds(forest.Scores(Scope::NewEagerScope(), values), expected)) << rows;
  }
}

TEST(TabularOps, AForestsIndicesAreChecked) {
  const auto error = [](int64_t child, int64_t last_vote, int64_t target) {
    const Output scores = ops::TreeEnsemble(
        Scope::NewEagerScope(), {{0.5F}, {2.0F}}, Integers{0}, Integers{0},
        Tensor::FromValues<float>({1, 2}, {0, 1}), Tensor::FromValues<int64_t>({1, 2}, {-1, child}),
        Integers{0, last_vote}, Integers{target}, std::vector{1.0F}, 1);
    return std::string(scores.status().message());
  };
  EXPECT_EQ(error(-1, 1, 0), "");
  EXPECT_THAT(error(0, 1, 0), HasSubstr("a tree has a cycle"));
  EXPECT_THAT(error(1, 1, 0), HasSubstr("there is no split 1"));
  EXPECT_THAT(error(INT64_MIN, 1, 0), HasSubstr("there is no leaf"));
  EXPECT_THAT(error(-1, 2, 0), HasSubstr("row splits"));
  EXPECT_THAT(error(-1, 1, 1), HasSubstr("target 1 is not in [0, 1)"));
}

}  // namespace
}  // namespace runnel
