// Groups texts into batches that are little padding and fit the cache.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace runnel::text::internal {

struct Batch {
  // That of its longest text.
  int64_t length = 0;
  std::vector<int64_t> texts = {};
};

// A batch of several texts has at most so many tokens, of which at most so many are padding. More
// tokens would push its activations out of the cache. More padding would cost more than reading the
// weights again for another batch.
inline constexpr int64_t kBatchTokens = 512;
inline constexpr int64_t kBatchPadding = 24;

// The longest texts come first, so that threads finish together.
std::vector<Batch> BatchByLength(std::span<const int64_t> lengths);

}  // namespace runnel::text::internal
