#include "runnel/text/embedding/batches.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace runnel::text::internal {

std::vector<Batch> BatchByLength(std::span<const int64_t> lengths) {
  std::vector<int64_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t text) { return lengths[text]; });
  std::vector<Batch> batches;
  int64_t padding = 0;
  for (const int64_t text : order) {
    if (!batches.empty()) padding += batches.back().length - lengths[text];
    if (batches.empty() || padding > kBatchPadding ||
        (std::ssize(batches.back().texts) + 1) * batches.back().length > kBatchTokens) {
      batches.push_back({lengths[text]});
      padding = 0;
    }
    batches.back().texts.push_back(text);
  }
  return batches;
}

}  // namespace runnel::text::internal
