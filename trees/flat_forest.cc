#include "runnel/trees/flat_forest.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runnel/trees/ordered_bits.h"

namespace runnel::trees {

FlatForest::FlatForest(const StoredForest& forest) : bias_(forest.bias) {
  for (size_t f = 0; f < forest.features.size(); ++f) {
    if (!forest.features[f].is_categorical) continue;
    const auto count = static_cast<uint32_t>(forest.features[f].categories.size());
    categorical_.emplace_back(f, static_cast<float>(count));
    word_mask_ |= std::bit_ceil(count / 32 + 1) - 1;
  }
  set_words_.resize(word_mask_ + 1);
  for (const ForestTree& tree : forest.trees) {
    if (groups_.empty() || groups_.back().count == kAbreast) groups_.push_back({});
    Group& group = groups_.back();
    group.roots[group.count++] = static_cast<uint32_t>(nodes_.size());
    group.depth = std::max(group.depth, Append(tree));
  }
}

int FlatForest::Append(const ForestTree& tree) {
  const auto first = static_cast<uint32_t>(nodes_.size());
  std::vector<int> depths(tree.nodes.size());
  for (uint32_t id = 0; id < tree.nodes.size(); ++id) {
    const ForestNode& node = tree.nodes[id];
    values_.push_back(node.value);
    Node& flat = nodes_.emplace_back(Node{UINT32_MAX, 0, first + id, 0});
    if (node.is_leaf()) continue;
    depths[node.left] = depths[node.left + 1] = depths[id] + 1;
    flat.left = first + node.left;
    flat.key = 2 * node.feature + (node.missing_goes_right ? 1 : 0);
    if (node.set < 0) {
      flat.threshold = OrderedBits(node.threshold);
    } else {
      flat.set = static_cast<uint32_t>(set_words_.size());
      const std::vector<uint32_t>& words = tree.sets[node.set].words;
      set_words_.insert(set_words_.end(), words.begin(), words.end());
    }
  }
  return std::ranges::max(depths);
}

template <bool kHasSets>
void FlatForest::Walk(const uint32_t* keys, std::span<float> logits) const {
  const Node* const nodes = nodes_.data();
  const uint32_t* const words = set_words_.data();
  const uint32_t mask = word_mask_;
  size_t logit = 0;
  float only_sum = logits[0];
  for (const Group& group : groups_) {
    uint32_t at[kAbreast];
    std::ranges::copy(group.roots, at);
    for (int level = 0; level < group.depth; ++level) {
#pragma GCC unroll 4
      for (uint32_t& id : std::span(at, group.count)) {
        const Node& node = nodes[id];
        const uint32_t key = keys[node.key];
        uint32_t child = node.left + (key > node.threshold ? 1 : 0);
        if constexpr (kHasSets) child += words[node.set + (key >> 5 & mask)] >> (key & 31) & 1;
        id = child;
      }
    }
    for (int i = 0; i < group.count; ++i) {
      if (logits.size() == 1) {
        only_sum += values_[at[i]];
      } else {
        logits[logit] += values_[at[i]];
        logit = logit + 1 == logits.size() ? 0 : logit + 1;
      }
    }
  }
  if (logits.size() == 1) logits[0] = only_sum;
}

void FlatForest::Predict(std::span<const float> features, std::span<float> logits) const {
  thread_local std::vector<uint32_t> scratch;
  scratch.resize(std::max(scratch.size(), 2 * features.size()));
  uint32_t* const keys = scratch.data();
  for (size_t f = 0; f < features.size(); ++f) {
    const bool is_missing = std::isnan(features[f]);
    keys[2 * f] = is_missing ? 0 : OrderedBits(features[f]);
    keys[2 * f + 1] = is_missing ? UINT32_MAX : OrderedBits(features[f]);
  }
  for (const auto& [f, count] : categorical_)
    keys[2 * f] = keys[2 * f + 1] =
        features[f] >= 0 && features[f] < count ? static_cast<uint32_t>(features[f]) + 1 : 0;
  std::ranges::copy(bias_, logits.begin());
  if (set_words_.size() > word_mask_ + 1) {
    Walk<true>(keys, logits);
  } else {
    Walk<false>(keys, logits);
  }
}

}  // namespace runnel::trees
