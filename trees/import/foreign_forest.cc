#include "runnel/trees/import/foreign_forest.h"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>

#include "runnel/trees/categories.h"

namespace runnel::trees {
namespace {

// A split holds a bit for each category of its feature, however few its file lists.
constexpr size_t kMaxSetWords = 1 << 26;
// Codes below this are all kept, so that each is its own place and needs no search.
constexpr int kDenseCodes = 254;
// A column may then have one category that is new, as a single row may, but not several alone.
constexpr float kRepeatShare = 0.995F;

// The ids of the tree's nodes in the order of a ForestTree: level by level, siblings together.
std::vector<int32_t> LevelOrder(const ForeignTree& tree, size_t features) {
  Require(!tree.nodes.empty(), "a tree has no nodes");
  std::vector<int32_t> order = {0};
  std::vector<int> depths(tree.nodes.size(), -1);
  depths[0] = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    const ForeignNode& node = tree.nodes[order[i]];
    if (node.feature < 0) continue;
    Require(std::cmp_less(node.feature, features) &&
                (node.is_categorical || !std::isnan(node.threshold)),
            "a split has a feature or threshold out of range");
    const int depth = depths[order[i]] + 1;
    if (depth > kMaxStoredTreeDepth)
      throw StatusError(ResourceExhausted("a tree is over ", kMaxStoredTreeDepth, " levels deep"));
    for (const int32_t child : {node.left, node.right}) {
      Require(child >= 0 && child < std::ssize(depths) && depths[child] < 0,
              "a split has a child that is out of range, in a cycle, or another's");
      depths[child] = depth;
      order.push_back(child);
    }
  }
  return order;
}

template <typename T>
void SortAndKeepDistinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

// What the trees ask of a feature.
struct Splits {
  std::vector<double> thresholds;
  bool are_categorical = false;
  std::vector<int32_t> codes;
};

ForestFeature FeatureOf(const ForeignFeature& foreign, Splits splits, const ForeignForest& forest) {
  ForestFeature feature = {.name = foreign.name,
                           .format = {.kind = ColumnFormat::kNumbers},
                           .is_unnamed = forest.is_unnamed};
  if (!foreign.categories.empty()) {
    feature.categories = foreign.categories;
    feature.format.kind = ColumnFormat::kText;
    feature.repeat_share = kRepeatShare;
    for (const std::string_view word : kMissingWords) {
      if (std::ranges::count(feature.categories, word) > 0)
        feature.format.not_missing.emplace_back(word);
    }
  } else if (splits.are_categorical) {
    if (!splits.thresholds.empty())
      Refuse("a model that splits '", foreign.name, "' both as numbers and as categories");
    const int32_t greatest = splits.codes.empty() ? 0 : std::ranges::max(splits.codes);
    for (int32_t code = 0; code <= std::min(greatest, kDenseCodes - 1); ++code)
      splits.codes.push_back(code);
    SortAndKeepDistinct(splits.codes);
    feature.codes = std::move(splits.codes);
    feature.categories.resize(feature.codes.size() + 1);
  } else if (forest.compares_doubles) {
    SortAndKeepDistinct(splits.thresholds);
    feature.cuts = std::move(splits.thresholds);
    feature.zero_is_missing = foreign.zero_is_missing;
  }
  feature.is_categorical = !feature.categories.empty();
  if (feature.categories.size() > kMaxCategories || feature.cuts.size() >= kCodeLimit) {
    throw StatusError(ResourceExhausted("'", foreign.name, "' has over ", kMaxCategories,
                                        " categories, or 2^24 thresholds"));
  }
  return feature;
}

CategorySet SetOf(const ForeignNode& node, const ForestFeature& feature, bool zero_is_missing) {
  const auto count = static_cast<int>(feature.categories.size());
  CategorySet set = {std::vector<uint32_t>(CategorySet::WordsFor(count))};
  if (node.missing_goes_right) set.insert(0);
  if (!node.is_categorical) {
    // Ordered categories, whose codes are split as numbers.
    for (int code = 0; code < count; ++code) {
      if (code == 0 && zero_is_missing ? node.missing_goes_right : code > node.threshold)
        set.insert(code + 1);
    }
  }
  for (const int32_t code : node.codes) {
    const auto place = feature.codes.empty()
                           ? code
                           : std::ranges::lower_bound(feature.codes, code) - feature.codes.begin();
    if (place < count) set.insert(static_cast<int>(place) + 1);
  }
  return set;
}

float Clamped(double weight) {
  return weight > 0 ? static_cast<float>(std::min<double>(weight, FLT_MAX)) : 0;
}

class Converter {
 public:
  explicit Converter(const ForeignForest& foreign) : foreign_(foreign) {
    orders_.reserve(foreign.trees.size());
    for (const ForeignTree& tree : foreign.trees)
      orders_.push_back(LevelOrder(tree, foreign.features.size()));
  }

  StoredForest Run() && {
    const int outputs = static_cast<int>(foreign_.bias.size());
    forest_.label = "label";
    forest_.link = foreign_.link;
    forest_.offset = foreign_.offset;
    for (int k = 0; foreign_.classifies && k < std::max(outputs, 2); ++k)
      forest_.classes.push_back(absl::StrCat(k));
    // The softmax of two logits depends only on their difference.
    const bool subtracts = outputs == 2;
    if (subtracts && foreign_.link != Link::kIdentity)
      Refuse("a one-versus-all model of two classes");
    forest_.bias.assign(foreign_.bias.begin(), foreign_.bias.end());
    if (subtracts) forest_.bias = {forest_.bias[1] - forest_.bias[0]};
    AddFeatures();

    std::vector<std::vector<size_t>> by_output(outputs);
    for (size_t t = 0; t < foreign_.trees.size(); ++t)
      by_output[foreign_.trees[t].output].push_back(t);
    for (const std::vector<size_t>& trees : by_output)
      Require(trees.size() == by_output[0].size(), "the classes differ in their number of trees");
    for (size_t round = 0; round < by_output[0].size(); ++round) {
      for (int k = 0; k < outputs; ++k) AddTree(by_output[k][round], subtracts && k == 0 ? -1 : 1);
    }
    forest_.validation_losses.assign(forest_.rounds(), NAN);
    return std::move(forest_);
  }

 private:
  void AddFeatures() {
    std::vector<Splits> all(foreign_.features.size());
    for (size_t t = 0; t < orders_.size(); ++t) {
      for (const int32_t id : orders_[t]) {
        const ForeignNode& node = foreign_.trees[t].nodes[id];
        if (node.feature < 0) continue;
        Splits& splits = all[node.feature];
        splits.are_categorical |= node.is_categorical;
        splits.codes.insert(splits.codes.end(), node.codes.begin(), node.codes.end());
        if (!node.is_categorical) splits.thresholds.push_back(node.threshold);
      }
    }
    absl::flat_hash_set<std::string_view> names;
    for (size_t f = 0; f < all.size(); ++f) {
      const ForeignFeature& feature = foreign_.features[f];
      Require(names.insert(feature.name).second, "two features are named '", feature.name, "'");
      forest_.features.push_back(FeatureOf(feature, std::move(all[f]), foreign_));
    }
  }

  void AddTree(size_t index, double sign) {
    ForestTree& tree = forest_.trees.emplace_back();
    int32_t next_child = 1;
    for (const int32_t id : orders_[index]) {
      const ForeignNode& from = foreign_.trees[index].nodes[id];
      ForestNode& node = tree.nodes.emplace_back(ForestNode{.cover = Clamped(from.cover)});
      if (from.feature < 0) {
        node.value = static_cast<float>(sign * from.value);
        Require(std::isfinite(node.value), "a leaf has the value ", from.value);
        continue;
      }
      const ForestFeature& feature = forest_.features[from.feature];
      node.feature = from.feature;
      node.left = std::exchange(next_child, next_child + 2);
      node.missing_goes_right = from.missing_goes_right;
      node.gain = Clamped(from.gain);
      if (feature.is_categorical) {
        node.set = static_cast<int32_t>(tree.sets.size());
        tree.sets.push_back(SetOf(from, feature, foreign_.features[from.feature].zero_is_missing));
        set_words_ += tree.sets.back().words.size();
        if (set_words_ > kMaxSetWords)
          throw StatusError(ResourceExhausted("its splits of categories take over 256 MiB"));
      } else if (foreign_.compares_doubles) {
        node.threshold = static_cast<float>(std::ranges::lower_bound(feature.cuts, from.threshold) -
                                            feature.cuts.begin());
      } else {
        node.threshold = static_cast<float>(from.threshold);
      }
    }
  }

  const ForeignForest& foreign_;
  std::vector<std::vector<int32_t>> orders_;
  StoredForest forest_;
  size_t set_words_ = 0;
};

}  // namespace

StoredForest ToStoredForest(const ForeignForest& foreign) { return Converter(foreign).Run(); }

int32_t WholeNumber(double number, int64_t least, int64_t limit, std::string_view what) {
  Require(number >= static_cast<double>(least) && number < static_cast<double>(limit) &&
              number == std::floor(number),
          what, " has ", number, ", where a whole number from ", least, " to ", limit - 1,
          " belongs");
  return static_cast<int32_t>(number);
}

double NumberIn(std::string_view text, std::string_view what) {
  double number = 0;
  Require(absl::SimpleAtod(text, &number), what, " has '", text.substr(0, 40),
          "', which is not a number");
  return number;
}

std::vector<std::string> CategoryNames(const Document& list) {
  if (!list.items.empty() && !list.numbers.empty())
    Refuse("a model with both texts and numbers among a feature's categories");
  std::vector<std::string> names;
  names.reserve(list.items.size() + list.numbers.size());
  for (const Document& item : list.items) names.push_back(item.text);
  for (const double number : list.numbers) {
    if (!(std::abs(number) < 0x1p53))
      Refuse("a model with the category ", number, ", which is not below 2^53");
    char text[400];
    const auto end = std::to_chars(text, std::end(text), number, std::chars_format::fixed);
    names.emplace_back(list.has_booleans ? (number == 0 ? "False" : "True")
                                         : std::string_view(text, end.ptr));
  }
  return names;
}

}  // namespace runnel::trees
