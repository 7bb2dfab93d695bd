// Streams of weighted values, and the bucket boundaries that they give.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("BoostedTreesBucketize")
    .Doc("For each value, the first boundary that is not below it, or else the last. NaN gets 0.")
    .Input("float_values: num_features * float")
    .Input("bucket_boundaries: num_features * float")
    .Output("buckets: num_features * int32")
    .Attr("num_features: int >= 0")
    .ShapeFn([](ShapeContext& c) {
      Dim rows;
      for (int i = 0; i < c.num_outputs(); ++i) {
        RUNNEL_RETURN_IF_ERROR(c.Match(i, {&rows}));
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, c.num_outputs() + i, {kUnknownDim}));
      }
      for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, {rows});
      return OkStatus();
    });

Status AllOutputsAre(ShapeContext& c, const Shape& shape) {
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, shape);
  return OkStatus();
}

RUNNEL_OP("BoostedTreesMakeQuantileSummaries")
    .Doc("For each feature, rows of a value, its weight, and the weights below it and up to it.")
    .Input("float_values: num_features * float")
    .Input("example_weights: float")
    .Input("epsilon: float")
    .Output("summaries: num_features * float")
    .Attr("num_features: int >= 0")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(c.num_inputs() - 1));
      return AllOutputsAre(c, {kUnknownDim, 4});
    });

RUNNEL_OP("BoostedTreesQuantileStreamResourceHandleOp")
    .Doc("A handle to quantile streams. It is shared by name as a variable is; see VarHandleOp.")
    .Output("resource: resource")
    .Attr("container: string = ''")
    .Attr("shared_name: string = ''")
    .ShapeFn(AllScalars);

void Reads(OpBuilder& op) {
  op.Input("quantile_stream_resource_handle: resource").ShapeFn(AllScalars);
}
void Changes(OpBuilder& op) { op.With(Reads).Writes("quantile_stream_resource_handle"); }

Status TakesListOf(ShapeContext& c, const Shape& shape) {
  for (int i = 1; i < c.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, shape));
  return c.RequireScalar(0);
}

Status GivesListOf(ShapeContext& c, const Shape& shape) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
  return AllOutputsAre(c, shape);
}

RUNNEL_OP("IsBoostedTreesQuantileStreamResourceInitialized")
    .Doc("Whether the streams have been created.")
    .With(Reads)
    .Output("is_initialized: bool");

RUNNEL_OP("BoostedTreesCreateQuantileStreamResource")
    .Doc(
        "Creates the streams, unless they exist. Ranks are right to within `epsilon` of the total "
        "weight.")
    .With(Changes)
    .Input("epsilon: float")
    .Input("num_streams: int64")
    .Attr("max_elements: int = 1099511627776");

RUNNEL_OP("BoostedTreesQuantileStreamResourceAddSummaries")
    .Doc("Merges a summary into each stream.")
    .With(Changes)
    .Input("summaries: num_features * float")
    .Attr("num_features: int >= 0")
    .ShapeFn([](ShapeContext& c) { return TakesListOf(c, {kUnknownDim, 4}); });

RUNNEL_OP("BoostedTreesFlushQuantileSummaries")
    .Doc("Empties the streams, and gives their summaries.")
    .With(Changes)
    .Output("summaries: num_features * float")
    .Attr("num_features: int >= 0")
    .ShapeFn([](ShapeContext& c) { return GivesListOf(c, {kUnknownDim, 4}); });

RUNNEL_OP("BoostedTreesQuantileStreamResourceFlush")
    .Doc(
        "Empties the streams into about `num_buckets` boundaries each, or exactly so many "
        "quantiles.")
    .With(Changes)
    .Input("num_buckets: int64")
    .Attr("generate_quantiles: bool = false");

RUNNEL_OP("BoostedTreesQuantileStreamResourceGetBucketBoundaries")
    .Doc("Each stream's boundaries.")
    .With(Reads)
    .Output("bucket_boundaries: num_features * float")
    .Attr("num_features: int >= 0")
    .ShapeFn([](ShapeContext& c) { return GivesListOf(c, {kUnknownDim}); });

RUNNEL_OP("BoostedTreesQuantileStreamResourceDeserialize")
    .Doc("Sets each stream's boundaries.")
    .With(Changes)
    .Input("bucket_boundaries: num_streams * float")
    .Attr("num_streams: int >= 1")
    .ShapeFn([](ShapeContext& c) { return TakesListOf(c, {kUnknownDim}); });

}  // namespace
}  // namespace runnel
