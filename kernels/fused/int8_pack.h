// Puts 8-bit weights into the bands that the microkernels read.

#pragma once

#include "runnel/kernels/fused/int8_params.h"
#include "runnel/kernels/simd/int8_bands.h"

namespace runnel::fused {

// The band of a matrix of that type that begins in that column.
inline simd::BandSource BandOf(int64_t k, int64_t n, const Contraction::Operand& matrix,
                               DType dtype, int64_t column) {
  return {k, std::min(simd::kBandColumns, n - column), matrix.row_stride, matrix.column_stride,
          dtype == DType::kUInt8 ? simd::kTopBit : uint8_t{0}};
}

// Of _PackInt8, which packs matrices that are side by side in its input: one for each group.
struct Int8PackParams : Packing {
  int64_t bands() const { return groups * CeilDiv(n, simd::kBandColumns); }
  void Pack(IndexRange range, const void* original, void* packed) const;
  bool is_reversible() const override { return covers_input; }
  void Unpack(const Tensor& packed, void* original) const override;
  std::string ToString() const override;

  int64_t groups = 1;
  int64_t k = 0;
  int64_t n = 0;
  Contraction::Operand matrix = {};
  DType dtype = DType::kInt8;
  const simd::Int8Tiles* tiles = nullptr;
  bool covers_input = false;
};

}  // namespace runnel::fused
