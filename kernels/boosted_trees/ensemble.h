#pragma once

#include <map>

#include "runnel/core/io/tree_ensemble/tree_ensemble.h"
#include "runnel/kernels/boosted_trees/created_resource.h"

namespace runnel {

struct Ensemble {
  static constexpr const char* kKind = "an ensemble of trees";

  // Notes what a tree needs of the ops that use it. Fails if its leaves differ from others in size.
  Status Admit(const EnsembleTree& tree);
  Status CheckLogits(int64_t wanted) const;

  TreeEnsemble content;
  int64_t stamp = 0;
  // 0 while every value is empty.
  int64_t logits = 0;
  // The highest that a split reads, by feature.
  std::map<int32_t, int32_t> last_dimensions;
};

using EnsembleResource = CreatedResource<Ensemble>;

}  // namespace runnel
