// Elementwise ops: a loop from the table, under the broadcast iterator.

#include "runnel/kernels/support/broadcast_iterator.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

using Shapes = std::array<Shape, simd::kMaxOperands>;

Shapes InputShapes(const PrepareContext& ctx) {
  Shapes shapes;
  for (int i = 0; i < ctx.num_inputs(); ++i) shapes.at(i) = ctx.input_shape(i);
  return shapes;
}

Status CheckDomain(const Tensor& y, simd::Domain domain) {
  Status status;
  VisitDType(TypeList<int32_t, int64_t, uint64_t>(), y.dtype(), [&]<typename T> {
    const std::span<const T> values = *y.values<T>();
    if (domain == simd::Domain::kNotZero && std::ranges::count(values, 0) > 0) {
      status = InvalidArgument("an integer is divided by zero");
    } else if (domain == simd::Domain::kNotNegative && std::cmp_less(std::ranges::min(values), 0)) {
      status = InvalidArgument("an integer is raised to a negative power");
    }
  });
  return status;
}

// The operands are seen under `shapes`, which broadcast to the output's.
StatusOr<Kernel> PrepareLoop(std::string_view loop_name, DType dtype, const Shapes& shapes,
                             PrepareContext& ctx) {
  const int operands = ctx.num_inputs();
  const simd::LoopEntry* entry = simd::FindLoop(loop_name, dtype);
  if (entry == nullptr) return NoKernelFor(dtype);
  std::array<int64_t, simd::kMaxOperands> sizes = {};
  for (int i = 0; i < operands; ++i) sizes[i] = SizeOf(ctx.input_dtype(i));
  return
      [iterator = BroadcastIterator(ctx.output_shape(0), std::span(shapes).first(operands)), entry,
       operands, sizes, alpha = ctx.attrs().Find("alpha") ? ctx.attrs().Get<float>("alpha") : 0,
       output_size = SizeOf(ctx.output_dtype(0))](KernelContext& run) {
        if (entry->second_operand != simd::Domain::kAny && iterator.size() > 0) {
          RUNNEL_RETURN_IF_ERROR(CheckDomain(run.input(1), entry->second_operand));
        }
        std::array<const char*, simd::kMaxOperands> inputs = {};
        for (int i = 0; i < operands; ++i)
          inputs[i] = static_cast<const char*>(run.input(i).data());
        char* const output = static_cast<char*>(run.output_data(0));
        run.ParallelFor(iterator.size(), entry->cost, [&](int64_t begin, int64_t end) {
          simd::LoopArgs args = {.alpha = alpha};
          for (int i = 0; i < operands; ++i) args.repeats[i] = iterator.repeats_in_row(i);
          iterator.ForEachRow(begin, end, [&](const BroadcastIterator::Row& row) {
            for (int i = 0; i < operands; ++i)
              args.inputs[i] = inputs[i] + row.offsets[i] * sizes[i];
            args.output = output + row.position * output_size;
            args.count = row.count;
            entry->loop(args);
          });
        });
        return OkStatus();
      };
}

PrepareFunction Loop(std::string_view name) {
  return [name](PrepareContext& ctx) {
    return PrepareLoop(name, ctx.input_dtype(ctx.num_inputs() - 1), InputShapes(ctx), ctx);
  };
}

// Selecting only moves elements, so one loop serves all the types of a size.
StatusOr<Kernel> PrepareSelect(const Shapes& shapes, PrepareContext& ctx) {
  return PrepareLoop("SelectV2", simd::CarrierOf(ctx.output_dtype(0)), shapes, ctx);
}

// A vector as it broadcasts along `axis` of a tensor of that rank.
Shape AlongAxis(const Shape& vector, int axis, int rank) {
  return ConcatShapes(vector, Shape(Integers(rank - axis - 1, 1)));
}

RUNNEL_KERNEL("SelectV2", [](PrepareContext& ctx) { return PrepareSelect(InputShapes(ctx), ctx); });

RUNNEL_KERNEL("Select", [](PrepareContext& ctx) {
  Shapes shapes = InputShapes(ctx);
  if (shapes[0].rank() == 1) shapes[0] = AlongAxis(shapes[0], 0, shapes[1].rank());
  return PrepareSelect(shapes, ctx);
});

RUNNEL_KERNEL("BiasAdd", [](PrepareContext& ctx) {
  Shapes shapes = InputShapes(ctx);
  if (ctx.attrs().Get<std::string>("data_format") == "NCHW")
    shapes[1] = AlongAxis(shapes[1], 1, shapes[0].rank());
  return PrepareLoop("AddV2", ctx.input_dtype(0), shapes, ctx);
});

PrepareFunction Equality(std::string_view name) {
  return [name](PrepareContext& ctx) -> StatusOr<Kernel> {
    if (BroadcastShapes(ctx.input_shape(0), ctx.input_shape(1)).ok()) return Loop(name)(ctx);
    return [name](KernelContext& run) {
      run.output<bool>(0)[0] = name == "NotEqual";
      return OkStatus();
    };
  };
}
RUNNEL_KERNEL("Equal", Equality("Equal"));
RUNNEL_KERNEL("NotEqual", Equality("NotEqual"));

// An op's kernels are tried in order, so those above come first.
[[maybe_unused]] const bool kRegistered = [] {
  for (const std::string_view op : {"Add", "Inv", "Mod", "Rint"})
    const KernelRegistration registration(op, Loop(simd::LoopNameOf(op)));
  for (const std::string_view op : simd::OpsWithLoops())
    const KernelRegistration registration(op, Loop(op));
  return true;
}();

RUNNEL_KERNEL("AddN", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const DType dtype = ctx.input_dtype(0);
  const simd::LoopEntry* add = simd::FindLoop("AddV2", dtype);
  if (add == nullptr) return NoKernelFor(dtype);
  return [loop = add->loop, dtype](KernelContext& run) {
    run.ParallelFor(run.output(0).num_elements(), run.num_inputs(),
                    [&](int64_t begin, int64_t end) {
                      void* const sum = OutputAt(run, 0, begin);
                      if (run.num_inputs() == 1)
                        CopyElements(dtype, ElementAt(run.input(0), begin), sum, end - begin);
                      for (int i = 1; i < run.num_inputs(); ++i) {
                        simd::Apply(loop, i == 1 ? ElementAt(run.input(0), begin) : sum,
                                    ElementAt(run.input(i), begin), sum, end - begin);
                      }
                    });
    return OkStatus();
  };
});

}  // namespace
}  // namespace runnel
