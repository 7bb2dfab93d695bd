// Cross-validation. The folds are boosted side by side, so that all can stop at the same round.

#include <numeric>

#include "runnel/core/base/errors.h"
#include "runnel/trees/booster.h"
#include "runnel/trees/chance.h"
#include "runnel/trees/estimator.h"
#include "runnel/trees/fresh_forest.h"
#include "runnel/trees/loss.h"

namespace runnel::trees {
namespace {

// Each holds the bins of the whole table.
constexpr int kMaxFolds = 20;

// Each row's fold. Groups, or else rows, are shuffled and dealt in turn, one class after another.
StatusOr<std::vector<int>> DealFolds(const Targets& targets, bool classifies, int folds,
                                     int64_t seed) {
  const bool has_groups = !targets.groups.empty();
  std::vector<int64_t> deck(has_groups ? std::ranges::max(targets.groups) + size_t{1}
                                       : targets.labels.size());
  if (std::ssize(deck) < folds)
    return InvalidArgument(folds, " folds need as many ", has_groups ? "groups" : "rows",
                           ", but there are ", deck.size());
  std::iota(deck.begin(), deck.end(), 0);
  std::ranges::sort(deck, {}, [&](int64_t card) {
    return std::pair(classifies ? targets.labels[card] : 0.0F, MixSeeds(seed, card));
  });
  std::vector<int> by_card(deck.size());
  for (size_t i = 0; i < deck.size(); ++i) by_card[deck[i]] = static_cast<int>(i % folds);
  if (!has_groups) return by_card;
  std::vector<int> by_row(targets.groups.size());
  std::ranges::transform(targets.groups, by_row.begin(),
                         [&](int32_t group) { return by_card[group]; });
  return by_row;
}

// Of the metrics that every fold has.
void Summarize(CrossValidation& result) {
  const auto count = static_cast<double>(result.folds.size());
  for (const auto& [name, first] : result.folds[0]) {
    if (!std::ranges::all_of(result.folds, [&](const auto& fold) { return fold.contains(name); }))
      continue;
    double mean = 0;
    double variance = 0;
    for (const auto& fold : result.folds) mean += fold.at(name) / count;
    for (const auto& fold : result.folds)
      variance += (fold.at(name) - mean) * (fold.at(name) - mean) / (count - 1);
    result.mean[name] = mean;
    result.deviation[name] = std::sqrt(variance);
  }
}

}  // namespace

StatusOr<CrossValidation> BoostedTrees::CrossValidate(const Table& table,
                                                      const CrossValidationOptions& options) const {
  RUNNEL_RETURN_IF_ERROR(CheckOptions(options_, classifies_, /*validates=*/true));
  if (options.folds < 2 || options.folds > kMaxFolds)
    return InvalidArgument("folds must be from 2 to ", kMaxFolds, ", not ", options.folds);
  if (const std::optional<Table> rest = WithoutEmptyRows(table))
    return CrossValidate(*rest, options);
  // Of all rows, so that each fold knows every class.
  RUNNEL_ASSIGN_OR_RETURN(const StoredForest fresh, NewForest(table, options_, classifies_));
  RUNNEL_ASSIGN_OR_RETURN(const Targets targets, ReadTargets(table, fresh, options_.weight));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> folds,
                          DealFolds(targets, classifies_, options.folds, options_.seed));
  std::vector<Table> held_out;
  std::vector<std::unique_ptr<Booster>> boosters;
  for (int fold = 0; fold < options.folds; ++fold) {
    Table training = table;
    held_out.push_back(
        internal::MoveRows(training, [&](size_t row) { return folds[row] == fold; }));
    RUNNEL_ASSIGN_OR_RETURN(boosters.emplace_back(),
                            Booster::Create(fresh, std::move(training), held_out[fold], options_));
  }

  std::vector<float> losses;
  while (!IsDone(losses, options_.rounds, options_.patience)) {
    RoundReport report = {std::ssize(losses) + 1, 0, 0};
    for (const std::unique_ptr<Booster>& booster : boosters) {
      RUNNEL_RETURN_IF_ERROR(booster->AddRound());
      report.validation_loss += double{booster->forest().validation_losses.back()} / options.folds;
      if (options.after_round)
        report.training_loss += booster->EstimateTrainingLoss() / options.folds;
    }
    losses.push_back(static_cast<float>(report.validation_loss));
    if (options.after_round) options.after_round(report);
  }

  CrossValidation result = {.rounds =
                                options_.patience > 0 ? BestRound(losses) : std::ssize(losses)};
  for (int fold = 0; fold < options.folds; ++fold) {
    StoredForest forest = boosters[fold]->TakeForest();
    boosters[fold].reset();
    forest.KeepRounds(result.rounds);
    const TreeModel model(std::move(forest));
    RUNNEL_ASSIGN_OR_RETURN(result.folds.emplace_back(),
                            model.Evaluate(held_out[fold], options_.weight, options_.threads));
    if (options.after_fold) RUNNEL_RETURN_IF_ERROR(options.after_fold(model, held_out[fold]));
  }
  Summarize(result);
  return result;
}

}  // namespace runnel::trees
