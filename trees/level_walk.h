// Predicts for a block of rows from a tree that is too large to apply every split of. All rows take
// one step, and then the next, without branches, so that their loads overlap. Those that have
// reached a leaf drop out now and then.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

// How deep a tree's leaves are.
struct Depths {
  explicit Depths(const ForestTree& tree);

  int greatest = 0;
  // Over the training rows, or over the leaves if the tree has no covers.
  double mean = 0;
};

// Thread-safe.
class LevelWalk {
 public:
  // `planes` has the place of each feature's keys.
  LevelWalk(const ForestTree& tree, std::span<const int> planes);

  // `keys` has planes of kBlockRows. A key is 0 for a missing value, and otherwise a number's
  // OrderedBits or a category's bit in a set.
  void AddValues(const uint32_t* keys, int rows, float* sums) const;

 private:
  // A row goes right if its key less `wrap` is above the threshold, or if it is in the set. So a
  // `wrap` of 1 makes a missing value the greatest. A leaf is its own left child.
  struct Node {
    uint32_t first_key;
    uint32_t threshold;
    uint32_t left;
    // Where the set starts, times 2, plus `wrap`. The set at 0 is empty.
    uint32_t set_and_wrap;
  };

  template <bool kHasSets>
  void Walk(const uint32_t* keys, int rows, float* sums) const;

  std::vector<Node> nodes_;
  std::vector<float> values_;
  std::vector<uint32_t> set_words_;
  // Of a word's place in a set. It keeps any number's key within the empty one.
  uint32_t word_mask_ = 0;
  // Before any row drops out.
  int first_steps_;
};

}  // namespace runnel::trees
