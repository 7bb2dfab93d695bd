// Finds the best split of a node from its histograms.

#pragma once

#include "runnel/trees/histogram.h"
#include "runnel/trees/training_loops.h"

namespace runnel::trees {

struct Penalties {
  double l1;
  double l2;
  int64_t min_leaf_rows;
  // Whether the histograms count every feature's rows.
  bool counts_rows;
};

struct Split {
  bool exists() const { return feature >= 0; }

  int feature = -1;
  // As in Cut.
  float score = 0;
  Sums left = 0;
  // For a numeric feature.
  int last_left_bin = 0;
  bool missing_goes_right = false;
  // For a categorical one.
  CategorySet right_bins = {};
};

// Judges the splits of one node.
class SplitFinder {
 public:
  SplitFinder(const Penalties& penalties, Units units, Sums total, int64_t rows);

  bool may_split() const { return may_split_; }

  // Replaces `best` if the feature has a better one.
  void Consider(int index, const BinnedFeature& feature, const Bins& bins, Split& best) const;

  // What a leaf of such rows should add.
  double NewtonStep(Sums sums) const;
  // Twice what the split takes off the loss.
  double Gain(const Split& split) const;

 private:
  // A category, or all that go with the missing values as bin 0.
  struct Group {
    double rank;
    int bin;
    Sums sums;
    int64_t rows;
  };

  void ConsiderNumbers(int index, int count, const Bins& bins, Split& best) const;
  void ConsiderCategories(int index, const BinnedFeature& feature, const Bins& bins,
                          Split& best) const;
  Cut BestCut(const Bins& bins, int first, int end, bool has_bin_zero, float to_beat) const;
  Cut BestCutOfFew(std::span<const Group> groups, float to_beat) const;
  Cut BestCutOfMany(std::span<const Group> groups, int64_t squares, float to_beat) const;
  double Shrunk(Sums sums) const;
  double Score(Sums sums) const;

  const TrainingLoops& loops_;
  Units units_;
  Sums total_;
  int64_t rows_;
  Penalties penalties_;
  // Where rows are not counted, this turns a Hessian into rows.
  double hessian_per_row_;
  double rare_rows_;
  // Of a side, however many rows it has.
  double least_hessian_;
  ScanLimits limits_;
  float least_score_;
  bool may_split_;
};

}  // namespace runnel::trees
