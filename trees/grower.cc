#include "runnel/trees/grower.h"

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory.h"
#include "runnel/trees/chance.h"

namespace runnel::trees {
namespace {

// Sums of floats are taken over blocks of a fixed size, so that threads do not change them.
constexpr int64_t kBlockRows = 4096;
// With fewer, summing rows apart saves less than merging the histograms costs.
constexpr int64_t kLeastRowsToShare = 2048;

// The power of two that brings `total` to between 2^29 and 2^30. Rounding adds less than as much
// again.
double UnitsFor(double total) {
  return total > 0 ? std::ldexp(1.0, std::min(29 - std::ilogb(total), 100)) : 1;
}

// With few panels, threads share a node's rows, and otherwise its panels.
bool HasFewPanels(const BinnedTable& table, int shards) {
  return std::ssize(table.panels) < int64_t{3} * shards;
}

Objective From(Objective objective, int64_t row) {
  for (const float** array : {&objective.logits, &objective.labels, &objective.weights,
                              &objective.normalizers, &objective.gradients, &objective.hessians}) {
    if (*array != nullptr) *array += row;
  }
  return objective;
}

}  // namespace

struct Grower::Node {
  int32_t id;
  NodeRows rows;
  Sums total;
  SplitFinder finder;
  Histogram* histogram = nullptr;
  // If the leaves are fitted to residuals. The finder has the bounds of the Newton steps.
  Bounds bounds = {};
  Split split = {};
};

Grower::Grower(const BinnedTable& table, const GrowthSettings& settings, int threads)
    : table_(table),
      settings_(settings),
      threads_(threads),
      lists_(table, threads_),
      memory_(*AllocateAligned((table.training_rows + kSlack) * int64_t{sizeof(Sums)})) {
  for (int level = 0; level < settings.depth; ++level) by_level_.emplace_back(table);
  for (int shard = 1; shard < lists_.num_shards() && HasFewPanels(table, lists_.num_shards());
       ++shard)
    by_shard_.emplace_back(table);
}

Status Grower::Differentiate(const Objective& objective, uint64_t seed) {
  const TrainingLoops& loops = GetTrainingLoops();
  std::vector<Magnitudes> magnitudes(CeilDiv(table_.training_rows, kBlockRows));
  const auto for_each_block = [&](FunctionRef<void(int64_t first, int64_t rows)> task) {
    threads_.ParallelFor(std::ssize(magnitudes), 8 * kBlockRows, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * kBlockRows; first < end * kBlockRows; first += kBlockRows)
        task(first, std::min(kBlockRows, table_.training_rows - first));
    });
  };
  for_each_block([&](int64_t first, int64_t rows) {
    magnitudes[first / kBlockRows] =
        loops.differentiate(From(objective, first), rows, &derivatives_[first]);
  });
  Magnitudes total = {};
  for (const Magnitudes& block : magnitudes)
    total = {total.gradient + block.gradient, total.hessian + block.hessian};
  if (!std::isfinite(total.gradient + total.hessian))
    return FailedPrecondition("training has diverged; lower the learning rate");
  units_ = {UnitsFor(total.gradient), UnitsFor(total.hessian)};
  for_each_block([&](int64_t first, int64_t rows) {
    loops.quantize(&derivatives_[first], rows, units_, static_cast<uint32_t>(2 * (seed + first)));
  });
  return OkStatus();
}

void Grower::DrawFeatures(uint64_t seed) {
  const size_t count = table_.features.size();
  const auto wanted = static_cast<size_t>(
      std::max(1.0, std::round(settings_.column_share * static_cast<double>(count))));
  is_drawn_.assign(count, true);
  for (size_t i = 0, drawn = 0; i < count && wanted < count; ++i) {
    is_drawn_[i] = MixSeeds(seed, i) % (count - i) < wanted - drawn;
    drawn += is_drawn_[i] ? 1 : 0;
  }
}

// Fills the histogram of `summed` from its rows, and takes that from the histogram of `remainder`.
void Grower::FindSplits(Node& summed, Node* remainder) {
  Histogram& histogram = *summed.histogram;
  const bool shares_rows = !by_shard_.empty() && summed.rows.count_fitted() >= kLeastRowsToShare;
  if (shares_rows) {
    threads_.Run(lists_.num_shards(), [&](int shard) {
      Histogram& part = shard == 0 ? histogram : by_shard_[shard - 1];
      for (const Panel& panel : table_.panels) {
        part.Clear(panel);
        part.AddRows(panel, summed.rows.shards[shard].fitted, derivatives_);
      }
    });
  }

  std::vector<std::array<Split, 2>> bests(table_.panels.size());
  threads_.Run(static_cast<int>(bests.size()), [&](int index) {
    const Panel& panel = table_.panels[index];
    if (!shares_rows) {
      histogram.Clear(panel);
      for (const NodeRows::Shard& shard : summed.rows.shards)
        histogram.AddRows(panel, shard.fitted, derivatives_);
    }
    std::array<Split, 2> best;
    for (int f = panel.first_feature; f < panel.first_feature + panel.width; ++f) {
      if (!is_drawn_[f]) continue;
      for (size_t i = 0; shares_rows && i < by_shard_.size(); ++i) histogram.Add(by_shard_[i], f);
      if (summed.finder.may_split())
        summed.finder.Consider(f, table_.features[f], histogram.of(f), best[0]);
      if (remainder == nullptr || !remainder->finder.may_split()) continue;
      remainder->histogram->Subtract(histogram, f);
      remainder->finder.Consider(f, table_.features[f], remainder->histogram->of(f), best[1]);
    }
    bests[index] = std::move(best);
  });
  for (auto& [first, second] : bests) {
    if (first.score > summed.split.score) summed.split = std::move(first);
    if (remainder != nullptr && second.score > remainder->split.score)
      remainder->split = std::move(second);
  }
}

void Grower::AddLeaf(const SplitFinder& finder, Sums sums) {
  tree_.nodes.push_back(
      {.value = static_cast<float>(settings_.learning_rate * finder.NewtonStep(sums)),
       .cover = static_cast<float>(HessianOf(sums) / units_.hessian)});
}

// Adds the node's two children to the tree.
Sides Grower::RecordSplit(const Node& node) {
  const Split& split = node.split;
  const BinnedFeature& feature = table_.features[split.feature];
  ForestNode& stored = tree_.nodes[node.id];
  stored.feature = split.feature;
  stored.left = static_cast<int32_t>(tree_.nodes.size());
  stored.gain = static_cast<float>(std::min<double>(node.finder.Gain(split), FLT_MAX));
  stored.missing_goes_right = split.missing_goes_right;
  Sides sides = {stored.missing_goes_right};
  if (feature.is_categorical) {
    stored.set = static_cast<int32_t>(tree_.sets.size());
    tree_.sets.push_back(split.right_bins);
    // A wide feature's rows go by their marks.
    if (feature.is_wide()) sides = {0, 1};
    for (int bin = 1; bin < feature.count && !feature.is_wide(); ++bin)
      sides[bin] = split.right_bins.contains(bin) ? 1 : 0;
  } else {
    stored.threshold = feature.tops[split.last_left_bin - 1];
    std::fill(sides.begin() + split.last_left_bin + 1, sides.end(), 1);
  }
  for (const Sums side : {split.left, node.total - split.left}) AddLeaf(node.finder, side);
  return sides;
}

double Grower::QuantileOfResiduals(const Node& node) {
  for (const NodeRows::Shard& shard : node.rows.shards) {
    for (const int32_t row : shard.fitted)
      residuals_.Add(objective_.labels[row] - logits_[row],
                     objective_.weights == nullptr ? 1 : objective_.weights[row]);
  }
  return node.bounds.Clamp(residuals_.Take(objective_.quantile));
}

void Grower::Expand(const Node& node, int depth) {
  const BinnedFeature& feature = table_.features[std::max(node.split.feature, 0)];
  const uint8_t* column = feature.column.data();
  std::array<float, kMaxBins> values;
  if (!node.split.exists()) {
    float& value = tree_.nodes[node.id].value;
    if (fits_residuals())
      value = static_cast<float>(settings_.learning_rate * QuantileOfResiduals(node));
    values.fill(value);
    return lists_.AddToLogits(node.rows, column, values, logits_);
  }
  const Sides sides = RecordSplit(node);
  if (feature.is_wide())
    column = lists_.Mark(node.rows, feature.wide_column.data(), node.split.right_bins);
  const int32_t left = tree_.nodes[node.id].left;
  const bool is_last = depth + 1 == settings_.depth;
  if (is_last && !fits_residuals()) {
    const float leaves[] = {tree_.nodes[left].value, tree_.nodes[left + 1].value};
    for (int bin = 0; bin < std::min(feature.count, kMaxBins); ++bin)
      values[bin] = leaves[sides[bin]];
    return lists_.AddToLogits(node.rows, column, values, logits_);
  }

  const std::array<Bounds, 2> steps = node.finder.BoundsBelow(node.split, feature.direction);
  // A node's quantile is between those of its sides.
  const int direction = fits_residuals() ? feature.direction : 0;
  const std::array<Bounds, 2> quantiles =
      node.bounds.Divide(direction, direction != 0 ? QuantileOfResiduals(node) : 0);
  std::array<NodeRows, 2> rows = lists_.Partition(node.rows, column, sides);
  const auto child = [&](int side, Histogram* histogram) {
    const Sums total = side == 0 ? node.split.left : node.total - node.split.left;
    const SplitFinder finder(settings_.penalties, units_, total, rows[side].count_fitted(),
                             steps[side]);
    return Node{left + side, std::move(rows[side]), total, finder, histogram, quantiles[side]};
  };
  const int smaller_side = rows[1].count_fitted() < rows[0].count_fitted() ? 1 : 0;
  Node smaller = child(smaller_side, is_last ? nullptr : &by_level_[depth + 1]);
  Node larger = child(1 - smaller_side, node.histogram);
  if (!is_last && (smaller.finder.may_split() || larger.finder.may_split()))
    FindSplits(smaller, &larger);
  Expand(smaller, depth + 1);
  Expand(larger, depth + 1);
  if (!fits_residuals()) return;
  const float share =
      static_cast<float>(HessianOf(smaller.total)) / static_cast<float>(HessianOf(node.total));
  tree_.nodes[node.id].value =
      std::lerp(tree_.nodes[larger.id].value, tree_.nodes[smaller.id].value, share);
}

StatusOr<ForestTree> Grower::Grow(const Objective& objective, float* logits, uint64_t seed) {
  RUNNEL_RETURN_IF_ERROR(Differentiate(objective, MixSeeds(seed, 0)));
  DrawFeatures(MixSeeds(seed, 1));
  objective_ = objective;
  logits_ = logits;
  const NodeRows rows = lists_.Root(settings_.row_share, MixSeeds(seed, 2));
  std::vector<Sums> totals(rows.shards.size());
  threads_.Run(lists_.num_shards(), [&](int shard) {
    Sums sum = 0;
    for (const int32_t row : rows.shards[shard].fitted) sum += derivatives_[row];
    totals[shard] = sum;
  });
  const Sums total = std::reduce(totals.begin(), totals.end());
  // Far below a count, Newton's step has no limit. So a tree multiplies by e at most.
  Bounds bounds;
  if (objective.kind == Objective::kPoisson) bounds.greatest = 1 / settings_.learning_rate;
  Node root = {0, rows, total,
               SplitFinder(settings_.penalties, units_, total, rows.count_fitted(), bounds),
               by_level_.data()};
  tree_ = {};
  AddLeaf(root.finder, total);
  if (root.finder.may_split()) FindSplits(root, nullptr);
  Expand(root, 0);
  return std::move(tree_);
}

}  // namespace runnel::trees
