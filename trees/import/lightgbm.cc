// Reads what LightGBM's save_model writes: blocks of "key=value" lines, and then its parameters.

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "runnel/core/base/function_ref.h"
#include "runnel/trees/import/foreign_forest.h"

namespace runnel::trees {
namespace {

using Words = std::vector<std::string_view>;

// The header, or a tree.
class Block {
 public:
  void Add(std::string_view line) {
    const size_t equals = std::min(line.find('='), line.size());
    values_[line.substr(0, equals)] = line.substr(std::min(equals + 1, line.size()));
  }

  bool Has(std::string_view key) const { return values_.contains(key); }

  std::string_view Text(std::string_view key) const {
    Require(Has(key), "'", key, "' is missing");
    return values_.at(key);
  }

  Words WordsOf(std::string_view key) const {
    return absl::StrSplit(Text(key), ' ', absl::SkipEmpty());
  }

  int32_t Whole(std::string_view key, int64_t least, int64_t limit) const {
    return WholeNumber(NumberIn(Text(key), key), least, limit, key);
  }

  std::vector<double> Numbers(std::string_view key, size_t count) const {
    std::vector<double> numbers;
    for (const std::string_view word : WordsOf(key)) numbers.push_back(NumberIn(word, key));
    Require(numbers.size() == count, key, " has ", numbers.size(), " numbers, not ", count);
    return numbers;
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

// Returns what the leaves are multiplied by to give logits.
double ReadObjective(const Block& header, ForeignForest& forest) {
  const Words words = header.Has("objective") ? header.WordsOf("objective") : Words{"custom"};
  const std::string_view name = words.empty() ? "" : words[0];
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  const bool has_many = is_among({"multiclass", "multiclassova"});
  forest.classifies = has_many || name == "binary";
  if (is_among({"poisson", "gamma", "tweedie"})) forest.link = Link::kExp;
  if (is_among({"cross_entropy", "xentropy", "multiclassova"})) forest.link = Link::kSigmoid;
  const bool is_known = forest.classifies || forest.link != Link::kIdentity ||
                        is_among({"regression", "regression_l1", "huber", "fair", "quantile",
                                  "mape", "lambdarank", "rank_xendcg", "custom"});
  if (!is_known) Refuse("LightGBM's objective '", name, "'");
  if (std::ranges::count(words, "sqrt") > 0) Refuse("a LightGBM model with reg_sqrt");
  forest.bias.resize(header.Whole("num_tree_per_iteration", has_many ? 2 : 1, kMaxClasses + 1));
  if (!has_many && forest.bias.size() > 1)
    Refuse("LightGBM's objective '", name, "' with several outputs");
  for (std::string_view word : words) {
    if (absl::ConsumePrefix(&word, "sigmoid:")) return NumberIn(word, "sigmoid");
  }
  return 1;
}

// Reads the trees, and then settles which features take 0 for a missing value.
class TreeReader {
 public:
  explicit TreeReader(ForeignForest& forest)
      : forest_(forest), tells_zero_from_nan_(forest.features.size()) {}

  // The splits come first, and then the leaves.
  void Add(const Block& block) {
    if (block.Has("is_linear") && block.Text("is_linear") != "0") Refuse("LightGBM's linear trees");
    const int32_t leaves = block.Whole("num_leaves", 1, 1 << 30);
    const std::vector<double> values = block.Numbers("leaf_value", leaves);
    ForeignTree tree = {static_cast<int>(forest_.trees.size() % forest_.bias.size())};
    if (leaves > 1) tree.nodes = ReadSplits(block, leaves - 1);
    const std::vector<double> counts = leaves > 1 ? block.Numbers("leaf_count", leaves) : values;
    for (int32_t i = 0; i < leaves; ++i)
      tree.nodes.push_back({.value = values[i], .cover = leaves > 1 ? counts[i] : 1});
    forest_.trees.push_back(std::move(tree));
  }

  void Finish() const {
    for (size_t f = 0; f < forest_.features.size(); ++f) {
      if (!forest_.features[f].zero_is_missing || !tells_zero_from_nan_[f]) continue;
      Refuse("a model in which only some trees take 0 in '", forest_.features[f].name,
             "' for a missing value");
    }
  }

 private:
  enum Missing { kNone, kZero, kNan };

  std::vector<ForeignNode> ReadSplits(const Block& block, int32_t count) {
    const std::vector<double> features = block.Numbers("split_feature", count);
    const std::vector<double> thresholds = block.Numbers("threshold", count);
    const std::vector<double> types = block.Numbers("decision_type", count);
    const std::vector<double> lefts = block.Numbers("left_child", count);
    const std::vector<double> rights = block.Numbers("right_child", count);
    const std::vector<double> gains = block.Numbers("split_gain", count);
    const std::vector<double> covers = block.Numbers("internal_count", count);
    std::vector<std::vector<int32_t>> sets = ReadSets(block, count);
    const auto child = [&](double number) {
      const int32_t id = WholeNumber(number, -count - 1, count, "a list of children");
      return id < 0 ? count + ~id : id;
    };
    std::vector<ForeignNode> nodes(count);
    for (int32_t i = 0; i < count; ++i) {
      ForeignNode& node = nodes[i];
      node = {.feature = WholeNumber(features[i], 0, std::ssize(forest_.features), "split_feature"),
              .left = child(lefts[i]),
              .right = child(rights[i]),
              .threshold = thresholds[i],
              .gain = gains[i],
              .cover = covers[i]};
      // Bit 0 marks a categorical split, and bit 1 a default of left. The rest is a Missing.
      const int32_t type = WholeNumber(types[i], 0, 12, "decision_type");
      if ((type & 1) != 0) {
        node.is_categorical = true;
        std::vector<int32_t>& set =
            sets[WholeNumber(thresholds[i], 0, std::ssize(sets), "a categorical threshold")];
        Require(!set.empty(), "a split's set of categories is empty, or another's");
        node.codes = std::exchange(set, {});
        // Its set goes left.
        std::swap(node.left, node.right);
        continue;
      }
      const bool zero_goes_right = 0 > node.threshold;
      const int missing = type >> 2;
      node.missing_goes_right = missing == kNone ? zero_goes_right : (type & 2) == 0;
      if (missing == kZero) forest_.features[node.feature].zero_is_missing = true;
      if (missing == kNan && node.missing_goes_right != zero_goes_right)
        tells_zero_from_nan_[node.feature] = true;
    }
    return nodes;
  }

  static std::vector<std::vector<int32_t>> ReadSets(const Block& block, int32_t splits) {
    std::vector<std::vector<int32_t>> sets(block.Whole("num_cat", 0, splits + 1));
    if (sets.empty()) return sets;
    const std::vector<double> bounds = block.Numbers("cat_boundaries", sets.size() + 1);
    const int32_t size = WholeNumber(bounds.back(), 0, INT32_MAX, "cat_boundaries");
    const std::vector<double> words = block.Numbers("cat_threshold", size);
    for (size_t i = 0; i < sets.size(); ++i) {
      const int32_t begin = WholeNumber(bounds[i], 0, size + 1, "cat_boundaries");
      const int32_t end = WholeNumber(bounds[i + 1], begin, size + 1, "cat_boundaries");
      if (end - begin > kCodeLimit / 32) Refuse("a model with codes of 2^24 or more");
      for (int32_t j = begin; j < end; ++j) {
        Require(words[j] >= 0 && words[j] <= UINT32_MAX, "cat_threshold has ", words[j]);
        for (auto word = static_cast<uint32_t>(words[j]); word != 0; word &= word - 1)
          sets[i].push_back(32 * (j - begin) + std::countr_zero(word));
      }
    }
    return sets;
  }

  ForeignForest& forest_;
  std::vector<bool> tells_zero_from_nan_;
};

// What the header tells of a feature: "[least:greatest]", its codes between colons, or "none".
struct Range {
  bool is_categorical;
  double least = INFINITY;
  double greatest = -INFINITY;
};

std::vector<Range> ReadRanges(const Block& header, std::string_view categorical, size_t count) {
  std::vector<Range> ranges;
  for (std::string_view info : header.WordsOf("feature_infos")) {
    Range& range = ranges.emplace_back(Range{info != "none" && !absl::ConsumePrefix(&info, "[")});
    if (info == "none") continue;
    for (const std::string_view word : absl::StrSplit(absl::StripSuffix(info, "]"), ':')) {
      const double value = NumberIn(word, "feature_infos");
      range = {range.is_categorical, std::min(range.least, value), std::max(range.greatest, value)};
    }
  }
  Require(ranges.size() == count, "feature_infos does not have an entry for each feature");
  for (const std::string_view word : absl::StrSplit(categorical, ',')) {
    if (size_t f = 0; absl::SimpleAtoi(word, &f) && f < count) ranges[f].is_categorical = true;
  }
  return ranges;
}

// For each list, the feature that it belongs to. Empty unless there is just one way, which is so if
// the earliest features that fit are also the latest.
std::vector<size_t> OnlyAssignment(size_t lists, size_t features,
                                   FunctionRef<bool(size_t list, size_t feature)> fits) {
  std::vector<size_t> earliest;
  for (size_t f = 0; f < features && earliest.size() < lists; ++f) {
    if (fits(earliest.size(), f)) earliest.push_back(f);
  }
  if (earliest.size() < lists) return {};
  for (size_t f = features - 1; lists > 0; --f) {
    if (!fits(lists - 1, f)) continue;
    if (earliest[--lists] != f) return {};
  }
  return earliest;
}

// The file lists the categories of pandas's categorical columns in order, but does not say which
// columns those were. Usually they are just the categorical features. But ordered ones are split as
// numbers, and a column of integers may have been declared categorical.
void AssignCategories(const Document& lists, const std::vector<Range>& ranges,
                      std::vector<ForeignFeature>& features) {
  std::vector<std::vector<std::string>> names(lists.items.size());
  std::ranges::transform(lists.items, names.begin(), CategoryNames);
  const auto categorical = std::ranges::count(ranges, true, &Range::is_categorical);
  const bool has_ordered = std::ssize(names) > categorical;
  std::vector<size_t> owners;
  // LightGBM drops rare categories, so a feature's greatest code may be less than its list's.
  for (const bool may_be_less : {true, false}) {
    if (!owners.empty()) break;
    owners = OnlyAssignment(names.size(), ranges.size(), [&](size_t list, size_t f) {
      const Range& range = ranges[f];
      const double last = static_cast<double>(names[list].size()) - 1;
      if (range.is_categorical)
        return may_be_less ? range.greatest <= last : range.greatest == last;
      return has_ordered && range.least == 0 && range.greatest == last;
    });
  }
  const auto is_categorical = [&](size_t f) { return ranges[f].is_categorical; };
  if (owners.size() < names.size() ||
      (has_ordered && std::ranges::count_if(owners, is_categorical) < categorical)) {
    Refuse(
        "a model whose file leaves open which features its pandas_categorical belong to; remove "
        "that line, and give the categories' codes");
  }
  for (size_t list = 0; list < names.size(); ++list)
    features[owners[list]].categories = std::move(names[list]);
}

// LightGBM adds the labels' mean to the leaves. Far from 0, a float would blur them.
void MoveMeansToOffset(ForeignForest& forest) {
  for (ForeignTree& tree : forest.trees) {
    const auto leaves = std::span(tree.nodes).subspan(tree.nodes.size() / 2);
    const auto [least, greatest] = std::ranges::minmax(leaves, {}, &ForeignNode::value);
    const double spread = greatest.value - least.value;
    if (!(spread > 0 && std::abs(least.value) > 1024 * spread)) continue;
    forest.offset += least.value;
    for (ForeignNode& leaf : leaves) leaf.value -= least.value;
  }
}

class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  bool empty() const { return rest_.empty(); }

  std::string_view Next() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    return absl::StripTrailingAsciiWhitespace(line);
  }

  // Fills the block, and returns whether a tree follows it.
  bool Read(Block& block) {
    while (!empty()) {
      const std::string_view line = Next();
      if (line.starts_with("Tree=") || line == "end of trees") return line[0] == 'T';
      block.Add(line);
    }
    throw StatusError(DataLoss("it ends before its last tree does"));
  }

 private:
  std::string_view rest_;
};

}  // namespace

ForeignForest ReadLightgbm(std::string_view text) {
  ForeignForest forest = {.is_unnamed = true, .compares_doubles = true};
  Lines lines(text);
  Block header;
  bool has_more = lines.Read(header);
  double scale = ReadObjective(header, forest);
  const size_t count = header.Whole("max_feature_idx", 0, kMaxForeignFeatures) + 1;
  const Words names = header.WordsOf("feature_names");
  Require(names.size() == count, "feature_names does not have an entry for each feature");
  for (const std::string_view name : names) {
    forest.is_unnamed &= name == absl::StrCat("Column_", forest.features.size());
    forest.features.push_back({std::string(name)});
  }

  TreeReader reader(forest);
  while (has_more) {
    Block block;
    has_more = lines.Read(block);
    reader.Add(block);
  }
  reader.Finish();
  if (header.Has("average_output") && !forest.trees.empty())
    scale *= static_cast<double>(forest.bias.size()) / static_cast<double>(forest.trees.size());
  for (ForeignTree& tree : forest.trees) {
    for (ForeignNode& node : tree.nodes) node.value *= scale;
  }
  if (!forest.classifies && forest.link == Link::kIdentity) MoveMeansToOffset(forest);

  std::string_view categorical;
  bool is_whole = false;
  while (!lines.empty()) {
    std::string_view line = lines.Next();
    is_whole |= line == "end of parameters";
    if (absl::ConsumePrefix(&line, "[categorical_feature: ")) {
      categorical = absl::StripSuffix(line, "]");
    } else if (absl::ConsumePrefix(&line, "pandas_categorical:")) {
      AssignCategories(Document::OfJson(line), ReadRanges(header, categorical, count),
                       forest.features);
      return forest;
    }
  }
  Require(is_whole, "it ends before its parameters do");
  return forest;
}

}  // namespace runnel::trees
