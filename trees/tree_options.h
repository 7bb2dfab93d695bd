// The hyperparameters of boosting, and where a job keeps its checkpoints.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runnel/training/supervisor/hooks/hooks.h"
#include "runnel/trees/regression_loss.h"

namespace runnel::trees {

struct TreeOptions {
  // The column to predict, and optionally one of the rows' weights. Every other is a feature.
  std::string label = {};
  std::string weight = {};

  // For a regressor.
  Loss loss = Loss::kSquaredError;
  // For kQuantile: the share of the labels that should be below their predictions.
  double quantile = 0.5;
  // For kRanking: a column whose rows with the same value are ranked against each other, such as
  // the results of one search. It is no feature. The labels are relevances, from 0 to 30.
  std::string group = {};

  // For a classifier: what the weights of each class's rows are multiplied by, if not by 1. Or else
  // they can be chosen so that all classes weigh the same.
  std::map<std::string, double> class_weights = {};
  bool balances_classes = false;

  // Monotone constraints: numeric features with which a prediction, or the probability of the
  // second of two classes, never falls or never rises while the other features stay the same.
  std::vector<std::string> increasing = {};
  std::vector<std::string> decreasing = {};

  // Of boosting, in all. The global step counts them.
  int64_t rounds = 100;
  // At most 24.
  int depth = 6;
  double learning_rate = 0.1;
  // For a numeric feature, from 2 to 256.
  int max_bins = 256;
  // On the leaves' values, against the sum of the rows' losses.
  double l1 = 0;
  double l2 = 1;
  // Rows count alike, whatever their weights. 0 means 20, or a fiftieth of a smaller table than
  // 1,000 rows; without weights, the count is then only estimated, which is faster.
  int64_t min_leaf_rows = 0;
  // How much of the table each tree is fitted to, as drawn by the seed.
  double row_share = 1;
  double column_share = 1;
  int64_t seed = 0;
  // Unless it is 0, training stops after so many rounds without a lower loss on the validation set,
  // and the model ends at the best round.
  int64_t patience = 0;
  // 0 means every CPU. The model is the same with any number.
  int threads = 0;

  // For checkpoints and curves, as in EstimatorOptions. Without it, there are none.
  std::string model_dir = {};
  training::Every save_every = {.time = Duration::Seconds(600)};
  bool stop_on_signals = false;
};

}  // namespace runnel::trees
