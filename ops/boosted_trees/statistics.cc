// Sums of gradients by node and bucket, and the splits that they suggest.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

int64_t Int(const ShapeContext& c, const char* name) { return c.attrs().Get<int64_t>(name); }

void Sums(OpBuilder& op) {
  op.Input("node_ids: int32")
      .Input("gradients: float")
      .Input("hessians: float")
      .Output("stats_summary: float")
      .Attr("max_splits: int >= 1")
      .Attr("num_buckets: int >= 1");
}

RUNNEL_OP("BoostedTreesMakeStatsSummary")
    .Doc("Sums the rows' gradients and Hessians into [feature, node, bucket, 2].")
    .With(Sums)
    .Input("bucketized_features_list: num_features * int32")
    .Attr("num_features: int >= 1")
    .ShapeFn([](ShapeContext& c) {
      Dim rows;
      Dim one = 1;
      for (int i = 0; i < c.num_inputs(); ++i)
        RUNNEL_RETURN_IF_ERROR(i == 1 || i == 2 ? c.Match(i, {&rows, &one}) : c.Match(i, {&rows}));
      return c.SetOutputs(
          {{Int(c, "num_features"), Int(c, "max_splits"), Int(c, "num_buckets"), 2}});
    });

RUNNEL_OP("BoostedTreesAggregateStats")
    .Doc(
        "Sums them into [node, dimension, bucket, statistic]. The bucket -1 is missing, and comes "
        "last.")
    .With(Sums)
    .Input("feature: int32")
    .ShapeFn([](ShapeContext& c) {
      Dim rows;
      Dim widths[3];
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&rows}));
      for (int i = 0; i < 3; ++i) RUNNEL_RETURN_IF_ERROR(c.Match(1 + i, {&rows, &widths[i]}));
      return c.SetOutputs({{Int(c, "max_splits"), widths[2], AddSizes(Int(c, "num_buckets"), 1),
                            AddSizes(widths[0], widths[1])}});
    });

void Penalized(OpBuilder& op) {
  op.Input("l1: float")
      .Input("l2: float")
      .Input("tree_complexity: float")
      .Input("min_node_weight: float");
}

Status RequireRangeAndPenalties(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, {2}));
  return RequireScalars(c, c.num_inputs() - 4, c.num_inputs());
}

RUNNEL_OP("BoostedTreesCalculateBestGainsPerFeature")
    .Doc("For each feature, the best split of each node in the range that is heavy enough.")
    .Input("node_id_range: int32")
    .Input("stats_summary_list: num_features * float")
    .With(Penalized)
    .Output("node_ids_list: num_features * int32")
    .Output("gains_list: num_features * float")
    .Output("thresholds_list: num_features * int32")
    .Output("left_node_contribs_list: num_features * float")
    .Output("right_node_contribs_list: num_features * float")
    .Attr("max_splits: int >= 1")
    .Attr("num_features: int >= 1")
    .ShapeFn([](ShapeContext& c) {
      const auto features = static_cast<int>(Int(c, "num_features"));
      for (int i = 1; i <= features; ++i)
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {Int(c, "max_splits"), kUnknownDim, 2}));
      for (int i = 0; i < c.num_outputs(); ++i)
        c.SetOutput(i, i < 3 * features ? Shape({kUnknownDim}) : Shape({kUnknownDim, 1}));
      return RequireRangeAndPenalties(c);
    });

void GivesSplits(OpBuilder& op) {
  op.Output("feature_dimensions: int32")
      .Output("thresholds: int32")
      .Output("left_node_contribs: float")
      .Output("right_node_contribs: float")
      .Output("split_with_default_directions: string")
      .Attr("logits_dimension: int >= 1");
}

Status BestSplitShapes(ShapeContext& c, int features) {
  const int64_t logits = Int(c, "logits_dimension");
  Dim nodes;
  Dim statistics;
  for (int i = 1; i <= features; ++i) {
    Dim dimensions;
    Dim buckets;
    RUNNEL_RETURN_IF_ERROR(c.Match(i, {&nodes, &dimensions, &buckets, &statistics}));
  }
  if (statistics.known() && statistics - logits != logits &&
      statistics - logits != MultiplySizes(logits, logits))
    return InvalidArgument(int64_t{statistics},
                           " statistics are not the gradients and Hessians of ", logits, " logits");
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, {kUnknownDim});
  for (const int from_end : {2, 3}) c.SetOutput(c.num_outputs() - from_end, {kUnknownDim, logits});
  return RequireRangeAndPenalties(c);
}

RUNNEL_OP("BoostedTreesCalculateBestFeatureSplit")
    .Doc(
        "The best split of each node in the range that is heavy enough, over one feature's "
        "dimensions.")
    .Input("node_id_range: int32")
    .Input("stats_summary: float")
    .With(Penalized)
    .Output("node_ids: int32")
    .Output("gains: float")
    .With(GivesSplits)
    .Attr("split_type: {'inequality', 'equality'} = 'inequality'")
    .ShapeFn([](ShapeContext& c) { return BestSplitShapes(c, 1); });

RUNNEL_OP("BoostedTreesCalculateBestFeatureSplitV2")
    .Doc("The same over several features, each of which is split by inequality or by equality.")
    .Input("node_id_range: int32")
    .Input("stats_summaries_list: num_features * float")
    .Input("split_types: string")
    .Input("candidate_feature_ids: int32")
    .With(Penalized)
    .Output("node_ids: int32")
    .Output("gains: float")
    .Output("feature_ids: int32")
    .With(GivesSplits)
    .Attr("num_features: int >= 1")
    .ShapeFn([](ShapeContext& c) {
      const auto features = static_cast<int>(Int(c, "num_features"));
      for (const int after : {1, 2})
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, features + after, {features}));
      return BestSplitShapes(c, features);
    });

}  // namespace
}  // namespace runnel
