// Random numbers from Philox-4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3"), seeded and converted as TensorFlow does, so that a seed gives the same tensor in both. Block
// i depends only on the seed and on i, so threads need not agree on anything.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "runnel/core/base/arithmetic.h"
#include "runnel/kernels/indices.h"
#include "runnel/kernels/typed_kernel.h"

namespace runnel {
namespace {

using Block = std::array<uint32_t, 4>;

constexpr uint32_t Low(uint64_t bits) { return static_cast<uint32_t>(bits); }
constexpr uint32_t High(uint64_t bits) { return static_cast<uint32_t>(bits >> 32); }

Block Philox(Block counter, uint32_t key0, uint32_t key1) {
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * counter[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * counter[2];
    counter = {High(second) ^ counter[1] ^ key0, Low(second), High(first) ^ counter[3] ^ key1,
               Low(first)};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return counter;
}

// Scrambling the seed keeps neighbouring seeds from giving related streams.
class Stream {
 public:
  explicit Stream(const Indices& seed)
      : mixed_(Philox({Low(seed[0]), High(seed[0]), Low(seed[1]), High(seed[1])}, 0x3EC8F720,
                      0x02461E29)) {}

  Block operator[](uint64_t index) const {
    return Philox({Low(index), High(index), mixed_[2], mixed_[3]}, mixed_[0], mixed_[1]);
  }

 private:
  Block mixed_;
};

template <typename T>
using Samples = std::array<T, sizeof(Block) / sizeof(T)>;

// Random mantissas under the exponent of 1 give [1, 2).
template <typename T>
Samples<T> Uniform(const Block& bits) {
  Samples<T> samples;
  for (size_t i = 0; i < samples.size(); ++i) {
    if constexpr (std::is_same_v<T, float>) {
      samples[i] = std::bit_cast<float>(0x3F800000U | (bits[i] & 0x7FFFFFU)) - 1;
    } else {
      const uint64_t mantissa = uint64_t{bits[2 * i] & 0xFFFFFU} << 32 | bits[2 * i + 1];
      samples[i] = std::bit_cast<double>(uint64_t{0x3FF} << 52 | mantissa) - 1;
    }
  }
  return samples;
}

// The Box-Muller transform.
template <typename T>
Samples<T> Normal(const Block& bits) {
  Samples<T> samples = Uniform<T>(bits);
  for (size_t i = 0; i < samples.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(std::max(samples[i], static_cast<T>(1e-7))));
    const auto angle = static_cast<T>(2 * std::numbers::pi * samples[i + 1]);
    samples[i] = radius * std::sin(angle);
    samples[i + 1] = radius * std::cos(angle);
  }
  return samples;
}

template <typename T, Samples<T> (*Distribution)(const Block&)>
Status Sample(KernelContext& ctx) {
  constexpr auto kPerBlock = static_cast<int64_t>(Samples<T>().size());
  const Stream stream{Indices(ctx.input(1))};
  const std::span<T> output = ctx.output<T>(0);
  ctx.ParallelFor(CeilDiv(std::ssize(output), kPerBlock), /*cost=*/100,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t block = begin; block < end; ++block) {
                      const Samples<T> samples = Distribution(stream[block]);
                      const int64_t first = block * kPerBlock;
                      std::copy_n(samples.begin(), std::min(kPerBlock, std::ssize(output) - first),
                                  &output[first]);
                    }
                  });
  return OkStatus();
}

template <Samples<float> (*OfFloat)(const Block&), Samples<double> (*OfDouble)(const Block&)>
StatusOr<Kernel> PrepareSampler(PrepareContext& ctx) {
  if (ctx.output_dtype(0) == DType::kFloat) return &Sample<float, OfFloat>;
  if (ctx.output_dtype(0) == DType::kDouble) return &Sample<double, OfDouble>;
  return NoKernelFor(ctx.output_dtype(0));
}
RUNNEL_KERNEL("StatelessRandomUniform", &PrepareSampler<Uniform<float>, Uniform<double>>);
RUNNEL_KERNEL("StatelessRandomNormal", &PrepareSampler<Normal<float>, Normal<double>>);

}  // namespace
}  // namespace runnel
