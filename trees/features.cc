#include "runnel/trees/features.h"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/problems.h"

namespace runnel::trees {
namespace {

// A column may well have only new categories, if that is at least so likely by its training rows.
constexpr double kLeastChance = 0.01;
// With more, a binary search beats a comparison with each.
constexpr size_t kFewCuts = 48;

bool IsAllMissing(const Column& column) {
  return std::ranges::all_of(column.values, [](float value) { return std::isnan(value); });
}

const char* ContentsOf(bool is_text, ColumnFormat::Kind kind) {
  if (is_text) return "text";
  return kind == ColumnFormat::kDates   ? "dates"
         : kind == ColumnFormat::kTimes ? "times"
                                        : "numbers";
}

bool TakesText(const ForestFeature& feature) {
  return feature.is_categorical && feature.codes.empty();
}

Status CheckKind(const Column& column, const ForestFeature& feature) {
  const ColumnFormat& is = column.format;
  const ColumnFormat& was = feature.format;
  const bool are_known = is.kind != ColumnFormat::kUnknown && was.kind != ColumnFormat::kUnknown;
  const bool fits = TakesText(feature) ? column.is_text || is.kind < ColumnFormat::kDates
                                       : !column.is_text && (!are_known || is.kind == was.kind);
  if (!fits && was.kind != ColumnFormat::kEmpty && !IsAllMissing(column)) {
    return InvalidArgument("column '", column.name, "' holds ", ContentsOf(column.is_text, is.kind),
                           ", but the model was trained on ",
                           ContentsOf(TakesText(feature), was.kind),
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

// A float is above the cut just if it is above this.
float FloatAtMost(double cut) {
  const auto near =
      static_cast<float>(std::isinf(cut) ? cut : std::clamp<double>(cut, -FLT_MAX, FLT_MAX));
  return near > cut ? std::nextafter(near, -INFINITY) : near;
}

// As SeenValue for a feature with few cuts. It compares vectors of floats with each of them.
size_t RankByCounting(std::span<const float> values, std::span<const double> cuts,
                      std::span<float> ranks) {
  constexpr size_t kAtOnce = 256;
  float bounds[kFewCuts];
  std::ranges::transform(cuts, bounds, FloatAtMost);
  for (size_t first = 0; first < values.size(); first += kAtOnce) {
    const size_t count = std::min(kAtOnce, values.size() - first);
    const float* const numbers = &values[first];
    int32_t below[kAtOnce] = {};
    for (const float bound : std::span(bounds, cuts.size())) {
      for (size_t i = 0; i < count; ++i) below[i] += numbers[i] > bound ? 1 : 0;
    }
    float seen[kAtOnce];
    for (size_t i = 0; i < count; ++i) seen[i] = static_cast<float>(below[i]);
    for (size_t i = 0; i < count; ++i) seen[i] = std::isnan(numbers[i]) ? NAN : seen[i];
    std::copy_n(seen, count, &ranks[first]);
  }
  return values.size();
}

// As SeenValue for a feature with cuts, and for all but the last few rows. It searches for several
// rows abreast and without branches, so that their loads overlap. Returns how many it did.
size_t Rank(const Column& column, const ForestFeature& feature, std::span<float> ranks) {
  if (column.precise.empty() && feature.cuts.size() <= kFewCuts && !feature.zero_is_missing)
    return RankByCounting(column.values, feature.cuts, ranks);
  constexpr size_t kAbreast = 8;
  const double* const cuts = feature.cuts.data();
  const double least_magnitude = feature.zero_is_missing ? kAlmostZero : -1;
  size_t first = 0;
  for (; first + kAbreast <= ranks.size(); first += kAbreast) {
    double numbers[kAbreast];
    size_t below[kAbreast] = {};
    for (size_t i = 0; i < kAbreast; ++i) numbers[i] = column.NumberAt(first + i);
    for (size_t left = feature.cuts.size(); left > 1; left -= left / 2) {
      const size_t half = left / 2;
#pragma GCC unroll 8
      for (size_t i = 0; i < kAbreast; ++i)
        below[i] += half & (0 - static_cast<size_t>(numbers[i] > cuts[below[i] + half - 1]));
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kAbreast; ++i) {
      const auto rank = static_cast<int32_t>(below[i]) + (numbers[i] > cuts[below[i]] ? 1 : 0);
      ranks[first + i] = std::abs(numbers[i]) > least_magnitude ? static_cast<float>(rank) : NAN;
    }
  }
  return first;
}

void MatchNumbers(const Column& column, const ForestFeature& feature, FeatureColumn& matched) {
  const auto is_gone = [&](double value) {
    return std::ranges::count(column.format.missing_values, value) > 0;
  };
  const bool has_only_nans = std::ranges::all_of(feature.format.missing_values, is_gone);
  if (has_only_nans && feature.cuts.empty() && feature.codes.empty()) return;
  if (!feature.codes.empty()) {
    matched.bits.resize(feature.categories.size());
    std::iota(matched.bits.begin(), matched.bits.end(), 1);
  }
  std::vector<float> values(column.values.size());
  const bool only_ranks = feature.format.missing_values.empty() && !feature.cuts.empty();
  const size_t done = only_ranks ? Rank(column, feature, values) : 0;
  for (size_t row = done; row < values.size(); ++row) {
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

StatusOr<FeatureColumns> MatchFeatures(const Table& table,
                                       const std::vector<ForestFeature>& features,
                                       const std::vector<bool>& must_match, int threads) {
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &ForestFeature::name);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, internal::FindColumns(table, names));
  FeatureColumns columns;
  Problems problems;
  std::vector<size_t> adapted;
  for (size_t i = 0; i < features.size(); ++i) {
    const Column& column = table.columns[places[i]];
    FeatureColumn& matched =
        columns.emplace_back(FeatureColumn{.values = column.values, .place = places[i]});
    Status status = CheckKind(column, features[i]);
    if (status.ok() && TakesText(features[i])) {
      status = MatchCategories(column, features[i], !must_match.empty() && must_match[i], matched);
    } else if (IsAdapted(features[i])) {
      adapted.push_back(i);
    }
    problems.Add(status);
  }
  RUNNEL_RETURN_IF_ERROR(problems.status());
  ThreadShare(threads).ParallelFor(
      std::ssize(adapted), 40 * table.rows(), [&](int64_t begin, int64_t end) {
        for (const size_t i : std::span(adapted).subspan(begin, end - begin))
          MatchNumbers(table.columns[places[i]], features[i], columns[i]);
      });
  return columns;
}

Status CheckThreads(int threads) {
  return threads >= 0 && threads <= 1024
             ? OkStatus()
             : InvalidArgument("threads must be from 0 to 1024, not ", threads);
}

}  // namespace runnel::trees
