// Ops that only copy elements to other places. They are compiled once for all types.

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/axis_split.h"
#include "runnel/kernels/broadcast_iterator.h"

namespace runnel {
namespace {

RUNNEL_KERNEL("BroadcastTo", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return [iterator = BroadcastIterator(ctx.output_shape(0), std::span(&ctx.input_shape(0), 1)),
          dtype = ctx.input_dtype(0)](KernelContext& run) {
    const auto* from = static_cast<const char*>(run.input(0).data());
    char* const to = static_cast<char*>(run.output_data(0));
    const auto write = iterator.repeats_in_row(0) ? FillElements : CopyElements;
    const int64_t bytes = SizeOf(dtype);
    run.ParallelFor(iterator.size(), /*cost=*/1, [&](int64_t begin, int64_t end) {
      iterator.ForEachRow(begin, end, [&](const BroadcastIterator::Row& row) {
        write(dtype, from + row.offsets[0] * bytes, to + row.position * bytes, row.count);
      });
    });
    return OkStatus();
  };
});

// Each of the output's `outer` rows is one row of each of the first `count` inputs, in turn.
Kernel Interleave(int count, int64_t outer) {
  return [count, outer](KernelContext& run) {
    const Tensor& output = run.output(0);
    if (output.num_elements() == 0) return OkStatus();
    const int64_t bytes = SizeOf(output.dtype());
    const int64_t output_row = output.num_elements() / outer;
    run.ParallelFor(outer, output_row, [&](int64_t begin, int64_t end) {
      char* to = static_cast<char*>(run.output_data(0)) + begin * output_row * bytes;
      for (int i = 0; i < count; ++i) {
        const auto* from = static_cast<const char*>(run.input(i).data());
        const int64_t row = run.input(i).num_elements() / outer;
        for (int64_t r = begin; r < end; ++r) {
          CopyElements(output.dtype(), from + r * row * bytes,
                       to + (r - begin) * output_row * bytes, row);
        }
        to += row * bytes;
      }
    });
    return OkStatus();
  };
}

RUNNEL_KERNEL("ConcatV2", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const int count = ctx.num_inputs() - 1;
  return Interleave(count, AxisSplit(ctx.output_shape(0), ctx, count).outer);
});

RUNNEL_KERNEL("Pack", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Interleave(ctx.num_inputs(),
                    AxisSplit(ctx.output_shape(0), ctx.attrs().Get<int64_t>("axis")).outer);
});

}  // namespace
}  // namespace runnel
