// A table's columns, as a model understands them.

#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/trees/stored_forest.h"
#include "runnel/trees/table.h"

namespace runnel::trees {

// It borrows its table's values, if the trees see those as they are.
struct FeatureColumn {
  // For a categorical feature: its bit in a CategorySet.
  uint16_t BitAt(int64_t row) const {
    return std::isnan(values[row]) ? 0 : bits[static_cast<size_t>(values[row])];
  }

  std::span<const float> values;
  // For each of the column's categories. One that the model lacks counts as missing.
  std::vector<uint16_t> bits = {};
  // Among the table's columns.
  int place = -1;
  std::shared_ptr<const std::vector<float>> own_values = {};
};

using FeatureColumns = std::vector<FeatureColumn>;

// Each number becomes a category.
Column AsText(const Column& numbers);

// The place of a number among the categories of a feature that has codes. Its fraction is dropped.
inline float PlaceOfCode(std::span<const int32_t> codes, double number) {
  if (!(number >= 0 && number <= INT32_MAX)) return static_cast<float>(codes.size());
  const auto code = static_cast<int32_t>(number);
  if (code < std::ssize(codes) && codes[code] == code) return static_cast<float>(code);
  const auto found = std::ranges::lower_bound(codes, code);
  return static_cast<float>((found != codes.end() && *found == code ? found : codes.end()) -
                            codes.begin());
}

// Whether the trees see the numbers that a feature takes as other numbers.
inline bool IsAdapted(const ForestFeature& feature) {
  return feature.is_categorical ? !feature.codes.empty()
                                : !feature.cuts.empty() || !feature.format.missing_values.empty();
}

// What the trees see of a number.
template <typename T>
float SeenValue(const ForestFeature& feature, T value) {
  const auto is_it = [&](double missing) { return static_cast<T>(missing) == value; };
  if (std::isnan(value) || std::ranges::any_of(feature.format.missing_values, is_it)) return NAN;
  if (!feature.codes.empty()) return PlaceOfCode(feature.codes, value);
  if (feature.zero_is_missing && std::abs(value) <= kAlmostZero) return NAN;
  if (feature.cuts.empty()) return static_cast<float>(value);
  return static_cast<float>(std::ranges::lower_bound(feature.cuts, value) - feature.cuts.begin());
}

// One for each feature. For one that `must_match` marks, it is an error if the column has none of
// its categories, since then it most likely spells them in another way.
StatusOr<FeatureColumns> MatchFeatures(const Table& table,
                                       const std::vector<ForestFeature>& features,
                                       const std::vector<bool>& must_match = {}, int threads = 1);

Status CheckThreads(int threads);

// Where a row goes from a split.
inline int32_t ChildOf(const ForestTree& tree, const ForestNode& node,
                       const FeatureColumns& columns, int64_t row) {
  const FeatureColumn& column = columns[node.feature];
  if (node.set >= 0) return node.left + (tree.sets[node.set].contains(column.BitAt(row)) ? 1 : 0);
  const float value = column.values[row];
  return node.left +
         ((std::isnan(value) ? node.missing_goes_right : value > node.threshold) ? 1 : 0);
}

}  // namespace runnel::trees
