// Trains gradient-boosted trees on a table.
//
//   const BoostedTreesClassifier classifier({.label = "churned", .rounds = 200});
//   RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, classifier.Train(std::move(table)));
//   RUNNEL_ASSIGN_OR_RETURN(const Predictions predictions, model.Predict(new_rows));

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "runnel/training/supervisor/estimator.h"
#include "runnel/trees/model.h"

namespace runnel::trees {

struct TreeOptions {
  // The column to predict, and optionally one of the rows' weights. Every other is a feature.
  std::string label = {};
  std::string weight = {};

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
  // 1,000 rows; a classifier without weights then only estimates the count, which is faster.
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

struct RoundReport {
  // Counted from 1.
  int64_t round;
  // Estimated from a few thousand rows.
  double training_loss;
  // NaN without a validation set.
  double validation_loss;
};

struct TreeTrainOptions {
  // None if it has no columns.
  Table validation = {};
  // A step is a round.
  training::Hooks hooks = {};
  std::function<void(const RoundReport&)> after_round = {};
  // Called if training goes on from a checkpoint, with the rounds that it takes from that.
  std::function<void(int64_t rounds)> after_resume = {};
};

// Like an Estimator, it holds no model: that is what Train returns, and what is in the folder.
class BoostedTrees {
 public:
  // Goes on from the folder's latest checkpoint, if there is one, and fails if that is of other
  // rows or settings. Move the table in, and each column is freed as soon as it has been binned.
  StatusOr<TreeModel> Train(Table table, const TreeTrainOptions& options = {}) const;

  // These four use the folder's latest checkpoint; see TreeModel.
  StatusOr<TreeModel> LatestModel() const;
  StatusOr<training::Evaluation> Evaluate(const Table& table) const;
  StatusOr<Predictions> Predict(const Table& table) const;
  Status Export(const std::string& folder) const;

 protected:
  BoostedTrees(TreeOptions options, bool classifies)
      : options_(std::move(options)), classifies_(classifies) {}

 private:
  StatusOr<TreeModel> Restore(training::Evaluation& source) const;

  TreeOptions options_;
  bool classifies_;
};

// The classes are the label's distinct values, from 2 to 1,000 of them.
class BoostedTreesClassifier : public BoostedTrees {
 public:
  explicit BoostedTreesClassifier(TreeOptions options) : BoostedTrees(std::move(options), true) {}
};

// It lowers the squared error.
class BoostedTreesRegressor : public BoostedTrees {
 public:
  explicit BoostedTreesRegressor(TreeOptions options) : BoostedTrees(std::move(options), false) {}
};

}  // namespace runnel::trees
