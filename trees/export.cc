// Spells a model in ordinary ops. All rows walk all trees together, one level at a time.

#include "runnel/cc/models/export.h"

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/const.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/lookup_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/cc/ops/string_ops.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/model_state.h"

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
    set_starts.push_back(node.set < 0 ? 0 : static_cast<int32_t>(set_words.size()));
    if (node.set < 0) return;
    const std::vector<uint32_t>& words = tree.sets[node.set].words;
    set_words.insert(set_words.end(), words.begin(), words.end());
  }

  std::vector<int32_t> roots;
  int depth = 0;
  std::vector<int32_t> features;
  std::vector<int32_t> lefts;
  std::vector<float> thresholds;
  // 1 if a missing value goes right.
  std::vector<int32_t> missing_steps;
  std::vector<float> values;
  // Of all sets. The first is empty, and has only this word.
  std::vector<int32_t> set_words = {0};
  std::vector<int32_t> set_starts;
};

// As KeyOfCategory.
Output Keys(const Scope& s, const Output& texts) {
  Output keys = ops::StringLower(s, ops::StringStrip(s, texts), {.encoding = "utf-8"});
  const Output has_exponent = ops::StaticRegexFullMatch(s, keys, kWithExponent);
  const Output numbers = ops::StringToNumber(
      s, ops::SelectV2(s, has_exponent, keys, ops::Const(s, "0")), {.out_type = DType::kDouble});
  keys =
      ops::SelectV2(s, has_exponent, ops::AsString(s, numbers, {.precision = kKeyDecimals}), keys);
  for (const auto& [pattern, rewrite] : kKeyRewrites)
    keys = ops::StaticRegexReplace(s, keys, pattern, rewrite);
  return keys;
}

// A categorical feature's bit in a CategorySet, as CategoryIndex finds it.
Output Bits(const Scope& s, const Output& texts, const std::vector<std::string>& categories,
            std::vector<Operation>& initializers) {
  if (categories.empty()) return ops::Fill(s, ops::Shape(s, texts), 0.0F);
  const auto look_up = [&](const std::map<std::string, int>& places, const Output& wanted,
                           int64_t otherwise) {
    std::vector<std::string> keys;
    std::vector<int64_t> bits;
    for (const auto& [key, place] : places) {
      keys.push_back(key);
      bits.push_back(place + 1);
    }
    const Output table = ops::HashTableV2(s, DType::kString, DType::kInt64);
    initializers.push_back(
        ops::InitializeTableV2(s, table, ops::Const(s, keys), ops::Const(s, bits)));
    return ops::Cast(s, ops::LookupTableFindV2(s, table, wanted, ops::Const(s, otherwise)),
                     DType::kFloat);
  };
  CategoryIndex index(categories);
  const Output by_name = look_up({index.by_name().begin(), index.by_name().end()}, texts, -1);
  std::map<std::string, int> keys;
  for (const auto& [key, place] : index.by_key()) keys[key] = keys[Decomposed(key)] = place;
  const Output by_key = look_up(keys, Keys(s, texts), 0);
  return ops::SelectV2(s, by_name < 0.0F, by_key, by_name);
}

// The same for a feature that has codes.
Output BitsOfCodes(const Scope& s, const Output& numbers, const std::vector<int32_t>& codes) {
  const Output is_code = ops::Equal(s, ops::ExpandDims(s, ops::Floor(s, numbers), 1),
                                    ops::Const(s, std::vector<float>(codes.begin(), codes.end())));
  const auto other = static_cast<float>(codes.size() + 1);
  const Output bit =
      ops::Min(s, ops::SelectV2(s, is_code, ops::Range(s, 1.0F, other, 1.0F), other), 1);
  return ops::SelectV2(s, ops::IsNan(s, numbers), 0.0F, bit);
}

// As SeenValue.
Output SeenValues(const Scope& s, const ForestFeature& feature, const Output& numbers) {
  if (!IsAdapted(feature)) return numbers;
  if (!feature.codes.empty()) return BitsOfCodes(s, numbers, feature.codes);
  const auto constant = [&](const std::vector<double>& values) {
    const Tensor exact = *Tensor::FromValues<double>({std::ssize(values)}, values);
    return ops::Cast(s, ops::Const(s, exact), numbers.dtype());
  };
  Output is_missing = ops::IsNan(s, numbers);
  for (const double value : feature.format.missing_values)
    is_missing = ops::LogicalOr(s, is_missing, ops::Equal(s, numbers, constant({value})));
  if (feature.zero_is_missing)
    is_missing = ops::LogicalOr(s, is_missing, ops::Abs(s, numbers) <= constant({kAlmostZero}));
  Output seen = numbers;
  if (!feature.cuts.empty()) {
    const Output is_above = ops::ExpandDims(s, numbers, 1) > constant(feature.cuts);
    seen = ops::Sum(s, ops::Cast(s, is_above, DType::kFloat), 1);
  }
  return ops::SelectV2(s, is_missing, NAN, seen);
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
  const Output set_words = ops::Const(s, arrays.set_words);
  const auto take = [&](const Output& array, const Output& places) {
    return ops::GatherV2(s, array, places, 0);
  };

  Output nodes = ops::Fill(s, ops::Pack(s, {rows, 1}), 0) + ops::Const(s, arrays.roots);
  for (int level = 0; level < arrays.depth; ++level) {
    const Output value = ops::GatherV2(s, x, take(features, nodes), 1, {.batch_dims = 1});
    Output step = ops::SelectV2(s, ops::IsNan(s, value), take(missing_steps, nodes),
                                ops::Cast(s, value > take(thresholds, nodes), DType::kInt32));
    if (arrays.set_words.size() > 1) {
      const Output start = take(set_starts, nodes);
      const Output bit = ops::Cast(s, ops::SelectV2(s, start > 0, value, 0.0F), DType::kInt32);
      const Output word = take(set_words, start + ops::RightShift(s, bit, 5));
      step = step + ops::BitwiseAnd(s, ops::RightShift(s, word, ops::BitwiseAnd(s, bit, 31)), 1);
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
  for (size_t f = 0; f < forest.features.size(); ++f) {
    const ForestFeature& feature = forest.features[f];
    const DType number = feature.cuts.empty() ? DType::kFloat : DType::kDouble;
    const bool takes_text = features()[f].is_categorical;
    const Output input = ops::Placeholder(s, takes_text ? DType::kString : number, {.shape = {-1}});
    signature.inputs[features()[f].input] = input;
    columns.push_back(takes_text ? Bits(s, input, feature.categories, initializers)
                                 : SeenValues(s, feature, input));
  }
  const Output all_logits = Logits(s, forest, ops::Pack(s, columns, {.axis = 1}));
  const Output linked = link() == Link::kExp       ? ops::Exp(s, all_logits)
                        : link() == Link::kSigmoid ? ops::Sigmoid(s, all_logits)
                                                   : all_logits;
  if (forest.offset != 0) {
    const Output offset = ops::Const(s, *Tensor::FromValues<double>({}, {forest.offset}));
    signature.outputs = {{"predictions", ops::Cast(s, all_logits, DType::kDouble) + offset}};
  } else if (forest.classes.empty()) {
    signature.outputs = {{"predictions", linked}};
  } else {
    const Output by_class = logits() > 1 ? all_logits : ops::Pad(s, all_logits, {{0, 0}, {1, 0}});
    const Output ids = ops::ArgMax(s, by_class, 1);
    signature.outputs = {
        {"logits", all_logits},
        {"probabilities", link() == Link::kSigmoid ? linked : ops::Softmax(s, by_class)},
        {"class_ids", ids},
        {"classes", ops::GatherV2(s, ops::Const(s, forest.classes), ids, 0)}};
  }
  const Operation fill_tables = ops::NoOp(s.WithControlDependencies(initializers));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, {.use_plugins = false}));
  return ExportSavedModel(session, {{kDefaultSignature, signature}}, folder,
                          {.initializer = fill_tables});
}

}  // namespace runnel::trees
