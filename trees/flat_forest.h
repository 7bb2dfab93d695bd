// Predicts for one row. It walks several trees abreast and without branches, so that their loads
// overlap and nothing is mispredicted.

#pragma once

#include <span>
#include <vector>

#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

// Thread-safe.
class FlatForest {
 public:
  explicit FlatForest(const StoredForest& forest);

  // As TreeModel::PredictRow, with the sizes checked.
  void Predict(std::span<const float> features, std::span<float> logits) const;

 private:
  static constexpr int kAbreast = 32;

  // A row has two keys for each feature, which order as its value does. A missing value is the
  // least of all in the first, and the greatest in the second. A leaf is its own left child.
  struct Node {
    uint32_t threshold;
    uint32_t key;
    uint32_t left;
    // A row also goes right if its key is in the set that starts here. The one at 0 is empty.
    uint32_t set;
  };

  struct Group {
    uint32_t roots[kAbreast];
    int count;
    int depth;
  };

  // Returns its depth.
  int Append(const ForestTree& tree);
  template <bool kHasSets>
  void Walk(const uint32_t* keys, std::span<float> logits) const;

  std::vector<Node> nodes_;
  std::vector<float> values_;
  std::vector<uint32_t> set_words_;
  // Of a word's place in a set. It keeps any key of a numeric feature within the empty one.
  uint32_t word_mask_ = 0;
  std::vector<Group> groups_;
  std::vector<float> bias_;
  // Each categorical feature, with its number of categories.
  std::vector<std::pair<size_t, float>> categorical_;
};

}  // namespace runnel::trees
