#include "runnel/kernels/string/hashes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace runnel {
namespace {

using std::rotl;
using std::rotr;

// Up to `size` bytes, little-endian.
uint64_t Word(std::string_view text, size_t offset, size_t size = 8) {
  std::array<char, 8> bytes = {};
  text.copy(bytes.data(), size, offset);
  return std::bit_cast<uint64_t>(bytes);
}

constexpr uint64_t kPrime0 = 0xC3A5C85C97CB3127;
constexpr uint64_t kPrime1 = 0xB492B66FBE98F273;
constexpr uint64_t kPrime2 = 0x9AE16A3B2F90404F;

uint64_t Fold(uint64_t bits) { return bits ^ bits >> 47; }

uint64_t Blend(uint64_t u, uint64_t v, uint64_t factor) {
  return Fold((v ^ Fold((u ^ v) * factor)) * factor) * factor;
}

uint64_t OfUpTo16(std::string_view text, uint64_t factor) {
  const size_t size = text.size();
  if (size >= 8) {
    const uint64_t head = Word(text, 0) + kPrime2;
    const uint64_t tail = Word(text, size - 8);
    return Blend(rotr(tail, 37) * factor + head, (rotr(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) return Blend(size + (Word(text, 0, 4) << 3), Word(text, size - 4, 4), factor);
  if (size == 0) return kPrime2;
  const uint64_t front = Word(text, 0, 1) + (Word(text, size / 2, 1) << 8);
  const uint64_t back = size + (Word(text, size - 1, 1) << 2);
  return Fold(front * kPrime2 ^ back * kPrime0) * kPrime2;
}

uint64_t OfUpTo64(std::string_view text, uint64_t factor) {
  const size_t size = text.size();
  const uint64_t first = Word(text, 0) * (size <= 32 ? kPrime1 : kPrime2);
  const uint64_t second = Word(text, 8);
  const uint64_t last = Word(text, size - 8) * factor;
  const uint64_t spread =
      rotr(first + second, 43) + rotr(last, 30) + Word(text, size - 16) * kPrime2;
  const uint64_t of_ends = Blend(spread, first + rotr(second + kPrime2, 18) + last, factor);
  if (size <= 32) return of_ends;
  const uint64_t third = Word(text, 16) * factor;
  const uint64_t fourth = Word(text, 24);
  const uint64_t inner = (spread + Word(text, size - 32)) * factor;
  return Blend(
      rotr(third + fourth, 43) + rotr(inner, 30) + (of_ends + Word(text, size - 24)) * factor,
      third + rotr(fourth + first, 18) + inner, factor);
}

// The 56 bytes of state with which a longer text is read, 64 bytes at a time.
struct LongHash {
  using Pair = std::array<uint64_t, 2>;

  static Pair Stir(std::string_view half, uint64_t a, uint64_t b) {
    const uint64_t start = a + Word(half, 0);
    const uint64_t sum = start + Word(half, 8) + Word(half, 16);
    return {sum + Word(half, 24), rotr(b + start + Word(half, 24), 21) + rotr(sum, 44) + start};
  }

  void Absorb(std::string_view block, uint64_t factor, uint64_t weight) {
    const uint64_t mixed = rotr(x + y + v[0] + Word(block, 8), 37) * factor ^ w[1] * weight;
    y = rotr(y + v[1] + Word(block, 48), 42) * factor + v[0] * weight + Word(block, 40);
    x = rotr(z + w[0], 33) * factor;
    z = mixed;
    v = Stir(block, v[1] * factor, z + w[0]);
    w = Stir(block.substr(32), x + w[1], y + Word(block, 16));
  }

  uint64_t x;
  uint64_t y;
  uint64_t z;
  Pair v = {};
  Pair w = {};
};

uint64_t OfLong(std::string_view text) {
  constexpr uint64_t kSeed = 81;
  constexpr uint64_t kStart = kSeed * kPrime1 + 113;
  LongHash state = {.x = kSeed * kPrime2 + Word(text, 0),
                    .y = kStart,
                    .z = Fold(kStart * kPrime2 + 113) * kPrime2};
  for (size_t offset = 0; offset + 64 < text.size(); offset += 64)
    state.Absorb(text.substr(offset), kPrime1, 1);
  const uint64_t factor = kPrime1 + ((state.z & 0xFF) << 1);
  state.w[0] += (text.size() - 1) % 64;
  state.v[0] += state.w[0];
  state.w[0] += state.v[0];
  state.Absorb(text.substr(text.size() - 64), factor, 9);
  return Blend(Blend(state.v[0], state.w[0], factor) + Fold(state.y) * kPrime0 + state.z,
               Blend(state.v[1], state.w[1], factor) + state.x, factor);
}

}  // namespace

uint64_t Fingerprint(std::string_view text) {
  const uint64_t factor = kPrime2 + 2 * text.size();
  if (text.size() <= 16) return OfUpTo16(text, factor);
  return text.size() <= 64 ? OfUpTo64(text, factor) : OfLong(text);
}

uint64_t JoinFingerprints(uint64_t first, uint64_t second) {
  constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;
  return Fold(Fold((first ^ kFactor ^ Fold(second * kFactor) * kFactor) * kFactor) * kFactor);
}

uint64_t SipHash(uint64_t key0, uint64_t key1, std::string_view text) {
  uint64_t a = key0 ^ 0x736F6D6570736575;
  uint64_t b = key1 ^ 0x646F72616E646F6D;
  uint64_t c = key0 ^ 0x6C7967656E657261;
  uint64_t d = key1 ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (const auto& [for_b, for_d] : {std::pair(13, 16), std::pair(17, 21)}) {
        a += b;
        c += d;
        b = rotl(b, for_b) ^ a;
        d = rotl(d, for_d) ^ c;
        a = std::exchange(c, rotl(a, 32));
      }
    }
  };
  for (size_t offset = 0; offset <= text.size(); offset += 8) {
    const uint64_t word =
        Word(text, offset) | (offset + 8 > text.size() ? uint64_t{text.size()} << 56 : 0);
    d ^= word;
    mix(2);
    a ^= word;
  }
  c ^= 0xFF;
  mix(4);
  return a ^ b ^ c ^ d;
}

}  // namespace runnel
