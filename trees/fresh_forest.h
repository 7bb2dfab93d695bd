// Where training starts: with sound options, and a forest that has no trees.

#pragma once

#include "runnel/trees/stored_forest.h"
#include "runnel/trees/table.h"
#include "runnel/trees/tree_options.h"

namespace runnel::trees {

// `validates` tells whether there are rows to validate on.
Status CheckOptions(const TreeOptions& options, bool classifies, bool validates);

StatusOr<StoredForest> NewForest(const Table& table, const TreeOptions& options, bool classifies);

// For each feature: 1 if predictions may only rise with it, -1 if they may only fall, or else 0.
StatusOr<std::vector<int>> DirectionsOf(const StoredForest& forest, const TreeOptions& options);

}  // namespace runnel::trees
