// Predicts for a block of rows from a tree that is too large to apply every split of. All rows take
// one step, and then the next, without branches, so that their loads overlap. Those that have
// reached a leaf drop out now and then.

#pragma once

#include <cstdint>
#include <map>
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

// What a walk sees of a feature: a key for each row. It is 0 for a missing value, and otherwise a
// number's OrderedBits or a category's bit in a set.
struct KeyPlane {
  auto operator<=>(const KeyPlane&) const = default;

  int32_t feature;
  // Then a missing number is the greatest key instead, and a category is a word with just its bit.
  bool is_second_form;
};

// Each plane's place among the keys.
using KeyPlanes = std::map<KeyPlane, uint32_t>;

// Thread-safe.
class LevelWalk {
 public:
  // It adds the planes that it needs.
  LevelWalk(const ForestTree& tree, std::span<const ForestFeature> features, KeyPlanes& planes);

  // `keys` has kBlockRows for each plane.
  void AddValues(const uint32_t* keys, int rows, float* sums) const;

 private:
  // A leaf is its own left child.
  struct Node {
    uint32_t first_key;
    uint32_t threshold;
    uint32_t left;
    // If each of the tree's sets fits one word, a row goes right if its key is above the threshold
    // once masked with this. Otherwise if it is above, or in the set that starts here.
    uint32_t mask_or_set;
  };

  template <bool kHasLongSets>
  void Walk(const uint32_t* keys, int rows, float* sums) const;

  std::vector<Node> nodes_;
  std::vector<float> values_;
  // Only if some are long. The set at 0 is empty.
  std::vector<uint32_t> set_words_;
  // Of a word's place in a set. It keeps any number's key within the empty one.
  uint32_t word_mask_ = 0;
  // Before any row drops out.
  int first_steps_;
};

}  // namespace runnel::trees
