#include "runnel/trees/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace runnel::trees {
namespace {

// A pair counts only if one of its rows is in so many first places, so a large group costs about
// as much as its sorting.
constexpr int kPlacesInPairs = 30;
// A pair's pull is divided by the distance of its scores, plus this.
constexpr double kLeastDistance = 0.01;

}  // namespace

Ranking::Ranking(const Targets& targets) : rows_(targets.groups.size()) {
  std::iota(rows_.begin(), rows_.end(), 0);
  std::ranges::sort(rows_, {}, [&](int32_t row) {
    return std::tuple(targets.groups[row], -targets.labels[row], row);
  });
  gains_.reserve(rows_.size());
  for (int64_t i = 0; i < std::ssize(rows_); ++i) {
    if (i == 0 || targets.groups[rows_[i]] != targets.groups[rows_[i - 1]]) {
      starts_.push_back(i);
      weights_.push_back(0);
    }
    gains_.push_back(std::exp2(targets.labels[rows_[i]]) - 1);
    weights_.back() += targets.WeightAt(rows_[i]);
    if (const int64_t place = i - starts_.back(); place == std::ssize(discounts_))
      discounts_.push_back(1 / std::log2(static_cast<double>(place + 2)));
  }
  starts_.push_back(std::ssize(rows_));
  for (int64_t group = 0; group < groups(); ++group)
    weights_[group] /= static_cast<double>(starts_[group + 1] - starts_[group]);
}

double Ranking::Rank(int64_t group, const float* scores, int places,
                     std::vector<Entry>& ranked) const {
  double best = 0;
  ranked.clear();
  for (int64_t i = starts_[group]; i < starts_[group + 1]; ++i) {
    if (std::ssize(ranked) < places) best += gains_[i] * discounts_[ranked.size()];
    const float score = scores[rows_[i]];
    ranked.push_back({rows_[i], gains_[i], std::isnan(score) ? 0 : score});
  }
  std::ranges::sort(ranked, {}, [](const Entry& entry) {
    return std::tuple(-entry.score, -entry.gain, entry.row);
  });
  return best;
}

// Each pair has the logistic loss of its order, times what a swap would do to the NDCG. It returns
// the sum of the pulls on all rows.
double Ranking::AddPairs(std::span<Entry> ranked, double best) const {
  const bool are_tied = ranked.front().score == ranked.back().score;
  double pulls = 0;
  for (size_t i = 0; i < std::min<size_t>(ranked.size(), kPlacesInPairs); ++i) {
    for (size_t j = i + 1; j < ranked.size(); ++j) {
      if (ranked[i].gain == ranked[j].gain) continue;
      const bool is_in_order = ranked[i].gain > ranked[j].gain;
      Entry& better = ranked[is_in_order ? i : j];
      Entry& worse = ranked[is_in_order ? j : i];
      const float lead = better.score - worse.score;
      const double stake = (better.gain - worse.gain) * (discounts_[i] - discounts_[j]) /
                           (best * (are_tied ? 1 : kLeastDistance + std::abs(lead)));
      const double upset = 1 / (1 + std::exp(lead));
      const double pull = stake * upset;
      better.gradient -= pull;
      worse.gradient += pull;
      better.hessian += pull * (1 - upset);
      worse.hessian += pull * (1 - upset);
      pulls += 2 * pull;
    }
  }
  return pulls;
}

void Ranking::Differentiate(const float* scores, ThreadShare& threads, float* gradients,
                            float* hessians) const {
  const int64_t cost = std::ssize(rows_) / groups() * kPlacesInPairs * 16;
  threads.ParallelFor(groups(), cost, [&](int64_t begin, int64_t end) {
    std::vector<Entry> ranked;
    for (int64_t group = begin; group < end; ++group) {
      const double best = Rank(group, scores, kPlacesInPairs, ranked);
      const double pulls = AddPairs(ranked, best);
      // So that groups with many pairs do not drown the others.
      const double scale = pulls > 0 ? weights_[group] * std::log2(1 + pulls) / pulls : 0;
      for (const Entry& entry : ranked) {
        gradients[entry.row] = static_cast<float>(scale * entry.gradient);
        hessians[entry.row] = static_cast<float>(scale * entry.hessian);
      }
    }
  });
}

double Ranking::MeanNdcg(const float* scores, int places, int64_t step) const {
  std::vector<Entry> ranked;
  double sum = 0;
  double weight = 0;
  for (int64_t group = 0; group < groups(); group += step) {
    const double best = Rank(group, scores, places, ranked);
    const int64_t size = std::ssize(ranked);
    double gained = 0;
    for (int64_t first = 0, end = 0; first < std::min<int64_t>(size, places); first = end) {
      double gains = 0;
      double discounts = 0;
      for (; end < size && ranked[end].score == ranked[first].score; ++end) {
        gains += ranked[end].gain;
        discounts += end < places ? discounts_[end] : 0;
      }
      gained += gains / static_cast<double>(end - first) * discounts;
    }
    sum += weights_[group] * (best > 0 ? gained / best : 1);
    weight += weights_[group];
  }
  return weight > 0 ? sum / weight : NAN;
}

}  // namespace runnel::trees
