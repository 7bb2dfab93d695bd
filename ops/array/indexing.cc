// Ops that read or write at indices, and ops that find indices.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Params(OpBuilder& op) {
  op.Input("params: Tparams")
      .Input("indices: Tindices")
      .Output("output: Tparams")
      .Attr("Tparams: type")
      .Attr("Tindices: {int16, int32, int64}")
      .Trait(OpTrait::kWidened)
      .Trait(OpAlgebra{.is_subscript = true});
}

void BadIndicesPolicy(OpBuilder& op) {
  op.Attr("bad_indices_policy: {'', 'DEFAULT', 'ERROR', 'IGNORE'} = ''");
}

RUNNEL_OP("Gather")
    .Doc("The rows of `params` at `indices`. An index out of range is an error.")
    .With(Params)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
      return c.SetOutputs({GatheredShape(c.shape(0), c.shape(1), 0)});
    });

RUNNEL_OP("GatherV2")
    .Doc(
        "The slices of `params` at `indices` along `axis`. The first `batch_dims` dimensions of "
        "the two go together. An index out of range is an error.")
    .With(Params)
    .Input("axis: Taxis")
    .Attr("batch_dims: int = 0")
    .Attr("Taxis: {int32, int64}")
    .Trait(OpRole::kGatherAlongAxis)
    .Trait(OpAlgebra{.is_subscript = true, .axes_input = 2})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape params, ShapeOfRankAtLeast(c, 0, 1));
      RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 2, params.rank()));
      const int64_t batch_dims = c.attrs().Get<int64_t>("batch_dims");
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape,
                              axis >= 0 ? BatchGatheredShape(params, c.shape(1), axis, batch_dims)
                                        : BatchGatheredShape(Shape::OfRank(params.rank()),
                                                             Shape::OfRank(c.shape(1).rank()),
                                                             params.rank() - 1, batch_dims));
      return c.SetOutputs({shape});
    });

RUNNEL_OP("GatherNd")
    .Doc(
        "The slices of `params` that the innermost vectors of `indices` point at. An index out of "
        "range is an error, or gives zeros if the policy is IGNORE.")
    .With(Params)
    .With(BadIndicesPolicy)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedSlicesShape(c.shape(0), c.shape(1)));
      return c.SetOutputs({shape});
    });

Status ScatteredShape(ShapeContext& c, const Shape& whole, int indices) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape updates, IndexedSlicesShape(whole, c.shape(indices)));
  c.SetOutput(0, whole);
  return RequireShape(c, indices + 1, updates);
}

RUNNEL_OP("ScatterNd")
    .Doc("Zeros of that shape, with `updates` added where GatherNd would read.")
    .Input("indices: Tindices")
    .Input("updates: T")
    .Input("shape: Tindices")
    .Output("output: T")
    .Attr("T: {numbertype, bool}")
    .Attr("Tindices: {int16, int32, int64}")
    .With(BadIndicesPolicy)
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape whole, c.ShapeFromValue(2));
      return ScatteredShape(c, whole, 0);
    });

void TensorScatter(OpBuilder& op) {
  op.Input("tensor: T")
      .Input("indices: Tindices")
      .Input("updates: T")
      .Output("output: T")
      .Attr("Tindices: {int16, uint16, int32, int64}")
      .With(BadIndicesPolicy)
      .Trait(OpTrait::kWidened)
      .ShapeFn([](ShapeContext& c) { return ScatteredShape(c, c.shape(0), 1); });
}

RUNNEL_OP("TensorScatterUpdate")
    .Doc(
        "The tensor, with `updates` where GatherNd would read. Of several for one place, the last "
        "wins.")
    .With(TensorScatter)
    .Attr("T: type");
RUNNEL_OP("TensorScatterAdd").Doc("TensorScatterUpdate, adding.").With(TensorScatter).With(NumberT);
RUNNEL_OP("TensorScatterSub")
    .Doc("TensorScatterUpdate, subtracting.")
    .With(TensorScatter)
    .With(NumberT);
RUNNEL_OP("TensorScatterMax")
    .Doc("TensorScatterUpdate, keeping the larger.")
    .With(TensorScatter)
    .With(NumberT);
RUNNEL_OP("TensorScatterMin")
    .Doc("TensorScatterUpdate, keeping the smaller.")
    .With(TensorScatter)
    .With(NumberT);

RUNNEL_OP("Where")
    .Doc("The coordinates of the elements that are true or not zero, one row for each, in order.")
    .Input("input: T")
    .Output("index: int64")
    .Attr("T: {numbertype, bool} = DT_BOOL")
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{kUnknownDim, c.shape(0).rank()}}); });

// The input `axis`, if there is one, is a vector: empty for a vector's elements, or one axis.
Status UniqueShape(ShapeContext& c) {
  Dim axes = c.num_inputs() == 1 ? 0 : kUnknownDim;
  if (c.num_inputs() > 1) RUNNEL_RETURN_IF_ERROR(c.Match(1, {&axes}));
  if (axes > 1) return InvalidArgument("at most one axis may be given");
  RUNNEL_ASSIGN_OR_RETURN(const Shape input,
                          axes == 0 ? ShapeOfRank(c, 0, 1) : ShapeOfRankAtLeast(c, 0, 1));
  int axis = axes == 0 ? 0 : -1;
  if (axes == 1) {
    RUNNEL_ASSIGN_OR_RETURN(axis, AxisFromInput(c, 1, input.rank()));
  }
  if (c.num_outputs() > 2) c.SetOutput(2, {kUnknownDim});
  if (axis < 0) return c.SetOutputs({Shape::OfRank(input.rank()), {kUnknownDim}});
  return c.SetOutputs({WithDim(input, axis, kUnknownDim), {input.dim(axis)}});
}

void Distinct(OpBuilder& op) {
  op.Input("x: T")
      .Output("y: T")
      .Output("idx: out_idx")
      .Attr("T: {numbertype, bool, string}")
      .Attr("out_idx: {int32, int64} = DT_INT32")
      .Trait(OpTrait::kWidened)
      .ShapeFn(UniqueShape);
}

void DistinctSlices(OpBuilder& op) {
  op.With(Distinct).Input("axis: Taxis").Attr("Taxis: {int32, int64} = DT_INT64");
}

RUNNEL_OP("Unique")
    .Doc(
        "The distinct elements of a vector in order of appearance, and where each of `x` is among "
        "them.")
    .With(Distinct);
RUNNEL_OP("UniqueWithCounts")
    .Doc("Unique, and how often each appears.")
    .With(Distinct)
    .Output("count: out_idx");
RUNNEL_OP("UniqueV2")
    .Doc("Unique, for the slices along the one axis in the vector `axis`.")
    .With(DistinctSlices);
RUNNEL_OP("UniqueWithCountsV2")
    .Doc("UniqueV2, and how often each appears.")
    .With(DistinctSlices)
    .Output("count: out_idx");

RUNNEL_OP("ListDiff")
    .Doc("The elements of the vector `x` that are not in the vector `y`, and their positions.")
    .Input("x: T")
    .Input("y: T")
    .Output("out: T")
    .Output("idx: out_idx")
    .Attr("T: {numbertype, string}")
    .Attr("out_idx: {int32, int64} = DT_INT32")
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) {
      for (const int i : {0, 1}) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {kUnknownDim}));
      return c.SetOutputs({{kUnknownDim}, {kUnknownDim}});
    });

RUNNEL_OP("RunnelArgSortRows")
    .Doc(
        "The indices of the rows of `x` in ascending lexicographic order. Equal rows keep theirs, "
        "and NaN comes last.")
    .Input("x: T")
    .Output("order: int64")
    .Attr(
        "T: {half, bfloat16, float, double, int8, int16, int32, int64, uint8, uint16, uint32, "
        "uint64, bool, string}")
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {c.shape(0).dim(0)});
      return c.RequireRankAtLeast(0, 1);
    });

void SortedSearch(OpBuilder& op) {
  op.Input("sorted_inputs: T")
      .Input("values: T")
      .Output("output: out_type")
      .With(NumberT)
      .Attr("out_type: {int32, int64} = DT_INT32")
      .ShapeFn([](ShapeContext& c) {
        Dim batch, size, count;
        RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &size}));
        RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch, &count}));
        return c.SetOutputs({{batch, count}});
      });
}

RUNNEL_OP("LowerBound")
    .Doc("Row by row, how many of the sorted inputs are below each value.")
    .With(SortedSearch);
RUNNEL_OP("UpperBound")
    .Doc("Row by row, how many of the sorted inputs are not above each value.")
    .With(SortedSearch);

}  // namespace
}  // namespace runnel
