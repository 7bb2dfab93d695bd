// How good a model's predictions are.

#include "runnel/core/base/errors.h"
#include "runnel/trees/loss.h"
#include "runnel/trees/model_state.h"
#include "runnel/trees/ranking.h"
#include "runnel/trees/targets.h"

namespace runnel::trees {
namespace {

// The chance that a row of class 1 has a greater logit than one of class 0, with a tie as half.
// NaN unless both occur.
double AreaUnderCurve(std::span<const float> logits, const Targets& targets) {
  std::vector<std::pair<float, int64_t>> order;
  order.reserve(logits.size());
  for (const float logit : logits)
    order.emplace_back(std::isnan(logit) ? 0 : logit, std::ssize(order));
  std::ranges::sort(order);
  double wins = 0;
  double below[2] = {};
  for (size_t i = 0; i < order.size();) {
    double tied[2] = {};
    for (const float logit = order[i].first; i < order.size() && order[i].first == logit; ++i)
      tied[targets.labels[order[i].second] == 0 ? 0 : 1] += targets.WeightAt(order[i].second);
    wins += tied[1] * (below[0] + tied[0] / 2);
    below[0] += tied[0];
    below[1] += tied[1];
  }
  return below[0] * below[1] > 0 ? wins / (below[0] * below[1]) : NAN;
}

}  // namespace

StatusOr<std::map<std::string, double>> TreeModel::Evaluate(const Table& table,
                                                            const std::string& weight,
                                                            int threads) const {
  const StoredForest& forest = state_->forest;
  if (const std::optional<Table> rest = WithoutEmptyRows(table))
    return Evaluate(*rest, weight, threads);
  RUNNEL_ASSIGN_OR_RETURN(const Targets targets, ReadTargets(table, forest, weight));
  RUNNEL_ASSIGN_OR_RETURN(const Predictions predictions, Predict(table, threads));
  const std::span<const float> all_logits = *predictions.logits.values<float>();
  std::map<std::string, double> metrics;
  if (!targets.groups.empty()) {
    const Ranking ranking(targets);
    for (const int places : {1, 5, kPlacesInLoss})
      metrics[absl::StrCat("ndcg@", places)] = ranking.MeanNdcg(all_logits.data(), places);
    metrics["loss"] = 1 - metrics[absl::StrCat("ndcg@", kPlacesInLoss)];
    return metrics;
  }
  const auto mean = [&](FunctionRef<double(int64_t row)> value) {
    double sum = 0;
    double total = 0;
    for (int64_t row = 0; row < table.rows(); ++row) {
      sum += targets.WeightAt(row) * value(row);
      total += targets.WeightAt(row);
    }
    return sum / total;
  };
  if (forest.classes.empty()) {
    const std::span<const double> values = *predictions.values.values<double>();
    const auto error = [&](int64_t row) { return values[row] - offset() - targets.labels[row]; };
    metrics["loss"] = mean([&](int64_t row) {
      return RegressionLoss(forest, values[row] - offset(), targets.labels[row]);
    });
    metrics["rmse"] = std::sqrt(mean([&](int64_t row) { return error(row) * error(row); }));
    metrics["mae"] = mean([&](int64_t row) { return std::abs(error(row)); });
    if (forest.loss == Loss::kQuantile)
      metrics["coverage"] = mean([&](int64_t row) { return error(row) >= 0 ? 1 : 0; });
    return metrics;
  }
  const std::span<const float> probabilities = *predictions.probabilities.values<float>();
  metrics["loss"] = mean([&](int64_t row) -> double {
    const float label = targets.labels[row];
    if (link() == Link::kIdentity) return RowLoss(forest, &all_logits[row * logits()], 1, label);
    return -std::log(probabilities[row * logits() + static_cast<int64_t>(label)]);
  });
  const std::span<const int64_t> ids = *predictions.class_ids.values<int64_t>();
  metrics["accuracy"] = mean(
      [&](int64_t row) { return static_cast<float>(ids[row]) == targets.labels[row] ? 1 : 0; });
  if (const double auc = logits() == 1 ? AreaUnderCurve(all_logits, targets) : NAN;
      !std::isnan(auc))
    metrics["auc"] = auc;
  return metrics;
}

}  // namespace runnel::trees
