// A table's labels and weights, as a model understands them.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runnel/trees/stored_forest.h"
#include "runnel/trees/table.h"
#include "runnel/trees/tree_options.h"

namespace runnel::trees {

// The distinct labels, in rising order.
StatusOr<std::vector<std::string>> ClassesIn(const Column& labels);

// For StoredForest::offset: the labels' mean, if floats near it are too coarse for their spread.
double OffsetOf(const Column& labels);

// The table without the rows that have no value at all, if it has any. ReadTable keeps those, so
// that predictions line up with the file, but there is nothing to learn or to measure in them.
std::optional<Table> WithoutEmptyRows(const Table& table);

// Among a table's columns. -1 for one whose name is empty.
struct TargetPlaces {
  int label;
  int weight;
  int group;
};

// It is an error if the table has no rows.
StatusOr<TargetPlaces> FindTargets(const Table& table, const std::string& label,
                                   const std::string& weight, const std::string& group);

struct Targets {
  float WeightAt(int64_t row) const { return weights.empty() ? 1 : weights[row]; }

  // The numbers to predict, less the offset, or the places of the rows' classes.
  std::vector<float> labels;
  // Empty if each is 1.
  std::vector<float> weights;
  // For a ranking: each row's, numbered from 0.
  std::vector<int32_t> groups;
};

// `weight` names the column of weights, or is empty.
StatusOr<Targets> ReadTargets(const Table& table, const StoredForest& forest,
                              const std::string& weight);

// One for each class, or none if the options give none.
StatusOr<std::vector<double>> ClassWeightsFor(const StoredForest& forest, const Targets& training,
                                              const TreeOptions& options);

// Multiplies each row's weight by that of its class.
Status WeighClasses(Targets& targets, const std::vector<double>& class_weights);

// Puts training weights on a scale that the trainer's integers and its penalties suit. Small ones
// are raised to a mean of 1. Rows that outweigh all the lighter ones together, by so much that they
// decide any leaf they are in, are brought down until they just do.
void Temper(std::span<float> weights, double l2);

}  // namespace runnel::trees
