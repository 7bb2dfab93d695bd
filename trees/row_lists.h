// Which rows are in which node. The rows are dealt into lists once for each tree, and a node is a
// stretch of each list, so threads sort their own lists and never exchange rows.

#pragma once

#include <array>
#include <span>
#include <vector>

#include "runnel/core/base/thread_pool.h"
#include "runnel/trees/bins.h"

namespace runnel::trees {

// 1 for each bin that goes right.
using Sides = std::array<uint8_t, kMaxBins>;

struct NodeRows {
  struct Shard {
    // In rising order. The tree is fitted to the first. The others only follow it to get their
    // logits: they were not drawn, or are for validation.
    std::span<int32_t> fitted;
    std::span<int32_t> following;
  };

  int64_t count_fitted() const;

  std::vector<Shard> shards;
};

class RowLists {
 public:
  RowLists(const BinnedTable& table, ThreadShare& threads);

  int num_shards() const { return static_cast<int>(lists_.size()); }

  // Draws that share of the training rows to fit.
  NodeRows Root(double share, uint64_t seed);

  // For a split of a wide feature: a column in which these rows have 1 if their bin is in the set,
  // and otherwise 0. It lasts until the next call.
  const uint8_t* Mark(const NodeRows& rows, const uint16_t* bins, const CategorySet& set);

  // Left and right.
  std::array<NodeRows, 2> Partition(const NodeRows& rows, const uint8_t* column,
                                    const Sides& sides);

  // Adds to each row's logit the value of its bin.
  void AddToLogits(const NodeRows& rows, const uint8_t* column,
                   const std::array<float, kMaxBins>& values, float* logits);

 private:
  struct List {
    std::vector<int32_t> rows;
    std::vector<int32_t> scratch;
  };

  void ForEachShard(const NodeRows& rows, FunctionRef<void(int shard)> task);

  const BinnedTable& table_;
  ThreadShare& threads_;
  std::vector<List> lists_;
  std::vector<uint8_t> marks_;
};

}  // namespace runnel::trees
