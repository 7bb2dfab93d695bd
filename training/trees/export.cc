// Spells a model in ordinary ops. All rows walk all trees together, one level at a time.

#include "runnel/cc/models/export.h"

#include "runnel/cc/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/const.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/lookup_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/training/trees/model_state.h"

namespace runnel::trees {
namespace {

// Of all trees. A leaf is its own left child, and sends nothing right.
struct NodeArrays {
  explicit NodeArrays(const StoredForest& forest) {
    for (const ForestTree& tree : forest.trees) {
      const int32_t first = roots.emplace_back(static_cast<int32_t>(values.size()));
      std::vector<int> depths(tree.nodes.size());
      for (int32_t id = 0; const ForestNode& node : tree.nodes) {
        if (!node.is_leaf()) depths[node.left] = depths[node.left + 1] = depths[id] + 1;
        depth = std::max(depth, depths[id]);
        Append(tree, node, first + (node.is_leaf() ? id : node.left));
        ++id;
      }
    }
  }

  void Append(const ForestTree& tree, const ForestNode& node, int32_t left) {
    features.push_back(std::max(node.feature, 0));
    lefts.push_back(left);
    thresholds.push_back(node.is_leaf() || node.set >= 0 ? INFINITY : node.threshold);
    missing_steps.push_back(!node.is_leaf() && node.missing_goes_right ? 1 : 0);
    values.push_back(node.value);
    set_starts.push_back(node.set < 0 ? 0 : static_cast<int32_t>(set_steps.size()));
    for (int bit = 0; node.set >= 0 && bit <= kMaxCategories; ++bit)
      set_steps.push_back(tree.sets[node.set].contains(bit) ? 1 : 0);
  }

  std::vector<int32_t> roots;
  int depth = 0;
  std::vector<int32_t> features;
  std::vector<int32_t> lefts;
  std::vector<float> thresholds;
  // 1 if a missing value goes right.
  std::vector<int32_t> missing_steps;
  std::vector<float> values;
  // The same for each bit of each set. The first set is empty.
  std::vector<uint8_t> set_steps = std::vector<uint8_t>(kMaxCategories + 1);
  std::vector<int32_t> set_starts;
};

// A categorical feature's bit in a CategorySet.
Output Bits(const Scope& s, const Output& texts, const std::vector<std::string>& categories,
            std::vector<Operation>& initializers) {
  if (categories.empty()) return ops::Fill(s, ops::Shape(s, texts), 0.0F);
  const Output table = ops::HashTableV2(s, DType::kString, DType::kInt64);
  const Output bits = ops::Range(s, int64_t{1}, std::ssize(categories) + 1, int64_t{1});
  initializers.push_back(ops::InitializeTableV2(s, table, ops::Const(s, categories), bits));
  return ops::Cast(s, ops::LookupTableFindV2(s, table, texts, ops::Const(s, int64_t{0})),
                   DType::kFloat);
}

// `x` is [rows, features].
Output Logits(const Scope& s, const StoredForest& forest, const Output& x) {
  const Output rows = ops::Shape(s, x)[0];
  Output bias = ops::Fill(s, ops::Pack(s, {rows, 1}), 0.0F) + ops::Const(s, forest.bias);
  if (forest.trees.empty()) return bias;
  const NodeArrays arrays(forest);
  const Output features = ops::Const(s, arrays.features);
  const Output lefts = ops::Const(s, arrays.lefts);
  const Output thresholds = ops::Const(s, arrays.thresholds);
  const Output missing_steps = ops::Const(s, arrays.missing_steps);
  const Output set_starts = ops::Const(s, arrays.set_starts);
  const Output set_steps = ops::Const(s, arrays.set_steps);
  const auto take = [&](const Output& array, const Output& places) {
    return ops::GatherV2(s, array, places, 0);
  };

  Output nodes = ops::Fill(s, ops::Pack(s, {rows, 1}), 0) + ops::Const(s, arrays.roots);
  for (int level = 0; level < arrays.depth; ++level) {
    const Output value = ops::GatherV2(s, x, take(features, nodes), 1, {.batch_dims = 1});
    Output step = ops::SelectV2(s, ops::IsNan(s, value), take(missing_steps, nodes),
                                ops::Cast(s, value > take(thresholds, nodes), DType::kInt32));
    if (arrays.set_steps.size() > kMaxCategories + 1) {
      const Output start = take(set_starts, nodes);
      const Output bit = ops::Cast(s, ops::SelectV2(s, start > 0, value, 0.0F), DType::kInt32);
      step = step + ops::Cast(s, take(set_steps, start + bit), DType::kInt32);
    }
    nodes = take(lefts, nodes) + step;
  }
  const std::vector<int64_t> by_round = {-1, forest.rounds(), forest.logits()};
  return bias +
         ops::Sum(s, ops::Reshape(s, take(ops::Const(s, arrays.values), nodes), by_round), 1);
}

}  // namespace

Status TreeModel::Export(const std::string& folder) const {
  const StoredForest& forest = state_->forest;
  const Scope s = Scope::NewRootScope();
  Signature signature;
  std::vector<Output> columns;
  std::vector<Operation> initializers;
  for (const ForestFeature& feature : forest.features) {
    const Output input = ops::Placeholder(
        s, feature.is_categorical ? DType::kString : DType::kFloat, {.shape = {-1}});
    signature.inputs[feature.name] = input;
    columns.push_back(feature.is_categorical ? Bits(s, input, feature.categories, initializers)
                                             : input);
  }
  const Output all_logits = Logits(s, forest, ops::Pack(s, columns, {.axis = 1}));
  if (forest.classes.empty()) {
    signature.outputs = {{"predictions", all_logits}};
  } else {
    const Output by_class = logits() > 1 ? all_logits : ops::Pad(s, all_logits, {{0, 0}, {1, 0}});
    const Output ids = ops::ArgMax(s, by_class, 1);
    signature.outputs = {{"logits", all_logits},
                         {"probabilities", ops::Softmax(s, by_class)},
                         {"class_ids", ids},
                         {"classes", ops::GatherV2(s, ops::Const(s, forest.classes), ids, 0)}};
  }
  const Operation fill_tables = ops::NoOp(s.WithControlDependencies(initializers));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, {.use_plugins = false}));
  return ExportSavedModel(session, {{kDefaultSignature, signature}}, folder,
                          {.initializer = fill_tables});
}

}  // namespace runnel::trees
