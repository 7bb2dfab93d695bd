// The largest elements of each row.

#include <cmath>

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/wide_reader.h"

namespace runnel {
namespace {

template <typename T>
Status TopK(KernelContext& ctx) {
  const int64_t results = ctx.output(0).num_elements();
  if (results == 0) return OkStatus();
  const int64_t size = ctx.input(0).shape().dim(-1);
  const int64_t k = ctx.output(0).shape().dim(-1);
  const Converter store = FindConverter(kDTypeOf<T>, ctx.output(0).dtype());
  const IndexWriter indices(ctx, 1);
  using Entry = std::pair<T, int64_t>;
  // NaN counts as the largest, so that the order is total.
  const auto precedes = [](const Entry& a, const Entry& b) {
    if (a.first > b.first || a.first < b.first) return a.first > b.first;
    return std::isnan(a.first) == std::isnan(b.first) ? a.second < b.second : std::isnan(a.first);
  };
  // A heap passes over most elements with one comparison, but sorts slowly.
  const int64_t held = 8 * k < size ? k : size;
  ctx.ParallelFor(results / k, 4 * size + 40 * k, [&](int64_t begin, int64_t end) {
    WideReader<T> input(ctx.input(0));
    std::vector<Entry> entries(held);
    for (int64_t row = begin; row < end; ++row) {
      input.ForEach(row * size, held, [&](int64_t i, T value) { entries[i] = {value, i}; });
      if (held < size) std::ranges::make_heap(entries, precedes);
      input.ForEach(row * size + held, size - held, [&](int64_t i, T value) {
        if (!precedes({value, held + i}, entries.front())) return;
        std::ranges::pop_heap(entries, precedes);
        entries.back() = {value, held + i};
        std::ranges::push_heap(entries, precedes);
      });
      std::ranges::sort(entries, precedes);
      for (int64_t i = 0; i < k; ++i) {
        store(&entries[i].first, OutputAt(ctx, 0, row * k + i), 1);
        indices.Set(row * k + i, entries[i].second);
      }
    }
  });
  return OkStatus();
}
using TopKTypes = TypeList<float, double, int32_t, int64_t, uint64_t>;
RUNNEL_TYPED_WIDENING_KERNEL("TopKV2", TopK, TopKTypes);

Status InTopK(KernelContext& ctx) {
  const int64_t classes = ctx.input(0).shape().dim(1);
  const Indices targets(ctx.input(1));
  const int64_t k = Indices(ctx.input(2))[0];
  for (int64_t i = 0; i < targets.size(); ++i) {
    const std::span<const float> row = ctx.input<float>(0).subspan(i * classes, classes);
    ctx.output<bool>(0)[i] =
        targets[i] >= 0 && targets[i] < classes &&
        std::ranges::all_of(
            row, [](float x) { return std::isfinite(x); }) &&
        std::ranges::count_if(row, [&](float x) { return x > row[targets[i]]; }) < k;
  }
  return OkStatus();
}
RUNNEL_KERNEL("InTopKV2", InTopK);

}  // namespace
}  // namespace runnel
