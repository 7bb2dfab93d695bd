// Forests, in the two ways that ai.onnx.ml spells them.

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "runnel/cc/onnx/ops/forest.h"
#include "runnel/cc/onnx/ops/predictions.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

using Numbers = std::vector<double>;

Numbers NumbersOfTensor(const OnnxNode& node, std::string_view name) {
  const Tensor tensor = *node.Decoded(name).ConvertTo(DType::kDouble);
  const std::span<const double> values = *tensor.values<double>();
  return {values.begin(), values.end()};
}

// A list of floats, or the tensor that stands for it.
Numbers NumbersOf(const OnnxNode& node, const std::string& name) {
  if (node.Has(name + "_as_tensor")) return NumbersOfTensor(node, name + "_as_tensor");
  const std::vector<float> values = node.Floats(name);
  return {values.begin(), values.end()};
}

void RequireLength(std::string_view name, size_t length, size_t expected) {
  Require(length == expected, name, " must have ", expected, " values, but has ", length);
}

Integers IntsOfLength(const OnnxNode& node, const std::string& name, size_t length) {
  Integers values = node.Ints(name);
  RequireLength(name, values.size(), length);
  return values;
}

Integers NanIsTrue(const OnnxNode& node, size_t nodes) {
  const char* const name = "nodes_missing_value_tracks_true";
  return node.Ints(name).empty() ? Integers(nodes) : IntsOfLength(node, name, nodes);
}

// Double if the input or the thresholds are.
DType ComparedType(const OnnxNode& node, std::string_view thresholds) {
  const bool is_double =
      node.input(0).dtype() == DType::kDouble ||
      (node.Has(thresholds) && node.Stored(thresholds).type == ElementType::kDouble);
  return is_double ? DType::kDouble : DType::kFloat;
}

// The older form, where a node is named by its tree and an id. A tree's first node is its root.
// The lists of votes begin with `prefix`.
Forest ReadNamedNodes(const OnnxNode& node, const std::string& prefix) {
  const std::vector<std::string> modes = node.Strings("nodes_modes");
  const size_t count = modes.size();
  const Integers trees = IntsOfLength(node, "nodes_treeids", count);
  const Integers ids = IntsOfLength(node, "nodes_nodeids", count);
  const Integers features = IntsOfLength(node, "nodes_featureids", count);
  const Integers if_true = IntsOfLength(node, "nodes_truenodeids", count);
  const Integers if_false = IntsOfLength(node, "nodes_falsenodeids", count);
  const Integers nan_is_true = NanIsTrue(node, count);
  const Numbers thresholds = NumbersOf(node, "nodes_values");
  RequireLength("nodes_values", thresholds.size(), count);

  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> places;
  places.reserve(count);
  int64_t splits = 0;
  int64_t leaves = 0;
  for (size_t i = 0; i < count; ++i) {
    const int64_t place = modes[i] == "LEAF" ? ~leaves++ : splits++;
    Require(places.try_emplace({trees[i], ids[i]}, place).second, "tree ", trees[i],
            " has two nodes with the id ", ids[i]);
  }
  const auto place_of = [&](int64_t tree, int64_t id) {
    const auto found = places.find(std::pair(tree, id));
    Require(found != places.end(), "tree ", tree, " has no node ", id);
    return found->second;
  };

  Forest forest(ComparedType(node, "nodes_values_as_tensor"), splits, leaves);
  std::set<int64_t> begun;
  for (size_t i = 0; i < count; ++i) {
    const int64_t place = place_of(trees[i], ids[i]);
    if (begun.insert(trees[i]).second) forest.AddTree(place);
    if (place < 0) continue;
    const int mode =
        ChoiceOf("the mode of a branch", modes[i],
                 {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"});
    forest.SetSplit(place,
                    {static_cast<NodeMode>(mode), features[i], thresholds[i], nan_is_true[i] != 0,
                     place_of(trees[i], if_true[i]), place_of(trees[i], if_false[i])});
  }

  const Numbers weights = NumbersOf(node, prefix + "_weights");
  const Integers voting_trees = IntsOfLength(node, prefix + "_treeids", weights.size());
  const Integers voters = IntsOfLength(node, prefix + "_nodeids", weights.size());
  const Integers targets = IntsOfLength(node, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    // Some exporters give weights to branches too.
    const int64_t place = place_of(voting_trees[i], voters[i]);
    if (place < 0) forest.AddVote(~place, targets[i], weights[i]);
  }
  return forest;
}

Output WithBase(const Output& scores, const Numbers& base) {
  const bool is_zero = std::ranges::all_of(base, [](double each) { return each == 0; });
  return is_zero ? scores : scores + base;
}

Outputs Regressor(const Scope& s, const OnnxNode& node) {
  const int64_t targets = node.Int("n_targets");
  const int aggregate = ChoiceOf("aggregate_function", node.String("aggregate_function", "SUM"),
                                 {"AVERAGE", "SUM", "MIN", "MAX"});
  const Numbers base = NumbersOf(node, "base_values");
  if (base.size() > 1) RequireLength("base_values", base.size(), targets);
  const Output scores = ReadNamedNodes(node, "target")
                            .Scores(s, node.input(0), targets, static_cast<Aggregate>(aggregate));
  const Output transformed = Transformed(s, WithBase(scores, base), PostTransformOf(node));
  return {CastTo(s, transformed, DType::kFloat)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.TreeEnsembleRegressor", Regressor,
               {.attributes = "aggregate_function base_values base_values_as_tensor n_targets "
                              "nodes_falsenodeids nodes_featureids nodes_hitrates "
                              "nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
                              "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids "
                              "nodes_values nodes_values_as_tensor post_transform target_ids "
                              "target_nodeids target_treeids target_weights "
                              "target_weights_as_tensor",
                .note = kPredictorNote});

// Exporters rely on what ONNX Runtime does for two classes. If all votes are for class 0, they are
// really for class 1. And a lone score is a probability if no weight is negative.
Outputs Classifier(const Scope& s, const OnnxNode& node) {
  const ClassLabels labels(s, node, "classlabels_int64s");
  const PostTransform transform = PostTransformOf(node);
  const Integers voted = node.Ints("class_ids");
  const auto all_for = [&](int64_t id) {
    return labels.size() == 2 && std::ranges::count(voted, id) == std::ssize(voted);
  };
  const int64_t columns = all_for(0) ? 1 : labels.size();
  Numbers base = NumbersOf(node, "base_values");
  Require(std::ssize(base) <= labels.size(), "it has more base_values than classes");
  base.resize(columns);
  const Output scores = WithBase(
      ReadNamedNodes(node, "class").Scores(s, node.input(0), columns, Aggregate::kSum), base);

  const bool is_probability =
      (transform == PostTransform::kNone || transform == PostTransform::kProbit) &&
      std::ranges::none_of(NumbersOf(node, "class_weights"), [](double each) { return each < 0; });
  const Output label =
      all_for(0) || all_for(1)
          ? labels.OfCondition(s, scores[{Slice{}, -1}] > (is_probability ? 0.5 : 0))
          : labels.OfHighest(s, scores);
  const Output transformed = all_for(0) ? BothScores(s, scores, transform, is_probability)
                                        : Transformed(s, scores, transform);
  return {label, CastTo(s, transformed, DType::kFloat)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.TreeEnsembleClassifier", Classifier,
               {.attributes = "base_values base_values_as_tensor class_ids class_nodeids "
                              "class_treeids class_weights class_weights_as_tensor "
                              "classlabels_int64s classlabels_strings nodes_falsenodeids "
                              "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "
                              "nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
                              "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor "
                              "post_transform",
                .note = "Unlike in ONNX Runtime, post_transform always applies, and of two classes "
                        "that both have weights the higher score wins."});

int64_t Checked(std::string_view what, int64_t value, size_t limit) {
  Require(value >= 0 && std::cmp_less(value, limit), what, " ", value, " is not in [0, ", limit,
          ")");
  return value;
}

// `side` is "true" or "false".
Integers ChildrenOf(const OnnxNode& node, const std::string& side, size_t splits, size_t leaves) {
  Integers children = IntsOfLength(node, "nodes_" + side + "nodeids", splits);
  const Integers is_leaf = IntsOfLength(node, "nodes_" + side + "leafs", splits);
  for (size_t i = 0; i < splits; ++i) {
    children[i] = is_leaf[i] != 0 ? ~Checked("leaf", children[i], leaves)
                                  : Checked("node", children[i], splits);
  }
  return children;
}

// The newer form, where nodes and leaves go by their places in the lists.
Forest ReadListedNodes(const OnnxNode& node) {
  const Numbers thresholds = NumbersOfTensor(node, "nodes_splits");
  const Numbers weights = NumbersOfTensor(node, "leaf_weights");
  const size_t count = thresholds.size();
  const Integers modes = IntegersOf(*node.Decoded("nodes_modes").ConvertTo(DType::kInt64));
  RequireLength("nodes_modes", modes.size(), count);
  const Integers features = IntsOfLength(node, "nodes_featureids", count);
  const Integers if_true = ChildrenOf(node, "true", count, weights.size());
  const Integers if_false = ChildrenOf(node, "false", count, weights.size());
  const Integers nan_is_true = NanIsTrue(node, count);
  const Numbers members =
      node.Has("membership_values") ? NumbersOfTensor(node, "membership_values") : Numbers();

  Forest forest(ComparedType(node, "nodes_splits"), std::ssize(thresholds), std::ssize(weights));
  for (const int64_t root : node.Ints("tree_roots")) forest.AddTree(Checked("root", root, count));
  auto member = members.begin();
  for (int64_t i = 0; i < std::ssize(thresholds); ++i) {
    const auto mode = static_cast<NodeMode>(Checked("the mode", modes[i], 7));
    Forest::Split split = {mode,       features[i], thresholds[i], nan_is_true[i] != 0,
                           if_true[i], if_false[i]};
    if (mode == NodeMode::kMember) {
      Require(member != members.end(), "membership_values has no set for node ", i);
      while (member != members.end() && !std::isnan(*member)) split.members.push_back(*member++);
      if (member != members.end()) ++member;
    }
    forest.SetSplit(i, std::move(split));
  }
  const Integers targets = IntsOfLength(node, "leaf_targetids", weights.size());
  for (int64_t i = 0; i < std::ssize(weights); ++i) forest.AddVote(i, targets[i], weights[i]);
  return forest;
}

Outputs TreeEnsemble(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const auto aggregate =
      static_cast<Aggregate>(Checked("aggregate_function", node.Int("aggregate_function", 1), 4));
  const auto transform =
      static_cast<PostTransform>(Checked("post_transform", node.Int("post_transform", 0), 5));
  const Output scores = ReadListedNodes(node).Scores(s, x, node.Int("n_targets"), aggregate);
  return {CastTo(s, Transformed(s, scores, transform), x.dtype())};
}
RUNNEL_ONNX_OP("ai.onnx.ml.TreeEnsemble", TreeEnsemble,
               {.attributes = "aggregate_function leaf_targetids leaf_weights membership_values "
                              "n_targets nodes_falseleafs nodes_falsenodeids nodes_featureids "
                              "nodes_hitrates nodes_missing_value_tracks_true nodes_modes "
                              "nodes_splits nodes_trueleafs nodes_truenodeids post_transform "
                              "tree_roots",
                .note = "post_transform is numbered as in the standard. ONNX Runtime 1.24 swaps "
                        "SOFTMAX and LOGISTIC, and skips them for one target."});

}  // namespace
}  // namespace runnel::onnx
