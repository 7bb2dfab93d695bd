// Grows one tree at a time. It goes depth first, so it holds one histogram for each level. Only the
// smaller child's is summed from rows; the larger's is what remains of the parent's.

#pragma once

#include <vector>

#include "runnel/trees/histogram.h"
#include "runnel/trees/quantile.h"
#include "runnel/trees/row_lists.h"
#include "runnel/trees/split_finder.h"

namespace runnel::trees {

struct GrowthSettings {
  int depth;
  double learning_rate;
  Penalties penalties;
  double row_share;
  double column_share;
};

class Grower {
 public:
  Grower(const BinnedTable& table, const GrowthSettings& settings, int threads);

  // `logits` are those that `objective` reads, and get the tree's values added.
  StatusOr<ForestTree> Grow(const Objective& objective, float* logits, uint64_t seed);

 private:
  struct Node;

  Status Differentiate(const Objective& objective, uint64_t seed);
  void DrawFeatures(uint64_t seed);
  void FindSplits(Node& summed, Node* remainder);
  void Expand(const Node& node, int depth);
  void AddLeaf(const SplitFinder& finder, Sums sums);
  Sides RecordSplit(const Node& node);
  // The pinball loss has no curvature, so its Newton steps only shape the tree. A leaf then adds
  // the quantile of its rows' residuals.
  bool fits_residuals() const { return objective_.kind == Objective::kPinball; }
  double QuantileOfResiduals(const Node& node);

  const BinnedTable& table_;
  const GrowthSettings settings_;
  ThreadShare threads_;
  RowLists lists_;
  // Rows are fetched from all over it, so it is in huge pages.
  const std::shared_ptr<void> memory_;
  Sums* const derivatives_ = static_cast<Sums*>(memory_.get());
  std::vector<Histogram> by_level_;
  // For each shard but the first, while threads share a node's rows.
  std::vector<Histogram> by_shard_;
  QuantileFinder residuals_;

  // Of the tree in hand.
  Objective objective_ = {};
  Units units_ = {};
  std::vector<bool> is_drawn_;
  float* logits_ = nullptr;
  ForestTree tree_;
};

}  // namespace runnel::trees
