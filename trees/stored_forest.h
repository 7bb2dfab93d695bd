// A model of boosted trees, as it is stored. Runnel trained it, or imported it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/trees/column_format.h"
#include "runnel/trees/link.h"
#include "runnel/trees/regression_loss.h"

namespace runnel {

inline constexpr int kMaxCategories = 65'535;
// In training. Trees that another library grew leaf by leaf may be deeper.
inline constexpr int kMaxTreeDepth = 24;
inline constexpr int kMaxStoredTreeDepth = 1024;
inline constexpr int kMaxClasses = 1000;
// LightGBM counts a value as 0 up to this magnitude.
inline constexpr double kAlmostZero = 1e-35F;

struct ForestFeature {
  std::string name;
  bool is_categorical = false;
  std::vector<std::string> categories = {};
  ColumnFormat format = {};
  // The share of its values in training whose category came more than once.
  float repeat_share = 0;
  // For numbers that floats would blur, in rising order. The trees then see how many of these are
  // below a value.
  std::vector<double> cuts = {};
  // For an imported one that takes its categories as numbers, in rising order. It has a nameless
  // category for each, and a last one for all other numbers.
  std::vector<int32_t> codes = {};
  // Whether what is within kAlmostZero of 0 is missing. Only with cuts.
  bool zero_is_missing = false;
  // Whether its library made up its name.
  bool is_unnamed = false;
};

// Bit 0 is for a missing value, and bit i + 1 for category i.
struct CategorySet {
  static size_t WordsFor(size_t categories) { return std::max<size_t>(categories / 32 + 1, 8); }

  bool contains(int bit) const { return (words[bit / 32] >> bit % 32 & 1) != 0; }
  void insert(int bit) { words[bit / 32] |= 1U << bit % 32; }

  std::vector<uint32_t> words = {};
};

struct ForestNode {
  bool is_leaf() const { return feature < 0; }

  int32_t feature = -1;
  // It comes after its parent, and the right child next.
  int32_t left = 0;
  // For a numeric feature: a greater value goes right.
  float threshold = 0;
  bool missing_goes_right = false;
  // For a categorical one: what goes right, among the tree's sets.
  int32_t set = -1;
  // For a split, what it would add as a leaf.
  float value = 0;
  float gain = 0;
  // The weight of the training rows that reached it: their Hessians' sum, or LightGBM's count.
  float cover = 0;
};

struct ForestTree {
  std::vector<ForestNode> nodes;
  std::vector<CategorySet> sets;
};

struct StoredForest {
  // Two classes share one.
  int64_t logits() const { return classes.size() > 2 ? std::ssize(classes) : 1; }
  int64_t rounds() const { return std::ssize(trees) / logits(); }

  trees::Link OutputLink() const {
    return loss == trees::Loss::kPoisson ? trees::Link::kExp : link;
  }

  // Drops those after so many.
  void KeepRounds(int64_t count) {
    trees.resize(count * logits());
    validation_losses.resize(count);
  }

  std::string label;
  // None for a regression.
  std::vector<std::string> classes;
  std::vector<ForestFeature> features;
  // For each logit. It is zeros until the first round.
  std::vector<float> bias;
  // Each round has one for each logit.
  std::vector<ForestTree> trees;
  // After each round. NaN for one that had no validation set.
  std::vector<float> validation_losses;
  // Whether predictions leave out the rounds after the least of those.
  bool keeps_best_round = false;
  ColumnFormat label_format = {};
  // For a regression whose labels are far from 0: what the bias and the trees are added to.
  double offset = 0;
  // In a checkpoint: the settings and the checksums of the data that a job must have to resume.
  std::map<std::string, std::string> origin = {};
  // For a regression. With kPoisson, a prediction is e to the power of the logit, with no offset.
  trees::Loss loss = trees::Loss::kSquaredError;
  // For kQuantile and kAbsoluteError.
  double quantile = 0.5;
  // For kRanking: the column that tells which rows are ranked against each other.
  std::string group = {};
  // In a checkpoint: as estimated after each round.
  std::vector<float> training_losses = {};
  // For an imported model. With any but kIdentity, there is no offset.
  trees::Link link = trees::Link::kIdentity;
};

StatusOr<std::string> SerializeForest(const StoredForest& forest);

// DATA_LOSS unless all of the above holds.
StatusOr<StoredForest> ParseForest(std::string_view bytes);

}  // namespace runnel
