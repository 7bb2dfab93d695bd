// How a matrix of [units, inputs] lies in memory once it is packed. It is the same on every CPU.
//
// The units are cut into panels of 16, and a panel's inputs into blocks of 32, both padded with
// zeros. A block is a run of lines. A line has a 32-bit word for each unit, which holds as many
// consecutive inputs as fit. So a vector's lanes are units, and no sum crosses lanes.
//
// A quantized block ends with a 16-bit code for each unit: a small float for the scale, and then 6
// bits of zero point. The matrix begins with a float factor for each input, and then a float mean:
//
//   weight = mean + factor * scale * (level - zero point)

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runnel/core/base/arithmetic.h"

namespace runnel::text::kernels {

enum class Storage { kFloat, kBFloat16, kHalf, kInt8, kInt4 };
// As the ops' attribute `storage` has them.
inline constexpr std::array<std::string_view, 5> kStorageNames = {"float", "bfloat16", "half",
                                                                  "int8", "int4"};

inline constexpr int64_t kPanel = 16;
inline constexpr int64_t kBlock = 32;
inline constexpr int64_t kWordBytes = 4;
inline constexpr int64_t kLineBytes = kPanel * kWordBytes;

constexpr bool IsQuantized(Storage storage) { return storage >= Storage::kInt8; }

// Of one weight. A block has as many lines.
constexpr int BitsOf(Storage storage) {
  return std::array{32, 16, 16, 8, 4}[static_cast<int>(storage)];
}

constexpr int64_t BlockBytes(Storage storage) {
  return BitsOf(storage) * kLineBytes + (IsQuantized(storage) ? 2 * kPanel : 0);
}

struct PackedLayout {
  Storage storage;
  int64_t inputs;
  int64_t units;

  int64_t blocks() const { return CeilDiv(inputs, kBlock); }
  int64_t panels() const { return CeilDiv(units, kPanel); }
  int64_t panel_bytes() const { return blocks() * BlockBytes(storage); }
  int64_t means_offset() const { return IsQuantized(storage) ? blocks() * kBlock * kWordBytes : 0; }
  int64_t OffsetOf(int64_t panel, int64_t block = 0) const {
    return 2 * means_offset() + panel * panel_bytes() + block * BlockBytes(storage);
  }
  int64_t bytes() const { return OffsetOf(panels()); }
};

}  // namespace runnel::text::kernels
