#include "runnel/trees/split_finder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace runnel::trees {
namespace {

// With less than this on a side, a Newton step is not to be trusted.
constexpr double kLeastHessian = 1e-3;
// A category with fewer rows goes with the missing values, and any is ranked as if it had this many
// more rows with no gradient.
constexpr double kRareRows = 10;
// Among many, a cut pays for what it could have found by chance, so rarer ones may take part.
constexpr double kRareRowsAmongMany = 2;
// Rounding gives each row's gradient a variance of 1/4 at most. This is well past what the best of
// many cuts makes of that.
constexpr double kNoisePerRow = 8;
// Past any sum, yet its square is a float.
constexpr double kHuge = 1e15;

}  // namespace

SplitFinder::SplitFinder(const Penalties& penalties, Units units, Sums total, int64_t rows,
                         Bounds bounds)
    : loops_(GetTrainingLoops()),
      units_(units),
      total_(total),
      rows_(rows),
      penalties_(penalties),
      bounds_(bounds),
      hessian_per_row_(HessianOf(total) / static_cast<double>(std::max<int64_t>(rows, 1))),
      rare_rows_(std::min(kRareRows, static_cast<double>(penalties.min_leaf_rows))),
      least_hessian_(std::max(1.0, kLeastHessian * units.hessian)) {
  const double uncounted = penalties.counts_rows ? 0 : static_cast<double>(penalties.min_leaf_rows);
  const double least = std::max(least_hessian_, (uncounted - 0.5) * hessian_per_row_);
  limits_ = {static_cast<float>(std::min(penalties.l1 * units.gradient, kHuge)),
             static_cast<float>(std::min(penalties.l2 * units.hessian, kHuge)),
             static_cast<int32_t>(std::min<double>(least, INT32_MAX))};
  may_split_ = rows / 2 >= penalties.min_leaf_rows && HessianOf(total) >= 2 * least;
  const double noise = kNoisePerRow * static_cast<double>(rows) /
                       (std::max(HessianOf(total), 1) + double{limits_.l2});
  const double score = Score(total);
  least_score_ = static_cast<float>(score * (score < 0 ? 1 - 1e-6 : 1 + 1e-6) + noise);
}

void SplitFinder::Consider(int index, const BinnedFeature& feature, const Bins& bins,
                           Split& best) const {
  if (feature.is_categorical) {
    ConsiderCategories(index, feature, bins, best);
  } else {
    ConsiderNumbers(index, feature, bins, best);
  }
}

// Of the bins from `first` to before `end`, with bin 0 on the left too if `has_bin_zero`.
Cut SplitFinder::BestCut(const Bins& bins, int first, int end, bool has_bin_zero, int direction,
                         float to_beat) const {
  Sums start = has_bin_zero ? bins.sums[0] : 0;
  if (bins.rows != nullptr) {
    int64_t left = has_bin_zero ? bins.rows[0] : 0;
    for (; first < end && left + bins.rows[first] < penalties_.min_leaf_rows; ++first) {
      left += bins.rows[first];
      start += bins.sums[first];
    }
    int next = first;
    while (next < end && rows_ - (left += bins.rows[next]) >= penalties_.min_leaf_rows) ++next;
    end = next;
  }
  const Cut cut =
      direction != 0 || bounds_.exist()
          ? BestAllowedCut({bins.sums + first, bins.sums + end}, start, direction, to_beat)
          : loops_.best_cut(bins.sums + first, end - first, start, total_, limits_, to_beat);
  return {cut.score, cut.bin < 0 ? -1 : first + cut.bin};
}

// Constraints only lower a score. So the vectorized search settles it, unless they bind its cut.
Cut SplitFinder::BestAllowedCut(std::span<const Sums> bins, Sums start, int direction,
                                float to_beat) const {
  const auto is_in_order = [&](Sums left) {
    return direction * (NewtonStep(total_ - left) - NewtonStep(left)) >= 0;
  };
  const auto is_within = [&](Sums sums) { return NewtonStep(sums) == FreeStep(sums); };
  const auto count = static_cast<int>(bins.size());
  if (to_beat >= 0) {
    const Cut cut = loops_.best_cut(bins.data(), count, start, total_, limits_, to_beat);
    if (cut.bin < 0) return cut;
    const Sums left = std::accumulate(bins.data(), bins.data() + cut.bin + 1, start);
    if (is_in_order(left) && is_within(left) && is_within(total_ - left)) return cut;
  }
  Cut best = {to_beat, -1};
  Sums left = start;
  for (int bin = 0; bin < count; ++bin) {
    left += bins[bin];
    if ((bins[bin] == 0 && bin > 0) ||
        std::min(HessianOf(left), HessianOf(total_ - left)) < limits_.least_hessian ||
        !is_in_order(left))
      continue;
    const auto score = static_cast<float>(Score(left) + Score(total_ - left));
    if (score > best.score) best = {score, bin};
  }
  return best;
}

void SplitFinder::ConsiderNumbers(int index, const BinnedFeature& feature, const Bins& bins,
                                  Split& best) const {
  const bool has_missing = bins.sums[0] != 0 || (bins.rows != nullptr && bins.rows[0] > 0);
  for (const bool missing_goes_left : {false, true}) {
    if (missing_goes_left && !has_missing) return;
    const Cut cut = BestCut(bins, 1, feature.count, missing_goes_left, feature.direction,
                            std::max(best.score, least_score_));
    if (cut.bin < 0) continue;
    best = {index, cut.score, missing_goes_left ? bins.sums[0] : 0, cut.bin};
    for (int bin = 1; bin <= best.last_left_bin; ++bin) best.left += bins.sums[bin];
    // With none to learn from, missing values go with the majority.
    best.missing_goes_right =
        has_missing ? !missing_goes_left : HessianOf(best.left) < HessianOf(total_ - best.left);
  }
}

Cut SplitFinder::BestCutOfFew(std::span<const Group> groups, float to_beat) const {
  Sums sums[kMaxBins];
  int64_t rows[kMaxBins];
  std::ranges::transform(groups, sums, &Group::sums);
  std::ranges::transform(groups, rows, &Group::rows);
  return BestCut({sums, penalties_.counts_rows ? rows : nullptr, 0}, 0,
                 static_cast<int>(groups.size()), false, 0, to_beat);
}

// Thousands of categories can be cut so as to fit any noise, and would crowd out the other
// features. So the score is less what the choice of so many of them would get by chance.
Cut SplitFinder::BestCutOfMany(std::span<const Group> groups, int64_t squares,
                               float to_beat) const {
  const double gradient = GradientOf(total_);
  const double variance =
      std::max(static_cast<double>(squares) - gradient * gradient / static_cast<double>(rows_),
               0.0) /
      HessianOf(total_);
  const auto count = static_cast<double>(groups.size());
  Cut best = {to_beat, -1};
  Sums left = 0;
  int64_t left_rows = 0;
  for (int i = 0; i + 1 < std::ssize(groups); ++i) {
    left += groups[i].sums;
    left_rows += groups[i].rows;
    if (std::min(left_rows, rows_ - left_rows) < penalties_.min_leaf_rows ||
        std::min(HessianOf(left), HessianOf(total_ - left)) < least_hessian_)
      continue;
    const double score = Score(left) + Score(total_ - left);
    if (score <= best.score) continue;
    const double share = (i + 1) / count;
    const double nats = -count * (share * std::log(share) + (1 - share) * std::log1p(-share));
    const auto earned = static_cast<float>(score - penalties_.variances_per_nat * variance * nats);
    if (earned > best.score) best = {earned, i};
  }
  return best;
}

// The best partition is a cut of the categories in the order of their mean gradients.
void SplitFinder::ConsiderCategories(int index, const BinnedFeature& feature, const Bins& bins,
                                     Split& best) const {
  const bool is_counted = bins.rows != nullptr;
  const double least_rows = feature.is_wide() ? kRareRowsAmongMany : rare_rows_;
  const auto is_rare = [&](int bin) {
    return is_counted ? static_cast<double>(bins.rows[bin]) < least_rows
                      : HessianOf(bins.sums[bin]) <= (least_rows - 0.5) * hessian_per_row_;
  };
  thread_local std::vector<Group> scratch;
  std::vector<Group>& groups = scratch;
  groups.clear();
  const auto add = [&](int bin, Sums sums, int64_t rows) {
    const double per_row =
        is_counted ? std::max(HessianOf(sums), 1) / static_cast<double>(rows) : hessian_per_row_;
    groups.push_back({GradientOf(sums) / (HessianOf(sums) + rare_rows_ * per_row + limits_.l2), bin,
                      sums, rows});
  };
  Sums rest = 0;
  int64_t rest_rows = 0;
  for (int bin = 0; bin < feature.count; ++bin) {
    const int64_t rows = is_counted ? bins.rows[bin] : 0;
    if (bin == 0 || is_rare(bin)) {
      rest += bins.sums[bin];
      rest_rows += rows;
    } else {
      add(bin, bins.sums[bin], rows);
    }
  }
  const bool has_rest = rest != 0 || rest_rows > 0;
  if (has_rest) add(0, rest, rest_rows);
  std::sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return std::pair(a.rank, a.bin) < std::pair(b.rank, b.bin);
  });
  const float to_beat = std::max(best.score, least_score_);
  const Cut cut = feature.is_wide() ? BestCutOfMany(groups, bins.squares, to_beat)
                                    : BestCutOfFew(groups, to_beat);
  if (cut.bin < 0) return;

  best = {index, cut.score};
  CategorySet& right = best.right_bins;
  right.words.resize(CategorySet::WordsFor(feature.count - 1));
  for (int i = 0; i <= cut.bin; ++i) best.left += groups[i].sums;
  for (size_t i = cut.bin + 1; i < groups.size(); ++i) right.insert(groups[i].bin);
  if (!has_rest && HessianOf(best.left) < HessianOf(total_ - best.left)) right.insert(0);
  best.missing_goes_right = right.contains(0);
  for (int bin = 1; bin < feature.count && best.missing_goes_right; ++bin) {
    if (is_rare(bin)) right.insert(bin);
  }
}

double SplitFinder::Shrunk(Sums sums) const {
  const double gradient = GradientOf(sums);
  return std::copysign(std::max(std::abs(gradient) - limits_.l1, 0.0), gradient);
}

double SplitFinder::Score(Sums sums) const {
  const double hessian = std::max(HessianOf(sums) + double{limits_.l2}, 1.0);
  const double score = Shrunk(sums) * Shrunk(sums) / hessian;
  if (!bounds_.exist()) return score;
  // The loss is a parabola about the free step.
  const double step = FreeStep(sums);
  const double excess = (step - bounds_.Clamp(step)) * units_.gradient / units_.hessian;
  return score - hessian * excess * excess;
}

std::array<Bounds, 2> SplitFinder::BoundsBelow(const Split& split, int direction) const {
  return bounds_.Divide(direction, (NewtonStep(split.left) + NewtonStep(total_ - split.left)) / 2);
}

double SplitFinder::FreeStep(Sums sums) const {
  const double hessian = (HessianOf(sums) + double{limits_.l2}) / units_.hessian;
  return -Shrunk(sums) / units_.gradient / std::max(hessian, kLeastHessian);
}

double SplitFinder::Gain(const Split& split) const {
  return (Score(split.left) + Score(total_ - split.left) - Score(total_)) * units_.hessian /
         (units_.gradient * units_.gradient);
}

}  // namespace runnel::trees
