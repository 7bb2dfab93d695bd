// The 32-bit form of Appleby's MurmurHash3, by which scikit-learn hashes features.

#include <array>
#include <bit>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// Of the first four bytes, or of all if there are fewer.
uint32_t Scrambled(std::string_view bytes) {
  std::array<char, 4> word = {};
  bytes.copy(word.data(), word.size());
  return std::rotl(std::bit_cast<uint32_t>(word) * 0xCC9E2D51U, 15) * 0x1B873593U;
}

uint32_t Murmur(std::string_view bytes, uint32_t hash) {
  const auto size = static_cast<uint32_t>(bytes.size());
  for (; bytes.size() >= 4; bytes.remove_prefix(4))
    hash = std::rotl(hash ^ Scrambled(bytes), 13) * 5 + 0xE6546B64U;
  hash ^= Scrambled(bytes) ^ size;
  hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
  return hash ^ hash >> 16;
}

Status HashEach(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  const size_t size = SizeOf(input.dtype());
  const auto seed = static_cast<uint32_t>(ctx.attrs().Get<int64_t>("seed"));
  const std::span<uint32_t> hashes = ctx.output<uint32_t>(0);
  for (size_t i = 0; i < hashes.size(); ++i) {
    hashes[i] = input.dtype() == DType::kString
                    ? Murmur(ctx.input<std::string>(0)[i], seed)
                    : Murmur({static_cast<const char*>(input.data()) + i * size, size}, seed);
  }
  return OkStatus();
}
RUNNEL_KERNEL("RunnelMurmurHash3", HashEach);

}  // namespace
}  // namespace runnel
