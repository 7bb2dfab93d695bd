// Trains gradient-boosted trees on a table.
//
//   const BoostedTreesClassifier classifier({.label = "churned", .rounds = 200});
//   RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, classifier.Train(std::move(table)));
//   RUNNEL_ASSIGN_OR_RETURN(const Predictions predictions, model.Predict(new_rows));

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runnel/training/supervisor/estimator.h"
#include "runnel/trees/model.h"
#include "runnel/trees/tree_options.h"

namespace runnel::trees {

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
  // Then called for each of those rounds.
  std::function<void(const RoundReport&)> for_earlier_round = {};
};

struct CrossValidationOptions {
  // From 2 to 20.
  int folds = 5;
  // With the means of the folds' losses.
  std::function<void(const RoundReport&)> after_round = {};
  // Gets each fold's finished model, and the rows that it has not seen.
  std::function<Status(const TreeModel& model, const Table& held_out)> after_fold = {};
};

struct CrossValidation {
  // Of each model. With patience, as many as gave the least mean loss.
  int64_t rounds = 0;
  // What TreeModel::Evaluate gives on each fold.
  std::vector<std::map<std::string, double>> folds = {};
  // Over the folds: the mean and the standard deviation of each metric that all have.
  std::map<std::string, double> mean = {};
  std::map<std::string, double> deviation = {};
};

// Like an Estimator, it holds no model: that is what Train returns, and what is in the folder.
class BoostedTrees {
 public:
  // Goes on from the folder's latest checkpoint, if there is one, and fails if that is of other
  // rows or settings. Move the table in, and each column is freed as soon as it has been binned.
  StatusOr<TreeModel> Train(Table table, const TreeTrainOptions& options = {}) const;

  // Deals the rows into folds by the seed, and measures on each a model of all the others. Each
  // class is spread evenly, and a group stays together. It leaves the folder alone.
  StatusOr<CrossValidation> CrossValidate(const Table& table,
                                          const CrossValidationOptions& options = {}) const;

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

// It predicts a number, as TreeOptions::loss says.
class BoostedTreesRegressor : public BoostedTrees {
 public:
  explicit BoostedTreesRegressor(TreeOptions options) : BoostedTrees(std::move(options), false) {}
};

}  // namespace runnel::trees
