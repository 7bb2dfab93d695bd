// Finds each node's best split in its sums of gradients.

#include <cmath>
#include <numeric>

#include "runnel/kernels/boosted_trees/newton_step.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

using Sums = std::vector<double>;

// A feature's sums, as [node, dimension, bucket, statistic].
struct Summary {
  const float* values;
  int64_t dimensions;
  int64_t buckets;
  int64_t statistics;
  // Whether the last bucket has the missing values.
  bool has_missing = true;
  bool by_equality = false;
  int32_t feature = 0;

  Sums Plus(Sums sums, int64_t node, int64_t dimension, int64_t bucket) const {
    const float* const from =
        values + ((node * dimensions + dimension) * buckets + bucket) * statistics;
    for (int64_t i = 0; i < statistics; ++i) sums[i] += from[i];
    return sums;
  }
};

struct Split {
  int32_t node = 0;
  double gain = -INFINITY;
  int32_t feature = 0;
  int32_t dimension = 0;
  int32_t threshold = 0;
  std::vector<double> left = {};
  std::vector<double> right = {};
  const char* type = nullptr;
};

class SplitSearch {
 public:
  SplitSearch(const KernelContext& ctx, size_t logits) : ctx_(ctx), logits_(logits) {}

  // For the nodes of the range that are heavy enough.
  StatusOr<std::vector<Split>> BestSplits(std::span<const Summary> summaries) const {
    const std::span<const int32_t> range = ctx_.input<int32_t>(0);
    const int64_t nodes = ctx_.input(1).shape().dim(0);
    if (range[0] < 0 || range[0] > range[1] || range[1] > nodes)
      return InvalidArgument("the nodes from ", range[0], " to ", range[1],
                             " are not among the summary's ", nodes);
    std::vector<Split> splits;
    for (int32_t node = range[0]; node < range[1]; ++node) {
      RUNNEL_RETURN_IF_ERROR(ctx_.CheckInterrupted());
      Split best = {.node = node};
      for (const Summary& summary : summaries) {
        for (int32_t dimension = 0; dimension < summary.dimensions && summary.buckets > 0;
             ++dimension)
          Scan(summary, dimension, best);
      }
      if (best.type != nullptr) splits.push_back(std::move(best));
    }
    return splits;
  }

 private:
  double FromEnd(int count) const { return ctx_.input<float>(ctx_.num_inputs() - count)[0]; }
  NewtonStep Step(const Sums& sums) const { return NewtonStep::Of(sums, logits_, l1_, l2_); }

  void Scan(const Summary& summary, int32_t dimension, Split& best) const {
    const Sums none(summary.statistics);
    Sums total = none;
    for (int64_t bucket = 0; bucket < summary.buckets; ++bucket)
      total = summary.Plus(std::move(total), best.node, dimension, bucket);
    const std::span<const double> hessian = std::span(total).subspan(logits_);
    const double weight =
        logits_ == 1
            ? hessian[0]
            : std::sqrt(std::inner_product(hessian.begin(), hessian.end(), hessian.begin(), 0.0));
    if (weight < min_node_weight_) return;
    const double to_beat = Step(total).score + tree_complexity_;

    const auto consider = [&](const Sums& left, int32_t threshold, const char* type) {
      Sums right = total;
      for (size_t i = 0; i < right.size(); ++i) right[i] -= left[i];
      NewtonStep sides[] = {Step(left), Step(right)};
      const double gain = sides[0].score + sides[1].score - to_beat;
      // As floats, so that the order in which a feature's buckets were added decides no tie.
      if (!(static_cast<float>(gain) > static_cast<float>(best.gain))) return;
      best = {best.node,
              gain,
              summary.feature,
              dimension,
              threshold,
              std::move(sides[0].weights),
              std::move(sides[1].weights),
              type};
    };
    Sums below = none;
    for (int32_t bucket = 0; bucket < summary.buckets - (summary.has_missing ? 1 : 0); ++bucket) {
      below = summary.Plus(summary.by_equality ? none : below, best.node, dimension, bucket);
      if (!summary.by_equality && summary.has_missing)
        consider(summary.Plus(below, best.node, dimension, summary.buckets - 1), bucket,
                 "INEQUALITY_DEFAULT_LEFT");
      consider(below, bucket,
               summary.by_equality ? "EQUALITY_DEFAULT_RIGHT" : "INEQUALITY_DEFAULT_RIGHT");
    }
  }

  const KernelContext& ctx_;
  const size_t logits_;
  const double l1_ = FromEnd(4);
  const double l2_ = FromEnd(3);
  const double tree_complexity_ = FromEnd(2);
  const double min_node_weight_ = FromEnd(1);
};

// Writes the splits' fields to outputs that are `stride` apart, and keeps the first error.
class SplitWriter {
 public:
  SplitWriter(const KernelContext& ctx, const std::vector<Split>& splits, int first, int stride)
      : ctx_(ctx), splits_(splits), next_(first), stride_(stride) {}

  template <typename T, typename Field>
  SplitWriter& Write(Field Split::* field) {
    std::vector<T> values(splits_.size());
    std::ranges::transform(splits_, values.begin(),
                           [&](const Split& split) { return static_cast<T>(split.*field); });
    return Set({std::ssize(splits_)}, std::move(values));
  }

  SplitWriter& WriteSides(int64_t logits) {
    for (const auto side : {&Split::left, &Split::right}) {
      std::vector<float> values;
      for (const Split& split : splits_)
        values.insert(values.end(), (split.*side).begin(), (split.*side).end());
      Set({std::ssize(splits_), logits}, std::move(values));
    }
    return *this;
  }

  const Status& status() const { return status_; }

 private:
  template <typename T>
  SplitWriter& Set(const Shape& shape, std::vector<T> values) {
    if (status_.ok()) status_ = SetOutputValues(ctx_, next_, shape, std::move(values));
    next_ += stride_;
    return *this;
  }

  const KernelContext& ctx_;
  const std::vector<Split>& splits_;
  int next_;
  const int stride_;
  Status status_;
};

Status BestForEachFeature(KernelContext& ctx) {
  const int features = ctx.num_inputs() - 5;
  for (int i = 0; i < features; ++i) {
    const Summary summary = {ctx.input<float>(1 + i).data(), 1, ctx.input(1 + i).shape().dim(1), 2,
                             false};
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Split> splits,
                            SplitSearch(ctx, 1).BestSplits({&summary, 1}));
    SplitWriter writer(ctx, splits, i, features);
    writer.Write<int32_t>(&Split::node)
        .Write<float>(&Split::gain)
        .Write<int32_t>(&Split::threshold);
    RUNNEL_RETURN_IF_ERROR(writer.WriteSides(1).status());
  }
  return OkStatus();
}
RUNNEL_KERNEL("BoostedTreesCalculateBestGainsPerFeature", BestForEachFeature);

// Without `feature_ids`, there is no output for them either.
Status BestOfAll(const KernelContext& ctx, std::span<const std::string> types,
                 std::span<const int32_t> feature_ids) {
  std::vector<Summary> summaries;
  for (int i = 0; i < std::ssize(types); ++i) {
    if (types[i] != "inequality" && types[i] != "equality")
      return InvalidArgument("a split type must be 'inequality' or 'equality', not '", types[i],
                             "'");
    const Shape& shape = ctx.input(1 + i).shape();
    summaries.push_back({ctx.input<float>(1 + i).data(), shape.dim(1), shape.dim(2), shape.dim(3),
                         true, types[i] == "equality", feature_ids.empty() ? 0 : feature_ids[i]});
  }
  const int64_t logits = ctx.attrs().Get<int64_t>("logits_dimension");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Split> splits,
                          SplitSearch(ctx, logits).BestSplits(summaries));
  SplitWriter writer(ctx, splits, 0, 1);
  writer.Write<int32_t>(&Split::node).Write<float>(&Split::gain);
  if (!feature_ids.empty()) writer.Write<int32_t>(&Split::feature);
  writer.Write<int32_t>(&Split::dimension).Write<int32_t>(&Split::threshold).WriteSides(logits);
  return writer.Write<std::string>(&Split::type).status();
}

Status BestOfOneFeature(KernelContext& ctx) {
  return BestOfAll(ctx, {&ctx.attrs().Get<std::string>("split_type"), 1}, {});
}
RUNNEL_KERNEL("BoostedTreesCalculateBestFeatureSplit", BestOfOneFeature);

Status BestOfSeveralFeatures(KernelContext& ctx) {
  return BestOfAll(ctx, ctx.input<std::string>(ctx.num_inputs() - 6),
                   ctx.input<int32_t>(ctx.num_inputs() - 5));
}
RUNNEL_KERNEL("BoostedTreesCalculateBestFeatureSplitV2", BestOfSeveralFeatures);

}  // namespace
}  // namespace runnel
