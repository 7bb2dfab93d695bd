// Predicts for many rows at once, straight from their columns. A walk down a tree would wait for
// each comparison. Instead every split is applied to a whole block of rows, from the bottom up: its
// value is a vectorized choice between its children's. Only large trees get a LevelWalk.

#pragma once

#include <optional>
#include <vector>

#include "runnel/core/base/thread_pool.h"
#include "runnel/trees/block_loops.h"
#include "runnel/trees/features.h"
#include "runnel/trees/level_walk.h"

namespace runnel::trees {

// Thread-safe. It borrows the forest.
class BlockForest {
 public:
  struct Destination {
    float* logits;
    int64_t row_stride;
    int64_t logit_stride;
  };

  explicit BlockForest(const StoredForest& forest);

  // The bias and then the trees are added in order, as in training, so the sums are the same.
  void Predict(const FeatureColumns& columns, int64_t rows, ThreadShare& threads,
               Destination to) const;

 private:
  struct Workspace;

  void Emit(const ForestTree& tree, const ForestNode& node, int slot,
            std::vector<Choice>& choices) const;
  void FillInputs(const FeatureColumns& columns, int64_t first, int64_t rows,
                  Workspace& workspace) const;
  void FillKeys(const FeatureColumns& columns, int64_t first, int64_t rows,
                Workspace& workspace) const;
  void PredictBlock(const FeatureColumns& columns, int64_t first, int64_t rows,
                    Workspace& workspace) const;

  const StoredForest& forest_;
  // For each tree. It has choices or a walk, unless it is a leaf.
  std::vector<std::vector<Choice>> choices_;
  std::vector<std::optional<LevelWalk>> walks_;
  // The categorical features that some choice reads.
  std::vector<int> categorical_;
  // What the walks read.
  KeyPlanes walked_;
};

}  // namespace runnel::trees
