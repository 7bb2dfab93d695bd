#include "runnel/trees/quantile.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace runnel::trees {

double QuantileFinder::Take(double quantile) {
  const auto weight_of = [](std::span<const Item> items) {
    double sum = 0;
    for (const Item& item : items) sum += item.weight;
    return sum;
  };
  std::span<Item> rest = items_;
  // The weight that the answer has below it, among the rest.
  double wanted = quantile * weight_of(rest);
  const double tolerance = 1e-12 * wanted;
  double value = rest.empty() ? 0 : rest[0].value;
  while (rest.size() > 1) {
    const std::span<Item> lower = rest.first(rest.size() / 2);
    const std::span<Item> upper = rest.subspan(lower.size());
    std::ranges::nth_element(rest, upper.begin(), {}, &Item::value);
    const double below = weight_of(lower);
    if (std::abs(below - wanted) <= tolerance) {
      value = (double{std::ranges::max(lower, {}, &Item::value).value} + upper[0].value) / 2;
      break;
    }
    rest = below > wanted ? lower : upper;
    wanted -= below > wanted ? 0 : below;
    value = rest[0].value;
  }
  items_.clear();
  return value;
}

}  // namespace runnel::trees
