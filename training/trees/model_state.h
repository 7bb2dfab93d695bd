#pragma once

#include "runnel/training/trees/block_forest.h"
#include "runnel/training/trees/flat_forest.h"
#include "runnel/training/trees/model.h"

namespace runnel::trees {

struct TreeModel::State {
  explicit State(StoredForest given);

  const StoredForest forest;
  const BlockForest for_batches;
  const FlatForest for_rows;
  std::vector<Feature> features;
};

}  // namespace runnel::trees
