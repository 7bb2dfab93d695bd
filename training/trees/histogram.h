// The sums of a node's rows, by feature and bin.

#pragma once

#include <span>
#include <vector>

#include "runnel/training/trees/bins.h"
#include "runnel/training/trees/sums.h"

namespace runnel::trees {

class Histogram {
 public:
  // A cache line more than the bins need, so that one bin of many features does not crowd one set
  // of the cache.
  static constexpr int64_t kStride = kMaxBins + 8;

  explicit Histogram(const BinnedTable& table)
      : table_(&table), sums_(table.features.size() * kStride) {}

  const Sums* of(int feature) const { return &sums_[feature * kStride]; }

  void Clear(const Panel& panel);
  // `derivatives` has those of every row of the table.
  void AddRows(const Panel& panel, std::span<const int32_t> rows, const Sums* derivatives);

  void Add(const Histogram& other, int feature);
  void Subtract(const Histogram& other, int feature);

 private:
  const BinnedTable* table_;
  std::vector<Sums> sums_;
};

}  // namespace runnel::trees
