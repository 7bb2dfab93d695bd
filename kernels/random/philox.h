// Philox-4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), seeded as
// TensorFlow does, so that a seed gives the same tensor in both. Block i depends only on the stream
// and on i, so threads need not agree on anything.

#pragma once

#include <array>
#include <cstdint>

namespace runnel {

struct PhiloxStream {
  using Block = std::array<uint32_t, 4>;
  using Counter = unsigned __int128;

  static constexpr uint64_t Join(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }
  static constexpr PhiloxStream At(uint64_t key, uint64_t low, uint64_t high) {
    return {key, Counter{high} << 64 | low};
  }

  // Scrambling the seed keeps neighbouring seeds from giving related streams.
  static constexpr PhiloxStream FromSeed(uint64_t first, uint64_t second) {
    const Block mixed = At(0x02461E293EC8F720, first, second)[0];
    return At(Join(mixed[0], mixed[1]), 0, Join(mixed[2], mixed[3]));
  }

  constexpr Block operator[](uint64_t index) const {
    const auto word = [](auto bits, int i) { return static_cast<uint32_t>(bits >> (32 * i)); };
    const Counter position = counter + index;
    Block block = {word(position, 0), word(position, 1), word(position, 2), word(position, 3)};
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * block[0];
      const uint64_t second = uint64_t{0xCD9E8D57} * block[2];
      block = {word(second, 1) ^ block[1] ^ (word(key, 0) + round * 0x9E3779B9), word(second, 0),
               word(first, 1) ^ block[3] ^ (word(key, 1) + round * 0xBB67AE85), word(first, 0)};
    }
    return block;
  }

  uint64_t key;
  Counter counter;
};

}  // namespace runnel
