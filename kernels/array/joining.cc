// Ops that join tensors, or take them apart.

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

namespace runnel {
namespace {

// Seen as `outer` rows, the whole is a row of each of the parts in turn.
std::vector<StridedCopy> Interleave(DType dtype, const Shape& whole, int64_t axis,
                                    const Integers& part_sizes, bool joins) {
  const int64_t outer = std::max<int64_t>(AxisSplit(whole, axis).outer, 1);
  StridedView in_whole = {.offset = 0, .strides = {whole.num_elements() / outer, 1}};
  std::vector<StridedCopy> copies;
  for (const int64_t size : part_sizes) {
    const Shape block = {outer, size / outer};
    const StridedView in_part = StridedView::Dense(block);
    copies.emplace_back(dtype, block, joins ? in_part : in_whole, joins ? in_whole : in_part);
    in_whole.offset += size / outer;
  }
  return copies;
}

Kernel Join(const PrepareContext& ctx, int first, int count, int64_t axis) {
  Integers sizes(count);
  for (int i = 0; i < count; ++i) sizes[i] = ctx.input_shape(first + i).num_elements();
  return [first, copies = Interleave(ctx.output_dtype(0), ctx.output_shape(0), axis, sizes,
                                     /*joins=*/true)](KernelContext& run) {
    for (int i = 0; i < std::ssize(copies); ++i)
      copies[i].Run(run, run.input(first + i).data(), run.output_data(0));
    return OkStatus();
  };
}

RUNNEL_KERNEL("ConcatV2", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Join(ctx, 0, ctx.num_inputs() - 1, ConstantIntegers(ctx, ctx.num_inputs() - 1)[0]);
});
RUNNEL_KERNEL("Concat", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Join(ctx, 1, ctx.num_inputs() - 1, ConstantIntegers(ctx, 0)[0]);
});
RUNNEL_KERNEL("Pack", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Join(ctx, 0, ctx.num_inputs(), ctx.attrs().Get<int64_t>("axis"));
});

Kernel Cut(const PrepareContext& ctx, int input, int64_t axis) {
  Integers sizes;
  for (const ValueInfo& output : ctx.call().outputs) sizes.push_back(output.shape.num_elements());
  return [input, copies = Interleave(ctx.input_dtype(input), ctx.input_shape(input), axis, sizes,
                                     /*joins=*/false)](KernelContext& run) {
    for (int i = 0; i < std::ssize(copies); ++i)
      copies[i].Run(run, run.input(input).data(), run.output_data(i));
    return OkStatus();
  };
}

RUNNEL_KERNEL("Split", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Cut(ctx, 1, ConstantIntegers(ctx, 0)[0]);
});
RUNNEL_KERNEL("SplitV", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Cut(ctx, 0, ConstantIntegers(ctx, 2)[0]);
});
RUNNEL_KERNEL("Unpack", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Cut(ctx, 0, ctx.attrs().Get<int64_t>("axis"));
});

// `data` with the dimensions of `indices` as one.
Tensor AsRows(const Tensor& data, const Tensor& indices) {
  const Shape& shape = data.shape();
  return Reshaped(data, ConcatShapes({indices.num_elements()},
                                     SubShape(shape, indices.shape().rank(), shape.rank())));
}

Status Partition(KernelContext& ctx) {
  std::vector<Integers> rows(ctx.call().outputs.size());
  RUNNEL_ASSIGN_OR_RETURN(const Indices partitions,
                          ReadIndices(ctx.input(1), std::ssize(rows), "partitions"));
  for (int64_t i = 0; i < partitions.size(); ++i) rows[partitions[i]].push_back(i);
  const Tensor data = AsRows(ctx.input(0), ctx.input(1));
  for (int i = 0; i < std::ssize(rows); ++i)
    RUNNEL_RETURN_IF_ERROR(SetOutputToRows(ctx, i, data, rows[i]));
  return OkStatus();
}
RUNNEL_KERNEL("DynamicPartition", Partition);

Status Stitch(KernelContext& ctx) {
  const int count = ctx.num_inputs() / 2;
  int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    for (const int64_t index : ctx.input<int32_t>(i)) {
      if (index < 0) return InvalidArgument("the index ", index, " is negative");
      rows = std::max(rows, index + 1);
    }
  }
  RUNNEL_RETURN_IF_ERROR(
      ctx.AllocateOutput(0, WithDim(AsRows(ctx.input(count), ctx.input(0)).shape(), 0, rows)));
  ClearOutput(ctx, 0);
  const int64_t size = RowSize(ctx.output(0).shape());
  for (int i = 0; i < count; ++i) {
    const Tensor& data = ctx.input(count + i);
    int64_t from = 0;
    for (const int64_t index : ctx.input<int32_t>(i)) {
      CopyElements(data.dtype(), ElementAt(data, from), OutputAt(ctx, 0, index * size), size);
      from += size;
    }
  }
  return OkStatus();
}
RUNNEL_KERNEL("DynamicStitch", Stitch);
RUNNEL_KERNEL("ParallelDynamicStitch", Stitch);

}  // namespace
}  // namespace runnel
