// Ops that cut a block out of a tensor, or put one into it.

#include "runnel/kernels/support/combiner.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/variable_update.h"
#include "runnel/ops/slicing.h"

namespace runnel {
namespace {

// A block inside a dense tensor.
struct Block {
  Shape shape;
  StridedView view;
};

Block BlockOf(const Shape& whole, std::span<const AxisSlice> axes) {
  Block block = {{}, StridedView::Dense(whole)};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    block.shape.Append(axes[axis].size);
    block.view.offset += axes[axis].begin * block.view.strides[axis];
    block.view.strides[axis] *= axes[axis].step;
  }
  return block;
}

// `starts` has `per_axis` numbers for each dimension, of which the first counts.
Block BlockAt(const Shape& whole, const Shape& shape, const Integers& starts, size_t per_axis) {
  std::vector<AxisSlice> axes(shape.rank());
  for (size_t axis = 0; axis < axes.size(); ++axis)
    axes[axis] = {starts[axis * per_axis], shape.dims()[axis], 1};
  return BlockOf(whole, axes);
}

Block SelectedBlock(const PrepareContext& ctx, const Shape& whole) {
  const SliceBounds bounds = {ctx.input_shape(1).dim(0), ctx.constant(1), ctx.constant(2),
                              ctx.constant(3)};
  return BlockOf(whole, ResolveStridedSlice(whole, bounds, ctx.attrs())->axes);
}

RUNNEL_KERNEL("Slice", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const Block block = BlockAt(ctx.input_shape(0), ctx.output_shape(0), ConstantIntegers(ctx, 1), 1);
  return StridedCopy(ctx.input_dtype(0), block.shape, block.view);
});

RUNNEL_KERNEL("StridedSlice", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const Block block = SelectedBlock(ctx, ctx.input_shape(0));
  return StridedCopy(ctx.input_dtype(0), block.shape, block.view);
});

// Puts an input into a block of the output. The rest gets the scalar input `filler`, or zeros.
Kernel Embed(DType dtype, const Block& block, int input, std::optional<int> filler) {
  return [=, copy = StridedCopy(dtype, block.shape, StridedView::Dense(block.shape), block.view)](
             KernelContext& run) {
    if (filler) {
      FillElements(dtype, run.input(*filler).data(), run.output_data(0),
                   run.output(0).num_elements());
    } else {
      ClearOutput(run, 0);
    }
    copy.Run(run, run.input(input).data(), run.output_data(0));
    return OkStatus();
  };
}

RUNNEL_KERNEL("StridedSliceGrad", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Embed(ctx.output_dtype(0), SelectedBlock(ctx, ctx.output_shape(0)), 4, std::nullopt);
});

StatusOr<Kernel> PreparePad(PrepareContext& ctx) {
  return Embed(ctx.output_dtype(0),
               BlockAt(ctx.output_shape(0), ctx.input_shape(0), ConstantIntegers(ctx, 1), 2), 0,
               ctx.num_inputs() > 2 ? std::optional(2) : std::nullopt);
}
RUNNEL_KERNEL("Pad", PreparePad);
RUNNEL_KERNEL("PadV2", PreparePad);

// Broadcasts input 4 to the slice of `target` that inputs 1 to 3 select.
Status AssignSlice(const KernelContext& ctx, const Tensor& target) {
  const SliceBounds bounds = {ctx.input(1).num_elements(), &ctx.input(1), &ctx.input(2),
                              &ctx.input(3)};
  RUNNEL_ASSIGN_OR_RETURN(const Slicing slicing,
                          ResolveStridedSlice(target.shape(), bounds, ctx.attrs()));
  const Tensor& value = ctx.input(4);
  RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(value.shape(), slicing.result));
  if (both != slicing.result)
    return InvalidArgument("cannot broadcast the shape ", value.shape(), " to ", slicing.result);
  RUNNEL_ASSIGN_OR_RETURN(Tensor spread, AllocateTensor(value.dtype(), both));
  StridedCopy(value.dtype(), both, StridedView::Broadcast(value.shape(), both.rank()))
      .Run(ctx, value.data(), MutableData(spread));
  const Block block = BlockOf(target.shape(), slicing.axes);
  StridedCopy(value.dtype(), block.shape, StridedView::Dense(block.shape), block.view)
      .Run(ctx, spread.data(), const_cast<void*>(target.data()));
  return OkStatus();
}

RUNNEL_KERNEL(
    "TensorStridedSliceUpdate", +[](KernelContext& ctx) {
      CopyElements(ctx.input(0).dtype(), ctx.input(0).data(), ctx.output_data(0),
                   ctx.input(0).num_elements());
      return AssignSlice(ctx, ctx.output(0));
    });

RUNNEL_KERNEL(
    "ResourceStridedSliceAssign", +[](KernelContext& ctx) {
      return UpdateVariables(ctx, 1, ctx.input(4).dtype(),
                             [&](auto values) { return AssignSlice(ctx, *values[0]); });
    });

// For each position of the padded tensor, where in the plain one it is mirrored from.
AxisOffsets MirrorOffsets(const KernelContext& ctx, const Shape& plain, const Shape& padded) {
  const Indices margins(ctx.input(1));
  const int64_t gap = ctx.attrs().Get<std::string>("mode") == "REFLECT" ? 1 : 0;
  const StridedView dense = StridedView::Dense(plain);
  int rank = plain.rank();
  while (rank > 1 && plain.dim(rank - 1) == padded.dim(rank - 1)) --rank;
  AxisOffsets offsets(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = plain.dim(axis);
    for (int64_t i = 0; i < padded.dim(axis); ++i) {
      const int64_t at = i - margins[2 * int64_t{axis}];
      offsets[axis].push_back(dense.strides[axis] * (at < 0      ? gap - 1 - at
                                                     : at < size ? at
                                                                 : 2 * size - 1 - gap - at));
    }
  }
  return rank > 0 ? offsets : AxisOffsets{{0}};
}

Status MirrorPad(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  if (input.shape() == ctx.output(0).shape()) {
    CopyElements(input.dtype(), input.data(), ctx.output_data(0), input.num_elements());
  } else if (input.num_elements() > 0) {
    CopyByOffsets(ctx, MirrorOffsets(ctx, input.shape(), ctx.output(0).shape()));
  }
  return OkStatus();
}
RUNNEL_KERNEL("MirrorPad", MirrorPad);

Status MirrorPadGradient(KernelContext& ctx) {
  const Tensor& padded = ctx.input(0);
  RUNNEL_ASSIGN_OR_RETURN(const Combiner add, Combiner::For("AddV2", padded.dtype()));
  ClearOutput(ctx, 0);
  if (padded.num_elements() == 0) return OkStatus();
  const AxisOffsets offsets = MirrorOffsets(ctx, ctx.output(0).shape(), padded.shape());
  int64_t runs = 1;
  for (const Integers& axis : offsets) runs *= std::ssize(axis);
  const int64_t size = padded.num_elements() / runs;
  for (int64_t run = 0; run < runs; ++run) {
    int64_t target = 0;
    for (int64_t i = std::ssize(offsets) - 1, rest = run; i >= 0;
         rest /= std::ssize(offsets[i--])) {
      target += offsets[i][rest % std::ssize(offsets[i])];
    }
    add(OutputAt(ctx, 0, target), ElementAt(padded, run * size), size);
  }
  return OkStatus();
}
RUNNEL_KERNEL("MirrorPadGrad", MirrorPadGradient);

}  // namespace
}  // namespace runnel
