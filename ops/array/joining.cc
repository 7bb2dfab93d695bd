// Ops that join tensors, or take them apart.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The first `count` inputs end to end, for graphs that put a shape together.
void JoinPartialValues(ShapeContext& c, int count) {
  Shape joined;
  for (int i = 0; i < count && joined.has_rank() && count <= kMaxRank; ++i) {
    joined = ConcatShapes(joined, PartialValue(c, i));
  }
  if (joined.rank() <= kMaxRank) SetPartialValue(c, joined);
}

RUNNEL_OP("Pack")
    .Doc("Stacks tensors of one shape along a new dimension.")
    .Input("values: N * T")
    .Output("output: T")
    .Attr("N: int >= 1")
    .Attr("T: type")
    .Attr("axis: int = 0")
    .Trait(OpRole::kStack)
    .Trait(OpAlgebra{.preserved_input = 0})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, CommonShape(c, 0, c.num_inputs()));
      if (!shape.has_rank()) return OkStatus();
      RUNNEL_ASSIGN_OR_RETURN(const int axis,
                              ResolveAxis(c.attrs().Get<int64_t>("axis"), shape.rank() + 1));
      c.SetOutput(0, InsertDim(shape, axis, c.num_inputs()));
      JoinPartialValues(c, c.num_inputs());
      return OkStatus();
    });

RUNNEL_OP("Unpack")
    .Doc("The `num` slices of `value` along `axis`, without that dimension.")
    .Input("value: T")
    .Output("output: num * T")
    .Attr("num: int >= 0")
    .Attr("T: type")
    .Attr("axis: int = 0")
    .Trait(OpRole::kUnstack)
    .ShapeFn([](ShapeContext& c) {
      const Shape& shape = c.shape(0);
      if (!shape.has_rank()) return OkStatus();
      RUNNEL_ASSIGN_OR_RETURN(const int axis,
                              ResolveAxis(c.attrs().Get<int64_t>("axis"), shape.rank()));
      for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, GatheredShape(shape, {}, axis));
      return RequireShape(c, 0, WithDim(shape, axis, c.num_outputs()));
    });

Status ConcatShape(ShapeContext& c, int first, int axis_input) {
  const int end = first + c.num_inputs() - 1;
  int rank = -1;
  for (int i = first; i < end; ++i) rank = std::max(rank, c.shape(i).rank());
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, axis_input, rank));
  Shape shape = Shape::OfRank(rank);
  if (axis < 0) return c.SetOutputs({shape});
  int64_t total = 0;
  for (int i = first; i < end; ++i) {
    shape = WithDim(shape, axis, kUnknownDim);
    RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
    total = AddSizes(total, shape.dim(axis));
  }
  return c.SetOutputs({WithDim(shape, axis, total)});
}

RUNNEL_OP("ConcatV2")
    .Doc("Joins tensors along `axis`. Their other dimensions must be equal.")
    .Input("values: N * T")
    .Input("axis: Tidx")
    .Output("output: T")
    .Attr("N: int >= 2")
    .Attr("T: type")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .Trait(OpRole::kConcat)
    .Trait(OpAlgebra{.preserved_input = 0, .axes_input = -1})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(ConcatShape(c, 0, c.num_inputs() - 1));
      JoinPartialValues(c, c.num_inputs() - 1);
      return OkStatus();
    });

RUNNEL_OP("Concat")
    .Doc("ConcatV2, with the axis first.")
    .Input("concat_dim: int32")
    .Input("values: N * T")
    .Output("output: T")
    .Attr("N: int >= 2")
    .Attr("T: type")
    .Trait(OpAlgebra{.preserved_input = 1})
    .ShapeFn([](ShapeContext& c) { return ConcatShape(c, 1, 0); });

void Parts(OpBuilder& op) {
  op.Output("output: num_split * T").Attr("num_split: int >= 1").Attr("T: type");
}

RUNNEL_OP("Split")
    .Doc("Cuts `value` into `num_split` equal parts along `split_dim`.")
    .Input("split_dim: int32")
    .Input("value: T")
    .With(Parts)
    .Trait(OpRole::kSplit)
    .Trait(OpAlgebra{.axes_input = 0})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 0, c.shape(1).rank()));
      Shape part = axis < 0 ? Shape::OfRank(c.shape(1).rank()) : c.shape(1);
      if (const int64_t size = part.dim(axis); size != kUnknownDim) {
        if (size % c.num_outputs() != 0) {
          return InvalidArgument("cannot cut ", size, " into ", c.num_outputs(), " equal parts");
        }
        part = WithDim(part, axis, size / c.num_outputs());
      }
      for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, part);
      return OkStatus();
    });

Status SplitVShape(ShapeContext& c) {
  const Shape& whole = c.shape(0);
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {c.num_outputs()}));
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisFromInput(c, 2, whole.rank()));
  const std::optional<Integers> given = KnownIntegers(c, 1);
  Integers sizes = given.value_or(Integers(c.num_outputs(), kUnknownDim));
  if (given && axis >= 0) {
    int64_t total = 0;
    for (const int64_t size : sizes) total = AddSizes(total, std::max<int64_t>(size, 0));
    const int64_t open = std::ranges::count(sizes, -1);
    const int64_t size = whole.dim(axis);
    if (open > 1 || std::ranges::min(sizes) < -1 ||
        (size >= 0 && (open == 1 ? total > size : total != size))) {
      return InvalidArgument("the sizes of the parts must add up to that of dimension ", axis,
                             ", and at most one may be -1");
    }
    if (size >= 0) std::ranges::replace(sizes, -1, size - total);
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.SetOutput(i, axis < 0 ? Shape::OfRank(whole.rank()) : WithDim(whole, axis, sizes[i]));
  }
  if (c.num_outputs() == 1 && !(given && axis >= 0)) c.SetOutput(0, whole);
  return OkStatus();
}

RUNNEL_OP("SplitV")
    .Doc(
        "Cuts `value` into parts of the given sizes along `split_dim`. One may be -1, for the "
        "rest.")
    .Input("value: T")
    .Input("size_splits: Tlen")
    .Input("split_dim: int32")
    .With(Parts)
    .Attr("Tlen: {int8, int32, int64} = DT_INT64")
    .Trait(OpRole::kUnevenSplit)
    .Trait(OpAlgebra{.axes_input = 2})
    .ShapeFn(SplitVShape);

RUNNEL_OP("DynamicPartition")
    .Doc("Output i has the slices of `data` whose partition is i, in order.")
    .Input("data: T")
    .Input("partitions: int32")
    .Output("outputs: num_partitions * T")
    .Attr("num_partitions: int >= 1")
    .Attr("T: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape slice, ShapeAfterPrefix(c, 0, 1));
      for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, ConcatShapes({kUnknownDim}, slice));
      return OkStatus();
    });

Status StitchShape(ShapeContext& c) {
  const int count = c.num_inputs() / 2;
  Shape slice = Shape::UnknownRank();
  int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape own, ShapeAfterPrefix(c, count + i, i));
    if (!slice.IsCompatibleWith(own)) {
      return InvalidArgument("the slices must have one shape, but have ", slice, " and ", own);
    }
    slice = MergeShapes(slice, own);
    // Indices can be many, so they are used only where they are constants already.
    const Tensor& indices = c.call().input(i).constant;
    if (!indices.has_value() || c.call().values_vary) rows = kUnknownDim;
    if (rows == kUnknownDim) continue;
    for (const int64_t index : IntegersOf(indices)) rows = std::max(rows, index + 1);
  }
  return c.SetOutputs({ConcatShapes({rows}, slice)});
}

void Stitch(OpBuilder& op) {
  op.Input("indices: N * int32")
      .Input("data: N * T")
      .Output("merged: T")
      .Attr("N: int >= 1")
      .Attr("T: type")
      .ShapeFn(StitchShape);
}

RUNNEL_OP("DynamicStitch")
    .Doc(
        "Puts each slice of `data` in the row that its index names. Later ones win, and rows that "
        "get none are zero.")
    .With(Stitch);
RUNNEL_OP("ParallelDynamicStitch").Doc("The same as DynamicStitch.").With(Stitch);

}  // namespace
}  // namespace runnel
