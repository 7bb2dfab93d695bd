#include "runnel/core/runtime/arena_layout.h"

#include <random>

#include <gtest/gtest.h>

namespace runnel {
namespace {

TEST(LayOutArena, AChainNeedsTwoBuffers) {
  std::vector<BufferLifetime> chain;
  chain.reserve(100);
  for (int step = 0; step < 100; ++step) chain.push_back({1024, step, step + 1});
  EXPECT_EQ(LayOutArena(chain).bytes, 2048);
}

TEST(LayOutArena, LiveBuffersNeverOverlap) {
  for (int seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    std::vector<BufferLifetime> buffers;
    for (int step = 0; step < 60; step += below(2))
      buffers.push_back({below(5000), step, step + below(12)});
    const ArenaLayout layout = LayOutArena(buffers);
    for (size_t i = 0; i < buffers.size(); ++i) {
      const int64_t end = layout.offsets[i] + buffers[i].bytes;
      ASSERT_EQ(layout.offsets[i] % 64, 0);
      ASSERT_LE(end, layout.bytes);
      for (size_t j = i + 1; j < buffers.size() && buffers[j].first_step <= buffers[i].last_step;
           ++j) {
        ASSERT_TRUE(end <= layout.offsets[j] ||
                    layout.offsets[j] + buffers[j].bytes <= layout.offsets[i])
            << "seed " << seed << ", buffers " << i << " and " << j;
      }
    }
  }
}

}  // namespace
}  // namespace runnel
