// What trees that predict a number are trained to lower.

#pragma once

namespace runnel::trees {

// Models store these numbers.
enum class Loss {
  // The trees predict the mean.
  kSquaredError = 0,
  // The median.
  kAbsoluteError = 1,
  // A quantile, by the pinball loss.
  kQuantile = 2,
  // The mean of a count. They add up to its logarithm.
  kPoisson = 3,
  // A score that orders the rows of a group, by LambdaRank.
  kRanking = 4,
};

}  // namespace runnel::trees
