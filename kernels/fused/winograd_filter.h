// The filter of a convolution by Winograd's method. Transformed, it is four times as large, so that
// form is never kept: each run makes it from the panels that the direct method would read.
//
// Each task transforms for itself, since writing what another core has read costs more than that.
// It does a small filter whole, before its tiles. It does a large one a piece at a time, just
// before the matmuls that use the piece.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"
#include "runnel/kernels/simd/chunked_products.h"

namespace runnel::fused {

class WinogradFilter {
 public:
  static constexpr int64_t kTaps = 9;

  // So many tiles with their transforms, and where their products for those columns go.
  struct Block {
    int64_t tiles;
    IndexRange columns;
    simd::ChunkedMatrices inputs;
    simd::RowMajorMatrices products;
  };

  // The params must outlive it. The convolution has that many tiles, for that many tasks.
  WinogradFilter(const ConvolutionParams& params, int64_t tiles, int tasks);

  bool is_whole() const { return is_whole_; }
  const simd::GemmTiles& packed_for() const { return tiles_; }
  // Both are multiples of 64. The first is for the run, and the second for each task.
  int64_t panels_bytes() const;
  int64_t workspace_bytes() const;

  // Those of a matrix [taps x in, out]: input 1 itself, or packed into `scratch`.
  const float* Panels(const KernelContext& ctx, void* scratch) const;

  // For a whole filter. A task transforms it once, and a block has all the columns. Positions are
  // multiplied in order, and take StepsFor(tiles) of the lookahead.
  void TransformWhole(const float* panels, void* workspace) const;
  void MultiplyWhole(const Block& block, void* workspace, simd::Lookahead& ahead) const;
  int64_t StepsFor(int64_t tiles) const {
    return loops_.positions * products_.TilesOf(tiles, out_);
  }

  // For any other. The block's columns begin a panel.
  void MultiplyInPieces(const float* panels, const Block& block, void* workspace) const;

 private:
  simd::MatrixView<float> MatrixOf(const float* filter, int64_t tap) const;
  simd::FilterTaps TapsAt(const float* panels, IndexRange depths, IndexRange columns) const;
  void TransformPair(const float* panels, int64_t pair, IndexRange depths, IndexRange columns,
                     const simd::ChunkedMatrices& transformed) const;
  void MultiplyPart(const float* panels, const Block& block, IndexRange depths, IndexRange columns,
                    void* workspace, simd::Lookahead& ahead) const;

  const ConvolutionParams& params_;
  const simd::WinogradLoops& loops_;
  const simd::ProductLoops& products_;
  const simd::GemmTiles& tiles_;
  int64_t in_;
  int64_t out_;
  bool is_whole_;
  // Of what is transformed at a time, for two rows of positions.
  int64_t piece_depth_;
  int64_t piece_columns_;
  // Of the workspace.
  simd::ChunkedMatrices layout_;
};

}  // namespace runnel::fused
