#include "runnel/cc/onnx/ops/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runnel/cc/onnx/ops/predictions.h"
#include "runnel/cc/ops/boosted_trees_ops.h"

namespace runnel::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// As a bound, it is less than any number.
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// For a number above minus infinity.
double Previous(double number, DType dtype) {
  if (dtype == DType::kDouble) return std::nextafter(number, -kInfinity);
  return std::nextafter(static_cast<float>(number), -std::numeric_limits<float>::infinity());
}

}  // namespace

Forest::Forest(DType dtype, int64_t splits, int64_t leaves)
    : dtype_(dtype), leaves_(leaves), tests_(splits) {}

void Forest::SetSplit(int64_t index, Split split) {
  using enum NodeMode;
  // Each mode becomes kLeq or kMember. NaN is unequal to anything.
  if (split.mode == kNeq) split.nan_is_true = true;
  const bool is_ordered = split.mode <= kGt && !std::isnan(split.threshold);
  if (split.mode == kNeq || (is_ordered && split.mode >= kGte)) {
    std::swap(split.if_true, split.if_false);
    split.nan_is_true = !split.nan_is_true;
  }
  const bool is_strict = split.mode == kLt || split.mode == kGte;
  if (is_ordered && !(is_strict && split.threshold == -kInfinity)) {
    tests_[index] = {split.feature, split.nan_is_true ? kNan : -kInfinity,
                     is_strict ? Previous(split.threshold, dtype_) : split.threshold, split.if_true,
                     split.if_false};
    return;
  }
  std::vector<double> members = std::move(split.members);
  if ((split.mode == kEq || split.mode == kNeq) && !std::isnan(split.threshold))
    members = {split.threshold};
  std::ranges::sort(members);
  if (split.nan_is_true) members.insert(members.begin(), kNan);
  const Test first = SearchOf(split, members);
  tests_[index] = first;
}

Forest::Test Forest::SearchOf(const Split& split, std::span<const double> members) {
  if (members.empty()) return {split.feature, 0, 0, split.if_false, split.if_false};
  if (members.size() == 1)
    return {split.feature, members[0], members[0], split.if_true, split.if_false};
  const size_t half = members.size() / 2;
  const Test lower = SearchOf(split, members.first(half));
  const Test upper = SearchOf(split, members.subspan(half));
  tests_.insert(tests_.end(), {lower, upper});
  return {split.feature, kNan, members[half - 1], std::ssize(tests_) - 2, std::ssize(tests_) - 1};
}

void Forest::AddVote(int64_t leaf, int64_t target, double weight) {
  votes_.push_back({leaf, target, weight});
}

Tensor Forest::Numbers(const Shape& shape, const std::vector<double>& values) const {
  return *Tensor::FromValues<double>(shape, values)->ConvertTo(dtype_);
}

Output Forest::Scores(const Scope& s, const Output& x, int64_t targets, Aggregate aggregate) const {
  Require(!roots_.empty(), "it has no trees");
  Integers features;
  std::vector<double> bounds;
  Integers children;
  for (const Test& test : tests_) {
    features.push_back(test.feature);
    bounds.insert(bounds.end(), {test.low, test.high});
    children.insert(children.end(), {test.inside, test.outside});
  }

  // A random forest's leaves list every class, most of them with 0. Each keeps one vote at least,
  // since the kernel is fastest if all have as many.
  const bool is_sum = aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage;
  std::vector<Vote> votes = votes_;
  std::ranges::stable_sort(votes, {},
                           [](const Vote& vote) { return std::pair(vote.leaf, vote.weight == 0); });
  Integers leaves(leaves_ + 1);
  Integers voted;
  std::vector<double> weights;
  for (const Vote& vote : votes) {
    Require(vote.target >= 0 && vote.target < targets, "a leaf has the target ", vote.target,
            ", which is not in [0, ", targets, ")");
    if (is_sum && vote.weight == 0 && leaves[vote.leaf + 1] > 0) continue;
    ++leaves[vote.leaf + 1];
    voted.push_back(vote.target);
    weights.push_back(vote.weight);
  }
  std::partial_sum(leaves.begin(), leaves.end(), leaves.begin());

  const Shape two_each = {std::ssize(tests_), 2};
  const char* const extreme = aggregate == Aggregate::kMin ? "MIN" : "MAX";
  const Output scores = ops::TreeEnsemble(
      s, AsRows(s, x, dtype_), roots_, features, Numbers(two_each, bounds),
      Tensor::FromValues<int64_t>(two_each, children), leaves, voted,
      Numbers({std::ssize(weights)}, weights), targets, {.aggregate = is_sum ? "SUM" : extreme});
  return aggregate == Aggregate::kAverage ? scores / static_cast<double>(roots_.size()) : scores;
}

}  // namespace runnel::onnx
