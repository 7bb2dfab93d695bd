// Exact SHAP values, as TreeSHAP defines them: where a feature is left out, a row goes both ways at
// its splits, in the shares that the training rows did.
//
// Along the path to a leaf of value v, let z be the product of those shares for a feature, and o be
// 1 if the row follows all its splits and 0 if not. Shapley's weights are Beta integrals, so the
// leaf gives feature i
//
//     v (o_i - z_i) ∫ ∏_{j ≠ i} f_j(t) dt,  from 0 to 1,  where f_j(t) = z_j (1 - t) + o_j t.
//
// Gauss-Legendre quadrature is exact for that polynomial. So one pass over a tree carries the
// product down at a few points, and the leaves' sum back up, in time linear in the depth.

#include <cmath>
#include <map>
#include <numbers>

#include "runnel/core/base/errors.h"
#include "runnel/trees/model_state.h"

namespace runnel::trees {
namespace {

// On [0, 1], and exact below the degree 2 * count.
struct Quadrature {
  explicit Quadrature(int count) {
    for (int i = 0; i < count; ++i) {
      // Newton's method finds a root of the Legendre polynomial.
      double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
      double slope = 1;
      for (int iteration = 0; iteration < 6; ++iteration) {
        double value = 1;
        double previous = 0;
        for (int n = 1; n <= count; ++n)
          previous = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * previous) / n);
        slope = count * (x * value - previous) / (x * x - 1);
        x -= value / slope;
      }
      points.push_back((1 + x) / 2);
      weights.push_back(1 / ((1 - x * x) * slope * slope));
    }
  }

  std::vector<double> points;
  std::vector<double> weights;
};

// Of a split's training rows.
double RightShare(const ForestTree& tree, const ForestNode& node) {
  const ForestNode& left = tree.nodes[node.left];
  const ForestNode& right = tree.nodes[node.left + 1];
  const double total = double{left.cover} + right.cover;
  if (total > 0) return right.cover / total;
  // A tree of Release 1 has no covers. But a split's value is nearly its children's weighted mean.
  const double share = (double{node.value} - left.value) / (double{right.value} - left.value);
  return std::isnan(share) ? 0.5 : std::clamp(share, 0.0, 1.0);
}

// What all rows share.
struct TreeSummary {
  TreeSummary(const ForestTree& tree, size_t features, std::map<int, Quadrature>& quadratures)
      : right_shares(tree.nodes.size()), depth(Depths(tree).greatest) {
    std::vector<double> reached(tree.nodes.size(), 1);
    for (size_t id = 0; id < reached.size(); ++id) {
      const ForestNode& node = tree.nodes[id];
      if (node.is_leaf()) {
        mean += reached[id] * node.value;
        continue;
      }
      right_shares[id] = RightShare(tree, node);
      reached[node.left] = reached[id] * (1 - right_shares[id]);
      reached[node.left + 1] = reached[id] * right_shares[id];
    }
    const int count = (static_cast<int>(std::min<size_t>(depth, features)) + 1) / 2;
    quadrature = &quadratures.try_emplace(count, count).first->second;
  }

  std::vector<double> right_shares;
  int depth;
  double mean = 0;
  const Quadrature* quadrature;
};

class Explainer {
 public:
  explicit Explainer(const FeatureColumns& columns) : columns_(columns), paths_(columns.size()) {}

  // Adds to `values`, which has one for each feature.
  void Add(const ForestTree& tree, const TreeSummary& summary, int64_t row, double* values) {
    if (summary.depth == 0) return;
    tree_ = &tree;
    summary_ = &summary;
    row_ = row;
    values_ = values;
    const std::vector<double>& weights = summary.quadrature->weights;
    stack_.resize(std::max(stack_.size(), 2 * weights.size() * (summary.depth + 1)));
    std::ranges::copy(weights, stack_.begin());
    Visit(0, stack_.data());
  }

 private:
  // A feature's z and o, so far.
  struct Path {
    double share = 1;
    bool is_followed = true;
  };

  // `product` has the weighted product of the factors at each point. This puts after it the sum of
  // the leaves' values times their products, and what follows that is for the children.
  void Visit(int32_t id, double* product) {
    const std::span<const double> points = summary_->quadrature->points;
    const size_t count = points.size();
    double* const sum = product + count;
    const ForestNode& node = tree_->nodes[id];
    if (node.is_leaf()) {
      for (size_t i = 0; i < count; ++i) sum[i] = node.value * product[i];
      return;
    }
    std::fill_n(sum, count, 0);
    double* const child_product = sum + count;
    const double* const child_sum = child_product + count;
    const Path before = paths_[node.feature];
    const int32_t taken = before.is_followed ? ChildOf(*tree_, node, columns_, row_) : -1;
    for (const int32_t child : {node.left, node.left + 1}) {
      const double right_share = summary_->right_shares[id];
      const double share = child == node.left ? 1 - right_share : right_share;
      const Path after = paths_[node.feature] = {before.share * share, child == taken};
      // The new factor replaces the feature's earlier one. If the row has left the path before,
      // their ratio is the share.
      for (size_t i = 0; i < count; ++i) {
        child_product[i] =
            product[i] *
            (before.is_followed ? Factor(after, points[i]) / Factor(before, points[i]) : share);
      }
      Visit(child, child_product);
      for (size_t i = 0; i < count; ++i) sum[i] += child_sum[i];
      if (!before.is_followed) continue;
      // So does its credit, for the leaves below.
      double credit = 0;
      for (size_t i = 0; i < count; ++i)
        credit += child_sum[i] * (Credit(after, points[i]) - Credit(before, points[i]));
      values_[node.feature] += credit;
    }
    paths_[node.feature] = before;
  }

  static double Factor(Path path, double t) {
    return path.share * (1 - t) + (path.is_followed ? t : 0);
  }

  // (o - z) / f(t).
  static double Credit(Path path, double t) {
    return path.is_followed ? (1 - path.share) / Factor(path, t) : 1 / (t - 1);
  }

  const FeatureColumns& columns_;
  std::vector<Path> paths_;
  std::vector<double> stack_;
  const ForestTree* tree_ = nullptr;
  const TreeSummary* summary_ = nullptr;
  int64_t row_ = 0;
  double* values_ = nullptr;
};

}  // namespace

StatusOr<Tensor> TreeModel::Explain(const Table& table, int threads) const {
  const StoredForest& forest = state_->forest;
  RUNNEL_RETURN_IF_ERROR(CheckThreads(threads));
  RUNNEL_ASSIGN_OR_RETURN(const FeatureColumns columns,
                          MatchFeatures(table, forest.features, state_->is_used, threads));
  const int64_t width = std::ssize(columns) + 1;
  RUNNEL_ASSIGN_OR_RETURN(Tensor contributions,
                          Tensor::Zeros(DType::kFloat, {table.rows(), logits(), width}));
  const std::span<float> all = *contributions.mutable_values<float>();

  std::map<int, Quadrature> quadratures;
  std::vector<TreeSummary> summaries;
  summaries.reserve(forest.trees.size());
  std::vector<double> means(forest.bias.begin(), forest.bias.end());
  int64_t nodes = 0;
  for (size_t t = 0; t < forest.trees.size(); ++t) {
    means[t % means.size()] +=
        summaries.emplace_back(forest.trees[t], columns.size(), quadratures).mean;
    nodes += std::ssize(forest.trees[t].nodes);
  }
  ThreadShare(threads).ParallelFor(table.rows(), 100 * nodes, [&](int64_t begin, int64_t end) {
    Explainer explainer(columns);
    std::vector<double> sums;
    for (int64_t row = begin; row < end; ++row) {
      sums.assign(logits() * width, 0);
      for (int64_t k = 0; k < logits(); ++k) sums[(k + 1) * width - 1] = forest.offset + means[k];
      for (size_t t = 0; t < summaries.size(); ++t)
        explainer.Add(forest.trees[t], summaries[t], row, &sums[t % means.size() * width]);
      std::ranges::copy(sums, &all[row * std::ssize(sums)]);
    }
  });
  return contributions;
}

}  // namespace runnel::trees
