#include "runnel/trees/features.h"

#include <algorithm>
#include <charconv>

#include <absl/container/flat_hash_set.h>

#include "runnel/core/base/errors.h"
#include "runnel/trees/bins.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/names.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {
namespace {

// A column may well have only new categories, if that is at least so likely by its training rows.
constexpr double kLeastChance = 0.01;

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

const char* ContentsOf(bool is_text, ColumnFormat::Kind kind) {
  if (is_text) return "text";
  return kind == ColumnFormat::kDates   ? "dates"
         : kind == ColumnFormat::kTimes ? "times"
                                        : "numbers";
}

Status CheckKind(const Column& column, const ForestFeature& feature) {
  const ColumnFormat& is = column.format;
  const ColumnFormat& was = feature.format;
  const bool are_known = is.kind != ColumnFormat::kUnknown && was.kind != ColumnFormat::kUnknown;
  const bool fits = feature.is_categorical ? column.is_text || is.kind < ColumnFormat::kDates
                                           : !column.is_text && (!are_known || is.kind == was.kind);
  if (!fits && was.kind != ColumnFormat::kEmpty && !IsAllMissing(column)) {
    return InvalidArgument("column '", column.name, "' holds ", ContentsOf(column.is_text, is.kind),
                           ", but the model was trained on ",
                           ContentsOf(feature.is_categorical, was.kind),
                           "; ReadTableFor reads a file as the model needs it");
  }
  if (is.kind == ColumnFormat::kTimes && !is.order.empty() && !was.order.empty() &&
      is.order != was.order) {
    return InvalidArgument("column '", column.name, "' has times read as ", is.order,
                           ", but the model's were read as ", was.order,
                           "; ReadTableFor reads a file as the model needs it");
  }
  return OkStatus();
}

void Own(FeatureColumn& matched, std::vector<float> values) {
  matched.own_values = std::make_shared<const std::vector<float>>(std::move(values));
  matched.values = *matched.own_values;
}

void MatchNumbers(const Column& column, const ForestFeature& feature, FeatureColumn& matched) {
  const auto is_gone = [&](double value) {
    return std::ranges::count(column.format.missing_values, value) > 0;
  };
  if (feature.cuts.empty() && std::ranges::all_of(feature.format.missing_values, is_gone)) return;
  std::vector<float> values(column.values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    values[row] = column.precise.empty() ? SeenValue(feature, column.values[row])
                                         : SeenValue(feature, column.NumberAt(row));
  }
  Own(matched, std::move(values));
}

Status MatchCategories(const Column& column, const ForestFeature& feature, bool must_match,
                       FeatureColumn& matched) {
  if (!column.is_text) {
    Column spelled = AsText(column);
    RUNNEL_RETURN_IF_ERROR(MatchCategories(spelled, feature, must_match, matched));
    Own(matched, std::move(spelled.values));
    return OkStatus();
  }
  CategoryIndex known(feature.categories);
  for (const std::string& category : column.categories)
    matched.bits.push_back(static_cast<uint16_t>(known.Find(category) + 1));
  const auto count = static_cast<double>(matched.bits.size());
  if (!must_match || feature.categories.empty() || IsAllMissing(column) ||
      std::ranges::max(matched.bits) > 0 ||
      (feature.repeat_share < 1 && std::pow(1 - feature.repeat_share, count - 1) >= kLeastChance))
    return OkStatus();
  return InvalidArgument("column '", column.name, "' has none of the model's categories: it has '",
                         column.categories[0], "', and the model has such as '",
                         feature.categories[0],
                         "'; spell them as in training, or leave the cells empty");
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

Table MoveRows(Table& table, FunctionRef<bool(size_t row)> is_moved) {
  const auto move = [&](auto& from, auto& to) {
    size_t kept = 0;
    for (size_t row = 0; row < from.size(); ++row) {
      if (is_moved(row)) {
        to.push_back(from[row]);
      } else {
        from[kept++] = from[row];
      }
    }
    from.resize(kept);
  };
  Table other;
  for (Column& column : table.columns) {
    Column& moved = other.columns.emplace_back(
        Column{column.name, {}, column.is_text, column.categories, {}, column.format});
    column.precise.resize(std::min(column.precise.size(), column.values.size()));
    move(column.values, moved.values);
    move(column.precise, moved.precise);
  }
  return other;
}

Column AsText(const Column& numbers) {
  Column column = {.name = numbers.name, .values = numbers.values, .is_text = true};
  absl::flat_hash_map<double, float> places;
  for (size_t row = 0; row < column.values.size(); ++row) {
    const double number = numbers.NumberAt(row) + 0.0;
    if (std::isnan(number)) continue;
    const auto [place, is_new] = places.try_emplace(number, static_cast<float>(places.size()));
    column.values[row] = place->second;
    if (!is_new) continue;
    char text[400];
    const auto spell = [&](auto value) {
      return std::to_chars(text, std::end(text), value, std::chars_format::fixed).ptr;
    };
    const auto single = static_cast<float>(number);
    column.categories.emplace_back(text, single == number ? spell(single) : spell(number));
  }
  return column;
}

ForestFeature FeatureOf(const Column& column, int max_bins) {
  ForestFeature feature = {
      .name = column.name, .is_categorical = column.is_text, .format = column.format};
  if (!column.is_text) {
    feature.cuts = PreciseCuts(column, max_bins);
    return feature;
  }
  std::vector<CategoryCount> counts = CountCategories(column);
  const auto is_single = [](const CategoryCount& count) { return count.rows == 1; };
  int64_t rows = 0;
  for (const CategoryCount& count : counts) rows += count.rows;
  int64_t novel_rows = std::ranges::count_if(counts, is_single);
  if (counts.size() >= kMaxBins) std::erase_if(counts, is_single);
  std::ranges::sort(counts, {},
                    [](const CategoryCount& count) { return std::pair(-count.rows, count.name); });
  for (; counts.size() > kMaxCategories; counts.pop_back()) novel_rows += counts.back().rows;
  for (const CategoryCount& count : counts) feature.categories.emplace_back(count.name);
  std::ranges::sort(feature.categories);
  if (rows > 0)
    feature.repeat_share = 1 - static_cast<float>(novel_rows) / static_cast<float>(rows);
  return feature;
}

StatusOr<FeatureColumns> MatchFeatures(const Table& table,
                                       const std::vector<ForestFeature>& features,
                                       const std::vector<bool>& must_match) {
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &ForestFeature::name);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, FindColumns(table, names));
  FeatureColumns columns;
  Problems problems;
  for (size_t i = 0; i < features.size(); ++i) {
    const Column& column = table.columns[places[i]];
    FeatureColumn& matched =
        columns.emplace_back(FeatureColumn{.values = column.values, .place = places[i]});
    Status status = CheckKind(column, features[i]);
    if (status.ok() && features[i].is_categorical) {
      status = MatchCategories(column, features[i], !must_match.empty() && must_match[i], matched);
    } else if (status.ok()) {
      MatchNumbers(column, features[i], matched);
    }
    problems.Add(status);
  }
  RUNNEL_RETURN_IF_ERROR(problems.status());
  return columns;
}

Status CheckThreads(int threads) {
  return threads >= 0 && threads <= 1024
             ? OkStatus()
             : InvalidArgument("threads must be from 0 to 1024, not ", threads);
}

}  // namespace runnel::trees
