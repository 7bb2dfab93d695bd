// Packs the right operand of an 8-bit matmul into bands, which int8_tiles.h describes.

#pragma once

#include "runnel/kernels/simd/int8_tiles.h"

namespace runnel::simd {

// Flipping a byte's top bit adds 128 to an int8 and makes it a uint8, or the other way round. If
// its zero point is flipped too, it stands for the same number.
inline constexpr uint8_t kTopBit = 0x80;

// Up to kBandColumns columns of a matrix.
struct BandSource {
  int64_t k;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  // What makes an int8 of an element: 0 or kTopBit.
  uint8_t flip;
};

// Where the panels begin. Before them is an int32 for each column, which is its sum.
inline int64_t PanelsOffset(int64_t columns) {
  return RoundUp(columns * int64_t{sizeof(int32_t)}, 64);
}
// Multiples of 64. A matrix is its bands, one after the other.
int64_t BandBytes(const Int8Tiles& tiles, int64_t k, int64_t columns);
int64_t MatrixBytes(const Int8Tiles& tiles, int64_t k, int64_t n);

// It writes every byte of the band.
void PackBand(const Int8Tiles& tiles, const BandSource& source, const uint8_t* from, int8_t* band);
void UnpackBand(const Int8Tiles& tiles, const BandSource& source, const int8_t* band, uint8_t* to);

}  // namespace runnel::simd
