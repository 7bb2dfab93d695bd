#include "runnel/training/trees/split_finder.h"

#include <algorithm>

namespace runnel::trees {
namespace {

// With less than this on a side, a Newton step is not to be trusted.
constexpr double kLeastHessian = 1e-3;
// A category with fewer rows goes with the missing values, and any is ranked as if it had this many
// more rows with no gradient.
constexpr double kRareRows = 10;
// Rounding gives each row's gradient a variance of 1/4 at most. This is well past what the best of
// many cuts makes of that.
constexpr double kNoisePerRow = 8;
// Past any sum, yet its square is a float.
constexpr double kHuge = 1e15;

}  // namespace

SplitFinder::SplitFinder(const Penalties& penalties, Units units, Sums total, int64_t rows)
    : loops_(GetTrainingLoops()),
      units_(units),
      total_(total),
      hessian_per_row_(HessianOf(total) / static_cast<double>(std::max<int64_t>(rows, 1))),
      rare_rows_(std::min(kRareRows, static_cast<double>(penalties.min_leaf_rows))) {
  const double least =
      std::max({1.0, kLeastHessian * units.hessian,
                (static_cast<double>(penalties.min_leaf_rows) - 0.5) * hessian_per_row_});
  limits_ = {static_cast<float>(std::min(penalties.l1 * units.gradient, kHuge)),
             static_cast<float>(std::min(penalties.l2 * units.hessian, kHuge)),
             static_cast<int32_t>(std::min<double>(least, INT32_MAX))};
  may_split_ = rows / 2 >= penalties.min_leaf_rows && HessianOf(total) >= 2 * least;
  const double noise = kNoisePerRow * static_cast<double>(rows) /
                       (std::max(HessianOf(total), 1) + double{limits_.l2});
  least_score_ = static_cast<float>(Score(total) * (1 + 1e-6) + noise);
}

void SplitFinder::Consider(int index, const BinnedFeature& feature, const Sums* bins,
                           Split& best) const {
  if (feature.is_categorical) {
    ConsiderCategories(index, feature.count, bins, best);
  } else {
    ConsiderNumbers(index, feature.count, bins, best);
  }
}

void SplitFinder::ConsiderNumbers(int index, int count, const Sums* bins, Split& best) const {
  const bool has_missing = bins[0] != 0;
  for (const bool missing_goes_left : {false, true}) {
    if (missing_goes_left && !has_missing) return;
    const Sums start = missing_goes_left ? bins[0] : 0;
    const Cut cut = loops_.best_cut(bins + 1, count - 1, start, total_, limits_,
                                    std::max(best.score, least_score_));
    if (cut.bin < 0) continue;
    best = {index, cut.score, start, cut.bin + 1};
    for (int bin = 1; bin <= best.last_left_bin; ++bin) best.left += bins[bin];
    // With none to learn from, missing values go with the majority.
    if (has_missing ? !missing_goes_left : HessianOf(best.left) < HessianOf(total_ - best.left))
      best.right_bins.insert(0);
  }
}

// The best partition is a cut of the categories in the order of their mean gradients.
void SplitFinder::ConsiderCategories(int index, int count, const Sums* bins, Split& best) const {
  struct Group {
    double rank;
    int bin;
    Sums sums;
  };
  const auto is_rare = [&](int bin) {
    return HessianOf(bins[bin]) <= (rare_rows_ - 0.5) * hessian_per_row_;
  };
  const auto group_of = [&](int bin, Sums sums) {
    return Group{GradientOf(sums) / (HessianOf(sums) + rare_rows_ * hessian_per_row_ + limits_.l2),
                 bin, sums};
  };
  Group groups[kMaxBins];
  int size = 0;
  Sums rest = bins[0];
  for (int bin = 1; bin < count; ++bin) {
    if (is_rare(bin)) {
      rest += bins[bin];
    } else {
      groups[size++] = group_of(bin, bins[bin]);
    }
  }
  if (rest != 0) groups[size++] = group_of(0, rest);
  std::sort(groups, groups + size, [](const Group& a, const Group& b) {
    return std::pair(a.rank, a.bin) < std::pair(b.rank, b.bin);
  });
  Sums ordered[kMaxBins];
  std::transform(groups, groups + size, ordered, [](const Group& group) { return group.sums; });
  const Cut cut =
      loops_.best_cut(ordered, size, 0, total_, limits_, std::max(best.score, least_score_));
  if (cut.bin < 0) return;

  best = {index, cut.score};
  for (int i = 0; i <= cut.bin; ++i) best.left += ordered[i];
  for (int i = cut.bin + 1; i < size; ++i) best.right_bins.insert(groups[i].bin);
  if (rest == 0 && HessianOf(best.left) < HessianOf(total_ - best.left)) best.right_bins.insert(0);
  for (int bin = 1; bin < count && best.right_bins.contains(0); ++bin) {
    if (is_rare(bin)) best.right_bins.insert(bin);
  }
}

double SplitFinder::Shrunk(Sums sums) const {
  const double gradient = GradientOf(sums);
  return std::copysign(std::max(std::abs(gradient) - limits_.l1, 0.0), gradient);
}

double SplitFinder::Score(Sums sums) const {
  return Shrunk(sums) * Shrunk(sums) / std::max(HessianOf(sums) + double{limits_.l2}, 1.0);
}

double SplitFinder::NewtonStep(Sums sums) const {
  const double hessian = (HessianOf(sums) + double{limits_.l2}) / units_.hessian;
  return -Shrunk(sums) / units_.gradient / std::max(hessian, kLeastHessian);
}

double SplitFinder::Gain(const Split& split) const {
  return (Score(split.left) + Score(total_ - split.left) - Score(total_)) * units_.hessian /
         (units_.gradient * units_.gradient);
}

}  // namespace runnel::trees
