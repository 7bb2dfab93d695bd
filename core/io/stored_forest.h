// A model that Runnel's own boosted-trees trainer made.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

inline constexpr int kMaxCategories = 255;
inline constexpr int kMaxTreeDepth = 24;
inline constexpr int kMaxClasses = 1000;

struct ForestFeature {
  std::string name;
  bool is_categorical = false;
  std::vector<std::string> categories = {};
};

// Bit 0 is for a missing value, and bit i + 1 for category i.
struct CategorySet {
  bool contains(int bit) const { return (words[bit / 32] >> bit % 32 & 1) != 0; }
  void insert(int bit) { words[bit / 32] |= 1U << bit % 32; }

  std::array<uint32_t, 8> words = {};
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
};

struct ForestTree {
  std::vector<ForestNode> nodes;
  std::vector<CategorySet> sets;
};

struct StoredForest {
  // Two classes share one.
  int64_t logits() const { return classes.size() > 2 ? std::ssize(classes) : 1; }
  int64_t rounds() const { return std::ssize(trees) / logits(); }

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
};

StatusOr<std::string> SerializeForest(const StoredForest& forest);

// DATA_LOSS unless all of the above holds.
StatusOr<StoredForest> ParseForest(std::string_view bytes);

}  // namespace runnel
