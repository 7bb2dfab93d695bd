// Ops that walk along one axis: running totals, and the position of an extreme.

#include <functional>

#include "runnel/kernels/common.h"

namespace runnel {
namespace {

// Tasks take stretches of the inner dimension, so that every step is a loop over adjacent elements.
void ForEachStretch(const KernelContext& ctx, const AxisSplit& split,
                    FunctionRef<void(int64_t outer, IndexRange inner)> body) {
  constexpr int64_t kStretch = 256;
  const int64_t stretches = CeilDiv(split.inner, kStretch);
  ctx.ParallelFor(split.outer * stretches, 2 * split.size * std::min(split.inner, kStretch),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i)
                      body(i / stretches, SplitEvenly(split.inner, stretches, i % stretches));
                  });
}

template <typename T, typename Combine>
Kernel Scan(const PrepareContext& ctx, T neutral, Combine combine) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [=, split = AxisSplit(ctx.input_shape(0), ctx, 1),
          exclusive = ctx.attrs().Get<bool>("exclusive"),
          reverse = ctx.attrs().Get<bool>("reverse")](KernelContext& run) {
    const T* const input = run.input<T>(0).data();
    T* const output = run.output<T>(0).data();
    const int64_t step = reverse ? -split.inner : split.inner;
    ForEachStretch(run, split, [&](int64_t outer, IndexRange inner) {
      const int64_t first = (outer * split.size + (reverse ? split.size - 1 : 0)) * split.inner;
      for (int64_t j = first + inner.begin; j < first + inner.end; ++j)
        output[j] = exclusive ? neutral : input[j];
      for (int64_t i = 1; i < split.size; ++i) {
        T* const row = output + first + i * step;
        const T* const added = input + first + (exclusive ? i - 1 : i) * step;
        for (int64_t j = inner.begin; j < inner.end; ++j) row[j] = combine(row[j - step], added[j]);
      }
    });
    return OkStatus();
  };
}

template <typename T>
StatusOr<Kernel> PrepareCumsum(PrepareContext& ctx) {
  return Scan(ctx, T{0}, std::plus<T>());
}
RUNNEL_TYPED_KERNEL("Cumsum", PrepareCumsum, NumberTypes);

template <typename T>
StatusOr<Kernel> PrepareCumprod(PrepareContext& ctx) {
  return Scan(ctx, T{1}, std::multiplies<T>());
}
RUNNEL_TYPED_KERNEL("Cumprod", PrepareCumprod, NumberTypes);

template <typename T, typename Beats>
Kernel Position(const PrepareContext& ctx, Beats beats) {
  return [=, split = AxisSplit(ctx.input_shape(0), ctx, 1)](KernelContext& run) {
    const T* input = run.input<T>(0).data();
    const IndexWriter output(run, 0);
    run.ParallelFor(split.outer * split.inner, 4 * split.size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const T* line = input + i / split.inner * split.size * split.inner + i % split.inner;
        int64_t position = 0;
        T best = line[0];
        for (int64_t j = 1; j < split.size; ++j) {
          if (!beats(line[j * split.inner], best)) continue;
          position = j;
          best = line[j * split.inner];
        }
        output.Set(i, position);
      }
    });
    return OkStatus();
  };
}

using OrderedTypes = TypeList<float, double, int32_t, int64_t, uint64_t, bool>;

template <typename T>
StatusOr<Kernel> PrepareArgMax(PrepareContext& ctx) {
  return Position<T>(ctx, std::greater<T>());
}
RUNNEL_TYPED_KERNEL("ArgMax", PrepareArgMax, OrderedTypes);

template <typename T>
StatusOr<Kernel> PrepareArgMin(PrepareContext& ctx) {
  return Position<T>(ctx, std::less<T>());
}
RUNNEL_TYPED_KERNEL("ArgMin", PrepareArgMin, OrderedTypes);

}  // namespace
}  // namespace runnel
