// Evenly spaced numbers.

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
Status Range(KernelContext& ctx) {
  const T start = ctx.input<T>(0)[0];
  const T delta = ctx.input<T>(2)[0];
  const std::span<T> output = ctx.output<T>(0);
  ctx.ParallelFor(std::ssize(output), /*cost=*/2, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) output[i] = start + static_cast<T>(i) * delta;
  });
  return OkStatus();
}

RUNNEL_KERNEL("Range", [](PrepareContext& ctx) {
  return PrepareForType<NumberTypes>(ctx, ctx.output_dtype(0),
                                     []<typename T> { return &Range<T>; });
});

template <typename T>
Status LinSpace(KernelContext& ctx) {
  const T start = ctx.input<T>(0)[0];
  const T stop = ctx.input<T>(1)[0];
  const std::span<T> output = ctx.output<T>(0);
  const T step = (stop - start) / static_cast<T>(output.size() - 1);
  for (size_t i = 1; i < output.size(); ++i) output[i] = start + static_cast<T>(i) * step;
  output.back() = stop;
  output.front() = start;
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("LinSpace", LinSpace, FloatTypes);

}  // namespace
}  // namespace runnel
