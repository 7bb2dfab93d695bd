#include "runnel/training/trees/features.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "runnel/core/base/errors.h"
#include "runnel/training/trees/names.h"

namespace runnel::trees {
namespace {

// Sums of the squares of such numbers still fit in a float.
constexpr float kLargestTarget = 1e12F;

std::string NameOfNumber(float number) {
  char text[64];
  return {text, std::to_chars(text, std::end(text), number + 0.0F, std::chars_format::fixed).ptr};
}

bool IsAllMissing(const Column& column) {
  return std::ranges::all_of(column.values, [](float value) { return std::isnan(value); });
}

Status CheckColumn(const Column& column, int64_t rows) {
  if (std::ssize(column.values) != rows)
    return InvalidArgument("it has ", column.values.size(), " rows, but the first has ", rows);
  if (!column.is_text) return OkStatus();
  if (column.categories.size() > 1 << 24) return ResourceExhausted("it has over 2^24 categories");
  const auto count = static_cast<float>(column.categories.size());
  const bool is_valid =
      std::ranges::none_of(column.values, [&](float value) { return value < 0 || value >= count; });
  return is_valid ? OkStatus() : InvalidArgument("a value is not the place of a category");
}

StatusOr<std::vector<float>> NumbersIn(const Column& column, float least) {
  if (column.is_text) return InvalidArgument("'", column.name, "' must hold numbers, not text");
  const auto odd = std::ranges::find_if(
      column.values, [&](float value) { return !(value >= least && value <= kLargestTarget); });
  if (odd == column.values.end()) return column.values;
  return InvalidArgument("'", column.name, "' must be from ", least, " to ", kLargestTarget,
                         ", but is ", *odd, " in row ", odd - column.values.begin() + 1);
}

StatusOr<std::vector<float>> ClassIdsIn(const Column& column,
                                        const std::vector<std::string>& classes) {
  const NameIndex index(classes);
  absl::flat_hash_map<float, int> ids;
  std::vector<float> labels;
  labels.reserve(column.values.size());
  for (const float value : column.values) {
    if (std::isnan(value))
      return InvalidArgument("the label '", column.name, "' is missing in row ", labels.size() + 1);
    const auto [id, is_new] = ids.try_emplace(value);
    if (is_new) {
      const std::string name =
          column.is_text ? column.categories[static_cast<size_t>(value)] : NameOfNumber(value);
      id->second = index.Find(name);
      if (id->second < 0)
        return InvalidArgument("the label '", name, "' in row ", labels.size() + 1,
                               " is not among the model's classes");
    }
    labels.push_back(static_cast<float>(id->second));
  }
  return labels;
}

}  // namespace

StatusOr<std::vector<int>> FindColumns(const Table& table, std::span<const std::string> names) {
  std::vector<std::string> all;
  absl::flat_hash_set<std::string_view> seen;
  for (const Column& column : table.columns) {
    if (!seen.insert(column.name).second)
      return InvalidArgument("two columns are named '", column.name, "'");
    if (const Status status = CheckColumn(column, table.rows()); !status.ok())
      return status.WithContext("column '" + column.name + "'");
    all.push_back(column.name);
  }
  return NameIndex(std::move(all)).FindColumns(names);
}

ForestFeature FeatureOf(const Column& column) {
  ForestFeature feature = {column.name, column.is_text};
  if (!column.is_text) return feature;
  std::vector<std::pair<int64_t, std::string_view>> by_rarity;
  by_rarity.reserve(column.categories.size());
  for (const std::string& category : column.categories) by_rarity.emplace_back(0, category);
  for (const float value : column.values) {
    if (!std::isnan(value)) --by_rarity[static_cast<size_t>(value)].first;
  }
  std::ranges::sort(by_rarity);
  for (const auto& [negated_count, category] : by_rarity) {
    if (negated_count < 0 && feature.categories.size() < kMaxCategories)
      feature.categories.emplace_back(category);
  }
  std::ranges::sort(feature.categories);
  return feature;
}

StatusOr<FeatureColumns> MatchFeatures(const Table& table,
                                       const std::vector<ForestFeature>& features) {
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &ForestFeature::name);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, FindColumns(table, names));
  FeatureColumns columns;
  for (size_t i = 0; i < features.size(); ++i) {
    const Column& column = table.columns[places[i]];
    if (column.is_text != features[i].is_categorical && !IsAllMissing(column)) {
      return InvalidArgument("column '", column.name, "' holds ",
                             column.is_text ? "text" : "numbers", ", but the model was trained on ",
                             column.is_text ? "numbers" : "text");
    }
    FeatureColumn& matched = columns.emplace_back(FeatureColumn{column.values});
    if (column.categories.empty()) continue;
    const NameIndex known(features[i].categories);
    for (const std::string& category : column.categories)
      matched.bits.push_back(static_cast<uint8_t>(known.Find(category) + 1));
  }
  return columns;
}

StatusOr<std::vector<std::string>> ClassesIn(const Column& labels) {
  absl::flat_hash_set<float> distinct;
  for (const float value : labels.values) {
    if (!std::isnan(value)) distinct.insert(value);
    if (distinct.size() > kMaxClasses)
      return InvalidArgument("'", labels.name, "' has over ", kMaxClasses,
                             " classes; should it be a regression?");
  }
  std::vector<float> values(distinct.begin(), distinct.end());
  std::ranges::sort(values);
  std::vector<std::string> classes;
  classes.reserve(values.size());
  for (const float value : values)
    classes.push_back(labels.is_text ? labels.categories[static_cast<size_t>(value)]
                                     : NameOfNumber(value));
  if (labels.is_text) std::ranges::sort(classes);
  if (classes.size() < 2)
    return InvalidArgument("'", labels.name, "' needs at least two classes, but has ",
                           classes.size());
  return classes;
}

StatusOr<Targets> ReadTargets(const Table& table, const StoredForest& forest,
                              const std::string& weight) {
  const std::string names[] = {forest.label, weight};
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places,
                          FindColumns(table, std::span(names, weight.empty() ? 1 : 2)));
  if (table.rows() == 0) return InvalidArgument("the table has no rows");
  const Column& labels = table.columns[places[0]];
  Targets targets;
  RUNNEL_ASSIGN_OR_RETURN(targets.labels, forest.classes.empty()
                                              ? NumbersIn(labels, -kLargestTarget)
                                              : ClassIdsIn(labels, forest.classes));
  if (weight.empty()) return targets;
  RUNNEL_ASSIGN_OR_RETURN(targets.weights, NumbersIn(table.columns[places[1]], 0));
  if (std::ranges::max(targets.weights) == 0) return InvalidArgument("every weight is 0");
  return targets;
}

Status CheckThreads(int threads) {
  return threads >= 0 && threads <= 1024
             ? OkStatus()
             : InvalidArgument("threads must be from 0 to 1024, not ", threads);
}

}  // namespace runnel::trees
