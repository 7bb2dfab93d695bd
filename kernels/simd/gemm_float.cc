// A block of b is packed into panels two vectors wide, which stay in the second-level cache. A few
// rows of a stay in the first-level cache and meet every panel, with their sums in registers.

#include <algorithm>

#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm_float.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using View = MatrixView<float>;

// 12 sums, 2 vectors of b and 1 of a fit in 16 registers.
constexpr int64_t kTileRows = 6;
constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr int64_t kTileColumns = 2 * kLanes;
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = kGemmScratchBytes / sizeof(float) / kBlockDepth;

void PackPanel(View b, int64_t depth, int64_t columns, float* HWY_RESTRICT panel) {
  if (columns < kTileColumns) std::fill_n(panel, depth * kTileColumns, 0.0F);
  if (b.column_stride == 1 && columns == kTileColumns) {
    for (int64_t p = 0; p < depth; ++p)
      std::copy_n(b.At(p, 0), kTileColumns, panel + p * kTileColumns);
    return;
  }
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t p = 0; p < depth; ++p) panel[p * kTileColumns + j] = *b.At(p, j);
  }
}

// Rows past `rows` repeat the last, and are not stored.
void MultiplyTile(View a, const float* panel, int64_t depth, int64_t rows, int64_t columns,
                  float* c, int64_t c_row_stride, bool accumulate) {
  const Tag d;
  const float* a_rows[kTileRows];
  hn::Vec<Tag> sums[kTileRows][2];
#pragma GCC unroll 6
  for (int64_t i = 0; i < kTileRows; ++i) {
    a_rows[i] = a.At(std::min(i, rows - 1), 0);
    sums[i][0] = sums[i][1] = hn::Zero(d);
  }
  for (int64_t p = 0; p < depth; ++p) {
    const auto left = hn::Load(d, panel + p * kTileColumns);
    const auto right = hn::Load(d, panel + p * kTileColumns + kLanes);
#pragma GCC unroll 6
    for (int64_t i = 0; i < kTileRows; ++i) {
      const auto factor = hn::Set(d, a_rows[i][p * a.column_stride]);
      sums[i][0] = hn::MulAdd(factor, left, sums[i][0]);
      sums[i][1] = hn::MulAdd(factor, right, sums[i][1]);
    }
  }
#pragma GCC unroll 6
  for (int64_t i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 2
    for (int64_t half = 0; half < 2; ++half) {
      const int64_t count = columns - half * kLanes;
      if (i >= rows || count <= 0) continue;
      float* out = c + i * c_row_stride + half * kLanes;
      const auto sum = sums[i][half];
      if (count >= kLanes) {
        hn::StoreU(accumulate ? hn::Add(sum, hn::LoadU(d, out)) : sum, d, out);
      } else {
        hn::StoreN(accumulate ? hn::Add(sum, hn::LoadN(d, out, count)) : sum, d, out, count);
      }
    }
  }
}

void MultiplyBlock(const Product<float>& block, float* panels) {
  for (int64_t j = 0; j < block.n; j += kTileColumns) {
    PackPanel(block.b.From(0, j), block.k, std::min(kTileColumns, block.n - j),
              panels + j * block.k);
  }
  for (int64_t i = 0; i < block.m; i += kTileRows) {
    for (int64_t j = 0; j < block.n; j += kTileColumns) {
      MultiplyTile(block.a.From(i, 0), panels + j * block.k, block.k,
                   std::min(kTileRows, block.m - i), std::min(kTileColumns, block.n - j),
                   block.c + i * block.c_row_stride + j, block.c_row_stride, block.accumulate);
    }
  }
}

void GemmFloat(const Product<float>& product, void* scratch) {
  for (int64_t j = 0; j < product.n; j += kBlockColumns) {
    // With no depth at all, one empty block still writes the zeros.
    for (int64_t p = 0; p < product.k || p == 0; p += kBlockDepth) {
      MultiplyBlock({.m = product.m,
                     .n = std::min(kBlockColumns, product.n - j),
                     .k = std::min(kBlockDepth, product.k - p),
                     .a = product.a.From(0, p),
                     .b = product.b.From(p, j),
                     .c = product.c + j,
                     .c_row_stride = product.c_row_stride,
                     .accumulate = product.accumulate || p > 0},
                    static_cast<float*>(scratch));
    }
  }
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(GemmFloat);

void Gemm(const Product<float>& product, void* scratch) {
  HWY_DYNAMIC_DISPATCH(GemmFloat)(product, scratch);
}

}  // namespace runnel::simd
#endif
