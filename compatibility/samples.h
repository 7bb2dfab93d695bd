// The models whose files each release leaves behind. Old files are read with these too, so they
// must keep their variables and their features.

#pragma once

#include <string>

#include "runnel/runnel.h"

namespace runnel::compatibility {

// It names its variables as the layers and the optimizer do, which a checkpoint depends on.
struct Network {
  Network();

  Scope scope = Scope::NewRootScope({.seed = 1});
  Output x;
  Output y;
  Operation step;
};

// For Network::x.
Tensor Batch();

// Numbers, categories and missing values, and the three classes of the column "kind".
trees::Table Rows();

// Trains the models, and writes their files. The checkpoint "answers" holds what they give.
Status WriteSamples(const std::string& folder);

}  // namespace runnel::compatibility
