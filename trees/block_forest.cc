#include "runnel/trees/block_forest.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "runnel/core/base/arithmetic.h"
#include "runnel/trees/ordered_bits.h"

namespace runnel::trees {
namespace {

// A row's step down a tree takes about as long as so many choices do for each row.
constexpr double kChoicesPerStep = 20;
// With more, fetching each row's word is faster than trying them all.
constexpr int kMostPlanes = 8;

int WordsOf(const ForestFeature& feature) {
  return static_cast<int>(feature.categories.size() / 32 + 1);
}

float Walk(const ForestTree& tree, const FeatureColumns& columns, int64_t row) {
  const ForestNode* node = tree.nodes.data();
  while (!node->is_leaf()) node = &tree.nodes[ChildOf(tree, *node, columns, row)];
  return node->value;
}

}  // namespace

struct BlockForest::Workspace {
  BlockStack stack;
  // For each feature.
  std::vector<const void*> inputs;
  std::vector<std::vector<uint32_t>> planes;
  // These have kBlockRows for each plane of keys, and for each logit.
  std::vector<uint32_t> keys;
  std::vector<float> sums;
};

BlockForest::BlockForest(const StoredForest& forest) : forest_(forest) {
  std::set<int> categorical;
  for (const ForestTree& tree : forest.trees) {
    std::vector<Choice>& choices = choices_.emplace_back();
    std::optional<LevelWalk>& walk = walks_.emplace_back();
    const Depths depths(tree);
    if (depths.greatest == 0) continue;
    const size_t splits = tree.nodes.size() / 2;
    if (depths.greatest <= kMaxTreeDepth &&
        static_cast<double>(splits) <= kChoicesPerStep * depths.mean) {
      Emit(tree, tree.nodes[0], 0, choices);
    } else {
      walk.emplace(tree, forest.features, walked_);
    }
    for (const Choice& choice : choices) {
      if (choice.set != nullptr) categorical.insert(choice.feature);
    }
  }
  categorical_.assign(categorical.begin(), categorical.end());
}

void BlockForest::Emit(const ForestTree& tree, const ForestNode& node, int slot,
                       std::vector<Choice>& choices) const {
  const ForestNode& left = tree.nodes[node.left];
  const ForestNode& right = tree.nodes[node.left + 1];
  if (!left.is_leaf()) Emit(tree, left, slot, choices);
  if (!right.is_leaf()) Emit(tree, right, left.is_leaf() ? slot : slot + 1, choices);
  const int words = WordsOf(forest_.features[node.feature]);
  const Choice::Test in_set = words > kMostPlanes ? Choice::kInLargeSet : Choice::kInSet;
  choices.push_back({.test = node.set >= 0             ? in_set
                             : node.missing_goes_right ? Choice::kAboveOrMissing
                                                       : Choice::kAbove,
                     .left_is_leaf = left.is_leaf(),
                     .right_is_leaf = right.is_leaf(),
                     .slot = static_cast<uint8_t>(slot),
                     .feature = node.feature,
                     .threshold = node.threshold,
                     .left = left.value,
                     .right = right.value,
                     .words = words,
                     .set = node.set >= 0 ? tree.sets[node.set].words.data() : nullptr});
}

void BlockForest::FillInputs(const FeatureColumns& columns, int64_t first, int64_t rows,
                             Workspace& workspace) const {
  for (size_t f = 0; f < columns.size(); ++f)
    workspace.inputs[f] = columns[f].values.data() + first;
  for (const int f : categorical_) {
    std::vector<uint32_t>& planes = workspace.planes[f];
    const int words = WordsOf(forest_.features[f]);
    planes.assign((words > kMostPlanes ? 1 : words) * kBlockRows, 0);
    for (int64_t row = 0; row < rows; ++row) {
      const int bit = columns[f].BitAt(first + row);
      if (words > kMostPlanes) {
        planes[row] = bit;
      } else {
        planes[bit / 32 * kBlockRows + row] = 1U << bit % 32;
      }
    }
    workspace.inputs[f] = planes.data();
  }
}

void BlockForest::FillKeys(const FeatureColumns& columns, int64_t first, int64_t rows,
                           Workspace& workspace) const {
  for (const auto& [plane, place] : walked_) {
    const FeatureColumn& column = columns[plane.feature];
    uint32_t* const keys = &workspace.keys[place * kBlockRows];
    if (forest_.features[plane.feature].is_categorical) {
      for (int64_t row = 0; row < rows; ++row) {
        const uint32_t bit = column.BitAt(first + row);
        keys[row] = plane.is_second_form ? 1U << bit : bit;
      }
      continue;
    }
    const float* const values = &column.values[first];
    const uint32_t missing = plane.is_second_form ? UINT32_MAX : 0;
#pragma GCC ivdep  // NOLINT(clang-diagnostic-unknown-pragmas)
    for (int64_t row = 0; row < rows; ++row) {
      const uint32_t key = OrderedBits(values[row]);
      keys[row] = std::isnan(values[row]) ? missing : key;
    }
  }
}

void BlockForest::PredictBlock(const FeatureColumns& columns, int64_t first, int64_t rows,
                               Workspace& workspace) const {
  if (rows >= kRowMultiple) FillInputs(columns, first, rows, workspace);
  FillKeys(columns, first, rows, workspace);
  const int64_t logits = forest_.logits();
  for (int64_t k = 0; k < logits; ++k)
    std::fill_n(&workspace.sums[k * kBlockRows], rows, forest_.bias[k]);
  for (size_t t = 0; t < choices_.size(); ++t) {
    float* const sums = &workspace.sums[t % logits * kBlockRows];
    if (const std::optional<LevelWalk>& walk = walks_[t]) {
      walk->AddValues(workspace.keys.data(), static_cast<int>(rows), sums);
      continue;
    }
    const int64_t at_once = choices_[t].empty() ? 0 : rows / kRowMultiple * kRowMultiple;
    if (at_once > 0)
      ApplyChoices(choices_[t], workspace.inputs.data(), at_once, workspace.stack, sums);
    for (int64_t row = at_once; row < rows; ++row)
      sums[row] += Walk(forest_.trees[t], columns, first + row);
  }
}

void BlockForest::Predict(const FeatureColumns& columns, int64_t rows, ThreadShare& threads,
                          Destination to) const {
  const int64_t cost = kBlockRows * 16 * (std::ssize(choices_) + 1);
  // Blocks are taken one by one, so a thread that starts late holds nobody up.
  std::atomic<int64_t> next = 0;
  threads.Run(threads.TasksFor(CeilDiv(rows, kBlockRows), cost), [&](int /*task*/) {
    Workspace workspace;
    workspace.inputs.resize(columns.size());
    workspace.planes.resize(columns.size());
    workspace.keys.resize(walked_.size() * kBlockRows);
    workspace.sums.resize(forest_.logits() * kBlockRows);
    for (int64_t first = kBlockRows * next++; first < rows; first = kBlockRows * next++) {
      const int64_t count = std::min(kBlockRows, rows - first);
      PredictBlock(columns, first, count, workspace);
      for (int64_t k = 0; k < forest_.logits(); ++k) {
        for (int64_t row = 0; row < count; ++row)
          to.logits[(first + row) * to.row_stride + k * to.logit_stride] =
              workspace.sums[k * kBlockRows + row];
      }
    }
  });
}

}  // namespace runnel::trees
