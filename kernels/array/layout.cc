// Ops that repeat elements, or put them in another order.

#include <cstring>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// Reads the input as `split`, with its dimensions in another order.
StridedCopy Permuted(DType dtype, const Shape& split, const Integers& order) {
  const StridedView dense = StridedView::Dense(split);
  Shape block;
  StridedView from;
  for (const int64_t given : order) {
    const int axis = *ResolveAxis(given, split.rank());
    block.Append(split.dim(axis));
    from.strides.push_back(dense.strides[axis]);
  }
  return {dtype, block, from};
}

RUNNEL_KERNEL("Transpose", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Permuted(ctx.input_dtype(0), ctx.input_shape(0), ConstantIntegers(ctx, 1));
});

RUNNEL_KERNEL("BroadcastTo", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const Shape& output = ctx.output_shape(0);
  return StridedCopy(ctx.input_dtype(0), output,
                     StridedView::Broadcast(ctx.input_shape(0), output.rank()));
});

RUNNEL_KERNEL("Tile", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const Shape& input = ctx.input_shape(0);
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  const StridedView dense = StridedView::Dense(input);
  Shape block;
  StridedView from;
  for (int axis = 0; axis < input.rank(); ++axis) {
    block = ConcatShapes(block, {ctx.output_shape(0).dim(axis) / input.dim(axis), input.dim(axis)});
    from.strides.insert(from.strides.end(), {0, dense.strides[axis]});
  }
  return StridedCopy(ctx.input_dtype(0), block, from);
});

RUNNEL_KERNEL("ReverseV2", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const Shape& shape = ctx.input_shape(0);
  StridedView from = StridedView::Dense(shape);
  for (const int64_t given : shape.rank() > 0 ? ConstantIntegers(ctx, 1) : Integers()) {
    const int axis = *ResolveAxis(given, shape.rank());
    from.offset += (shape.dim(axis) - 1) * from.strides[axis];
    from.strides[axis] *= -1;
  }
  return StridedCopy(ctx.input_dtype(0), shape, from);
});

Status ReverseSequence(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  const auto batch = static_cast<int>(ctx.attrs().Get<int64_t>("batch_dim"));
  const auto time = static_cast<int>(ctx.attrs().Get<int64_t>("seq_dim"));
  RUNNEL_ASSIGN_OR_RETURN(const Indices lengths,
                          ReadIndices(ctx.input(1), input.shape().dim(time) + 1, "seq_lengths"));
  CopyElements(input.dtype(), input.data(), ctx.output_data(0), input.num_elements());
  for (int64_t i = 0; i < lengths.size(); ++i) {
    StridedView to = StridedView::Dense(input.shape());
    to.offset = i * to.strides[batch];
    StridedView from = to;
    from.offset += (lengths[i] - 1) * from.strides[time];
    from.strides[time] *= -1;
    StridedCopy(input.dtype(), WithDim(WithDim(input.shape(), batch, 1), time, lengths[i]), from,
                to)
        .Run(ctx, input.data(), ctx.output_data(0));
  }
  return OkStatus();
}
RUNNEL_KERNEL("ReverseSequence", ReverseSequence);

Status Roll(KernelContext& ctx) {
  const Shape& shape = ctx.input(0).shape();
  const Indices shifts(ctx.input(1));
  const Indices axes(ctx.input(2));
  Integers totals(1);
  for (int64_t i = 0; i < axes.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[i], shape.rank()));
    totals.resize(std::max<size_t>(totals.size(), axis + 1));
    const int64_t size = std::max<int64_t>(shape.dim(axis), 1);
    totals[axis] = (totals[axis] + shifts[i] % size + size) % size;
  }
  if (shape.num_elements() == 0) return OkStatus();
  const StridedView dense = StridedView::Dense(shape);
  AxisOffsets offsets(totals.size());
  for (int axis = 0; axis < std::ssize(totals); ++axis) {
    const int64_t size = shape.dim(axis);
    for (int64_t i = 0; i < size; ++i)
      offsets[axis].push_back((i + size - totals[axis]) % size * dense.strides[axis]);
  }
  CopyByOffsets(ctx, offsets);
  return OkStatus();
}
RUNNEL_KERNEL("Roll", Roll);

Status InvertPermutation(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Indices x,
                          ReadIndices(ctx.input(0), ctx.input(0).num_elements(), "x"));
  const IndexWriter y(ctx, 0);
  std::vector<bool> seen(x.size());
  for (int64_t i = 0; i < x.size(); ++i) {
    if (seen[x[i]]) return InvalidArgument(x[i], " appears twice in x");
    seen[x[i]] = true;
    y.Set(x[i], i);
  }
  return OkStatus();
}
RUNNEL_KERNEL("InvertPermutation", InvertPermutation);

// One copy for each position within a block, between the pixels in that position and a batch.
Status MoveBlocks(KernelContext& ctx, bool to_batch) {
  const Shape& space = (to_batch ? ctx.input(0) : ctx.output(0)).shape();
  const Shape& batched = (to_batch ? ctx.output(0) : ctx.input(0)).shape();
  if (to_batch) ClearOutput(ctx, 0);
  if (space.num_elements() == 0) return OkStatus();
  const Indices sides(ctx.input(1));
  const Indices margins(ctx.input(2));
  for (int64_t cell = 0; cell < batched.dim(0) / space.dim(0); ++cell) {
    StridedView in_space = StridedView::Dense(space);
    StridedView in_batch = StridedView::Dense(batched);
    in_batch.offset = cell * space.dim(0) * in_batch.strides[0];
    Shape block = space;
    for (int64_t i = sides.size() - 1, rest = cell; i >= 0; rest /= sides[i--]) {
      const auto axis = static_cast<int>(i + 1);
      const int64_t start = rest % sides[i] - margins[2 * i];
      const int64_t first = std::max<int64_t>(CeilDiv(-start, sides[i]), 0);
      const int64_t end = CeilDiv(space.dim(axis) - start, sides[i]);
      block = WithDim(block, axis, std::max<int64_t>(end - first, 0));
      in_batch.offset += first * in_batch.strides[axis];
      in_space.offset += (start + first * sides[i]) * in_space.strides[axis];
      in_space.strides[axis] *= std::min(sides[i], space.dim(axis));
    }
    StridedCopy(ctx.input(0).dtype(), block, to_batch ? in_space : in_batch,
                to_batch ? in_batch : in_space)
        .Run(ctx, ctx.input(0).data(), ctx.output_data(0));
  }
  return OkStatus();
}
RUNNEL_KERNEL(
    "SpaceToBatchND", +[](KernelContext& ctx) { return MoveBlocks(ctx, /*to_batch=*/true); });
RUNNEL_KERNEL(
    "BatchToSpaceND", +[](KernelContext& ctx) { return MoveBlocks(ctx, /*to_batch=*/false); });

bool HasChannelsLast(const PrepareContext& ctx) {
  return ctx.attrs().Get<std::string>("data_format") == "NHWC";
}

RUNNEL_KERNEL("SpaceToDepth", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const int64_t side = ctx.attrs().Get<int64_t>("block_size");
  const Shape& in = ctx.input_shape(0);
  const Shape& out = ctx.output_shape(0);
  if (out.num_elements() == 0) return DoNothing;
  return HasChannelsLast(ctx) ? Permuted(ctx.input_dtype(0),
                                         {in.dim(0), out.dim(1), side, out.dim(2), side, in.dim(3)},
                                         {0, 1, 3, 2, 4, 5})
                              : Permuted(ctx.input_dtype(0),
                                         {in.dim(0), in.dim(1), out.dim(2), side, out.dim(3), side},
                                         {0, 3, 5, 1, 2, 4});
});

RUNNEL_KERNEL("DepthToSpace", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const int64_t side = ctx.attrs().Get<int64_t>("block_size");
  const Shape& in = ctx.input_shape(0);
  const Shape& out = ctx.output_shape(0);
  if (out.num_elements() == 0) return DoNothing;
  return HasChannelsLast(ctx) ? Permuted(ctx.input_dtype(0),
                                         {in.dim(0), in.dim(1), in.dim(2), side, side, out.dim(3)},
                                         {0, 1, 3, 2, 4, 5})
                              : Permuted(ctx.input_dtype(0),
                                         {in.dim(0), side, side, out.dim(1), in.dim(2), in.dim(3)},
                                         {0, 3, 4, 1, 5, 2});
});

Status Bitcast(KernelContext& ctx) {
  if (ctx.input(0).num_elements() > 0)
    std::memcpy(ctx.output_data(0), ctx.input(0).data(), ByteSize(ctx.input(0)));
  return OkStatus();
}
RUNNEL_KERNEL("Bitcast", Bitcast);

}  // namespace
}  // namespace runnel
