// Reductions over rows that share an id.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Segmented(OpBuilder& op) {
  op.Input("data: T")
      .Input("segment_ids: Tindices")
      .Output("output: T")
      .With(NumberT)
      .Attr("Tindices: {int16, int32, int64}");
}

void NumSegments(OpBuilder& op) {
  op.Input("num_segments: Tnumsegments").Attr("Tnumsegments: {int32, int64} = DT_INT32");
}

// The input `num_segments` comes last, in the ops that have it.
Status SetSegmentsOutput(ShapeContext& c, const Shape& row) {
  int64_t segments = kUnknownDim;
  if (c.attrs().Find("Tnumsegments") != nullptr) {
    RUNNEL_ASSIGN_OR_RETURN(segments, SizeFromInput(c, c.num_inputs() - 1));
  }
  return c.SetOutputs({ConcatShapes({segments}, row)});
}

void Unsorted(OpBuilder& op) {
  op.With(Segmented).With(NumSegments).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape row, ShapeAfterPrefix(c, 0, 1));
    return SetSegmentsOutput(c, row);
  });
}

RUNNEL_OP("UnsortedSegmentSum")
    .Doc("Row i is the sum of the slices of `data` whose id is i. A negative id drops its slice.")
    .With(Unsorted);
RUNNEL_OP("UnsortedSegmentProd").Doc("UnsortedSegmentSum, multiplying.").With(Unsorted);
RUNNEL_OP("UnsortedSegmentMax")
    .Doc("UnsortedSegmentSum, keeping the largest. An empty segment gets the lowest finite number.")
    .With(Unsorted);
RUNNEL_OP("UnsortedSegmentMin")
    .Doc(
        "UnsortedSegmentSum, keeping the smallest. An empty segment gets the highest finite "
        "number.")
    .With(Unsorted);

void Sorted(OpBuilder& op) {
  op.With(Segmented).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape data, ShapeOfRankAtLeast(c, 0, 1));
    RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {data.dim(0)}));
    return SetSegmentsOutput(c, DropFirst(data, 1));
  });
}

RUNNEL_OP("SegmentSum")
    .Doc("Row i is the sum of the rows of `data` whose id is i. The ids must be sorted.")
    .With(Sorted);
RUNNEL_OP("SegmentProd").Doc("SegmentSum, multiplying. An empty segment gets 1.").With(Sorted);
RUNNEL_OP("SegmentMean").Doc("SegmentSum, averaging. An empty segment gets 0.").With(Sorted);
RUNNEL_OP("SegmentMax")
    .Doc("SegmentSum, keeping the largest. An empty segment gets 0.")
    .With(Sorted);
RUNNEL_OP("SegmentMin")
    .Doc("SegmentSum, keeping the smallest. An empty segment gets 0.")
    .With(Sorted);
RUNNEL_OP("SegmentSumV2")
    .Doc("SegmentSum, with a given number of rows.")
    .With(Sorted)
    .With(NumSegments);

// Returns the shape of a row.
StatusOr<Shape> CheckPicks(ShapeContext& c) {
  Dim picks;
  for (const int i : {1, 2}) RUNNEL_RETURN_IF_ERROR(c.Match(i, {&picks}));
  RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
  return DropFirst(c.shape(0), 1);
}

void Picks(OpBuilder& op) {
  op.Input("indices: Tidx")
      .Input("segment_ids: Tsegmentids")
      .Output("output: T")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .Attr("Tsegmentids: {int32, int64} = DT_INT32")
      .With(NumberT);
}

void Sparse(OpBuilder& op) {
  op.Input("data: T").With(Picks).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape row, CheckPicks(c));
    return SetSegmentsOutput(c, row);
  });
}

RUNNEL_OP("SparseSegmentSum").Doc("SegmentSum of the rows of `data` at `indices`.").With(Sparse);
RUNNEL_OP("SparseSegmentMean").Doc("SegmentMean of the rows of `data` at `indices`.").With(Sparse);
RUNNEL_OP("SparseSegmentSqrtN")
    .Doc("SparseSegmentSum, divided by the root of each segment's size.")
    .With(Sparse);
RUNNEL_OP("SparseSegmentSumWithNumSegments")
    .Doc("SparseSegmentSum, with a given number of rows.")
    .With(Sparse)
    .With(NumSegments);
RUNNEL_OP("SparseSegmentMeanWithNumSegments")
    .Doc("SparseSegmentMean, with a given number of rows.")
    .With(Sparse)
    .With(NumSegments);
RUNNEL_OP("SparseSegmentSqrtNWithNumSegments")
    .Doc("SparseSegmentSqrtN, with a given number of rows.")
    .With(Sparse)
    .With(NumSegments);

void SparseGradient(OpBuilder& op) {
  op.Input("grad: T").With(Picks).Input("output_dim0: int32").ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape row, CheckPicks(c));
    RUNNEL_ASSIGN_OR_RETURN(const int64_t rows, SizeFromInput(c, 3));
    return c.SetOutputs({ConcatShapes({rows}, row)});
  });
}

RUNNEL_OP("SparseSegmentSumGrad")
    .Doc("The gradient of SparseSegmentSum, whose data had `output_dim0` rows.")
    .With(SparseGradient);
RUNNEL_OP("SparseSegmentMeanGrad")
    .Doc("The gradient of SparseSegmentMean, whose data had `output_dim0` rows.")
    .With(SparseGradient);
RUNNEL_OP("SparseSegmentSqrtNGrad")
    .Doc("The gradient of SparseSegmentSqrtN, whose data had `output_dim0` rows.")
    .With(SparseGradient);

RUNNEL_OP("Bincount")
    .Doc(
        "How often each number below `size` appears, or the sum of its weights unless those are "
        "empty.")
    .Input("arr: int32")
    .Input("size: int32")
    .Input("weights: T")
    .Output("bins: T")
    .With(NumberT)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t size, SizeFromInput(c, 1));
      return c.SetOutputs({{size}});
    });

// `size` is the input before the last. `rank` is that of the numbers that are counted.
Status BinsShape(ShapeContext& c, int64_t rank, int64_t rows) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t size, SizeFromInput(c, c.num_inputs() - 2));
  if (rank > 2) return InvalidArgument("the input must have at most 2 dimensions");
  if (rank < 0) return OkStatus();
  return c.SetOutputs({rank == 2 ? Shape{rows, size} : Shape{size}});
}

void Bins(OpBuilder& op) {
  op.Input("size: Tidx")
      .Input("weights: T")
      .Output("output: T")
      .Attr("Tidx: {int32, int64}")
      .With(NumberT)
      .Attr("binary_output: bool = false");
}

RUNNEL_OP("DenseBincount")
    .Doc("Bincount, of a vector or of each row of a matrix. `binary_output` gives 1 for any count.")
    .Input("input: Tidx")
    .With(Bins)
    .ShapeFn([](ShapeContext& c) { return BinsShape(c, c.shape(0).rank(), c.shape(0).dim(0)); });

RUNNEL_OP("RaggedBincount")
    .Doc("DenseBincount, of each row of a ragged tensor.")
    .Input("splits: int64")
    .Input("values: Tidx")
    .With(Bins)
    .ShapeFn([](ShapeContext& c) {
      Dim splits;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&splits}));
      if (splits == 0) return InvalidArgument("the splits must not be empty");
      return BinsShape(c, 2, splits.known() ? splits - 1 : kUnknownDim);
    });

RUNNEL_OP("SparseBincount")
    .Doc("DenseBincount, of a sparse tensor.")
    .Input("indices: int64")
    .Input("values: Tidx")
    .Input("dense_shape: int64")
    .With(Bins)
    .ShapeFn([](ShapeContext& c) {
      Dim count, rank;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&count, &rank}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&count}));
      RUNNEL_RETURN_IF_ERROR(c.Match(2, {&rank}));
      RUNNEL_ASSIGN_OR_RETURN(const Shape dense, c.ShapeFromValue(2));
      return BinsShape(c, rank, dense.dim(0));
    });

}  // namespace
}  // namespace runnel
