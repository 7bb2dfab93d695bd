// What a checkpoint of trees was trained from, so that only the same job goes on from it.

#pragma once

#include <map>
#include <string>

#include "runnel/trees/table.h"
#include "runnel/trees/tree_options.h"

namespace runnel::trees {

// As StoredForest::origin.
using Origin = std::map<std::string, std::string>;

// It leaves out what does not change the trees so far, such as the rounds and the threads.
Origin OriginOf(const Table& training, const Table& validation, const TreeOptions& options);

// Such as "other training rows" and "depth 6, not 3", for all that `stored` has.
std::vector<std::string> Differences(Origin stored, const Origin& wanted);

}  // namespace runnel::trees
