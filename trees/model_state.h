// What is behind a TreeModel: the stored forest, and the forms of it that predict.

#pragma once

#include "runnel/trees/block_forest.h"
#include "runnel/trees/flat_forest.h"
#include "runnel/trees/model.h"

namespace runnel::trees {

struct TreeModel::State {
  explicit State(StoredForest given);

  template <typename T>
  Status PredictRow(std::span<const T> row, std::span<T> logits) const;

  const StoredForest forest;
  const BlockForest for_batches;
  const FlatForest for_rows;
  std::vector<Feature> features;
  // For each feature, whether a tree splits on it.
  std::vector<bool> is_used;
  // The features whose numbers the trees do not see as they are.
  std::vector<size_t> adapted;
};

}  // namespace runnel::trees
