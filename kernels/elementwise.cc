// Elementwise ops: a loop from the table, under the broadcast iterator.

#include "runnel/kernels/simd/elementwise.h"

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/broadcast_iterator.h"
#include "runnel/kernels/typed_kernel.h"

namespace runnel {
namespace {

StatusOr<Kernel> PrepareLoop(std::string_view loop_name, PrepareContext& ctx) {
  const int operands = ctx.num_inputs();
  const DType dtype = ctx.input_dtype(operands - 1);
  const simd::LoopEntry* entry = simd::FindLoop(loop_name, dtype);
  if (entry == nullptr) return NoKernelFor(dtype);

  std::array<Shape, simd::kMaxOperands> shapes;
  std::array<int64_t, simd::kMaxOperands> sizes = {};
  for (int i = 0; i < operands; ++i) {
    shapes[i] = ctx.input_shape(i);
    sizes[i] = SizeOf(ctx.input_dtype(i));
  }
  return [iterator = BroadcastIterator(ctx.output_shape(0), std::span(shapes).first(operands)),
          loop = entry->loop, operands, sizes,
          output_size = SizeOf(ctx.output_dtype(0))](KernelContext& run) {
    std::array<const char*, simd::kMaxOperands> inputs = {};
    for (int i = 0; i < operands; ++i) inputs[i] = static_cast<const char*>(run.input(i).data());
    char* const output = static_cast<char*>(run.output_data(0));
    run.ParallelFor(iterator.size(), /*cost=*/1, [&](int64_t begin, int64_t end) {
      simd::LoopArgs args;
      for (int i = 0; i < operands; ++i) args.repeats[i] = iterator.repeats_in_row(i);
      iterator.ForEachRow(begin, end, [&](const BroadcastIterator::Row& row) {
        for (int i = 0; i < operands; ++i) args.inputs[i] = inputs[i] + row.offsets[i] * sizes[i];
        args.output = output + row.position * output_size;
        args.count = row.count;
        loop(args);
      });
    });
    return OkStatus();
  };
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const std::string_view op : simd::OpsWithLoops()) {
    const KernelRegistration registration(
        op, [op](PrepareContext& ctx) { return PrepareLoop(op, ctx); });
  }
  return true;
}();

RUNNEL_KERNEL("BiasAdd", [](PrepareContext& ctx) { return PrepareLoop("AddV2", ctx); });

RUNNEL_KERNEL("AddN", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const DType dtype = ctx.input_dtype(0);
  const simd::LoopEntry* add = simd::FindLoop("AddV2", dtype);
  if (add == nullptr) return NoKernelFor(dtype);
  return [loop = add->loop, dtype](KernelContext& run) {
    run.ParallelFor(
        run.output(0).num_elements(), run.num_inputs(), [&](int64_t begin, int64_t end) {
          const auto part_of = [&](int input) {
            return static_cast<const char*>(run.input(input).data()) + begin * SizeOf(dtype);
          };
          char* const sum = static_cast<char*>(run.output_data(0)) + begin * SizeOf(dtype);
          if (run.num_inputs() == 1) CopyElements(dtype, part_of(0), sum, end - begin);
          for (int i = 1; i < run.num_inputs(); ++i) {
            simd::Apply(loop, i == 1 ? part_of(0) : sum, part_of(i), sum, end - begin);
          }
        });
    return OkStatus();
  };
});

}  // namespace
}  // namespace runnel
