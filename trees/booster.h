// Adds rounds of trees to a forest, each fitted to what the earlier ones got wrong.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runnel/trees/grower.h"
#include "runnel/trees/ranking.h"
#include "runnel/trees/targets.h"
#include "runnel/trees/tree_options.h"

namespace runnel::trees {

class Booster {
 public:
  // Goes on from the trees that `forest` has. `validation` may have no columns.
  static StatusOr<std::unique_ptr<Booster>> Create(StoredForest forest, Table training,
                                                   const Table& validation,
                                                   const TreeOptions& options);

  Booster(StoredForest forest, TreeOptions options)
      : forest_(std::move(forest)), options_(std::move(options)), threads_(options_.threads) {}

  Status AddRound();

  // Of a few thousand of the rows.
  double EstimateTrainingLoss() const;
  // Adds that to the forest's.
  void RecordTrainingLoss();

  const StoredForest& forest() const { return forest_; }
  StoredForest TakeForest() { return std::move(forest_); }

 private:
  Status Prepare(Table training, const Table& validation);
  void Bin(Table& training, FeatureColumns& columns, const FeatureColumns& validation);
  void MakeGrowers();
  Status ReadAllTargets(const Table& training, const Table& validation);
  void FitBias();
  Objective ObjectiveOf(int64_t logit) const;
  double MeanLoss(int64_t begin, int64_t end, int64_t step) const;
  int64_t stride() const { return table_.all_rows + kSlack; }

  StoredForest forest_;
  const TreeOptions options_;
  ThreadShare threads_;
  BinnedTable table_;
  Targets targets_;
  // Each logit's are a stride after the last's.
  std::vector<float> logits_;
  std::vector<float> normalizers_;
  // For a ranking, which works out its derivatives group by group.
  std::optional<Ranking> training_groups_;
  std::optional<Ranking> validation_groups_;
  std::vector<float> gradients_;
  std::vector<float> hessians_;
  // One that uses all threads, or one for each, to grow different classes' trees.
  std::vector<std::unique_ptr<Grower>> growers_;
};

}  // namespace runnel::trees
