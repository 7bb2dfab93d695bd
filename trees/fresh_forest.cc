#include "runnel/trees/fresh_forest.h"

#include "runnel/core/base/errors.h"
#include "runnel/trees/bins.h"
#include "runnel/trees/names.h"
#include "runnel/trees/targets.h"

namespace runnel::trees {

Status CheckOptions(const TreeOptions& options, bool classifies, bool validates) {
  const bool weighs_classes = !options.class_weights.empty() || options.balances_classes;
  const std::pair<bool, const char*> rules[] = {
      {options.rounds >= 0, "rounds must not be negative"},
      {options.depth >= 1 && options.depth <= kMaxTreeDepth, "depth must be from 1 to 24"},
      {options.learning_rate > 0 && options.learning_rate <= 2,
       "learning_rate must be above 0, and at most 2"},
      {options.max_bins >= 2 && options.max_bins <= kMaxBins, "max_bins must be from 2 to 256"},
      {options.l1 >= 0 && options.l2 >= 0, "l1 and l2 must not be negative"},
      {options.min_leaf_rows >= 0, "min_leaf_rows must not be negative"},
      {options.row_share > 0 && options.row_share <= 1, "row_share must be above 0, and at most 1"},
      {options.column_share > 0 && options.column_share <= 1,
       "column_share must be above 0, and at most 1"},
      {options.patience >= 0, "patience must not be negative"},
      {options.patience == 0 || validates, "early stopping needs a validation set"},
      {!classifies || options.loss == Loss::kSquaredError, "a classifier has no choice of loss"},
      {options.quantile > 0 && options.quantile < 1, "quantile must be above 0, and below 1"},
      {options.quantile == 0.5 || options.loss == Loss::kQuantile,
       "only the quantile loss takes a quantile"},
      {options.loss != Loss::kRanking || !options.group.empty(),
       "ranking needs a group column, which tells the rows that are ranked against each other"},
      {options.loss == Loss::kRanking || options.group.empty(), "only ranking takes a group"},
      {classifies || !weighs_classes, "only a classifier takes class weights"},
      {options.class_weights.empty() || !options.balances_classes,
       "give the classes weights, or balance them, but not both"}};
  for (const auto& [holds, rule] : rules) {
    if (!holds) return InvalidArgument(rule);
  }
  return CheckThreads(options.threads);
}

StatusOr<StoredForest> NewForest(const Table& table, const TreeOptions& options, bool classifies) {
  RUNNEL_ASSIGN_OR_RETURN(const TargetPlaces places,
                          FindTargets(table, options.label, options.weight, options.group));
  StoredForest forest;
  const Column& labels = table.columns[places.label];
  forest.label = labels.name;
  forest.label_format = labels.format;
  forest.loss = options.loss;
  forest.quantile = options.quantile;
  if (places.group == places.label)
    return InvalidArgument("'", labels.name, "' cannot be both the label and the group");
  if (places.group >= 0) forest.group = table.columns[places.group].name;
  if (classifies) {
    RUNNEL_ASSIGN_OR_RETURN(forest.classes, ClassesIn(labels));
  } else if (forest.loss != Loss::kPoisson && forest.loss != Loss::kRanking) {
    forest.offset = OffsetOf(labels);
  }
  for (int i = 0; i < std::ssize(table.columns); ++i) {
    if (i != places.label && i != places.weight && i != places.group)
      forest.features.push_back(FeatureOf(table.columns[i], options.max_bins));
  }
  if (forest.features.empty())
    return InvalidArgument("the table has no column to learn from, besides '", forest.label, "'");
  forest.bias.resize(forest.logits());
  return forest;
}

StatusOr<std::vector<int>> DirectionsOf(const StoredForest& forest, const TreeOptions& options) {
  std::vector<int> directions(forest.features.size());
  std::vector<std::string> wanted = options.increasing;
  wanted.insert(wanted.end(), options.decreasing.begin(), options.decreasing.end());
  if (wanted.empty()) return directions;
  if (forest.logits() > 1)
    return InvalidArgument("a monotone constraint needs a number or two classes to predict, but '",
                           forest.label, "' has ", forest.logits(), " classes");
  std::vector<std::string> names(directions.size());
  std::ranges::transform(forest.features, names.begin(), &ForestFeature::name);
  const StatusOr<std::vector<int>> places = NameIndex(std::move(names)).FindColumns(wanted);
  RUNNEL_RETURN_IF_ERROR(places.status().WithContext("a monotone constraint must be on a feature"));
  for (size_t i = 0; i < wanted.size(); ++i) {
    const int place = (*places)[i];
    const int direction = i < options.increasing.size() ? 1 : -1;
    if (forest.features[place].is_categorical)
      return InvalidArgument("'", wanted[i], "' holds categories, which have no order to keep");
    if (directions[place] == -direction)
      return InvalidArgument("'", wanted[i], "' cannot be both increasing and decreasing");
    directions[place] = direction;
  }
  return directions;
}

}  // namespace runnel::trees
