// The sums of a node's rows, by feature and bin.

#pragma once

#include <span>
#include <vector>

#include "runnel/trees/bins.h"
#include "runnel/trees/sums.h"

namespace runnel::trees {

// One feature's part of a histogram.
struct Bins {
  const Sums* sums;
  // Null unless they are counted.
  const int64_t* rows;
  // For a wide feature, the sum of the squares of all the rows' gradients.
  int64_t squares;
};

class Histogram {
 public:
  // A cache line more than the bins need, so that one bin of many features does not crowd one set
  // of the cache.
  static constexpr int64_t kStride = kMaxBins + 8;

  explicit Histogram(const BinnedTable& table);

  Bins of(int feature) const;

  void Clear(const Panel& panel);
  // `derivatives` has those of every row of the table.
  void AddRows(const Panel& panel, std::span<const int32_t> rows, const Sums* derivatives);

  void Add(const Histogram& other, int feature);
  void Subtract(const Histogram& other, int feature);

 private:
  template <typename Operation>
  void Combine(const Histogram& other, int feature, Operation operation);
  void AddWideRows(int feature, std::span<const int32_t> rows, const Sums* derivatives);

  const BinnedTable* table_;
  // Each feature has kStride, and the wide ones have their bins after all those.
  std::vector<Sums> sums_;
  // Laid out alike, or empty. A wide feature's squares follow its last bin.
  std::vector<int64_t> rows_;
  std::vector<int64_t> starts_;
};

}  // namespace runnel::trees
