// The loss of a row, and the round at which the validation loss was least.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

// The squared error, or the cross-entropy, of one row whose logits are `stride` apart.
inline double RowLoss(const StoredForest& forest, const float* logits, int64_t stride,
                      float label) {
  if (forest.classes.empty()) return (double{logits[0]} - label) * (double{logits[0]} - label);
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
inline int64_t BestRound(const StoredForest& forest) {
  const std::vector<float>& losses = forest.validation_losses;
  if (losses.empty() || std::isnan(losses.back())) return std::ssize(losses);
  return std::ranges::min_element(losses, {},
                                  [](float loss) { return std::isnan(loss) ? INFINITY : loss; }) -
         losses.begin() + 1;
}

}  // namespace runnel::trees
