#include "runnel/trees/stored_forest.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/proto/forest.pb.h"

namespace runnel {
namespace {

constexpr int kVersion = 2;

void WriteFormat(const ColumnFormat& format, proto::Forest::Format& wire) {
  wire.set_kind(format.kind);
  wire.mutable_missing()->Assign(format.missing.begin(), format.missing.end());
  wire.mutable_not_missing()->Assign(format.not_missing.begin(), format.not_missing.end());
  wire.mutable_missing_values()->Assign(format.missing_values.begin(), format.missing_values.end());
  wire.set_delimiter(format.delimiter);
  wire.set_decimal(format.decimal);
  wire.set_order(format.order);
  wire.set_first_year(format.first_year);
  wire.set_is_precise(format.is_precise);
  wire.set_namesakes(format.namesakes);
}

StatusOr<ColumnFormat> ReadFormat(const proto::Forest::Format& wire, int version) {
  // Version 1 stored none, and its trees were fitted to years read as strptime reads them.
  if (version == 1) return ColumnFormat{.first_year = 1969};
  if (wire.kind() < 0 || wire.kind() > ColumnFormat::kTimes ||
      (wire.decimal() != 0 && wire.decimal() != '.' && wire.decimal() != ','))
    return DataLoss("a column has an unknown kind or decimal mark");
  return ColumnFormat{
      .kind = static_cast<ColumnFormat::Kind>(wire.kind()),
      .missing = {wire.missing().begin(), wire.missing().end()},
      .not_missing = {wire.not_missing().begin(), wire.not_missing().end()},
      .missing_values = {wire.missing_values().begin(), wire.missing_values().end()},
      .delimiter = static_cast<char>(wire.delimiter()),
      .decimal = static_cast<char>(wire.decimal()),
      .order = wire.order(),
      .first_year = wire.first_year(),
      .is_precise = wire.is_precise(),
      .namesakes = wire.namesakes()};
}

StatusOr<ForestFeature> ReadFeature(const proto::Forest::Feature& wire, int version) {
  if (wire.categories_size() > kMaxCategories)
    return DataLoss("'", wire.name(), "' has too many categories");
  if (std::ranges::any_of(wire.cuts(), [](double cut) { return std::isnan(cut); }) ||
      !std::ranges::is_sorted(wire.cuts()) || (wire.is_categorical() && !wire.cuts().empty()))
    return DataLoss("'", wire.name(), "' has cuts that are out of order or of place");
  if (!wire.codes().empty() &&
      (!wire.is_categorical() || wire.categories_size() != wire.codes_size() + 1 ||
       std::ranges::adjacent_find(wire.codes(), std::greater_equal()) != wire.codes().end()))
    return DataLoss("'", wire.name(), "' has codes that are out of order or of place");
  RUNNEL_ASSIGN_OR_RETURN(ColumnFormat format, ReadFormat(wire.format(), version));
  return ForestFeature{.name = wire.name(),
                       .is_categorical = wire.is_categorical(),
                       .categories = {wire.categories().begin(), wire.categories().end()},
                       .format = std::move(format),
                       .repeat_share = wire.repeat_share(),
                       .cuts = {wire.cuts().begin(), wire.cuts().end()},
                       .codes = {wire.codes().begin(), wire.codes().end()},
                       .zero_is_missing = wire.zero_is_missing() && !wire.cuts().empty(),
                       .is_unnamed = wire.is_unnamed()};
}

Status ReadLoss(const proto::Forest& wire, StoredForest& forest) {
  using trees::Loss;
  if (wire.loss() < 0 || wire.loss() > static_cast<int>(Loss::kRanking))
    return DataLoss("the model has an unknown loss");
  forest.loss = static_cast<Loss>(wire.loss());
  if (forest.loss == Loss::kQuantile) forest.quantile = wire.quantile();
  forest.group = wire.group();
  forest.training_losses = {wire.training_losses().begin(), wire.training_losses().end()};
  const bool fits = (forest.loss == Loss::kSquaredError || forest.classes.empty()) &&
                    (forest.loss != Loss::kPoisson || forest.offset == 0) && forest.quantile > 0 &&
                    forest.quantile < 1;
  return fits ? OkStatus()
              : DataLoss("the model's loss does not fit its classes, offset or quantile");
}

Status ReadLink(const proto::Forest& wire, StoredForest& forest) {
  using trees::Link;
  if (wire.link() < 0 || wire.link() > static_cast<int>(Link::kSigmoid))
    return DataLoss("the model has an unknown link");
  forest.link = static_cast<Link>(wire.link());
  const bool fits =
      forest.link == Link::kIdentity ||
      (forest.offset == 0 &&
       (forest.classes.empty() || (forest.link == Link::kSigmoid && forest.logits() > 1)));
  return fits ? OkStatus() : DataLoss("the model's link does not fit its classes or offset");
}

void WriteTree(const ForestTree& tree, proto::Forest::Tree& wire) {
  for (const ForestNode& node : tree.nodes) {
    wire.add_features(node.feature);
    wire.add_lefts(node.left);
    wire.add_thresholds(node.threshold);
    wire.add_missing_goes_right(node.missing_goes_right);
    wire.add_values(node.value);
    wire.add_gains(node.gain);
    wire.add_covers(node.cover);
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
  const auto is_weight = [](float cover) { return cover >= 0 && std::isfinite(cover); };
  if (!wire.covers().empty() &&
      (wire.covers_size() != size || !std::ranges::all_of(wire.covers(), is_weight)))
    return DataLoss("its covers are not a weight for each node");
  ForestTree tree;
  // Of the nodes that a parent has named.
  std::vector<int> depths(size, -1);
  depths[0] = 0;
  std::span<const uint32_t> words(wire.category_sets().data(), wire.category_sets_size());
  for (int id = 0; id < size; ++id) {
    ForestNode& node = tree.nodes.emplace_back(
        ForestNode{wire.features(id), wire.lefts(id), wire.thresholds(id),
                   wire.missing_goes_right(id), -1, wire.values(id), wire.gains(id)});
    if (!wire.covers().empty()) node.cover = wire.covers(id);
    if (depths[id] < 0 || depths[id] > kMaxStoredTreeDepth)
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
    const size_t count = CategorySet::WordsFor(features[node.feature].categories.size());
    if (words.size() < count) return DataLoss("node ", id, " lacks its categories");
    tree.sets.emplace_back().words.assign(words.data(), words.data() + count);
    words = words.subspan(count);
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
    WriteFormat(feature.format, *stored.mutable_format());
    stored.set_repeat_share(feature.repeat_share);
    stored.mutable_cuts()->Assign(feature.cuts.begin(), feature.cuts.end());
    stored.mutable_codes()->Assign(feature.codes.begin(), feature.codes.end());
    stored.set_zero_is_missing(feature.zero_is_missing);
    stored.set_is_unnamed(feature.is_unnamed);
  }
  wire.mutable_bias()->Assign(forest.bias.begin(), forest.bias.end());
  for (const ForestTree& tree : forest.trees) WriteTree(tree, *wire.add_trees());
  wire.mutable_validation_losses()->Assign(forest.validation_losses.begin(),
                                           forest.validation_losses.end());
  wire.set_keeps_best_round(forest.keeps_best_round);
  WriteFormat(forest.label_format, *wire.mutable_label_format());
  wire.set_offset(forest.offset);
  for (const auto& [name, value] : forest.origin) {
    proto::Forest::Setting& setting = *wire.add_origin();
    setting.set_name(name);
    setting.set_value(value);
  }
  wire.set_loss(static_cast<int>(forest.loss));
  if (forest.loss == trees::Loss::kQuantile) wire.set_quantile(forest.quantile);
  wire.set_group(forest.group);
  wire.set_link(static_cast<int>(forest.link));
  wire.mutable_training_losses()->Assign(forest.training_losses.begin(),
                                         forest.training_losses.end());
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
      .keeps_best_round = wire.keeps_best_round(),
      .offset = wire.offset()};
  if (wire.version() < 1 || wire.features().empty() || wire.classes_size() == 1 ||
      wire.classes_size() > kMaxClasses || wire.bias_size() != forest.logits() ||
      wire.trees_size() != wire.validation_losses_size() * forest.logits()) {
    return DataLoss("the counts of the model's features, classes, trees and rounds do not agree");
  }
  RUNNEL_ASSIGN_OR_RETURN(forest.label_format, ReadFormat(wire.label_format(), wire.version()));
  RUNNEL_RETURN_IF_ERROR(ReadLoss(wire, forest));
  RUNNEL_RETURN_IF_ERROR(ReadLink(wire, forest));
  for (const proto::Forest::Setting& setting : wire.origin())
    forest.origin[setting.name()] = setting.value();
  for (const proto::Forest::Feature& feature : wire.features()) {
    RUNNEL_ASSIGN_OR_RETURN(forest.features.emplace_back(), ReadFeature(feature, wire.version()));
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
