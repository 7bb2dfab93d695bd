// Finds the best split of a node from its histograms.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "runnel/trees/histogram.h"
#include "runnel/trees/training_loops.h"

namespace runnel::trees {

struct Penalties {
  double l1;
  double l2;
  int64_t min_leaf_rows;
  // Whether the histograms count every feature's rows.
  bool counts_rows;
  // Noise alone scores about one variance of the gradients for each nat that it takes to name the
  // categories on a side. A cut of many must earn this many.
  double variances_per_nat;
};

// On what the leaves below a node may add.
struct Bounds {
  bool exist() const { return least > -INFINITY || greatest < INFINITY; }
  double Clamp(double value) const { return std::clamp(value, least, greatest); }

  // For the left and the right side of a split on a feature with that direction.
  std::array<Bounds, 2> Divide(int direction, double middle) const {
    if (direction == 0) return {*this, *this};
    const Bounds lower = {least, middle};
    const Bounds upper = {middle, greatest};
    return {direction > 0 ? lower : upper, direction > 0 ? upper : lower};
  }

  double least = -INFINITY;
  double greatest = INFINITY;
};

struct Split {
  bool exists() const { return feature >= 0; }

  int feature = -1;
  // As in Cut, less what the bounds take off it.
  float score = -INFINITY;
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
  SplitFinder(const Penalties& penalties, Units units, Sums total, int64_t rows, Bounds bounds);

  bool may_split() const { return may_split_; }

  // Replaces `best` if the feature has a better one.
  void Consider(int index, const BinnedFeature& feature, const Bins& bins, Split& best) const;

  // What a leaf of such rows should add, within the bounds.
  double NewtonStep(Sums sums) const { return bounds_.Clamp(FreeStep(sums)); }
  // Those of the two sides of a split on a feature with that direction.
  std::array<Bounds, 2> BoundsBelow(const Split& split, int direction) const;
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

  void ConsiderNumbers(int index, const BinnedFeature& feature, const Bins& bins,
                       Split& best) const;
  void ConsiderCategories(int index, const BinnedFeature& feature, const Bins& bins,
                          Split& best) const;
  Cut BestCut(const Bins& bins, int first, int end, bool has_bin_zero, int direction,
              float to_beat) const;
  Cut BestAllowedCut(std::span<const Sums> bins, Sums start, int direction, float to_beat) const;
  Cut BestCutOfFew(std::span<const Group> groups, float to_beat) const;
  Cut BestCutOfMany(std::span<const Group> groups, int64_t squares, float to_beat) const;
  double Shrunk(Sums sums) const;
  double FreeStep(Sums sums) const;
  double Score(Sums sums) const;

  const TrainingLoops& loops_;
  Units units_;
  Sums total_;
  int64_t rows_;
  Penalties penalties_;
  Bounds bounds_;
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
