// The microkernels that multiply uint8 by int8 exactly, and the layout of their right operand.
// Panels, strips and tiles are those of gemm_tiles.h.
//
// - A quad is four depths of one column, which share a 32-bit lane.
// - A band is up to kBandColumns columns. Packed, it is their sums and then their panels.
// - A run is two quads.
//
// VNNI adds a quad's products to a sum in one instruction. Without it, vpmaddubsw adds pairs of
// products into 16 bits, where they can saturate. So each panel ends with the order of its runs.
// First come the small ones, whose two quads can even be added in 16 bits, whatever the
// activations. Then come those whose pairs are safe, and last the large ones, which must be widened
// first.

#pragma once

#include <cstdint>
#include <span>

#include "runnel/core/base/arithmetic.h"

namespace runnel::simd {

// A cache line of 8-bit results.
inline constexpr int64_t kBandColumns = 64;
inline constexpr int64_t kQuad = 4;
inline constexpr int64_t kRun = 2 * kQuad;

// sums[rows, columns] = a[rows, depth] * band.
struct Int8Block {
  const uint8_t* a;
  int64_t a_row_stride;
  int64_t rows;
  // A multiple of the depth unit. Where the band is padding, a may hold anything.
  int64_t depth;
  const int8_t* panels;
  int64_t columns;
  // Rows are kBandColumns apart, and are written in whole vectors.
  int32_t* sums;
  // The next band, which is fetched in the course of that many strips. It is moved along.
  const int8_t* ahead = nullptr;
  int64_t ahead_strips = 1;
  // What the epilogue will read and write, which is fetched too.
  struct Rows {
    const char* data = nullptr;
    int64_t stride = 0;
    int64_t bytes = 0;
  };
  Rows residual = {};
  Rows result = {};
};

// The loops of one instruction set. Bands that one set has packed are of no use to another.
struct Int8Tiles {
  // About what a core sustains.
  int64_t products_per_cycle;
  int64_t rows;
  int64_t lanes;
  int64_t panel_columns;
  void (*multiply)(Int8Block& block);
  // Writes a panel's order: where the small and the safe runs end, and then each run's index. Null
  // with VNNI.
  void (*order_runs)(int8_t* panel, int64_t depth, int64_t width);

  int64_t PaddedDepth(int64_t k) const { return RoundUp(k, order_runs != nullptr ? kRun : kQuad); }
  // The last panel of a matrix is no more vectors wide than it must be.
  int64_t PanelBytes(int64_t depth, int64_t width) const {
    const int64_t order = order_runs != nullptr ? (2 + depth / kRun) * int64_t{sizeof(int32_t)} : 0;
    return RoundUp(depth * width + order, 64);
  }
};

// For the best instruction set that the CPU has: without VNNI, and then with it if the CPU has
// that.
std::span<const Int8Tiles> SupportedInt8Tiles();
inline const Int8Tiles& GetInt8Tiles() { return SupportedInt8Tiles().back(); }

}  // namespace runnel::simd
