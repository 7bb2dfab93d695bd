// Writes a model as ONNX's TreeEnsembleRegressor, which more runtimes have than its successor.

#include <cmath>

#include "runnel/cc/onnx/export/graph_writer.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/writer.h"
#include "runnel/trees/model_state.h"

namespace runnel::trees {
namespace {

using onnx::GraphWriter;
using onnx::Integers;

constexpr int64_t kIrVersion = 8;
constexpr int64_t kOpset = 17;
constexpr int64_t kMlOpset = 3;

template <typename T>
Tensor VectorOf(const std::vector<T>& values) {
  return *Tensor::FromValues<T>({std::ssize(values)}, values);
}

// The op's lists. It sees a number as it is, and a category as its bit in a CategorySet.
class Ensemble {
 public:
  explicit Ensemble(const StoredForest& forest) : forest_(forest) {
    for (const ForestTree& tree : forest.trees) AddTree(tree);
    // The op needs a tree.
    if (forest.trees.empty()) AddTree({{ForestNode()}, {}});
  }

  onnx::Attributes TakeAttributes(DType dtype) && {
    onnx::Attributes attributes = {{"n_targets", forest_.logits()},
                                   {"nodes_treeids", std::move(trees_)},
                                   {"nodes_nodeids", std::move(ids_)},
                                   {"nodes_modes", std::move(modes_)},
                                   {"nodes_featureids", std::move(features_)},
                                   {"nodes_truenodeids", std::move(if_true_)},
                                   {"nodes_falsenodeids", std::move(if_false_)},
                                   {"nodes_missing_value_tracks_true", std::move(nan_is_true_)},
                                   {"target_treeids", std::move(leaf_trees_)},
                                   {"target_nodeids", std::move(leaf_ids_)},
                                   {"target_ids", std::move(leaf_logits_)}};
    const auto add = [&](const std::string& name, const std::vector<double>& values) {
      if (dtype == DType::kDouble) {
        attributes.emplace(name + "_as_tensor", *onnx::Encode("", VectorOf(values)));
      } else {
        attributes.emplace(name, std::vector<float>(values.begin(), values.end()));
      }
    };
    add("nodes_values", thresholds_);
    add("target_weights", leaf_values_);
    add("base_values", {forest_.bias.begin(), forest_.bias.end()});
    return attributes;
  }

 private:
  struct Node {
    int64_t id;
    const char* mode;
    int64_t feature = 0;
    double threshold = 0;
    int64_t if_true = 0;
    int64_t if_false = 0;
    bool nan_is_true = false;
  };

  void Add(const Node& node) {
    trees_.push_back(tree_);
    ids_.push_back(node.id);
    modes_.emplace_back(node.mode);
    features_.push_back(node.feature);
    thresholds_.push_back(node.threshold);
    if_true_.push_back(node.if_true);
    if_false_.push_back(node.if_false);
    nan_is_true_.push_back(node.nan_is_true ? 1 : 0);
  }

  // A set becomes a chain of tests, one for each category of the side that has fewer.
  void AddSet(const ForestNode& node, const CategorySet& set, int64_t id, int64_t& next_id) {
    std::vector<int> sides[2];
    for (int bit = 0; bit <= std::ssize(forest_.features[node.feature].categories); ++bit)
      sides[set.contains(bit) ? 1 : 0].push_back(bit);
    const int side = sides[1].size() < sides[0].size() ? 1 : 0;
    if (sides[side].empty()) sides[side].push_back(-1);
    for (const int bit : sides[side]) {
      const int64_t next = bit == sides[side].back() ? node.left + 1 - side : next_id++;
      Add({id, "BRANCH_EQ", node.feature, static_cast<double>(bit), node.left + side, next});
      id = next;
    }
  }

  double ThresholdOf(const ForestNode& node) const {
    const std::vector<double>& cuts = forest_.features[node.feature].cuts;
    if (cuts.empty()) return node.threshold;
    if (node.threshold < 0) return -INFINITY;
    return node.threshold < static_cast<float>(cuts.size())
               ? cuts[static_cast<size_t>(node.threshold)]
               : INFINITY;
  }

  void AddTree(const ForestTree& tree) {
    int64_t next_id = std::ssize(tree.nodes);
    for (int64_t id = 0; id < std::ssize(tree.nodes); ++id) {
      const ForestNode& node = tree.nodes[id];
      if (node.is_leaf()) {
        Add({id, "LEAF"});
        leaf_trees_.push_back(tree_);
        leaf_ids_.push_back(id);
        leaf_logits_.push_back(tree_ % forest_.logits());
        leaf_values_.push_back(node.value);
      } else if (node.set >= 0) {
        AddSet(node, tree.sets[node.set], id, next_id);
      } else {
        Add({id, "BRANCH_LEQ", node.feature, ThresholdOf(node), node.left, node.left + 1,
             !node.missing_goes_right});
      }
    }
    ++tree_;
  }

  const StoredForest& forest_;
  int64_t tree_ = 0;
  Integers trees_, ids_, features_, if_true_, if_false_, nan_is_true_;
  std::vector<std::string> modes_;
  std::vector<double> thresholds_;
  Integers leaf_trees_, leaf_ids_, leaf_logits_;
  std::vector<double> leaf_values_;
};

class OnnxExporter {
 public:
  explicit OnnxExporter(const StoredForest& forest) : forest_(forest) {
    for (const char* const name :
         {"predictions", "logits", "probabilities", "class_ids", "classes"})
      names_.Reserve(name);
    writer_.set_label("trees");
  }

  onnx::StoredModel Run(const std::vector<Feature>& features) && {
    for (const Feature& feature : features)
      Declare(model_.graph.inputs, names_.Fresh(feature.input), TypeOf(feature), {kUnknownDim});
    const DType dtype =
        std::ranges::any_of(features, &Feature::is_precise) ? DType::kDouble : DType::kFloat;
    onnx::Names columns;
    for (size_t f = 0; f < features.size(); ++f) {
      const ForestFeature& feature = forest_.features[f];
      const std::string& input = model_.graph.inputs[f].name;
      const DType seen = feature.is_categorical ? DType::kFloat : TypeOf(features[f]);
      const std::string column =
          feature.is_categorical ? Bits(feature, input) : WithNans(feature, input, seen);
      columns.push_back(writer_.Unsqueeze(writer_.Cast(column, seen, dtype), {1}));
    }
    AddOutputs(AddMlOp("TreeEnsembleRegressor", writer_.Concat(std::move(columns), 1),
                       Ensemble(forest_).TakeAttributes(dtype)));
    return std::move(model_);
  }

 private:
  static DType TypeOf(const Feature& feature) {
    return feature.is_categorical ? DType::kString
           : feature.is_precise   ? DType::kDouble
                                  : DType::kFloat;
  }

  static void Declare(std::vector<onnx::NamedValue>& values, std::string name, DType dtype,
                      const Shape& shape) {
    std::vector<std::string> dim_names(shape.rank());
    dim_names[0] = "rows";
    values.push_back(
        {std::move(name),
         {.element = onnx::ElementTypeOf(dtype), .shape = shape, .dim_names = dim_names}});
  }

  std::string AddMlOp(const char* op, const std::string& input, onnx::Attributes attributes) {
    std::string output = writer_.Add(op, {input}, std::move(attributes));
    model_.graph.nodes.back().domain = onnx::kMlDomain;
    return output;
  }

  std::string Bits(const ForestFeature& feature, const std::string& input) {
    if (feature.codes.empty()) {
      std::vector<std::string> keys = feature.categories;
      std::vector<float> bits(keys.size());
      for (size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<float>(i + 1);
      // The op needs a key.
      if (keys.empty()) std::tie(keys, bits) = std::pair(onnx::Names{""}, std::vector{0.0F});
      return AddMlOp("LabelEncoder", input,
                     {{"keys_strings", keys}, {"values_floats", bits}, {"default_float", 0.0F}});
    }
    const std::vector<float> keys(feature.codes.begin(), feature.codes.end());
    std::vector<float> bits(keys.size());
    for (size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<float>(i + 1);
    const std::string known = AddMlOp("LabelEncoder", writer_.Add("Floor", {input}),
                                      {{"keys_floats", keys},
                                       {"values_floats", bits},
                                       {"default_float", static_cast<float>(keys.size() + 1)}});
    return writer_.Add("Where",
                       {writer_.Add("IsNaN", {input}), writer_.Scalar(0, DType::kFloat), known});
  }

  // Whatever stands for a missing value becomes NaN.
  std::string WithNans(const ForestFeature& feature, std::string x, DType dtype) {
    const auto drop_if = [&](const char* op, const std::string& tested, double value) {
      const std::string is_missing = writer_.Add(op, {tested, writer_.Scalar(value, dtype)});
      x = writer_.Add("Where", {is_missing, writer_.Scalar(NAN, dtype), x});
    };
    for (const double value : feature.format.missing_values) drop_if("Equal", x, value);
    if (feature.zero_is_missing) drop_if("LessOrEqual", writer_.Add("Abs", {x}), kAlmostZero);
    return x;
  }

  void AddOutput(const char* name, const std::string& value, DType dtype, const Shape& shape) {
    model_.graph.nodes.push_back({"Identity", {value}, {name}});
    Declare(model_.graph.outputs, name, dtype, shape);
  }

  void AddOutputs(const std::string& logits) {
    const Link link = forest_.OutputLink();
    const std::string linked = link == Link::kIdentity
                                   ? logits
                                   : writer_.Add(link == Link::kExp ? "Exp" : "Sigmoid", {logits});
    if (forest_.offset != 0) {
      const std::string sum =
          writer_.Add("Add", {writer_.Cast(logits, DType::kFloat, DType::kDouble),
                              writer_.Scalar(forest_.offset, DType::kDouble)});
      return AddOutput("predictions", sum, DType::kDouble, {kUnknownDim, 1});
    }
    if (forest_.classes.empty())
      return AddOutput("predictions", linked, DType::kFloat, {kUnknownDim, 1});
    const std::string by_class =
        forest_.logits() > 1 ? logits : writer_.Add("Pad", {logits, writer_.Vector({0, 1, 0, 0})});
    const std::string ids =
        writer_.Add("ArgMax", {by_class}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}});
    AddOutput("logits", logits, DType::kFloat, {kUnknownDim, forest_.logits()});
    AddOutput("probabilities", link == Link::kSigmoid ? linked : writer_.Add("Softmax", {by_class}),
              DType::kFloat, {kUnknownDim, std::ssize(forest_.classes)});
    AddOutput("class_ids", ids, DType::kInt64, {kUnknownDim});
    AddOutput("classes", writer_.Gather(writer_.Constant(VectorOf(forest_.classes)), ids, 0),
              DType::kString, {kUnknownDim});
  }

  const StoredForest& forest_;
  onnx::StoredModel model_ = {.ir_version = kIrVersion,
                              .producer_name = "Runnel",
                              .opsets = {{"", kOpset}, {onnx::kMlDomain, kMlOpset}}};
  onnx::ValueNames names_;
  GraphWriter writer_{model_.graph, names_, kOpset};
};

}  // namespace

Status TreeModel::ExportOnnx(const std::string& path) const {
  return CatchExceptions(
      [&] { return onnx::WriteModel(path, OnnxExporter(state_->forest).Run(features())); });
}

}  // namespace runnel::trees
