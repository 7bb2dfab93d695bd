// The loss of a row, and the round at which the validation loss was least.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

// Both numbers are less the forest's offset. For kPoisson it is the deviance, which is 0 at best.
inline double RegressionLoss(const StoredForest& forest, double prediction, double label) {
  const double error = prediction - label;
  switch (forest.loss) {
    case Loss::kAbsoluteError:
      return std::abs(error);
    case Loss::kQuantile:
      return error * ((error > 0 ? 1 : 0) - forest.quantile);
    case Loss::kPoisson:
      return 2 * (error + (label > 0 ? label * std::log(label / prediction) : 0));
    default:
      return error * error;
  }
}

// That, or the cross-entropy, of one row whose logits are `stride` apart.
inline double RowLoss(const StoredForest& forest, const float* logits, int64_t stride,
                      float label) {
  if (forest.classes.empty()) {
    const double sum = logits[0];
    return RegressionLoss(forest, forest.loss == Loss::kPoisson ? std::exp(sum) : sum, label);
  }
  if (forest.logits() == 1) {
    const float against = label == 0 ? logits[0] : -logits[0];
    return std::max(against, 0.0F) + std::log1p(std::exp(-std::abs(against)));
  }
  float greatest = logits[0];
  for (int64_t k = 1; k < forest.logits(); ++k) greatest = std::max(greatest, logits[k * stride]);
  double sum = 0;
  for (int64_t k = 0; k < forest.logits(); ++k) sum += std::exp(logits[k * stride] - greatest);
  return greatest + std::log(sum) - logits[static_cast<int64_t>(label) * stride];
}

// How many rounds it took to reach the least validation loss. With none measured, all.
inline int64_t BestRound(const std::vector<float>& losses) {
  if (losses.empty() || std::isnan(losses.back())) return std::ssize(losses);
  return std::ranges::min_element(losses, {},
                                  [](float loss) { return std::isnan(loss) ? INFINITY : loss; }) -
         losses.begin() + 1;
}

// After a round for each of those losses. The other two are as in TreeOptions.
inline bool IsDone(const std::vector<float>& losses, int64_t rounds, int64_t patience) {
  return std::ssize(losses) >= rounds ||
         (patience > 0 && std::ssize(losses) - BestRound(losses) >= patience);
}

}  // namespace runnel::trees
