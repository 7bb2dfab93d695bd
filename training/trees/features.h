// A table's columns, as a model understands them.

#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "runnel/core/io/stored_forest.h"
#include "runnel/training/trees/table.h"

namespace runnel::trees {

// It borrows its table's values.
struct FeatureColumn {
  // For a categorical feature: its bit in a CategorySet.
  uint8_t BitAt(int64_t row) const {
    return std::isnan(values[row]) ? 0 : bits[static_cast<size_t>(values[row])];
  }

  std::span<const float> values;
  // For each of the column's categories. One that the model lacks counts as missing.
  std::vector<uint8_t> bits = {};
};

using FeatureColumns = std::vector<FeatureColumn>;

// Checks the table, and gives the places of the columns with these names.
StatusOr<std::vector<int>> FindColumns(const Table& table, std::span<const std::string> names);

// A column of text keeps its most frequent categories, in alphabetical order.
ForestFeature FeatureOf(const Column& column);

// One for each feature.
StatusOr<FeatureColumns> MatchFeatures(const Table& table,
                                       const std::vector<ForestFeature>& features);

// The distinct labels, in rising order.
StatusOr<std::vector<std::string>> ClassesIn(const Column& labels);

struct Targets {
  float WeightAt(int64_t row) const { return weights.empty() ? 1 : weights[row]; }

  // The numbers to predict, or the places of the rows' classes.
  std::vector<float> labels;
  // Empty if each is 1.
  std::vector<float> weights;
};

// `weight` names the column of weights, or is empty.
StatusOr<Targets> ReadTargets(const Table& table, const StoredForest& forest,
                              const std::string& weight);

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
