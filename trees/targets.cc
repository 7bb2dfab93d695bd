#include "runnel/trees/targets.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "runnel/core/base/errors.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/features.h"

namespace runnel::trees {
namespace {

// Squares of labels, and sums of their products with weights, still fit in a float.
constexpr double kLargestLabel = 1e15;
constexpr double kLargestWeight = 1e12;
// A row gains 2 to the power of its relevance.
constexpr double kLargestRelevance = 30;
// Up to so many standard deviations from 0, a float resolves 1/8,192 of one.
constexpr double kFarthestMean = 1024;
// Rows that outweigh the rest of a leaf by this much set its value to within 1/4,096.
constexpr double kDecisiveRatio = 4096;

StatusOr<std::vector<float>> NumbersIn(const Column& column, double offset, double least,
                                       double greatest) {
  if (column.is_text) return InvalidArgument("'", column.name, "' must hold numbers, not text");
  std::vector<float> numbers(column.values.size());
  for (size_t row = 0; row < numbers.size(); ++row) {
    const double number = column.NumberAt(row) - offset;
    if (!(number >= least && number <= greatest)) {
      return InvalidArgument("'", column.name, "' must be from ", offset + least, " to ",
                             offset + greatest, ", but is ", column.values[row], " in row ",
                             row + 1);
    }
    numbers[row] = static_cast<float>(number);
  }
  return numbers;
}

StatusOr<std::vector<float>> ClassIdsIn(const Column& column,
                                        const std::vector<std::string>& classes) {
  if (!column.is_text) return ClassIdsIn(AsText(column), classes);
  CategoryIndex index(classes);
  std::vector<int> ids(column.categories.size(), -1);
  std::vector<float> labels;
  labels.reserve(column.values.size());
  for (const float value : column.values) {
    if (std::isnan(value))
      return InvalidArgument("the label '", column.name, "' is missing in row ", labels.size() + 1);
    const std::string& name = column.categories[static_cast<size_t>(value)];
    int& id = ids[static_cast<size_t>(value)];
    if (id < 0) id = index.Find(name);
    if (id < 0)
      return InvalidArgument("the label '", name, "' in row ", labels.size() + 1,
                             " is not among the model's classes");
    labels.push_back(static_cast<float>(id));
  }
  return labels;
}

}  // namespace

StatusOr<std::vector<std::string>> ClassesIn(const Column& labels) {
  const Column spelled = labels.is_text ? Column() : AsText(labels);
  const std::vector<CategoryCount> counts = CountCategories(labels.is_text ? labels : spelled);
  if (counts.size() > kMaxClasses)
    return InvalidArgument("'", labels.name, "' has over ", kMaxClasses,
                           " classes; should it be a regression?");
  if (counts.size() < 2)
    return InvalidArgument("'", labels.name, "' needs at least two classes, but has ",
                           counts.size());
  std::vector<std::string> classes;
  classes.reserve(counts.size());
  for (const CategoryCount& count : counts) classes.emplace_back(count.name);
  std::ranges::sort(classes, {}, [&](const std::string& name) {
    double number = 0;
    if (!labels.is_text) std::from_chars(name.data(), name.data() + name.size(), number);
    return std::pair(number, std::string_view(name));
  });
  return classes;
}

double OffsetOf(const Column& labels) {
  // About the first, so that the offset does not cancel.
  const double first = labels.NumberAt(0);
  double sum = 0;
  double squares = 0;
  for (size_t row = 0; row < labels.values.size(); ++row) {
    const double distance = labels.NumberAt(row) - first;
    sum += distance;
    squares += distance * distance;
  }
  const auto rows = static_cast<double>(labels.values.size());
  const double mean = first + sum / rows;
  const double variance = (squares - sum * sum / rows) / rows;
  const bool is_far = variance > 0 ? std::abs(mean) > kFarthestMean * std::sqrt(variance)
                                   : variance == 0 && static_cast<float>(mean) != mean;
  return is_far ? mean : 0;
}

std::optional<Table> WithoutEmptyRows(const Table& table) {
  std::vector<bool> is_empty(table.rows());
  bool has_any = false;
  for (size_t row = 0; row < is_empty.size(); ++row) {
    is_empty[row] = std::ranges::all_of(table.columns, [&](const Column& column) {
      return row < column.values.size() && std::isnan(column.values[row]);
    });
    has_any |= is_empty[row];
  }
  if (!has_any) return std::nullopt;
  Table rest = table;
  internal::MoveRows(rest, [&](size_t row) { return row < is_empty.size() && is_empty[row]; });
  return rest;
}

StatusOr<TargetPlaces> FindTargets(const Table& table, const std::string& label,
                                   const std::string& weight, const std::string& group) {
  std::vector<std::string> names = {label};
  if (!weight.empty()) names.push_back(weight);
  if (!group.empty()) names.push_back(group);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, internal::FindColumns(table, names));
  if (table.rows() == 0) return InvalidArgument("the table has no rows");
  return TargetPlaces{places[0], weight.empty() ? -1 : places[1],
                      group.empty() ? -1 : places.back()};
}

StatusOr<Targets> ReadTargets(const Table& table, const StoredForest& forest,
                              const std::string& weight) {
  RUNNEL_ASSIGN_OR_RETURN(const TargetPlaces places,
                          FindTargets(table, forest.label, weight, forest.group));
  const Column& labels = table.columns[places.label];
  const bool ranks = places.group >= 0;
  const double least = ranks || forest.loss == Loss::kPoisson ? 0 : -kLargestLabel;
  Targets targets;
  RUNNEL_ASSIGN_OR_RETURN(targets.labels, forest.classes.empty()
                                              ? NumbersIn(labels, forest.offset, least,
                                                          ranks ? kLargestRelevance : kLargestLabel)
                                              : ClassIdsIn(labels, forest.classes));
  if (ranks) {
    RUNNEL_ASSIGN_OR_RETURN(targets.groups, internal::GroupsIn(table.columns[places.group]));
  }
  if (weight.empty()) return targets;
  RUNNEL_ASSIGN_OR_RETURN(targets.weights,
                          NumbersIn(table.columns[places.weight], 0, 0, kLargestWeight));
  if (std::ranges::max(targets.weights) == 0) return InvalidArgument("every weight is 0");
  return targets;
}

StatusOr<std::vector<double>> ClassWeightsFor(const StoredForest& forest, const Targets& training,
                                              const TreeOptions& options) {
  std::vector<double> weights;
  if (options.balances_classes) {
    weights.resize(forest.classes.size());
    for (int64_t row = 0; row < std::ssize(training.labels); ++row)
      weights[static_cast<size_t>(training.labels[row])] += training.WeightAt(row);
    const double mean =
        std::reduce(weights.begin(), weights.end()) / static_cast<double>(weights.size());
    for (double& weight : weights)
      weight = weight > 0 ? std::min(mean / weight, kLargestWeight) : 1;
    return weights;
  }
  CategoryIndex index(forest.classes);
  for (const auto& [name, weight] : options.class_weights) {
    const int id = index.Find(name);
    if (id < 0)
      return InvalidArgument("'", name, "' has a class weight, but '", forest.label,
                             "' has no such class; it has such as '", forest.classes[0], "' and '",
                             forest.classes[1], "'");
    if (!(weight >= 0 && weight <= kLargestWeight))
      return InvalidArgument("the weight of the class '", name, "' must be from 0 to ",
                             kLargestWeight, ", not ", weight);
    weights.resize(forest.classes.size(), 1);
    weights[id] = weight;
  }
  return weights;
}

Status WeighClasses(Targets& targets, const std::vector<double>& class_weights) {
  if (class_weights.empty()) return OkStatus();
  targets.weights.resize(targets.labels.size(), 1);
  for (size_t row = 0; row < targets.labels.size(); ++row)
    targets.weights[row] *=
        static_cast<float>(class_weights[static_cast<size_t>(targets.labels[row])]);
  return std::ranges::max(targets.weights) > 0
             ? OkStatus()
             : InvalidArgument("with the class weights, every row's weight is 0");
}

void Temper(std::span<float> weights, double l2) {
  std::vector<float> sorted;
  std::ranges::copy_if(weights, std::back_inserter(sorted), [](float w) { return w > 0; });
  if (sorted.empty()) return;
  std::ranges::sort(sorted);
  const double mean =
      std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(sorted.size());
  // From each of these weights on, the factor beside it applies.
  std::vector<float> starts = {0};
  std::vector<double> factors = {std::max(1 / mean, 1.0)};
  double lighter = std::max(l2, 1.0);
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i > 0 && sorted[i] * factors.back() > kDecisiveRatio * lighter) {
      starts.push_back(sorted[i]);
      factors.push_back(kDecisiveRatio * lighter / sorted[i]);
    }
    lighter += sorted[i] * factors.back();
  }
  for (float& weight : weights) {
    weight = static_cast<float>(
        weight * factors[std::ranges::upper_bound(starts, weight) - starts.begin() - 1]);
  }
}

}  // namespace runnel::trees
