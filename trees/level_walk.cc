#include "runnel/trees/level_walk.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runnel/trees/block_loops.h"
#include "runnel/trees/ordered_bits.h"

namespace runnel::trees {

Depths::Depths(const ForestTree& tree) {
  std::vector<int> depths(tree.nodes.size());
  double total = 0;
  for (size_t id = 0; id < depths.size(); ++id) {
    const ForestNode& node = tree.nodes[id];
    if (!node.is_leaf()) {
      depths[node.left] = depths[node.left + 1] = depths[id] + 1;
      continue;
    }
    const double weight = node.cover > 0 ? node.cover : 1e-30;
    greatest = std::max(greatest, depths[id]);
    mean += weight * depths[id];
    total += weight;
  }
  mean /= total;
}

LevelWalk::LevelWalk(const ForestTree& tree, std::span<const ForestFeature> features,
                     KeyPlanes& planes)
    : first_steps_(static_cast<int>(std::lround(Depths(tree).mean))) {
  const bool has_long_sets = std::ranges::any_of(tree.nodes, [&](const ForestNode& node) {
    return node.set >= 0 && features[node.feature].categories.size() >= 32;
  });
  for (const CategorySet& set : tree.sets)
    word_mask_ |= std::bit_ceil(static_cast<uint32_t>(set.words.size())) - 1;
  if (has_long_sets) set_words_.resize(word_mask_ + 1);
  for (uint32_t id = 0; id < tree.nodes.size(); ++id) {
    const ForestNode& node = tree.nodes[id];
    values_.push_back(node.value);
    Node& walked = nodes_.emplace_back(Node{0, UINT32_MAX, id, 0});
    if (node.is_leaf()) continue;
    const KeyPlane plane = {node.feature, node.set < 0 ? node.missing_goes_right : !has_long_sets};
    walked.first_key = planes.try_emplace(plane, planes.size()).first->second * kBlockRows;
    walked.left = node.left;
    if (node.set < 0) {
      walked.threshold = OrderedBits(node.threshold);
      walked.mask_or_set = has_long_sets ? 0 : UINT32_MAX;
    } else if (const std::vector<uint32_t>& words = tree.sets[node.set].words; has_long_sets) {
      walked.mask_or_set = set_words_.size();
      set_words_.insert(set_words_.end(), words.begin(), words.end());
    } else {
      walked.threshold = 0;
      walked.mask_or_set = words[0];
    }
  }
}

template <bool kHasLongSets>
void LevelWalk::Walk(const uint32_t* keys, int rows, float* sums) const {
  const Node* const nodes = nodes_.data();
  const float* const values = values_.data();
  const uint32_t* const words = set_words_.data();
  const uint32_t mask = word_mask_;
  const auto step = [&](uint32_t id, const uint32_t* row_keys) -> uint32_t {
    const Node& node = nodes[id];
    const uint32_t key = row_keys[node.first_key];
    if constexpr (kHasLongSets) {
      return node.left + (key > node.threshold ? 1 : 0) +
             (words[node.mask_or_set + (key >> 5 & mask)] >> (key & 31) & 1);
    }
    return node.left + ((key & node.mask_or_set) > node.threshold ? 1 : 0);
  };
  // The other trees have pushed this one out of the cache, and the rows will touch most of it.
  const size_t likely = std::min(nodes_.size(), size_t{8} * rows);
  for (size_t id = 0; id < likely; id += 64 / sizeof(Node)) __builtin_prefetch(nodes + id);
  for (size_t id = 0; id < likely; id += 64 / sizeof(float)) __builtin_prefetch(values + id);

  uint32_t at[kBlockRows];
  for (int row = 0; row < rows; ++row) at[row] = step(0, keys + row);
  for (int level = 1; level < first_steps_; ++level) {
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row) at[row] = step(at[row], keys + row);
  }
  uint32_t walking[kBlockRows];
  int count = 0;
  for (int row = 0; row < rows; ++row) {
    walking[count] = row;
    count += nodes[at[row]].left != at[row] ? 1 : 0;
  }
  while (count > 0) {
    for (const uint32_t row : std::span(walking, count)) at[row] = step(at[row], keys + row);
    int kept = 0;
    for (const uint32_t row : std::span(walking, count)) {
      const uint32_t id = at[row] = step(at[row], keys + row);
      walking[kept] = row;
      kept += nodes[id].left != id ? 1 : 0;
    }
    count = kept;
  }
  for (int row = 0; row < rows; ++row) sums[row] += values[at[row]];
}

void LevelWalk::AddValues(const uint32_t* keys, int rows, float* sums) const {
  if (set_words_.empty()) {
    Walk<false>(keys, rows, sums);
  } else {
    Walk<true>(keys, rows, sums);
  }
}

}  // namespace runnel::trees
