// Milakov and Gimelshein's online softmax, over a row that comes a page at a time.

#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace runnel::text::kernels {

// The positions in a page of a key-value cache.
inline constexpr int64_t kPage = 64;

struct RunningSoftmax {
  float largest = std::numeric_limits<float>::lowest();
  // Of the weights so far.
  float total = 0;
};

// Turns the scores in [begin, end) of a page into weights, and the others into zeros. `sums` were
// made with the earlier weights, and are scaled to agree with these. They are whole panels.
void AdvanceSoftmax(float* scores, int64_t begin, int64_t end, RunningSoftmax& softmax,
                    std::span<float> sums);

}  // namespace runnel::text::kernels
