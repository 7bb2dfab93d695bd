#pragma once

#include "runnel/training/trees/bins.h"
#include "runnel/training/trees/training_loops.h"

namespace runnel::trees {

struct Penalties {
  double l1;
  double l2;
  int64_t min_leaf_rows;
};

struct Split {
  bool exists() const { return feature >= 0; }

  int feature = -1;
  // As in Cut.
  float score = 0;
  Sums left = 0;
  // For a numeric feature.
  int last_left_bin = 0;
  // For a categorical one. For either, bit 0 tells where missing values go.
  CategorySet right_bins = {};
};

// Judges the splits of one node.
class SplitFinder {
 public:
  SplitFinder(const Penalties& penalties, Units units, Sums total, int64_t rows);

  bool may_split() const { return may_split_; }

  // Replaces `best` if the feature has a better one.
  void Consider(int index, const BinnedFeature& feature, const Sums* bins, Split& best) const;

  // What a leaf of such rows should add.
  double NewtonStep(Sums sums) const;
  // Twice what the split takes off the loss.
  double Gain(const Split& split) const;

 private:
  void ConsiderNumbers(int index, int count, const Sums* bins, Split& best) const;
  void ConsiderCategories(int index, int count, const Sums* bins, Split& best) const;
  double Shrunk(Sums sums) const;
  double Score(Sums sums) const;

  const TrainingLoops& loops_;
  Units units_;
  Sums total_;
  // Rows are not counted by bin. A sum's share of the Hessian stands for its share of them.
  double hessian_per_row_;
  double rare_rows_;
  ScanLimits limits_;
  float least_score_;
  bool may_split_;
};

}  // namespace runnel::trees
