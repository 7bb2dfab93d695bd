// Weighted quantiles, in linear time.

#pragma once

#include <vector>

namespace runnel::trees {

class QuantileFinder {
 public:
  void Add(float value, float weight) {
    if (weight > 0) items_.push_back({value, weight});
  }

  // The value with the least pinball loss, or the middle of several such. 0 if none was added.
  // It leaves the finder empty.
  double Take(double quantile);

 private:
  struct Item {
    float value;
    float weight;
  };

  std::vector<Item> items_;
};

}  // namespace runnel::trees
