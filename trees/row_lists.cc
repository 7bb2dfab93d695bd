#include "runnel/trees/row_lists.h"

#include <algorithm>
#include <numeric>

#include "runnel/core/base/arithmetic.h"
#include "runnel/trees/chance.h"

namespace runnel::trees {
namespace {

// Fewer are not worth another thread.
constexpr int64_t kLeastRowsPerShard = 2048;

// Keeps the order on both sides, and returns the size of the left. Each row is written to both, so
// that there is no branch to mispredict.
size_t MoveRightRowsLast(std::span<int32_t> rows, const uint8_t* column, const Sides& sides,
                         int32_t* scratch) {
  int32_t* left = rows.data();
  int32_t* right = scratch;
#pragma GCC unroll 4
  for (const int32_t row : rows) {
    const size_t goes_right = sides[column[row]];
    *left = *right = row;
    left += 1 - goes_right;
    right += goes_right;
  }
  std::copy(scratch, right, left);
  return left - rows.data();
}

}  // namespace

int64_t NodeRows::count_fitted() const {
  int64_t count = 0;
  for (const Shard& shard : shards) count += std::ssize(shard.fitted);
  return count;
}

RowLists::RowLists(const BinnedTable& table, ThreadShare& threads)
    : table_(table),
      threads_(threads),
      lists_(std::clamp<int64_t>(table.all_rows / kLeastRowsPerShard, 1, threads.limit())) {}

NodeRows RowLists::Root(double share, uint64_t seed) {
  NodeRows root = {std::vector<NodeRows::Shard>(lists_.size())};
  threads_.Run(num_shards(), [&](int shard) {
    const IndexRange training = SplitEvenly(table_.training_rows, num_shards(), shard);
    const IndexRange validation =
        SplitEvenly(table_.all_rows - table_.training_rows, num_shards(), shard);
    std::vector<int32_t>& rows = lists_[shard].rows;
    rows.resize(training.size() + validation.size());
    lists_[shard].scratch.resize(rows.size());
    auto fitted_end = rows.begin() + training.size();
    std::iota(rows.begin(), fitted_end, static_cast<int32_t>(training.begin));
    std::iota(fitted_end, rows.end(),
              static_cast<int32_t>(table_.training_rows + validation.begin));
    if (share < 1)
      fitted_end = std::stable_partition(rows.begin(), fitted_end,
                                         [&](int32_t row) { return Chance(seed, row) < share; });
    root.shards[shard] = {{rows.begin(), fitted_end}, {fitted_end, rows.end()}};
  });
  return root;
}

void RowLists::ForEachShard(const NodeRows& rows, FunctionRef<void(int shard)> task) {
  if (rows.count_fitted() >= kLeastRowsPerShard * 2) return threads_.Run(num_shards(), task);
  for (int shard = 0; shard < num_shards(); ++shard) task(shard);
}

const uint8_t* RowLists::Mark(const NodeRows& rows, const uint16_t* bins, const CategorySet& set) {
  marks_.resize(table_.all_rows);
  ForEachShard(rows, [&, marks = marks_.data()](int shard) {
    for (const std::span<int32_t> list :
         {rows.shards[shard].fitted, rows.shards[shard].following}) {
      for (const int32_t row : list) marks[row] = set.contains(bins[row]) ? 1 : 0;
    }
  });
  return marks_.data();
}

std::array<NodeRows, 2> RowLists::Partition(const NodeRows& rows, const uint8_t* column,
                                            const Sides& sides) {
  std::array<NodeRows, 2> children = {rows, rows};
  ForEachShard(rows, [&](int shard) {
    for (const auto list : {&NodeRows::Shard::fitted, &NodeRows::Shard::following}) {
      const std::span<int32_t> all = rows.shards[shard].*list;
      const size_t left = MoveRightRowsLast(all, column, sides, lists_[shard].scratch.data());
      children[0].shards[shard].*list = all.first(left);
      children[1].shards[shard].*list = all.subspan(left);
    }
  });
  return children;
}

void RowLists::AddToLogits(const NodeRows& rows, const uint8_t* column,
                           const std::array<float, kMaxBins>& values, float* logits) {
  ForEachShard(rows, [&](int shard) {
    for (const std::span<int32_t> list :
         {rows.shards[shard].fitted, rows.shards[shard].following}) {
#pragma GCC unroll 4
      for (const int32_t row : list) logits[row] += values[column[row]];
    }
  });
}

}  // namespace runnel::trees
