// One function for stages that are alike but for their weights.

#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "runnel/core/base/recent_cache.h"
#include "runnel/core/graph/stages.h"
#include "runnel/core/runtime/weights.h"

namespace runnel {

// Thread-safe.
class SharedStage {
 public:
  struct Weights {
    // Those of a plan of the function.
    std::vector<WeightOutput> planned;
    // What stands for them in each of the stages.
    std::deque<WeightSet> sets;
  };

  // Failures are thrown as StatusError.
  SharedStage(std::span<const Stage* const> stages, const KernelHost& host);

  // It has a _Weight node, whose value is a placeholder, for each leaf in which the stages differ.
  // To the passes that is like the read of a variable that does not change.
  const FunctionBody& function() const { return function_; }

  // Null if there are no placeholders.
  std::shared_ptr<const Weights> WeightsFor(const std::vector<WeightOutput>& planned) const;

 private:
  // What stands for a use of a leaf, given that leaf in each stage.
  Endpoint AddLeaf(Graph& graph, std::span<const Node* const> leaves);

  const KernelHost& host_;
  FunctionBody function_;
  // For each stage, its weight for each placeholder.
  std::vector<WeightCache::Substitutes> substitutes_;
  // Most shapes have the same weights.
  mutable RecentCache<Weights> weights_;
};

}  // namespace runnel
