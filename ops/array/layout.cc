// Ops that repeat elements, or put them in another order.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

Status CheckPermutation(const Integers& order) {
  std::vector<bool> seen(order.size());
  for (const int64_t axis : order) {
    if (axis < 0 || axis >= std::ssize(order) || seen[axis]) {
      return InvalidArgument("the axis ", axis, " is out of range, or is given twice");
    }
    seen[axis] = true;
  }
  return OkStatus();
}

// The shape of input 0, whose rank is the length of the vector in input 1.
StatusOr<Shape> ShapeWithRankOfVector(ShapeContext& c) {
  Dim rank = c.shape(0).rank();
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&rank}));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, UnknownDims(rank));
  return MergeShapes(shape, c.shape(0));
}

RUNNEL_OP("Transpose")
    .Doc("Dimension i of the result is dimension `perm[i]` of `x`.")
    .Input("x: T")
    .Input("perm: Tperm")
    .Output("y: T")
    .Attr("T: type")
    .Attr("Tperm: {int32, int64} = DT_INT32")
    .Trait(OpRole::kTranspose)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeWithRankOfVector(c));
      std::optional<Integers> order = KnownIntegers(c, 1);
      if (!order) return c.SetOutputs({input.rank() <= 1 ? input : Shape::OfRank(input.rank())});
      for (int64_t& axis : *order) axis += axis < 0 ? input.rank() : 0;
      RUNNEL_RETURN_IF_ERROR(CheckPermutation(*order));
      Shape output;
      for (const int64_t axis : *order) output.Append(input.dims()[axis]);
      return c.SetOutputs({output});
    });

RUNNEL_OP("InvertPermutation")
    .Doc("The vector y with y[x[i]] = i.")
    .Input("x: T")
    .Output("y: T")
    .Attr("T: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOfRank(c, 0, 1));
      return c.SetOutputs({shape});
    });

RUNNEL_OP("BroadcastTo")
    .Doc("The input repeated along its missing dimensions, and those of size 1, to fill `shape`.")
    .With(OneInputOfAnyType)
    .Input("shape: Tidx")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .Trait(OpRole::kBroadcast)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, c.ShapeFromValue(1));
      RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(c.shape(0), shape));
      if (!both.IsCompatibleWith(shape)) {
        return InvalidArgument("cannot broadcast the shape ", c.shape(0), " to ", shape);
      }
      return c.SetOutputs({MergeShapes(both, shape)});
    });

RUNNEL_OP("Tile")
    .Doc("The input repeated `multiples[i]` times along each dimension i.")
    .With(OneInputOfAnyType)
    .Input("multiples: Tmultiples")
    .Attr("Tmultiples: {int32, int64} = DT_INT32")
    .Trait(OpRole::kTile)
    .Trait(OpAlgebra{.per_axis_inputs = 1})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(Shape shape, ShapeWithRankOfVector(c));
      RUNNEL_ASSIGN_OR_RETURN(const Shape multiples, c.ShapeFromValue(1));
      for (int axis = 0; axis < shape.rank(); ++axis) {
        shape = WithDim(shape, axis, MultiplySizes(shape.dim(axis), multiples.dim(axis)));
      }
      return c.SetOutputs({shape});
    });

RUNNEL_OP("ReverseV2")
    .Doc("The tensor backwards along each of the axes.")
    .Input("tensor: T")
    .Input("axis: Tidx")
    .Output("output: T")
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .Attr("T: type")
    .Trait(OpAlgebra{.axes_input = 1})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {kUnknownDim}));
      const int rank = c.shape(0).rank();
      const std::optional<Integers> axes = KnownIntegers(c, 1);
      std::vector<bool> seen(kMaxRank);
      for (const int64_t given : rank > 0 ? axes.value_or(Integers()) : Integers()) {
        RUNNEL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, rank));
        if (seen[axis]) return InvalidArgument("axis ", axis, " is given twice");
        seen[axis] = true;
      }
      return SameAsFirstInput(c);
    });

RUNNEL_OP("ReverseSequence")
    .Doc(
        "For each i along `batch_dim`, reverses the first `seq_lengths[i]` slices along `seq_dim`.")
    .With(OneInputOfAnyType)
    .Input("seq_lengths: Tlen")
    .Attr("seq_dim: int >= 0")
    .Attr("batch_dim: int >= 0 = 0")
    .Attr("Tlen: {int32, int64} = DT_INT64")
    .ShapeFn([](ShapeContext& c) {
      const Shape& input = c.shape(0);
      if (!input.has_rank()) return RequireShape(c, 1, {kUnknownDim});
      RUNNEL_ASSIGN_OR_RETURN(const int batch,
                              ResolveAxis(c.attrs().Get<int64_t>("batch_dim"), input.rank()));
      RUNNEL_ASSIGN_OR_RETURN(const int time,
                              ResolveAxis(c.attrs().Get<int64_t>("seq_dim"), input.rank()));
      if (batch == time) return InvalidArgument("batch_dim and seq_dim must differ");
      Dim size = input.dim(batch);
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&size}));
      return c.SetOutputs({WithDim(input, batch, size)});
    });

RUNNEL_OP("Roll")
    .Doc(
        "Moves the elements `shift[i]` places along `axis[i]`. Those that fall off come back in "
        "front.")
    .With(OneInputOfAnyType)
    .Input("shift: Tshift")
    .Input("axis: Taxis")
    .Attr("Tshift: {int32, int64}")
    .Attr("Taxis: {int32, int64}")
    .Trait(OpAlgebra{.axes_input = 2})
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shifts, CommonShape(c, 1, 3));
      if (shifts.rank() > 1) return InvalidArgument("shift and axis must be scalars or vectors");
      c.SetOutput(0, c.shape(0));
      return c.RequireRankAtLeast(0, 1);
    });

Status BatchBlocksShape(ShapeContext& c, bool to_batch) {
  Dim count, two = 2;
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&count}));
  RUNNEL_RETURN_IF_ERROR(c.Match(2, {&count, &two}));
  RUNNEL_ASSIGN_OR_RETURN(const Shape block, c.ShapeFromValue(1));
  RUNNEL_ASSIGN_OR_RETURN(Shape shape, ShapeOfRankAtLeast(c, 0, block.rank() + 1));
  const std::optional<Integers> margins = KnownIntegers(c, 2);
  if (!shape.has_rank() || !block.has_rank()) return c.SetOutputs({Shape::OfRank(shape.rank())});
  int64_t cells = 1;
  for (int axis = 0; axis < block.rank(); ++axis) {
    const int64_t side = block.dim(axis);
    if (side == 0) return InvalidArgument("the sizes of a block must be positive");
    cells = MultiplySizes(cells, side);
    int64_t size = margins && side > 0 ? shape.dim(axis + 1) : kUnknownDim;
    if (margins && size != kUnknownDim) {
      const int64_t margin =
          AddSizes((*margins)[2 * int64_t{axis}], (*margins)[2 * int64_t{axis} + 1]);
      size = to_batch ? size + margin : MultiplySizes(size, side) - margin;
      if (margin < 0 || size < 0 || (to_batch && size % side != 0)) {
        return InvalidArgument("the margins of dimension ", axis + 1,
                               " do not fit it and the block");
      }
      if (to_batch) size /= side;
    }
    shape = WithDim(shape, axis + 1, size);
  }
  const int64_t batch = shape.dim(0);
  if (to_batch) return c.SetOutputs({WithDim(shape, 0, MultiplySizes(batch, cells))});
  if (batch < 0 || cells < 0) return c.SetOutputs({WithDim(shape, 0, kUnknownDim)});
  if (batch % cells != 0) return InvalidArgument("the batch must be a multiple of ", cells);
  return c.SetOutputs({WithDim(shape, 0, batch / cells)});
}

void BlockShape(OpBuilder& op) {
  op.With(OneInputOfAnyType)
      .Input("block_shape: Tblock_shape")
      .Attr("Tblock_shape: {int32, int64} = DT_INT32");
}

RUNNEL_OP("SpaceToBatchND")
    .Doc(
        "Pads the dimensions after the batch, cuts them into blocks, and moves the positions "
        "within a block into the batch.")
    .With(BlockShape)
    .Input("paddings: Tpaddings")
    .Attr("Tpaddings: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) { return BatchBlocksShape(c, /*to_batch=*/true); });

RUNNEL_OP("BatchToSpaceND")
    .Doc("Undoes SpaceToBatchND, and then crops.")
    .With(BlockShape)
    .Input("crops: Tcrops")
    .Attr("Tcrops: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) { return BatchBlocksShape(c, /*to_batch=*/false); });

Status DepthBlocksShape(ShapeContext& c, bool to_depth) {
  RUNNEL_ASSIGN_OR_RETURN(Shape shape, ShapeOfRank(c, 0, 4));
  const int channels = c.attrs().Get<std::string>("data_format") == "NHWC" ? 3 : 1;
  const int64_t side = c.attrs().Get<int64_t>("block_size");
  for (int axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == channels ? MultiplySizes(side, side) : side;
    const int64_t size = shape.dim(axis);
    const bool grows = (axis == channels) == to_depth;
    if (size == kUnknownDim) continue;
    if (!grows && size % factor != 0) {
      return InvalidArgument("dimension ", axis, " must be a multiple of ", factor);
    }
    shape = WithDim(shape, axis, grows ? MultiplySizes(size, factor) : size / factor);
  }
  return c.SetOutputs({shape});
}

void DepthBlocks(OpBuilder& op) {
  op.With(OneInputOfAnyType)
      .Attr("block_size: int >= 2")
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'");
}

RUNNEL_OP("SpaceToDepth")
    .Doc("Moves each square block of pixels into the channels of one.")
    .With(DepthBlocks)
    .ShapeFn([](ShapeContext& c) { return DepthBlocksShape(c, /*to_depth=*/true); });
RUNNEL_OP("DepthToSpace")
    .Doc("Spreads the channels of each pixel over a square block.")
    .With(DepthBlocks)
    .ShapeFn([](ShapeContext& c) { return DepthBlocksShape(c, /*to_depth=*/false); });

}  // namespace
}  // namespace runnel
