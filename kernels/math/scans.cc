// Ops that walk along one axis: running totals, and the position of an extreme.

#include <functional>

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/wide_reader.h"

namespace runnel {
namespace {

constexpr int64_t kStretch = 256;

// Tasks take stretches of the inner dimension, so that every step is a loop over adjacent elements.
void ForEachStretch(const KernelContext& ctx, const AxisSplit& split,
                    FunctionRef<void(int64_t outer, IndexRange inner)> body) {
  const int64_t stretches = CeilDiv(split.inner, kStretch);
  ctx.ParallelFor(split.outer * stretches, 2 * split.size * std::min(split.inner, kStretch),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i)
                      body(i / stretches, SplitEvenly(split.inner, stretches, i % stretches));
                  });
}

// Calls `body(rows, first, values)` on the rows of a stretch, as many at a time as are adjacent and
// can be read at once. `first` is where they begin in the input.
template <typename T, typename Body>
void ForEachBlock(const Tensor& input, const AxisSplit& split, int64_t outer, IndexRange inner,
                  bool reverse, const Body& body) {
  WideReader<T> reader(input);
  const int64_t most = inner.size() == split.inner ? WideReader<T>::kMostElements / split.inner : 1;
  for (int64_t done = 0; done < split.size; done += most) {
    const int64_t count = std::min(most, split.size - done);
    const int64_t row = reverse ? split.size - done - count : done;
    const int64_t first = (outer * split.size + row) * split.inner + inner.begin;
    body(IndexRange{row, row + count}, first, reader.Read(first, count * inner.size()));
  }
}

template <typename T, typename Total, typename Combine>
Kernel Scan(const PrepareContext& ctx, Total neutral, Combine combine) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [=, split = AxisSplit(ctx.input_shape(0), ctx, 1),
          store = FindConverter(kDTypeOf<T>, ctx.output_dtype(0)),
          exclusive = ctx.attrs().Get<bool>("exclusive"),
          reverse = ctx.attrs().Get<bool>("reverse")](KernelContext& run) {
    ForEachStretch(run, split, [&](int64_t outer, IndexRange inner) {
      const int64_t width = inner.size();
      std::array<Total, kStretch> totals;
      std::fill_n(totals.begin(), width, neutral);
      const auto scan = [&](IndexRange rows, int64_t first, std::span<const T> values) {
        std::array<T, WideReader<T>::kMostElements> results;
        for (int64_t i = 0; i < rows.size(); ++i) {
          const int64_t at = (reverse ? rows.size() - 1 - i : i) * width;
          for (int64_t j = 0; j < width; ++j) {
            const Total before = totals[j];
            totals[j] = combine(before, values[at + j]);
            results[at + j] = static_cast<T>(exclusive ? before : totals[j]);
          }
        }
        store(results.data(), OutputAt(run, 0, first), std::ssize(values));
      };
      ForEachBlock<T>(run.input(0), split, outer, inner, reverse, scan);
    });
    return OkStatus();
  };
}

using ScannedTypes = TypeList<float, double, int32_t, int64_t, uint64_t>;

template <typename T>
StatusOr<Kernel> PrepareCumsum(PrepareContext& ctx) {
  // A running sum in float would gather an error from every element.
  using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;
  return Scan<T>(ctx, Total{0}, std::plus<Total>());
}
RUNNEL_TYPED_WIDENING_KERNEL("Cumsum", PrepareCumsum, ScannedTypes);

template <typename T>
StatusOr<Kernel> PrepareCumprod(PrepareContext& ctx) {
  return Scan<T>(ctx, T{1}, std::multiplies<T>());
}
RUNNEL_TYPED_WIDENING_KERNEL("Cumprod", PrepareCumprod, ScannedTypes);

template <typename T>
struct Leader {
  T value;
  int64_t position;
};

template <typename T, typename Beats>
Kernel Position(const PrepareContext& ctx, Beats beats) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  return [=, split = AxisSplit(ctx.input_shape(0), ctx, 1)](KernelContext& run) {
    const IndexWriter output(run, 0);
    ForEachStretch(run, split, [&](int64_t outer, IndexRange inner) {
      const int64_t width = inner.size();
      std::array<Leader<T>, kStretch> leaders;
      const auto search = [&](IndexRange rows, int64_t /*first*/, std::span<const T> values) {
        for (int64_t j = 0; j < width; ++j) {
          auto [best, position] = rows.begin == 0 ? Leader<T>{values[j], 0} : leaders[j];
          for (int64_t i = 0; i < rows.size(); ++i) {
            if (!beats(values[i * width + j], best)) continue;
            position = rows.begin + i;
            best = values[i * width + j];
          }
          leaders[j] = {best, position};
        }
      };
      ForEachBlock<T>(run.input(0), split, outer, inner, /*reverse=*/false, search);
      for (int64_t j = 0; j < width; ++j)
        output.Set(outer * split.inner + inner.begin + j, leaders[j].position);
    });
    return OkStatus();
  };
}

using OrderedTypes = TypeList<float, double, int32_t, int64_t, uint64_t, bool>;

template <typename T>
StatusOr<Kernel> PrepareArgMax(PrepareContext& ctx) {
  return Position<T>(ctx, std::greater<T>());
}
RUNNEL_TYPED_WIDENING_KERNEL("ArgMax", PrepareArgMax, OrderedTypes);

template <typename T>
StatusOr<Kernel> PrepareArgMin(PrepareContext& ctx) {
  return Position<T>(ctx, std::less<T>());
}
RUNNEL_TYPED_WIDENING_KERNEL("ArgMin", PrepareArgMin, OrderedTypes);

}  // namespace
}  // namespace runnel
