// Rows that are ranked against each other within groups: how well scores order them (NDCG), and
// how the scores should change (LambdaRank).

#pragma once

#include <vector>

#include "runnel/core/base/thread_pool.h"
#include "runnel/trees/targets.h"

namespace runnel::trees {

// A ranking's loss is 1 less the NDCG of so many places.
inline constexpr int kPlacesInLoss = 10;

// Each array of scores or derivatives has an entry for each row of the targets.
class Ranking {
 public:
  // A label of r gains 2^r - 1, and a group weighs the mean of its rows' weights.
  explicit Ranking(const Targets& targets);

  int64_t groups() const { return std::ssize(weights_); }

  void Differentiate(const float* scores, ThreadShare& threads, float* gradients,
                     float* hessians) const;

  // Of every `step`th group. Rows with the same score share their gains, so the order of a table
  // does not matter. A group with nothing to gain counts as 1.
  double MeanNdcg(const float* scores, int places, int64_t step = 1) const;

 private:
  struct Entry {
    int32_t row;
    float gain;
    float score = 0;
    double gradient = 0;
    double hessian = 0;
  };

  // Fills `ranked` with the group's rows, from the highest score down. It returns the most that an
  // order could gain in so many places.
  double Rank(int64_t group, const float* scores, int places, std::vector<Entry>& ranked) const;
  double AddPairs(std::span<Entry> ranked, double best) const;

  // Group by group, and each from the highest gain down.
  std::vector<int32_t> rows_;
  std::vector<float> gains_;
  // One more than there are groups.
  std::vector<int64_t> starts_;
  std::vector<double> weights_;
  // For each place of the largest group.
  std::vector<double> discounts_;
};

}  // namespace runnel::trees
