// Weighted quantiles in bounded memory, by Greenwald and Khanna's summaries.

#pragma once

#include <cstdint>
#include <vector>

namespace runnel {

struct QuantileEntry {
  float value;
  double weight;
  // At least this much weight is below the value, and at most that much is up to and including it.
  double min_rank;
  double max_rank;
};

// In rising order of value.
using QuantileSummary = std::vector<QuantileEntry>;

// The entries' ranks are ignored, and their values need not be sorted or distinct.
QuantileSummary Summarize(QuantileSummary entries);

QuantileSummary Merged(const QuantileSummary& a, const QuantileSummary& b);

// Keeps about `size` entries, at a cost in rank of the total weight over `size`.
QuantileSummary Thinned(const QuantileSummary& summary, double size);

// At `count` evenly spaced ranks, from the least value to the greatest.
std::vector<float> Quantiles(const QuantileSummary& summary, int64_t count);

// Merges summaries as a binary counter adds, so that a value is thinned once for each level.
class QuantileStream {
 public:
  void Add(QuantileSummary summary, double epsilon);
  // All that was added. The stream is then empty.
  QuantileSummary Take();

 private:
  std::vector<QuantileSummary> levels_;
};

}  // namespace runnel
