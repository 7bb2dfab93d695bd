#include "runnel/core/io/stored_forest.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/proto/forest.pb.h"

namespace runnel {
namespace {

constexpr int kVersion = 1;

void WriteTree(const ForestTree& tree, proto::Forest::Tree& wire) {
  for (const ForestNode& node : tree.nodes) {
    wire.add_features(node.feature);
    wire.add_lefts(node.left);
    wire.add_thresholds(node.threshold);
    wire.add_missing_goes_right(node.missing_goes_right);
    wire.add_values(node.value);
    wire.add_gains(node.gain);
    if (node.set >= 0)
      wire.mutable_category_sets()->Add(tree.sets[node.set].words.begin(),
                                        tree.sets[node.set].words.end());
  }
}

StatusOr<ForestTree> ReadTree(const proto::Forest::Tree& wire,
                              const std::vector<ForestFeature>& features) {
  const int size = wire.features_size();
  for (const int other : {wire.lefts_size(), wire.thresholds_size(), wire.missing_goes_right_size(),
                          wire.values_size(), wire.gains_size()}) {
    if (other != size || size == 0) return DataLoss("its lists are empty or differ in length");
  }
  ForestTree tree;
  // Of the nodes that a parent has named.
  std::vector<int> depths(size, -1);
  depths[0] = 0;
  std::span<const uint32_t> words(wire.category_sets().data(), wire.category_sets_size());
  for (int id = 0; id < size; ++id) {
    ForestNode& node = tree.nodes.emplace_back(
        ForestNode{wire.features(id), wire.lefts(id), wire.thresholds(id),
                   wire.missing_goes_right(id), -1, wire.values(id), wire.gains(id)});
    if (depths[id] < 0 || depths[id] > kMaxTreeDepth)
      return DataLoss("node ", id, " has no parent, or is too deep");
    if (node.is_leaf()) continue;
    if (node.feature >= std::ssize(features) || std::isnan(node.threshold))
      return DataLoss("node ", id, " has a feature or threshold out of range");
    if (node.left <= id || node.left >= size - 1 || depths[node.left] >= 0 ||
        depths[node.left + 1] >= 0)
      return DataLoss("node ", id, " has a child that is out of range, in a cycle, or another's");
    depths[node.left] = depths[node.left + 1] = depths[id] + 1;
    if (!features[node.feature].is_categorical) continue;
    node.set = static_cast<int32_t>(tree.sets.size());
    auto& set = tree.sets.emplace_back().words;
    if (words.size() < set.size()) return DataLoss("node ", id, " lacks its categories");
    std::ranges::copy(words.first(set.size()), set.begin());
    words = words.subspan(set.size());
  }
  return tree;
}

}  // namespace

StatusOr<std::string> SerializeForest(const StoredForest& forest) {
  proto::Forest wire;
  wire.set_version(kVersion);
  wire.set_label(forest.label);
  wire.mutable_classes()->Assign(forest.classes.begin(), forest.classes.end());
  for (const ForestFeature& feature : forest.features) {
    proto::Forest::Feature& stored = *wire.add_features();
    stored.set_name(feature.name);
    stored.set_is_categorical(feature.is_categorical);
    stored.mutable_categories()->Assign(feature.categories.begin(), feature.categories.end());
  }
  wire.mutable_bias()->Assign(forest.bias.begin(), forest.bias.end());
  for (const ForestTree& tree : forest.trees) WriteTree(tree, *wire.add_trees());
  wire.mutable_validation_losses()->Assign(forest.validation_losses.begin(),
                                           forest.validation_losses.end());
  wire.set_keeps_best_round(forest.keeps_best_round);
  if (wire.ByteSizeLong() > kMaxMessageBytes)
    return ResourceExhausted("a model of trees may have 2 GiB");
  return wire.SerializeAsString();
}

StatusOr<StoredForest> ParseForest(std::string_view bytes) {
  proto::Forest wire;
  RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(bytes, wire));
  if (wire.version() > kVersion)
    return FailedPrecondition("the trees are in version ", wire.version(),
                              " of the format, and this Runnel reads ", kVersion, "; upgrade it");
  StoredForest forest = {
      .label = wire.label(),
      .classes = {wire.classes().begin(), wire.classes().end()},
      .features = {},
      .bias = {wire.bias().begin(), wire.bias().end()},
      .trees = {},
      .validation_losses = {wire.validation_losses().begin(), wire.validation_losses().end()},
      .keeps_best_round = wire.keeps_best_round()};
  if (wire.version() < 1 || wire.features().empty() || wire.classes_size() == 1 ||
      wire.classes_size() > kMaxClasses || wire.bias_size() != forest.logits() ||
      wire.trees_size() != wire.validation_losses_size() * forest.logits()) {
    return DataLoss("the counts of the model's features, classes, trees and rounds do not agree");
  }
  for (const proto::Forest::Feature& feature : wire.features()) {
    if (feature.categories_size() > kMaxCategories)
      return DataLoss("'", feature.name(), "' has too many categories");
    forest.features.push_back({feature.name(),
                               feature.is_categorical(),
                               {feature.categories().begin(), feature.categories().end()}});
  }
  for (const proto::Forest::Tree& stored : wire.trees()) {
    StatusOr<ForestTree> tree = ReadTree(stored, forest.features);
    if (!tree.ok())
      return tree.status().WithContext(absl::StrCat("tree ", forest.trees.size(), " is malformed"));
    forest.trees.push_back(std::move(*tree));
  }
  return forest;
}

}  // namespace runnel
