#include "runnel/kernels/fused/work_sharing.h"

#include <algorithm>
#include <numeric>

namespace runnel::fused {
namespace {

// Whether each task should compute the rows that it has in the steps before and after. Then no
// activation goes from one core's cache to another's, but each task reads all of b. With that many
// rows for each task, the arithmetic hides the reading: from a cache, from memory, or with a copy.
bool KeepsRows(const Contraction& sizes, int tasks) {
  constexpr int64_t kSmallWeights = 1 << 16;
  const bool is_cached = sizes.k * sizes.n <= kSmallWeights;
  const int64_t enough = sizes.packed_for == nullptr ? 256 : is_cached ? 12 : 48;
  return sizes.batch_size() == 1 && sizes.a.column_stride == 1 && sizes.m >= tasks * enough;
}

// Rows are first split evenly among the tasks, as a fused loop splits them, if the parts allow.
int64_t SharesOfRows(int64_t parts, int tasks) { return parts % tasks == 0 ? tasks : 1; }

}  // namespace

WorkQueue::WorkQueue(int tasks, int64_t items)
    : tasks_(tasks),
      items_(items),
      num_runs_(std::min<int>(tasks, std::tuple_size_v<decltype(runs_)>)) {
  for (int i = 0; i < num_runs_ && items > tasks; ++i) {
    const IndexRange own = SplitEvenly(items, num_runs_, i);
    runs_[i].next.store(own.begin, std::memory_order_relaxed);
    runs_[i].end = own.end;
  }
}

int64_t WorkItemsFor(int tasks, double cost) {
  // Some 30 microseconds.
  constexpr double kSmallestItem = 4e5;
  constexpr double kMostForEachTask = 16;
  return tasks == 1 ? 1
                    : tasks * static_cast<int64_t>(
                                  std::clamp(cost / kSmallestItem / tasks, 1.0, kMostForEachTask));
}

Grid::Grid(const PrepareContext& ctx, const Contraction& sizes, int64_t panel)
    : matmuls_(sizes.batch_size()),
      rows_(sizes.m),
      columns_(sizes.n),
      panel_(panel),
      // Few rows are bound by reading the right operand.
      tasks_(ctx.TasksFor(matmuls_ * std::max<int64_t>(rows_, 4) * columns_, CeilDiv(sizes.k, 4))) {
  // A multiply-add, which is two flops, counts as a quarter of an elementwise addition.
  const int64_t wanted = WorkItemsFor(tasks_, sizes.flops() / 8);
  groups_ = std::min(matmuls_, wanted);
  // A large batch is shared out well enough without cutting any matmul.
  if (matmuls_ >= 8 * int64_t{tasks_}) return;
  groups_ = matmuls_;
  const int64_t panels = CeilDiv(columns_, panel_);
  const int64_t strips = CeilDiv(rows_, simd::kTileRows);
  // Tries each grid that gives every task equally many items, and keeps the cheapest. An item costs
  // its area, and the reading of its share of both operands, which is dearer for one that must be
  // copied. The fraction of a round is for the last item, which may be left to one task alone.
  const double left_cost = sizes.a.column_stride == 1 ? 1.5 : 6;
  const double right_cost = sizes.packed_for != nullptr ? 3 : 10;
  const int64_t fewest = tasks_ / std::gcd(matmuls_, tasks_);
  const bool keeps_rows = KeepsRows(sizes, tasks_);
  double least = 0;
  for (int64_t items = fewest; items <= std::max(fewest, wanted / matmuls_); items += fewest) {
    for (int64_t across = 1; across <= std::min(items, panels); ++across) {
      if (items % across != 0) continue;
      const int64_t down = std::min(items / across, strips);
      if (keeps_rows && down % tasks_ != 0) continue;
      const int64_t shares = SharesOfRows(down, tasks_);
      const int64_t share = CeilDiv(rows_, shares);
      const auto height = static_cast<double>(
          std::min(RoundUp(CeilDiv(share, down / shares), simd::kTileRows), share));
      const auto width = static_cast<double>(std::min(CeilDiv(panels, across) * panel_, columns_));
      const double rounds = static_cast<double>(CeilDiv(matmuls_ * down * across, tasks_)) + 0.15;
      const double cost = rounds * (height * width + left_cost * height + right_cost * width);
      if (least > 0 && cost >= least) continue;
      least = cost;
      column_parts_ = across;
      row_parts_ = down;
    }
  }
}

Grid::WorkItem Grid::WorkItemAt(int64_t index, IndexRange& matmuls) const {
  matmuls = SplitEvenly(matmuls_, groups_, index / (row_parts_ * column_parts_));
  if (row_parts_ * column_parts_ == 1) return {matmuls.begin, {0, rows_}, {0, columns_}};
  const auto part = [](int64_t size, int64_t unit, int64_t parts, int64_t at) {
    const IndexRange units = SplitEvenly(CeilDiv(size, unit), parts, at);
    return IndexRange{units.begin * unit, std::min(units.end * unit, size)};
  };
  const int64_t shares = SharesOfRows(row_parts_, tasks_);
  const int64_t parts = row_parts_ / shares;
  const int64_t at = index / column_parts_ % row_parts_;
  const IndexRange share = SplitEvenly(rows_, shares, at / parts);
  const IndexRange rows = part(share.size(), simd::kTileRows, parts, at % parts);
  return {matmuls.begin,
          {share.begin + rows.begin, share.begin + rows.end},
          part(columns_, panel_, column_parts_, index % column_parts_)};
}

}  // namespace runnel::fused
