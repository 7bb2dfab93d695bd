// Reads what XGBoost's save_model writes, from version 1.0 on.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "runnel/trees/import/foreign_forest.h"

namespace runnel::trees {
namespace {

struct KnownObjective {
  std::string_view name;
  // From a logit to the scale of base_score, which is also that of a regression's predictions.
  Link link = Link::kIdentity;
  enum Classes { kNone, kTwo, kMany } classes = kNone;
};

constexpr KnownObjective kObjectives[] = {
    {"binary:logistic", Link::kSigmoid, KnownObjective::kTwo},
    {"binary:logitraw"},
    {"count:poisson", Link::kExp},
    {"multi:softmax", Link::kIdentity, KnownObjective::kMany},
    {"multi:softprob", Link::kIdentity, KnownObjective::kMany},
    {"rank:map"},
    {"rank:ndcg"},
    {"rank:pairwise"},
    {"reg:absoluteerror"},
    {"reg:expectileerror"},
    {"reg:gamma", Link::kExp},
    {"reg:linear"},
    {"reg:logistic", Link::kSigmoid},
    {"reg:pseudohubererror"},
    {"reg:quantileerror"},
    {"reg:squarederror"},
    {"reg:squaredlogerror"},
    {"reg:tweedie", Link::kExp},
    {"survival:aft", Link::kExp},
    {"survival:cox", Link::kExp}};

// XGBoost writes its parameters as texts. One that an older version lacks is 0.
int32_t Parameter(const Document& parameters, std::string_view key, int64_t limit) {
  const Document* const value = parameters.Find(key);
  return value == nullptr ? 0 : WholeNumber(NumberIn(value->text, key), 0, limit, key);
}

const Document& MemberOrEmpty(const Document& object, std::string_view key) {
  static const Document kEmpty;
  const Document* const member = object.Find(key);
  return member == nullptr ? kEmpty : *member;
}

void ReadOutputs(const Document& learner, ForeignForest& forest) {
  const std::string& name = learner["objective"]["name"].text;
  const auto* const objective = std::ranges::find(kObjectives, name, &KnownObjective::name);
  if (objective == std::end(kObjectives)) Refuse("XGBoost's objective '", name, "'");
  const Document& parameters = learner["learner_model_param"];
  const int classes = Parameter(parameters, "num_class", kMaxClasses + 1);
  const bool has_many = objective->classes == KnownObjective::kMany;
  if (Parameter(parameters, "num_target", INT32_MAX) > 1 || (!has_many && classes > 1))
    Refuse("an XGBoost model with several targets or quantiles");
  Require(!has_many || classes > 1, name, " needs at least 2 classes");
  forest.classifies = objective->classes != KnownObjective::kNone;
  forest.link = forest.classifies ? Link::kIdentity : objective->link;

  // One for all outputs or, from version 3.1, a list.
  const std::string_view scores =
      absl::StripSuffix(absl::StripPrefix(parameters["base_score"].text, "["), "]");
  for (const std::string_view text : absl::StrSplit(scores, ',')) {
    const auto score = static_cast<float>(NumberIn(text, "base_score"));
    forest.bias.push_back(objective->link == Link::kExp       ? std::log(score)
                          : objective->link == Link::kSigmoid ? -std::log(1 / score - 1)
                                                              : score);
    Require(std::isfinite(forest.bias.back()), "base_score is ", score, ", which ", name,
            " does not allow");
  }
  const size_t outputs = has_many ? classes : 1;
  Require(forest.bias.size() == 1 || forest.bias.size() == outputs,
          "base_score does not have a number for each class");
  forest.bias.resize(outputs, forest.bias[0]);
}

// Texts are stored as in Arrow: their bytes, and where each begins.
std::vector<std::string> ReadCategories(const Document& encoding, const std::string& feature,
                                        bool may_be_cut) {
  const Document* const offsets = encoding.Find("offsets");
  if (offsets == nullptr) return CategoryNames(encoding["values"]);
  Require(offsets->items.empty() && encoding["values"].items.empty(), "the categories of '",
          feature, "' have text where numbers belong");
  std::string bytes;
  for (const double byte : encoding["values"].numbers)
    bytes.push_back(static_cast<char>(WholeNumber(byte, -128, 256, "a category's name")));
  bool is_cut = may_be_cut && !std::ranges::all_of(bytes, absl::ascii_isascii);
  std::vector<std::string> names;
  for (size_t i = 1; i < offsets->numbers.size(); ++i) {
    const int64_t limit = std::ssize(bytes) + 1;
    const int32_t begin = WholeNumber(offsets->numbers[i - 1], 0, limit, "offsets");
    const int32_t end = WholeNumber(offsets->numbers[i], begin, limit, "offsets");
    names.push_back(bytes.substr(begin, end - begin));
    is_cut |= (names.back()[0] & 0xC0) == 0x80;
  }
  if (is_cut) {
    Refuse("a model with categories of '", feature,
           "' that are not ASCII: XGBoost before 3.4 cuts such names in the wrong places; "
           "train it with a later one");
  }
  return names;
}

void ReadFeatures(const Document& document, const Document& model, ForeignForest& forest) {
  const Document& learner = document["learner"];
  const size_t count =
      Parameter(learner["learner_model_param"], "num_feature", kMaxForeignFeatures + 1);
  const std::vector<Document>& names = MemberOrEmpty(learner, "feature_names").items;
  const std::vector<Document>& encodings = MemberOrEmpty(MemberOrEmpty(model, "cats"), "enc").items;
  Require(count > 0 && (names.empty() || names.size() == count) &&
              (encodings.empty() || encodings.size() == count),
          "num_feature is 0, or does not agree with the features' names or categories");
  const bool may_be_cut = document["version"].numbers < std::vector<double>{3, 4};
  forest.is_unnamed = names.empty();
  for (size_t f = 0; f < count; ++f) {
    ForeignFeature& feature = forest.features.emplace_back();
    feature.name = names.empty() ? absl::StrCat("f", f) : names[f].text;
    if (!encodings.empty())
      feature.categories = ReadCategories(encodings[f], feature.name, may_be_cut);
  }
}

// XGBoost sends right what is not below its threshold. The result is never subnormal, since the
// pool's threads would take that for 0.
float GreatestBelow(float threshold) {
  if (std::abs(threshold) <= FLT_MIN) return threshold > 0 ? 0 : -FLT_MIN;
  return std::nextafter(threshold, -INFINITY);
}

void ReadCodes(const Document& stored, std::vector<ForeignNode>& nodes) {
  const std::vector<double>& ids = MemberOrEmpty(stored, "categories_nodes").numbers;
  if (ids.empty()) return;
  const std::vector<double>& begins = stored["categories_segments"].numbers;
  const std::vector<double>& sizes = stored["categories_sizes"].numbers;
  const std::vector<double>& codes = stored["categories"].numbers;
  Require(begins.size() == ids.size() && sizes.size() == ids.size(),
          "a tree's lists of categories differ in length");
  int32_t end = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    ForeignNode& node = nodes[WholeNumber(ids[i], 0, std::ssize(nodes), "categories_nodes")];
    const int64_t limit = std::ssize(codes) + 1;
    const int32_t begin = WholeNumber(begins[i], end, limit, "categories_segments");
    end = begin + WholeNumber(sizes[i], 0, limit - begin, "categories_sizes");
    for (int32_t j = begin; j < end && node.is_categorical; ++j)
      node.codes.push_back(WholeNumber(codes[j], 0, kCodeLimit, "categories"));
  }
}

std::vector<ForeignNode> ReadNodes(const Document& stored, float weight) {
  if (Parameter(stored["tree_param"], "size_leaf_vector", INT32_MAX) > 1)
    Refuse("XGBoost's trees with vector leaves (multi_output_tree)");
  const std::vector<double>& lefts = stored["left_children"].numbers;
  const auto list = [&](std::string_view key) {
    const std::vector<double>& numbers = stored[key].numbers;
    Require(numbers.size() == lefts.size(), "a tree's ", key, " is not as long as its other lists");
    return numbers.data();
  };
  const double* const rights = list("right_children");
  const double* const features = list("split_indices");
  const double* const conditions = list("split_conditions");
  const double* const default_left = list("default_left");
  const double* const gains = list("loss_changes");
  const double* const covers = list("sum_hessian");
  const double* const types = stored.Find("split_type") == nullptr ? nullptr : list("split_type");
  std::vector<ForeignNode> nodes(lefts.size());
  for (size_t id = 0; id < nodes.size(); ++id) {
    ForeignNode& node = nodes[id];
    const auto condition = static_cast<float>(conditions[id]);
    node.cover = covers[id];
    if (lefts[id] == -1) {
      node.value = weight * condition;
      continue;
    }
    node.feature = WholeNumber(features[id], 0, int64_t{INT32_MAX} + 1, "split_indices");
    node.left = WholeNumber(lefts[id], 0, INT32_MAX, "left_children");
    node.right = WholeNumber(rights[id], 0, INT32_MAX, "right_children");
    node.threshold = GreatestBelow(condition);
    node.missing_goes_right = default_left[id] == 0;
    node.is_categorical = types != nullptr && types[id] != 0;
    node.gain = gains[id];
  }
  ReadCodes(stored, nodes);
  return nodes;
}

// The estimators for scikit-learn predict with the rounds up to the best, and a Booster with all.
size_t TreesInUse(const Document& learner, const Document& model, size_t outputs) {
  const size_t all = model["trees"].items.size();
  const Document& attributes = MemberOrEmpty(learner, "attributes");
  if (attributes.Find("scikit_learn") == nullptr || attributes.Find("best_iteration") == nullptr)
    return all;
  const size_t rounds = Parameter(attributes, "best_iteration", INT32_MAX) + 1;
  const size_t parallel = Parameter(model["gbtree_model_param"], "num_parallel_tree", 1 << 20);
  return std::min(all, rounds * outputs * std::max<size_t>(parallel, 1));
}

}  // namespace

ForeignForest ReadXgboost(const Document& document) {
  const Document& learner = document["learner"];
  const Document& booster = learner["gradient_booster"];
  const std::string& kind = booster["name"].text;
  if (kind != "gbtree" && kind != "dart") Refuse("XGBoost's booster '", kind, "'");
  const Document& model = (kind == "dart" ? booster["gbtree"] : booster)["model"];
  ForeignForest forest;
  ReadOutputs(learner, forest);
  ReadFeatures(document, model, forest);

  const std::vector<Document>& trees = model["trees"].items;
  const std::vector<double>& outputs = model["tree_info"].numbers;
  // Later versions keep dart's weights in an ordinary model.
  const std::vector<double>& weights =
      MemberOrEmpty(kind == "dart" ? booster : model, "weight_drop").numbers;
  Require(outputs.size() == trees.size() && (weights.empty() || weights.size() == trees.size()),
          "tree_info or weight_drop does not have an entry for each tree");
  const size_t count = TreesInUse(learner, model, forest.bias.size());
  for (size_t t = 0; t < count; ++t) {
    forest.trees.push_back(
        {WholeNumber(outputs[t], 0, std::ssize(forest.bias), "tree_info"),
         ReadNodes(trees[t], weights.empty() ? 1 : static_cast<float>(weights[t]))});
  }
  return forest;
}

}  // namespace runnel::trees
