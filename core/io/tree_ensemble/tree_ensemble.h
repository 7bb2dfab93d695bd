// TensorFlow's ensemble of boosted trees, which the BoostedTrees ops grow and run.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// One for each logit. Empty stands for zeros.
using Logits = std::vector<float>;

struct EnsembleNode {
  enum Kind { kLeaf, kBucketized, kCategorical };

  Kind kind = kLeaf;
  // For a split, what it was as a leaf.
  Logits value = {};
  int32_t feature = 0;
  int32_t dimension = 0;
  // A row goes left if it has at most this, or at a categorical split exactly this.
  int32_t threshold = 0;
  int32_t left = 0;
  int32_t right = 0;
  bool default_right = false;
  float gain = 0;
};

struct EnsembleTree {
  // Where a node from before pruning went, and that node's value less its own.
  struct Move {
    int32_t new_id;
    Logits change;
  };

  std::vector<EnsembleNode> nodes = {EnsembleNode()};
  float weight = 1;
  int32_t layers_grown = 0;
  bool is_finalized = false;
  std::vector<Move> moves = {};
};

struct TreeEnsemble {
  std::vector<EnsembleTree> trees;
  int64_t trees_attempted = 0;
  int64_t layers_attempted = 0;
  int32_t last_layer_begin = 0;
  int32_t last_layer_end = 0;
};

// No op takes more features than this.
inline constexpr int32_t kMaxEnsembleFeatures = 1 << 20;

// INVALID_ARGUMENT unless each tree is one: with no cycle, shared child or id out of range.
StatusOr<TreeEnsemble> ParseEnsemble(std::string_view bytes);
StatusOr<std::string> SerializeEnsemble(const TreeEnsemble& ensemble);

// A row's way through an ensemble.
struct EnsemblePath {
  std::vector<int32_t> features;
  std::vector<float> logits;
  std::vector<int32_t> leaves;
};

std::string SerializePath(const EnsemblePath& path);

}  // namespace runnel
