// The training table with a byte for each value, or two for one of many categories. Bin 0 holds the
// missing ones.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runnel/core/base/thread_pool.h"
#include "runnel/trees/features.h"
#include "runnel/trees/sums.h"

namespace runnel::trees {

inline constexpr int kMaxBins = 256;
inline constexpr int kWidestPanel = 32;

// A column of text keeps its categories in alphabetical order. If they are many, it leaves out
// those that come only once.
ForestFeature FeatureOf(const Column& column, int max_bins);

struct BinnedFeature {
  // The training rows decide the bins, and the validation rows follow them in the column.
  static BinnedFeature Of(const ForestFeature& feature, const FeatureColumn& training,
                          const FeatureColumn& validation, int max_bins);

  bool is_wide() const { return count > kMaxBins; }

  bool is_categorical = false;
  // Bin 0 included.
  int count = 0;
  // For a numeric feature, the greatest value that each bin from 1 on may hold.
  std::vector<float> tops = {};
  std::vector<uint8_t> column = {};
  // A wide feature's bins are here, and its column is zeros.
  std::vector<uint16_t> wide_column = {};
  // 1 if a split's right side must not add less than its left, and -1 if it must not add more.
  int direction = 0;
};

// Some features of the training rows again, row by row, so that a row's are in one cache line.
struct Panel {
  uint8_t* bins() const { return static_cast<uint8_t*>(memory.get()); }

  int first_feature;
  int width;
  // 8, 16 or 32.
  int64_t stride;
  std::shared_ptr<void> memory;
};

struct BinnedTable {
  // Once the features are there.
  Status MakePanels(ThreadShare& threads);

  int64_t training_rows = 0;
  // With the validation rows.
  int64_t all_rows = 0;
  std::vector<BinnedFeature> features;
  std::vector<Panel> panels;
  // A 1 for each training row if every feature's rows are counted by bin. Otherwise only a wide
  // feature's are, and a bin's share of the Hessian stands for its share of the rows.
  std::vector<Sums> ones;
};

}  // namespace runnel::trees
